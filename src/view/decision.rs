//! What was decided in a run: by whom, when and why.

use indexmap::IndexMap;

use super::description::{Description, Role, short_time, some_of};
use super::run::RunView;
use super::tally::Tally;
use super::task::names;
use crate::ops::{NoteKind, RunNote};
use crate::run::{
    ChoiceSource, Disposition, Intervention, Provenance, Ruling, RunKind, Signed, Subject, TaskRun, Time,
};
use crate::workflow::schema::Data;
use crate::workflow::template::as_text;
use crate::workflow::{Task, TaskId, TaskIx};

/// More than this many of a kind in a row are told as one.
const FEW: usize = 3;

pub struct DecisionView {
    pub at: Time,
    pub signed: Signed,
    /// In the past tense, to be followed by the task's name if there is one.
    pub deed: String,
    pub task: Option<TaskIx>,
}

impl RunView<'_> {
    /// Oldest first. `notes` are those of the run's lineage.
    pub fn decisions(self, notes: &[RunNote]) -> Vec<DecisionView> {
        let (state, mut all) = (self.state, self.opening_decisions());
        let by =
            |actor: &str, reason: Option<&str>| Signed { actor: actor.to_owned(), reason: reason.map(str::to_owned) };
        let mut add = |at, signed, deed: &str, task| all.push(DecisionView { at, signed, deed: deed.to_owned(), task });
        let values =
            |data: &Data| String::from_iter(data.iter().map(|(name, value)| format!(" {name}={}", as_text(value))));
        for (_, effect) in state.effects() {
            for (at, it) in &effect.verdicts {
                let deed = format!("gave the verdict {} on", it.verdict);
                add(*at, by(&it.actor, Some(&it.reason)), &deed, Some(effect.request.task));
            }
        }
        for (_, asked) in state.approvals().filter(|(_, it)| it.ruling() != Some(Ruling::Withdrawn)) {
            let Some(((ruling, signed), at)) = asked.decision.as_ref().zip(asked.decided_at) else { continue };
            let deed = match &asked.subject {
                Subject::Task { .. } => ruling.to_string(),
                Subject::Question { .. } if asked.answer.is_empty() => format!("{ruling} the question of"),
                Subject::Question { .. } => format!("answered{} to", values(&asked.answer)),
                Subject::Effect { effect, .. } => match state.effect(*effect).filter(|it| it.request.tool.is_some()) {
                    Some(effect) => format!("{ruling} `{}` in", effect.request.call),
                    None => ruling.to_string(),
                },
                Subject::Permission { request, .. } => format!("{ruling} `{}` in", request.title),
                Subject::Round { tasks } => format!("{ruling} a round of {}", names(state, tasks.iter().copied())),
                Subject::Patch { .. } => format!("{ruling} the patch after"),
            };
            add(at, signed.clone(), &deed, asked.subject.task());
        }
        for it in &state.signals {
            add(it.at, it.signed.clone(), &format!("sent the signal {}{}", it.name, values(&it.values)), None);
        }
        for (at, it) in &state.revisions {
            add(
                *at,
                by(&it.approver, Some(&it.patch.reason)),
                &format!("made revision {} of the plan", it.number),
                None,
            );
        }
        for (at, intervention) in &state.interventions {
            match intervention {
                Intervention::Resume { actor } => add(*at, by(actor, None), "resumed the run", None),
                Intervention::Cancel(signed) => add(*at, signed.clone(), "cancelled the run", None),
                Intervention::Kill { actor } => add(*at, by(actor, None), "ended its running commands", None),
            }
        }
        for it in notes.iter().filter(|it| it.kind == NoteKind::Dismissal && it.run_id == state.header.id) {
            add(it.at, by(&it.actor, Some(&it.text)), "dismissed it from the inbox", None);
        }
        all.sort_by_key(|decision| decision.at);
        all
    }

    /// What was said with the command that created the run. All of it has that command's reason.
    fn opening_decisions(self) -> Vec<DecisionView> {
        let (state, header) = (self.state, &self.state.header);
        let named = |ids: &mut dyn Iterator<Item = &TaskId>| Tally::of_ids(&state.plan.tasks, ids).in_full();
        let tasks_that = |holds: &dyn Fn(&Task, &TaskRun) -> bool| {
            named(&mut state.tasks().filter(|(_, task, run)| holds(task, run)).map(|(_, task, _)| &task.id))
        };
        let vouched = |run: &TaskRun| run.provenance.clone().filter(|it| it.signed.as_ref() == Some(&header.signed));
        let is_supplied = |it: Box<Provenance>| it.disposition == Disposition::Supplied && it.run == header.id;
        let is_continued = |task: &Task| {
            header
                .continued
                .get(task.identity())
                .zip(header.source.as_ref())
                .is_some_and(|(runs, it)| runs.contains(it))
        };
        let rounds = state.tasks().flat_map(|(.., run)| run.ladder.iter().flat_map(|ladder| &ladder.rounds));
        let said = [
            ("said that {} may run twice", named(&mut header.repeats.iter())),
            ("said that nothing repeats {}, which is gone", header.waived.join(", ")),
            ("kept {} as it was", header.kept.join(", ")),
            ("said that these changes do not matter: {}", some_of(header.unrelated.values().flatten())),
            ("gave the result of {} by hand", tasks_that(&|_, run| vouched(run).is_some_and(is_supplied))),
            ("reused {} despite a change", tasks_that(&|_, run| vouched(run).is_some_and(|it| it.waiver.is_some()))),
            ("went on with the conversation of {}", tasks_that(&|task, _| is_continued(task))),
            (
                "chose the recovery action {}",
                some_of(rounds.filter(|it| it.source == ChoiceSource::Operator).map(|it| &it.action)),
            ),
        ];
        let said = said.into_iter().filter(|(_, names)| !names.is_empty() && header.kind != RunKind::Replay);
        let source = header.source.as_ref().map(|source| format!(" of {source}")).unwrap_or_default();
        let start = format!("started the {}{source}{}", header.kind, if header.again { ", as new work" } else { "" });
        let deeds = [start].into_iter().chain(said.map(|(text, names)| text.replace("{}", &names)));
        deeds
            .map(|deed| DecisionView { at: header.created_at, signed: header.signed.clone(), deed, task: None })
            .collect()
    }
}

impl Description {
    /// Many of a kind are told as one, with the reason of the first.
    pub fn decisions(&mut self, run: RunView<'_>, decisions: &[DecisionView]) {
        let tasks = &run.state.plan.tasks;
        let mut kinds = IndexMap::<_, Vec<&DecisionView>>::new();
        for it in decisions {
            kinds
                .entry((&it.deed, &it.signed.actor, it.task.map(|task| tasks.step(&tasks[task]))))
                .or_default()
                .push(it);
        }
        let is_many = |kind: &Vec<&DecisionView>| kind.len() > FEW && kind[0].task.is_some();
        let mut told =
            Vec::from_iter(kinds.values().flat_map(|kind| kind.chunks(if is_many(kind) { kind.len() } else { 1 })));
        told.sort_by_key(|alike| alike[0].at);
        for alike in told {
            let (first, named) = (alike[0], Tally::of(tasks, alike.iter().filter_map(|it| Some(&tasks[it.task?]))));
            self.fact(&format!("{} ", short_time(first.at)), Role::Strong, &first.signed.actor);
            self.then(Role::Text, format!(" {} {named}", first.deed).trim_end());
            if let Some(reason) = first.signed.stated_reason() {
                let differs = alike.iter().any(|it| it.signed != first.signed);
                self.then(Role::Muted, if differs { "; for the first: " } else { ": " })
                    .then(Role::Command, reason.trim());
            }
        }
    }
}
