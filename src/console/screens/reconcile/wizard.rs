//! The steps of the reconcile wizard.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Display;

use super::case::{EffectProgress, REASON, UncertainEffect, VERDICTS, consequence};
use crate::console::describe::sheets;
use crate::console::keys::{Action, Offers, require};
use crate::console::look::{Role, Words};
use crate::console::shell::{
    Afterwards, Commands, Destination, Done, Frame, JobQueue, Notice, SelectedTask, StepGate, Wizard, trouble,
};
use crate::console::widget::{Field, Form, Sheet};
use crate::ops::{self, Claim, CommandLine, Liveness, Store, shown_path};
use crate::run::Verdict;
use crate::view::count;
use crate::workflow::read_text;
use crate::workflow::template::as_text;

const FILE: &str = "File";

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Display)]
pub enum ReconcileStep {
    Effect,
    Evidence,
    /// A side step of the evidence.
    Attach,
    Verdict,
    #[display("Result and reason")]
    Reason,
    Confirm,
}

pub struct ReconcileWizard {
    store: Store,
    subject: SelectedTask,
    /// The runs whose turn comes after that one's.
    later: Vec<SelectedTask>,
    afterwards: Afterwards,
    frame: Frame<ReconcileStep>,
    case: Option<Result<UncertainEffect, String>>,
    path: Form,
    /// What is wrong with the result as it is typed.
    objection: Option<String>,
    /// A job that the next key must wait for is under way.
    is_busy: bool,
}

impl ReconcileWizard {
    pub fn new(store: Store, mut later: Vec<SelectedTask>, afterwards: Afterwards) -> Self {
        let subject = later.drain(..later.len().min(1)).next().unwrap_or_default();
        let (frame, path) = (Frame::at(ReconcileStep::Effect), Form::new([(FILE, "")]));
        Self { store, subject, later, afterwards, frame, case: None, path, objection: None, is_busy: false }
    }

    fn case(&self) -> Option<&UncertainEffect> {
        self.case.as_ref()?.as_ref().ok()
    }

    fn case_mut(&mut self) -> Option<&mut UncertainEffect> {
        self.case.as_mut()?.as_mut().ok()
    }

    /// Runs a job that the next key waits for, and hands its result to the case that it was started for.
    fn inquire<T: Send + 'static>(
        &mut self,
        commands: &mut Commands,
        queue: JobQueue,
        work: impl FnOnce(&Store) -> T + Send + 'static,
        then: fn(&mut Self, T),
    ) {
        let asked_for = self.case().map(|case| case.id.clone());
        self.is_busy = true;
        commands.job(queue, work, move |wizard: &mut Self, result, _| {
            if wizard.case().map(|case| &case.id) == asked_for.as_ref() {
                wizard.is_busy = false;
                then(wizard, result);
            }
        });
    }

    fn attach(&mut self, commands: &mut Commands) {
        let path = PathBuf::from(self.path.value(FILE));
        let work = move |_: &Store| read_text(&path).map(|text| (path, text));
        self.inquire(commands, JobQueue::Think, work, |wizard, read| match read {
            Ok(attachment) => {
                if let Some(case) = wizard.case_mut() {
                    case.attachment = Some(attachment);
                }
                wizard.frame.go(ReconcileStep::Evidence);
            }
            Err(problem) => wizard.frame.refuse(problem.to_string()),
        });
    }

    fn write_verdicts(case: &UncertainEffect, sheet: &mut Sheet) {
        let names = VERDICTS.map(|verdict| verdict.to_string());
        let choices = names.iter().zip(VERDICTS).map(|(name, verdict)| (name.as_str(), consequence(verdict)));
        sheet.choices(VERDICTS.iter().position(|verdict| Some(*verdict) == case.verdict), choices);
        if !case.alike.is_empty() {
            let all = case.alike.len() + 1;
            sheet.gap();
            sheet.line(match case.is_for_all {
                true => {
                    Role::Warning.say(format!("The verdict is for all {all} of this step. "))
                        + Words::hint(Action::MarkAll, "takes that back.")
                }
                false => Words::hint(
                    Action::MarkAll,
                    &format!("gives all {all} of this step the same verdict, with one reason."),
                ),
            });
        }
        sheet.gap();
        case.write_findings(sheet);
        sheet.gap();
        sheet.note("If you cannot tell, close the wizard: the task waits, and nothing is repeated. If it happened and must be undone, say applied, and then compensate it.");
    }

    fn write_confirmation(&self, case: &UncertainEffect, verdict: Verdict, sheet: &mut Sheet) {
        sheet.line(Role::Strong.say(format!("{}: {verdict}. ", case.task_names())) + consequence(verdict));
        sheet.gap();
        if let Claim::Applied(result) = case.claim() {
            sheet.fact("Result", result.map_or(Role::Muted.say(OWN_OUTPUT), |result| as_text(&result.value).into()));
        }
        sheet.fact(REASON, case.form.value(REASON));
        case.write_findings(sheet);
        let more = case.more + 1 - case.effects().len();
        let text = match (more, self.afterwards) {
            (1.., _) => format!("{} to reconcile", count(more, "more effect")),
            (0, Afterwards::Return) => "back to the repair".to_owned(),
            (0, Afterwards::Watch) if case.wants_repair() => {
                "the workflow file has changed, so the repair opens, and the old command is not run again".to_owned()
            }
            (0, Afterwards::Watch) if case.run.status.is_finished() => {
                "the run has ended, and can be repaired".to_owned()
            }
            (0, Afterwards::Watch) => "the run goes on".to_owned(),
        };
        sheet.fact("Then", text);
    }
}

const OWN_OUTPUT: &str = "what the probe printed, or else the command's own output";

impl Wizard for ReconcileWizard {
    type Step = ReconcileStep;

    fn frame(&self) -> &Frame<ReconcileStep> {
        &self.frame
    }

    fn frame_mut(&mut self) -> &mut Frame<ReconcileStep> {
        &mut self.frame
    }

    fn title(&self) -> Words {
        let about =
            self.case().map(|case| Words::from(format!(" {} of ", case.task_name())) + sheets::run_name(&case.run));
        let more = self
            .case()
            .filter(|case| case.more > 0)
            .map(|case| Role::Muted.say(format!("  {} more after this", case.more)));
        Role::Strong.say("Reconcile") + about.unwrap_or_default() + more.unwrap_or_default()
    }

    fn steps(&self) -> Vec<ReconcileStep> {
        use ReconcileStep::*;
        vec![Effect, Evidence, Verdict, Reason, Confirm]
    }

    fn write(&self, sheet: &mut Sheet) {
        match (&self.case, self.frame.step) {
            (None, _) => {}
            (Some(Err(trouble)), _) => sheet.error(trouble),
            (Some(Ok(case)), ReconcileStep::Effect) => case.write_effect(sheet),
            (Some(Ok(case)), ReconcileStep::Evidence) => case.write_evidence(sheet),
            (Some(Ok(_)), ReconcileStep::Attach) => self.path.write(sheet),
            (Some(Ok(case)), ReconcileStep::Verdict) => Self::write_verdicts(case, sheet),
            (Some(Ok(case)), ReconcileStep::Reason) => {
                case.form.write(sheet);
                sheet.gap();
                sheet.note("The reason says how you know. It is kept with your name.");
                match &self.objection {
                    Some(objection) => sheet.error(objection),
                    None if case.claim() == Claim::Applied(None) => {
                        sheet.note(format!("An empty result stands for {OWN_OUTPUT}."))
                    }
                    None if case.verdict == Some(Verdict::Applied) => {
                        sheet.line(Role::Succeeded.say("✓ The result fits the task."))
                    }
                    None => {}
                }
            }
            (Some(Ok(case)), ReconcileStep::Confirm) => {
                if let Some(it) = case.verdict {
                    self.write_confirmation(case, it, sheet);
                }
            }
        }
    }

    fn gate(&self) -> StepGate {
        let Some(case) = self.case() else {
            return if self.case.is_none() {
                StepGate::Loading
            } else {
                StepGate::Closed("there is nothing to reconcile".to_owned())
            };
        };
        match (self.frame.step, case.obstacle(), &self.objection) {
            _ if self.is_busy => StepGate::Loading,
            (_, Some(obstacle), _) => StepGate::Closed(obstacle.to_owned()),
            (ReconcileStep::Verdict, ..) => StepGate::open_if(
                case.verdict.is_some(),
                "choose a verdict; none is suggested without a clear answer from a probe",
            ),
            (ReconcileStep::Reason, _, Some(objection)) => StepGate::Closed(objection.clone()),
            (ReconcileStep::Reason, ..) => {
                StepGate::open_if(!case.form.value(REASON).is_empty(), "a verdict needs a reason")
            }
            _ => StepGate::Open,
        }
    }

    fn verb(&self) -> &'static str {
        "record the verdict"
    }

    fn command_line(&self) -> Option<CommandLine> {
        let case = self.case()?;
        let line = self
            .store
            .command("effects reconcile")
            .args(case.effects().into_iter().map(|it| case.run.effect_id(it)))
            .each("--status", case.verdict);
        let line = line.each("--reason", [case.form.value(REASON)]);
        let line = line.each("--result-file", matches!(case.claim(), Claim::Applied(Some(_))).then_some("FILE"));
        Some(line.each("--evidence-file", case.attachment.iter().map(|(path, _)| shown_path(path))))
    }

    fn commit(&mut self, commands: &mut Commands) {
        let Some(case) = self.case() else { return };
        let (id, claim, evidence, afterwards) = (case.id.clone(), case.claim(), case.evidence(), self.afterwards);
        let (effects, reason) = (case.effects(), case.form.value(REASON).to_owned());
        let said = if case.is_for_all {
            format!("{} effects are reconciled", effects.len())
        } else {
            format!("{} is reconciled", case.task_name())
        };
        let (told, run, wants_repair) = (said.clone(), self.subject.run.clone(), case.wants_repair());
        let record = move |store: &Store| -> ops::Result<Option<Done>> {
            let mut state = store.load(&id.run)?;
            let mut refusals = Vec::from_iter(
                effects
                    .iter()
                    .filter_map(|it| store.reconcile(&mut state, *it, &claim, &reason, evidence.clone()).err()),
            );
            // Any that are refused among others stay in doubt, and come up next.
            if refusals.len() == effects.len() {
                return Err(refusals.remove(0));
            }
            Ok(store.uncertain_effects(&state)?.is_empty().then(|| match afterwards {
                Afterwards::Watch if wants_repair => {
                    Done { next: Some(Destination::Repair(run)), ..Done::saying(said) }
                }
                Afterwards::Watch => Done::going_on(store, &run, &said),
                Afterwards::Return => Done::saying(said),
            }))
        };
        let record = |store: &Store| Done::or_refused(store, record(store));
        commands.job(JobQueue::Write, record, move |wizard: &mut Self, result, commands| match result.transpose() {
            Some(Ok(Done { notice, .. })) if !wizard.later.is_empty() => {
                *wizard = Self::new(wizard.store.clone(), std::mem::take(&mut wizard.later), afterwards);
                wizard.reload(commands);
                commands.say(notice);
            }
            Some(ended) => wizard.conclude(ended, commands),
            None => {
                let subjects = [wizard.subject.clone()].into_iter().chain(wizard.later.drain(..)).collect();
                *wizard = Self::new(wizard.store.clone(), subjects, afterwards);
                wizard.reload(commands);
                commands.say(Notice::Done(format!("{told}; this is the next")));
            }
        });
    }

    fn reload(&mut self, commands: &mut Commands) {
        if let Some(case) = self.case().filter(|case| case.obstacle().is_some()) {
            let (run, id) = (Arc::clone(&case.run), case.id.clone());
            let work = move |store: &Store| EffectProgress::read(store, &run, &id);
            commands.job(JobQueue::Read, work, |wizard: &mut Self, vitals, _| {
                if let (Some(case), Ok(vitals)) = (wizard.case_mut(), vitals) {
                    case.vitals = vitals;
                }
            });
        } else if self.case.is_none() && !self.is_busy {
            let subject = self.subject.clone();
            let open =
                move |store: &Store| UncertainEffect::open(store, &subject).map_err(|error| trouble(store, &error));
            self.inquire(commands, JobQueue::Think, open, |wizard, case| wizard.case = Some(case));
        }
    }

    fn offer_step(&self, offers: &mut Offers) {
        let Some(case) = self.case() else { return };
        match (self.frame.step, case.vitals.liveness) {
            (_, Liveness::Surviving { .. }) => offers.show(Action::Kill, "kill it"),
            (_, Liveness::Remote) => offers.show(Action::Resume, "resume"),
            (step @ (ReconcileStep::Effect | ReconcileStep::Evidence), _) => {
                let has_probe = require(case.effect.request.probe.is_some(), "this task has none");
                offers.show_if(Action::Probe, "run the probe", has_probe);
                if step == ReconcileStep::Evidence {
                    offers.show(Action::PickFile, "attach a file");
                }
            }
            (ReconcileStep::Attach, _) => offers.show(Action::Accept, "attach"),
            (ReconcileStep::Verdict, _) => {
                offers.choosing();
                offers.show_if(
                    Action::MarkAll,
                    "for all",
                    require(!case.alike.is_empty(), "no other effect of this step is in doubt"),
                );
            }
            (ReconcileStep::Reason, _) => case.form.offer(offers),
            _ => {}
        }
    }

    fn act_step(&mut self, action: Action, commands: &mut Commands) {
        let step = self.frame.step;
        let Some(case) = self.case_mut() else { return };
        let id = case.id.clone();
        match (action, step) {
            (Action::Kill, _) => commands.open(Destination::Kill(id)),
            (Action::MarkAll, _) => case.is_for_all = !case.is_for_all,
            (Action::Resume, _) => commands.open(Destination::Resume(id.run)),
            (Action::Probe, _) => {
                self.frame.go(ReconcileStep::Evidence);
                let probe =
                    move |store: &Store| store.probe(&id, &Default::default()).map_err(|error| trouble(store, &error));
                self.inquire(commands, JobQueue::Outside, probe, |wizard, probe| {
                    if let Some(case) = wizard.case_mut() {
                        case.take_probe(probe);
                    }
                });
            }
            (Action::PickFile, _) => self.frame.go(ReconcileStep::Attach),
            (_, ReconcileStep::Attach) => self.attach(commands),
            (_, ReconcileStep::Verdict) => {
                case.verdict = Some(VERDICTS[usize::from(action == Action::Down && case.verdict.is_some())])
            }
            _ => case.form.act(action),
        }
    }

    fn choose(&mut self, index: usize, _: &mut Commands) {
        match (self.frame.step, self.case_mut()) {
            (ReconcileStep::Verdict, Some(case)) => case.verdict = VERDICTS.get(index).copied(),
            (_, Some(case)) => case.form.focus(index),
            (_, None) => {}
        }
    }

    fn step_field(&mut self) -> Option<&mut Field> {
        match self.frame.step {
            ReconcileStep::Attach => self.path.field(),
            ReconcileStep::Reason => self.case_mut()?.form.field(),
            _ => None,
        }
    }

    fn step_typed(&mut self, commands: &mut Commands) {
        let Some(case) = self.case().filter(|_| self.frame.step == ReconcileStep::Reason) else { return };
        let (run, number, claim) = (Arc::clone(&case.run), case.id.number, case.claim());
        let check = move |store: &Store| store.check_claim(&run, number, &claim).err().map(|error| error.to_string());
        self.inquire(commands, JobQueue::Think, check, |wizard, objection| wizard.objection = objection);
    }

    fn arrived(&mut self, commands: &mut Commands) {
        if let Some(it) = self.case_mut() {
            it.fit_form();
        }
        self.step_typed(commands);
    }
}
