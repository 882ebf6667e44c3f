//! One uncertain effect, and what a person has found out about it so far.

use std::path::PathBuf;
use std::sync::Arc;

use crate::console::keys::Action;
use crate::console::log;
use crate::console::look::{Role, Words};
use crate::console::screens::result_form::ResultFields;
use crate::console::shell::SelectedTask;
use crate::console::widget::{Form, Sheet};
use crate::ops::{self, Claim, Liveness, Probe, ProbeAnswer, Store, shown_path};
use crate::run::{Effect, EffectId, EffectNo, JournalPart, Refusal, RunState, Verdict};
use crate::view::{RunView, count};

pub const REASON: &str = "Reason";
pub const VERDICTS: [Verdict; 2] = [Verdict::Applied, Verdict::NotApplied];
const OUTPUT_LINES: u16 = 8;

pub struct UncertainEffect {
    pub run: Arc<RunState>,
    pub id: EffectId,
    pub effect: Effect,
    /// How many more wait after this one.
    pub more: usize,
    /// Those of them that are of the same step, and whether the verdict is to be theirs too.
    pub alike: Vec<EffectNo>,
    pub is_for_all: bool,
    /// The run could go on, but by a workflow file that has changed since.
    pub is_outdated: bool,
    pub vitals: EffectProgress,
    pub probe: Option<Result<Probe, String>>,
    /// A file and its text.
    pub attachment: Option<(PathBuf, String)>,
    pub verdict: Option<Verdict>,
    pub form: Form,
    fields: ResultFields,
}

/// What may change while the wizard is open.
pub struct EffectProgress {
    pub liveness: Liveness,
    output: Vec<Words>,
}

impl EffectProgress {
    pub fn read(store: &Store, run: &RunState, id: &EffectId) -> ops::Result<Self> {
        let sections = run.effect(id.number).map(|effect| store.log(run, effect.request.task));
        Ok(Self {
            liveness: store.liveness(run, id.number)?,
            output: log::tail(&sections.unwrap_or_default(), OUTPUT_LINES),
        })
    }
}

impl UncertainEffect {
    /// The selected task's uncertain effect, or else the oldest.
    pub fn open(store: &Store, subject: &SelectedTask) -> ops::Result<Self> {
        let run = store.load(&subject.run)?;
        let uncertain = store.uncertain_effects(&run)?;
        let awaited = run.awaited_elsewhere().find(|(_, effect)| uncertain.is_empty() && store.is_in_doubt(effect));
        if let Some((task, effect)) = awaited {
            let theirs = SelectedTask { run: effect.run.clone(), task: Some(run.plan.tasks[task].id.clone()) };
            return Ok(Self { is_outdated: store.is_outdated(&run), ..Self::open(store, &theirs)? });
        }
        let effects = uncertain.iter().filter_map(|number| Some((*number, run.effect(*number)?)));
        let chosen =
            effects.min_by_key(|(_, effect)| Some(&run.plan.tasks[effect.request.task].id) != subject.task.as_ref());
        let nothing =
            || Refusal::safety("not_reconcilable", "no effect of this run is uncertain any more", "go back to the run");
        let (id, effect) =
            chosen.map(|(number, effect)| (run.effect_id(number), effect.clone())).ok_or_else(nothing)?;
        // Only the task's own command answers to the task's contract; a tool call's result is plain text.
        let is_own = matches!(effect.request.part, JournalPart::Attempt(_));
        let fields = if is_own { ResultFields::of(&run.plan, effect.request.task) } else { ResultFields::default() };
        let (vitals, more) = (EffectProgress::read(store, &run, &id)?, uncertain.len() - 1);
        let step = |effect: &Effect| run.plan.tasks.step(&run.plan.tasks[effect.request.task]);
        let is_alike =
            |number: &EffectNo| *number != id.number && run.effect(*number).is_some_and(|it| step(it) == step(&effect));
        let alike = uncertain.iter().copied().filter(is_alike).collect();
        let (probe, attachment, verdict, form, is_for_all) = Default::default();
        let is_outdated = store.is_outdated(&run);
        Ok(Self {
            run: Arc::new(run),
            id,
            effect,
            more,
            is_outdated,
            alike,
            is_for_all,
            vitals,
            probe,
            attachment,
            verdict,
            form,
            fields,
        })
    }

    /// Whether going on would send the old command again, though the file has a corrected one.
    pub fn wants_repair(&self) -> bool {
        self.is_outdated && self.verdict == Some(Verdict::NotApplied)
    }

    pub fn task_name(&self) -> String {
        self.run.plan.tasks[self.effect.request.task].name()
    }

    /// The effects that the verdict is for.
    pub fn effects(&self) -> Vec<EffectNo> {
        [self.id.number].into_iter().chain(self.alike.iter().copied().filter(|_| self.is_for_all)).collect()
    }

    /// The names of their tasks, every one.
    pub fn task_names(&self) -> String {
        let tasks = self.effects().into_iter().filter_map(|number| Some(self.run.effect(number)?.request.task));
        Vec::from_iter(tasks.map(|task| self.run.plan.tasks[task].name())).join(", ")
    }

    pub fn take_probe(&mut self, probe: Result<Probe, String>) {
        // Enter takes the suggestion, so an answer that could lead to a repeat is none.
        self.verdict = probe.as_ref().ok().filter(|probe| !probe.is_early).and_then(|probe| probe.answer.verdict());
        self.is_for_all = false;
        self.probe = Some(probe);
    }

    /// Gives the form the fields that the verdict needs, keeping what was typed.
    pub fn fit_form(&mut self) {
        let result =
            if self.verdict == Some(Verdict::Applied) && !self.is_for_all { self.fields.labels() } else { Vec::new() };
        let labels = [REASON.to_owned()].into_iter().chain(result);
        self.form = Form::new(labels.map(|label| (label.clone(), self.form.value(&label).to_owned())));
    }

    pub fn claim(&self) -> Claim {
        if self.verdict == Some(Verdict::Applied) {
            Claim::Applied(self.fields.value(&self.form).filter(|_| !self.is_for_all).map(Into::into))
        } else {
            Claim::NotApplied
        }
    }

    /// With no attachment, `ops` keeps the probe's answer by itself.
    pub fn evidence(&self) -> Option<String> {
        let probed = self.probe.iter().flatten().map(|probe| probe.detail.clone() + "\n");
        self.attachment.as_ref().map(|(_, text)| probed.collect::<String>() + text)
    }

    /// Why no verdict can be given yet.
    pub fn obstacle(&self) -> Option<&'static str> {
        self.vitals.liveness.obstacle()
    }

    pub fn write_effect(&self, sheet: &mut Sheet) {
        sheet.line(Role::Waiting.say("? ") + Role::Strong.say(self.task_name()) + " may or may not have happened.");
        sheet.gap();
        let run = RunView { state: &self.run, status: self.run.status };
        sheet.describe(&run.effect((self.id.number, &self.effect)).describe());
        let text = self.obstacle().map_or("none of its processes is running".into(), |why| Role::Warning.say(why));
        sheet.fact("Now", text);
        sheet.heading("Its output so far");
        if self.vitals.output.is_empty() {
            sheet.note("It printed nothing.");
        }
        sheet.quote(&self.vitals.output);
    }

    pub fn write_evidence(&self, sheet: &mut Sheet) {
        match &self.effect.request.probe {
            Some(program) => {
                sheet.line(Words::hint(Action::Probe, "runs the task's probe, which asks the outside world:"));
                sheet.gap();
                sheet.fact_text("Probe", Role::Command, &program.to_string());
                let text = Role::Muted
                    .say("It gets the effect's own env and OMATUI_* values. The rest of its environment is yours.");
                sheet.fact("", text);
            }
            None => sheet.line("This task has no probe, so look for yourself whether it happened."),
        }
        sheet.gap();
        self.write_findings(sheet);
        sheet.gap();
        sheet.line(Words::hint(Action::PickFile, "attaches a file, which is kept with the verdict."));
    }

    pub fn write_findings(&self, sheet: &mut Sheet) {
        match &self.probe {
            Some(Ok(Probe { answer, detail, stdout, .. })) => {
                let role = if *answer == ProbeAnswer::Unknown { Role::Warning } else { Role::Succeeded };
                sheet.fact("Answer", role.say(answer.to_string()) + Role::Muted.say(format!(": {detail}")));
                stdout.lines().take(OUTPUT_LINES.into()).for_each(|line| sheet.fact("", line));
            }
            Some(Err(trouble)) => sheet.error(trouble),
            None => {}
        }
        if let Some((path, text)) = &self.attachment {
            sheet.fact("Attached", format!("{} ({})", shown_path(path), count(text.len(), "byte")));
        }
    }
}

pub fn consequence(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::NotApplied => "It did not happen. The task may run again, with the same idempotency key.",
        _ => "It happened. The run goes on from its result, and never runs it again.",
    }
}
