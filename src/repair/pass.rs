//! One walk over the target in plan order, which decides each task's fate from those of its needs.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    duplicates::{self, Objection},
    provenance::carried_from,
    report::{Block, Change, Fate, PlannedTask, Remedy, Rule},
    reuse::{Candidate, Comparison, Leniency, Reuse},
    wish::{Situation, Wish, means},
};
use crate::{
    run::{
        ChoiceSource, Disposition, Event, Files, Ladder, Outcome, Provenance, Refusal, Revision, RunState, Signature,
        SkipCause, Success,
        rules::{
            job::resolve,
            patch,
            readiness::{Readiness, readiness},
            result::supplied_output,
        },
    },
    workflow::{Digest, Problem, TaskId, TaskIx, parts, schema::Data},
};

pub struct Pass<'a> {
    situation: &'a Situation<'a>,
    wish: &'a Wish,
    pub preview: RunState,
    pub opening: Vec<Event>,
    pub tasks: Vec<PlannedTask>,
    pub roots: Vec<TaskId>,
    pub blocks: Vec<Block>,
    pub warnings: Vec<String>,
    /// What the last reused writer of each path left there.
    pub artifacts: Files,
    /// The source's revisions that turned out not to carry over. The pass must be made again without them.
    pub outlived: Vec<u32>,
    /// For each task, whether it lies below a blocked one. Nothing is reported of those, which would be knock-ons.
    overshadowed: Vec<bool>,
}

enum Finding {
    /// It executes because a need does.
    Downstream(TaskIx),
    Root(String),
    Carry(Fate, String, Box<Event>),
    Superseded,
    Blocked(Block),
}

impl<'a> Pass<'a> {
    pub fn run(situation: &'a Situation<'a>, wish: &'a Wish, revisions: &[&Revision]) -> Result<Self, Refusal> {
        let mut pass = Self {
            situation,
            wish,
            preview: RunState::new(situation.header.clone(), situation.target.clone()),
            opening: Vec::new(),
            tasks: Vec::new(),
            roots: Vec::new(),
            blocks: Vec::new(),
            warnings: Vec::new(),
            artifacts: Files::new(),
            outlived: Vec::new(),
            overshadowed: Vec::new(),
        };
        pass.emit(Event::RunStarted {});
        let triggers: Vec<_> =
            revisions.iter().filter_map(|revision| Some((revision.number, pass.carry_revision(revision)?))).collect();
        let plan = pass.preview.plan.clone();
        let repeats = plan.tasks.iter().chain(situation.source.plan.tasks.iter());
        let repeats = repeats
            .filter(|(_, task)| wish.repeat.iter().any(|name| means(name, task)))
            .map(|(_, task)| task.id.clone());
        pass.preview.header.repeats = repeats.collect::<BTreeSet<_>>().into_iter().collect();
        for (task, _) in plan.tasks.iter() {
            pass.decide(task)?;
        }
        let reruns =
            |trigger: TaskIx| matches!(pass.tasks[trigger.position()].disposition, Fate::Execute | Fate::Supply);
        let outlived: Vec<u32> =
            triggers.into_iter().filter(|(_, trigger)| reruns(*trigger)).map(|(number, _)| number).collect();
        pass.outlived.extend(outlived);
        Ok(pass)
    }

    pub fn object(&mut self, objection: Option<Objection>) {
        match objection {
            Some(Objection::Block(block)) => self.blocks.push(block),
            Some(Objection::Warning(warning)) => self.warnings.push(warning),
            None => {}
        }
    }

    fn emit(&mut self, event: Event) {
        self.opening.push(self.preview.advance(self.situation.header.created_at, event).event);
    }

    /// Applies a revision's patch to the corrected plan, and gives its trigger there.
    fn carry_revision(&mut self, revision: &Revision) -> Option<TaskIx> {
        let source = &self.situation.source.plan.tasks;
        let trigger = revision.trigger.and_then(|trigger| self.preview.plan.tasks.find(source[trigger].id.as_str()));
        let mut problems = Vec::new();
        let compiled = patch::compile(&self.preview, &revision.patch, revision.proposer, &mut problems);
        if !problems.is_empty() || trigger.is_some() != revision.trigger.is_some() {
            self.outlived.push(revision.number);
            return None;
        }
        let revision = Revision { trigger, outcome: revision.outcome, approver: revision.approver.clone(), ..compiled };
        self.emit(Event::PlanRevised { revision: Box::new(revision) });
        trigger
    }

    fn decide(&mut self, task: TaskIx) -> Result<(), Refusal> {
        let (source, plan) = (self.situation.source, self.preview.plan.clone());
        let definition = &plan.tasks[task];
        let old = source.plan.tasks.find(definition.id.as_str());
        let comparison = old.map(|old| Comparison::new(source, old, &plan, task));
        let mut changes = comparison.as_ref().map(|it| it.changes.clone()).unwrap_or_default();
        let candidate = old.zip(comparison.as_ref()).map(|(old, comparison)| Candidate {
            situation: self.situation,
            preview: &self.preview,
            task,
            old,
            comparison,
            artifacts: &self.artifacts,
        });
        let mut overshadowed = definition.needs.iter().any(|need| self.overshadowed[need.position()]);
        let (disposition, reason) = match self.examine(task, candidate, &mut changes)? {
            Finding::Downstream(need) => (Fate::Execute, format!("it follows `{}`", plan.tasks[need].id)),
            Finding::Root(reason) => {
                let stands = candidate.is_some_and(|it| source.task(it.old).success().is_some() && !it.was_undone());
                if stands && !self.wish.restart_successful {
                    let message = format!("it succeeded, and would run again because {reason}");
                    let waive = (!changes.is_empty() && self.wish.from.is_empty())
                        .then(|| Remedy::Waive { task: definition.id.clone() });
                    let remedies = [Remedy::RestartSuccessful].into_iter().chain(waive).collect();
                    self.blocks.push(Block::new(
                        &definition.id,
                        Rule::SuccessfulRootRequiresAcknowledgement,
                        message,
                        remedies,
                    ));
                }
                self.roots.push(definition.id.clone());
                self.take_action(task, old)?;
                (Fate::Execute, reason)
            }
            Finding::Carry(fate, reason, event) => {
                self.emit(*event);
                self.artifacts
                    .extend(self.preview.task(task).success().map(|it| it.proof.artifacts.clone()).unwrap_or_default());
                (fate, reason)
            }
            Finding::Superseded => (Fate::Skip, "a revision that carries over superseded it".to_owned()),
            Finding::Blocked(block) => {
                overshadowed = true;
                self.blocks.push(block.clone());
                (Fate::Blocked, block.message)
            }
        };
        if disposition == Fate::Execute
            && !overshadowed
            && !matches!(readiness(&self.preview, task), Readiness::Skip(_))
        {
            self.object(duplicates::of_task(self.situation, &self.preview, task));
        }
        self.overshadowed.push(overshadowed);
        self.tasks.push(PlannedTask {
            task_id: definition.id.clone(),
            disposition,
            reason,
            source_state: old.map(|old| source.task(old).status()),
            source_fingerprint: comparison.as_ref().map(|it| it.before),
            target_fingerprint: Some(
                comparison.map_or_else(|| Digest::of(&parts(&plan, definition, None)), |it| it.after),
            ),
            changes,
        });
        Ok(())
    }

    fn examine(
        &self,
        task: TaskIx,
        candidate: Option<Candidate<'_>>,
        changes: &mut Vec<Change>,
    ) -> Result<Finding, Refusal> {
        let (source, definition) = (self.situation.source, &self.preview.plan.tasks[task]);
        let named = |name: &String| means(name, definition);
        if self.preview.task(task).superseded_by.is_some() {
            return Ok(Finding::Superseded);
        }
        let fate = |need: &TaskIx| self.tasks[need.position()].disposition;
        let fresh_need = definition.needs.iter().find(|need| !matches!(fate(need), Fate::Reuse | Fate::Skip));
        let is_parent = |name: &String| definition.origin.as_ref().is_some_and(|origin| origin.parent.as_str() == name);
        if let Some((_, result)) = self.wish.supply.iter().find(|(name, _)| named(name) && !is_parent(name)) {
            return self.supply(task, candidate, result);
        }
        if let Some(need) = fresh_need {
            return Ok(Finding::Downstream(*need));
        }
        if self.wish.from.iter().any(named) {
            return Ok(Finding::Root("it was chosen as a root".to_owned()));
        }
        let unwanted = match readiness(&self.preview, task) {
            Readiness::Skip(skip) => Some(skip),
            _ => None,
        };
        let result = candidate.and_then(|candidate| candidate.result());
        let block = match (candidate, result, unwanted) {
            (Some(candidate), Some(_), _) if candidate.was_undone() => {
                return Ok(Finding::Root("it was compensated".to_owned()));
            }
            (_, Some(_), Some(_)) => {
                Block::rerun(&definition.id, Rule::ResolvedInputDigestMismatch, "its condition no longer holds")
            }
            (Some(candidate), Some(result), None) => {
                let leniency = if self.wish.waive.iter().any(named) { Leniency::Waived } else { Leniency::Strict };
                match candidate.check(result, leniency, changes) {
                    Ok(reuse) => return Ok(self.reuse(candidate, reuse, leniency)),
                    Err(block) => block,
                }
            }
            (.., Some(skip)) => {
                let reason = format!("it is skipped ({})", skip.cause);
                return Ok(Finding::Carry(
                    Fate::Skip,
                    reason,
                    Box::new(Event::TaskSettled { task, outcome: Outcome::Skipped(skip) }),
                ));
            }
            (None, ..) => Block::rerun(&definition.id, Rule::NewTaskOutsideRepairClosure, "it is new"),
            (Some(candidate), None, None) => match source.task(candidate.old).outcome() {
                Some(failed @ Outcome::Failed(_)) if self.stays_recovered(candidate) => {
                    let provenance = Box::new(carried_from(source, candidate.old, Disposition::Reused));
                    let event = Event::TaskCarried { task, outcome: failed.clone(), assignee: None, provenance };
                    return Ok(Finding::Carry(
                        Fate::Reuse,
                        "its failure was recovered by a revision".to_owned(),
                        Box::new(event),
                    ));
                }
                Some(Outcome::Failed(_)) => Block::rerun(&definition.id, Rule::SourceTaskNotSuccessful, "it failed")
                    .or(Remedy::Supply { task: definition.id.clone() }),
                Some(Outcome::Cancelled) => return Ok(Finding::Root("it was cancelled".to_owned())),
                _ => return Ok(Finding::Root("it never ran".to_owned())),
            },
        };
        if !self.wish.from.is_empty() || !block.rule.makes_a_root() {
            return Ok(Finding::Blocked(block));
        }
        let edited: Vec<&str> = changes.iter().map(|change| change.part.as_str()).collect();
        Ok(Finding::Root(match block.rule {
            Rule::SourceTaskNotSuccessful if !edited.is_empty() => {
                format!("it failed, and its {} changed", edited.join(", "))
            }
            _ => block.message,
        }))
    }

    /// A recovered failure is history, unless it was corrected or it left work undone that no revision replaced.
    fn stays_recovered(&self, candidate: Candidate<'_>) -> bool {
        let source = self.situation.source;
        let stranded = |task: &TaskIx| {
            source.task(*task).outcome().and_then(Outcome::skip_cause) == Some(SkipCause::UpstreamFailed)
        };
        self.preview.task(candidate.task).recovered_by.is_some()
            && candidate.comparison.changes.is_empty()
            && !source.plan.tasks.dependents(candidate.old).iter().any(stranded)
    }

    fn reuse(&self, candidate: Candidate<'_>, Reuse { success, provenance }: Reuse, leniency: Leniency) -> Finding {
        let reason = match (&provenance.reconciled, leniency) {
            (_, Leniency::Waived) => "its change was waived".to_owned(),
            (Some(effect), _) => format!("effect {effect} was reconciled as applied"),
            (None, _) => format!("nothing changed since run {}", provenance.run),
        };
        let assignee = self.situation.source.task(candidate.old).assignee.clone();
        let event = Event::TaskCarried {
            task: candidate.task,
            outcome: success.into(),
            assignee,
            provenance: Box::new(provenance),
        };
        Finding::Carry(Fate::Reuse, reason, Box::new(event))
    }

    fn supply(&self, task: TaskIx, candidate: Option<Candidate<'_>>, result: &Value) -> Result<Finding, Refusal> {
        let (plan, header) = (&self.preview.plan, &self.preview.header);
        let definition = &plan.tasks[task];
        if let Some(need) = definition.needs.iter().find(|need| self.preview.task(**need).outcome().is_none()) {
            let message = format!(
                "`{}` cannot be supplied, because `{}` runs again before it",
                definition.id, plan.tasks[*need].id
            );
            return Err(Refusal::input("invalid_supply", message, "supply that task too, or neither"));
        }
        let output = supplied_output(plan, definition, result).map_err(|why| {
            Refusal::input(
                "invalid_result",
                format!("the result for `{}` does not fit: {why}", definition.id),
                "correct the file",
            )
        })?;
        if let Some(Err(block)) = candidate.map(|candidate| candidate.check_certainty()) {
            return Ok(Finding::Blocked(block));
        }
        let mut success = Success::new(output, Digest::of(result), Data::new());
        if let Ok((job, _)) = resolve(&self.preview, task, &self.preview.memory) {
            let read = job
                .survey(definition, &header.workspace)
                .and_then(|survey| self.situation.observations.survey(&survey).ok());
            (success.proof.input, success.proof.files) =
                (Some(job.input_digest(&self.preview, task)), read.unwrap_or_default());
        }
        let provenance = Provenance {
            disposition: Disposition::Supplied,
            run: header.id.clone(),
            attempt: 0,
            millis: 0,
            tokens: 0,
            reconciled: None,
            waiver: None,
            signed: Some(header.signed.clone()),
        };
        let event =
            Event::TaskCarried { task, outcome: success.into(), assignee: None, provenance: Box::new(provenance) };
        Ok(Finding::Carry(Fate::Supply, "it was done by hand".to_owned(), Box::new(event)))
    }

    /// Opens the recovery ladder of a failed root at the action that the operator picked.
    fn take_action(&mut self, task: TaskIx, old: Option<TaskIx>) -> Result<(), Refusal> {
        let plan = self.preview.plan.clone();
        let definition = &plan.tasks[task];
        let Some((_, action)) = self.wish.actions.iter().find(|(name, _)| means(name, definition)) else {
            return Ok(());
        };
        if !plan.recovery.actions.contains_key(action) {
            let problem = Problem::unknown("allowed action", action, plan.recovery.actions.keys().map(String::as_str));
            return Err(Refusal::input("unknown_action", problem.message, problem.hint));
        }
        let Some(before) = old.map(|old| self.situation.source.task(old)) else { return Ok(()) };
        let Some(failure) = before.ladder.as_ref().map(|ladder| &ladder.failure).or(before.failure()) else {
            return Ok(());
        };
        let ladder = Ladder {
            signature: Signature::of(&plan.name, definition, failure),
            failure: failure.clone(),
            checkpoint: before.ladder.as_ref().and_then(|ladder| ladder.checkpoint.clone()),
            rounds: Vec::new(),
            escalation: None,
        };
        self.emit(Event::RecoveryStarted { task, ladder: Box::new(ladder) });
        self.emit(Event::RecoveryChosen { task, action: action.clone(), source: ChoiceSource::Operator });
        Ok(())
    }
}
