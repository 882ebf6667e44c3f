//! How a task came to be as it is: what it was reused from, the revisions of the plan, and recovery.

use super::description::*;
use super::task::names;
use crate::repair::Change;
use crate::run::{
    ChoiceSource, Disposition, Evidence, Ladder, Provenance, Report, Revision, RunState, Signature, Signed, Time,
};
use crate::workflow::Task;

const MOST_EPISODES: usize = 50;

impl Description {
    pub fn provenance(&mut self, provenance: &Provenance) {
        let why = match (provenance.disposition, &provenance.waiver) {
            (Disposition::Supplied, _) => "A person did this step by hand and gave its result.",
            (Disposition::Replayed, _) => "A replay runs nothing: this is the recorded outcome.",
            _ if provenance.taken.is_some() => "Its business key had been used, so it took the result on record.",
            (_, Some(_)) => "It changed, but a person waived that one change.",
            (_, None) => "Its definition, inputs and files are unchanged, and its stored result is intact.",
        };
        let verdict = provenance.reconciled.as_ref().map(|effect| format!("from the verdict on {effect}"));
        self.line(Role::Text, why).detail("Result", Role::Text, verdict);
        if let Some(Signed { actor, reason }) = &provenance.signed {
            self.fact("By", Role::Text, actor).detail("Reason", Role::Text, reason.as_ref());
        }
    }

    pub fn changes(&mut self, heading: impl ToString, changes: &[Change]) {
        self.0.extend(changes.first().map(|_| Statement::Heading(heading.to_string())));
        for Change { part, before, after } in changes {
            self.line(Role::Command, part).say(Statement::Change(before.clone(), after.clone()));
        }
    }

    pub(super) fn patch_problems(&mut self, heading: impl ToString, problems: &[String]) {
        self.0.extend(problems.first().map(|_| Statement::Heading(heading.to_string())));
        self.0.extend(problems.iter().cloned().map(Statement::Warning));
    }

    pub(super) fn revision(&mut self, run: &RunState, (at, revision): &(Time, Revision)) {
        self.heading(format!("Revision {}", revision.number));
        self.fact("Reason", Role::Text, &revision.patch.reason);
        self.detail("Trigger", Role::Text, Some(names(run, revision.trigger)));
        self.fact("From", Role::Text, revision.proposer);
        self.fact("Approved", Role::Text, format!("by {}, ", revision.approver)).and(Phrase::Moment(*at));
        self.detail("Added", Role::Added, Some(some_of(revision.added.iter().map(Task::name))));
        self.detail("Superseded", Role::Text, Some(names(run, revision.superseded.iter().copied())));
        for (task, agent) in &revision.retargeted {
            self.fact("Retargeted", Role::Text, format!("{} → {agent}", names(run, [*task])));
        }
    }

    pub fn ladder(&mut self, heading: impl ToString, ladder: &Ladder) {
        self.heading(heading);
        self.fact("Failure", Role::Text, &ladder.failure).signature(&ladder.signature);
        for round in &ladder.rounds {
            let source = match round.source {
                ChoiceSource::Operator => ": chosen by a person",
                ChoiceSource::Memory => ": it worked the last time",
                ChoiceSource::Policy => ": from the promoted policy",
                ChoiceSource::Diagnostic => ": from the workflow's diagnostics",
            };
            self.fact("Action", Role::Command, &round.action).then(Role::Muted, source);
            if let Some(Report { passed, detail }) = &round.report {
                let (label, role) = if *passed { ("Passed", Role::Succeeded) } else { ("Not passed", Role::Failed) };
                self.fact(label, role, detail);
            }
        }
        self.detail("Escalated", Role::Waiting, ladder.escalation.as_ref());
    }

    pub fn signature(&mut self, Signature { id, text }: &Signature) {
        self.fact("Signature", Role::Text, format!("{id} ")).then(Role::Muted, text);
    }

    /// The latest first.
    pub fn evidence(&mut self, evidence: &[Evidence]) {
        self.heading(count(evidence.len(), "episode"));
        for each @ Evidence { episode, .. } in evidence.iter().rev().take(MOST_EPISODES) {
            let (role, mark, word) = match (each.is_intact(), episode.report.passed) {
                (false, _) => (Role::Failed, "✗ ", " was altered"),
                (true, true) => (Role::Succeeded, "✓ ", " passed"),
                (true, false) => (Role::Failed, "✗ ", " did not pass"),
            };
            self.line(role, mark).then(Role::Command, &episode.action).then(role, word);
            let about = format!(" in run {}, chosen by {}, ", episode.run_id, episode.source);
            self.then(Role::Muted, about).and(Phrase::Moment(episode.at));
        }
    }
}
