//! The checks that a task's result must pass to be reused, first causes first.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    compensation::undo_id,
    provenance::carried_from,
    report::{Block, Change, Remedy, Rule},
    wish::Situation,
};
use crate::{
    run::{
        Answer, Disposition, Files, Lane, Mutation, PROOF_VERSION, Provenance, RunState, Standing, Success, Verdict,
        Waiver,
        rules::{
            job::{Job, resolve},
            result::{check_output, command_output},
        },
    },
    workflow::{Digest, Part, Plan, TaskIx, Work, contract, output_contract, parts, schema::Data},
};

/// One task as the source had it, and as the new run would.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub situation: &'a Situation<'a>,
    /// The new run, with everything before this task decided.
    pub preview: &'a RunState,
    pub task: TaskIx,
    pub old: TaskIx,
    pub comparison: &'a Comparison,
    /// The artifacts of the tasks reused so far, which will be in the workspace even if they are missing now.
    pub artifacts: &'a Files,
}

/// A task's definition on both sides.
pub struct Comparison {
    pub before: Digest,
    pub after: Digest,
    pub changes: Vec<Change>,
}

impl Comparison {
    pub fn new(source: &RunState, old: TaskIx, target: &Plan, task: TaskIx) -> Self {
        // A task that names no agent is judged by the one that took it.
        let assignee = source.task(old).assignee.as_deref();
        let (before, after) =
            (parts(&source.plan, &source.plan.tasks[old], assignee), parts(target, &target.tasks[task], assignee));
        let digest = Digest::of(&before);
        if before == after {
            return Self { before: digest, after: digest, changes: Vec::new() };
        }
        let (earlier, later) = (digest, Digest::of(&after));
        let named = |parts: Vec<Part>| parts.into_iter().map(|part| (part.name, part.text)).collect();
        Self { before: earlier, after: later, changes: differences(named(before), named(after)) }
    }
}

/// How a task's definition, and the files that it read, differ from those of its run's source.
pub fn changes(source: &RunState, run: &RunState, task: TaskIx) -> Vec<Change> {
    let Some(old) = source.plan.tasks.find(run.plan.tasks[task].id.as_str()) else { return Vec::new() };
    let mut changes = Comparison::new(source, old, &run.plan, task).changes;
    if let Some((before, after)) = source.task(old).success().zip(run.task(task).success()) {
        changes.append(&mut file_changes(&before.proof.files, &after.proof.files));
    }
    changes
}

pub fn differences(mut before: BTreeMap<String, String>, mut after: BTreeMap<String, String>) -> Vec<Change> {
    let names: BTreeSet<String> = before.keys().chain(after.keys()).cloned().collect();
    let change = |part: String| Change {
        before: before.remove(&part).unwrap_or_default(),
        after: after.remove(&part).unwrap_or_default(),
        part,
    };
    names.into_iter().map(change).filter(|change| change.before != change.after).collect()
}

fn file_changes(before: &Files, after: &Files) -> Vec<Change> {
    let described =
        |files: &Files| files.iter().map(|(path, file)| (format!("file {path}"), file.digest.to_string())).collect();
    differences(described(before), described(after))
}

pub struct Reuse {
    pub success: Success,
    pub provenance: Provenance,
}

/// Whether the operator vouches for one change to a task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leniency {
    Strict,
    Waived,
}

impl Candidate<'_> {
    /// The effects that the task's result rests on.
    pub fn mutations(&self) -> impl Iterator<Item = &Mutation> {
        let origin = carried_from(self.situation.source, self.old, Disposition::Reused).run;
        self.situation
            .history
            .of_task(self.preview.plan.tasks[self.task].id.as_str())
            .filter(move |it| it.effect.run == origin)
    }

    /// The result that the source has for the task: its own, or the one that an `applied` verdict gave it too late.
    pub fn result(&self) -> Option<Reuse> {
        let source = self.situation.source;
        let provenance = carried_from(source, self.old, Disposition::Reused);
        if let Some(success) = source.task(self.old).success() {
            return Some(Reuse { success: success.clone(), provenance });
        }
        let (number, effect) =
            source.effects_of(self.old).rfind(|(_, it)| matches!(it.request.lane, Lane::Attempt(_)))?;
        effect.verdicts.last().filter(|(_, last)| last.verdict == Verdict::Applied)?;
        let (job, _) = resolve(source, self.old, &source.task(self.old).memory).ok()?;
        let (Job::Command(command), Some(Answer::Exited(exited))) = (&job, effect.answer()) else { return None };
        let mut success =
            Success::new(command_output(command, exited).ok()?, job.input_digest(source, self.old), Data::new());
        let mut same_attempt = source.journal(self.old).filter(|(_, chore)| chore.request.lane == effect.request.lane);
        if let Some(Answer::Files(read)) = same_attempt.next().and_then(|(_, first)| first.answer()) {
            success.proof.files.clone_from(read);
        }
        Some(Reuse { success, provenance: Provenance { reconciled: Some(source.effect_id(number)), ..provenance } })
    }

    /// Runs every check. Changed files are added to `changes`, whatever comes of it.
    pub fn check(&self, mut reuse: Reuse, leniency: Leniency, changes: &mut Vec<Change>) -> Result<Reuse, Block> {
        let (source, plan) = (self.situation.source, &self.preview.plan);
        let (old, new) = (&source.plan.tasks[self.old], &plan.tasks[self.task]);
        let block = |rule, message: String| Err(Block::rerun(&new.id, rule, message));
        let waivable = |rule, message: String| {
            Err(Block::rerun(&new.id, rule, message).or(Remedy::Waive { task: new.id.clone() }))
        };
        let proof = &reuse.success.proof;

        if proof.version != Some(PROOF_VERSION) {
            let version = proof.version.map_or("missing".to_owned(), |version| format!("{version}, which is unknown"));
            return block(
                Rule::LegacyTaskMetadata,
                format!("the version of its record is {version}; the safe root is `{}`", new.id),
            );
        }
        let job = resolve(self.preview, self.task, &self.preview.memory).map(|(job, _)| job);
        let files = match job.as_ref().ok().map(|job| self.files_now(job, &proof.files)).transpose() {
            Ok(files) => files.unwrap_or_else(|| proof.files.clone()),
            Err(why) => return block(Rule::DefinitionFingerprintMismatch, why),
        };
        changes.append(&mut file_changes(&proof.files, &files));
        if !changes.is_empty() && leniency == Leniency::Strict {
            let names: Vec<&str> = changes.iter().take(5).map(|change| change.part.as_str()).collect();
            let more = if changes.len() > names.len() {
                format!(" and {} more", changes.len() - names.len())
            } else {
                String::new()
            };
            return waivable(Rule::DefinitionFingerprintMismatch, format!("its {}{more} changed", names.join(", ")));
        }
        let ids = |plan: &Plan, needs: &[TaskIx]| {
            needs.iter().map(|need| plan.tasks[*need].id.clone()).collect::<BTreeSet<_>>()
        };
        let (needed, needs) = (ids(&source.plan, &old.needs), ids(plan, &new.needs));
        if needed != needs {
            let differing: Vec<&str> = needed.symmetric_difference(&needs).map(|id| id.as_str()).collect();
            return block(Rule::DependencySetMismatch, format!("its needs changed ({})", differing.join(", ")));
        }
        let input = match job {
            Ok(job) => job.input_digest(self.preview, self.task),
            Err(why) => return block(Rule::ResolvedInputDigestMismatch, format!("it no longer renders: {why}")),
        };
        let same_input =
            if self.comparison.changes.is_empty() { Some(input) == proof.input } else { self.same_surroundings() };
        if !same_input {
            return block(
                Rule::ResolvedInputDigestMismatch,
                "an input, a result or memory that it reads changed".to_owned(),
            );
        }
        let assignee = source.task(self.old).assignee.as_deref();
        let contract = output_contract(plan, new, assignee);
        let waived = leniency == Leniency::Waived;
        let untyped =
            contract.is_none() && matches!(new.work, Work::Agent(_)) && !plan.tasks.dependents(self.task).is_empty();
        if untyped && !waived && reuse.provenance.signed.is_none() {
            return waivable(Rule::MissingOutputContract, "other tasks rely on this agent's untyped text".to_owned());
        }
        if contract != output_contract(&source.plan, old, assignee) && !waived {
            return waivable(Rule::OutputContractMismatch, "its output contract changed".to_owned());
        }
        if proof.output != Some(Digest::of(&reuse.success.output)) {
            return block(Rule::OutputDigestMismatch, "its stored output does not match its digest".to_owned());
        }
        let valid = contract.map_or(Ok(()), |contract| contract::satisfies(&contract, &reuse.success.output));
        if let Err(why) = valid.and(check_output(new, &reuse.success.output).map_err(|why| why.message)) {
            return block(Rule::OutputContractMismatch, format!("its stored output breaks its contract: {why}"));
        }
        match &proof.delta {
            None => {
                return block(Rule::StateDeltaMissing, "its record does not say what it wrote to memory".to_owned());
            }
            Some(delta) if Success::digest_of_delta(delta) != proof.delta_digest => {
                return block(Rule::StateDeltaInvalid, "what it wrote to memory does not match its digest".to_owned());
            }
            Some(_) => {}
        }
        for (path, file) in &proof.artifacts {
            if let Some(fault) = self.situation.observations.blob_fault(file) {
                return block(
                    Rule::ArtifactIntegrity,
                    format!("{path} ({}, {} bytes): {fault}", file.digest, file.size),
                );
            }
        }
        self.check_certainty()?;

        if waived {
            let digest = |definition: Digest, files: &Files| Digest::of(&(definition, files));
            let waiver = Waiver {
                from: digest(self.comparison.before, &proof.files),
                to: digest(self.comparison.after, &files),
            };
            (reuse.provenance.waiver, reuse.provenance.signed) =
                (Some(waiver), Some(self.situation.header.signed.clone()));
        }
        // The next repair holds the task against what was accepted here, so a waiver covers this one change.
        (reuse.success.proof.input, reuse.success.proof.files) = (Some(input), files);
        Ok(reuse)
    }

    /// No effect of the task, in any run of the lineage, and no attempt to undo one, may be in doubt.
    pub fn check_certainty(&self) -> Result<(), Block> {
        let id = &self.preview.plan.tasks[self.task].id;
        let (history, undo) = (self.situation.history, undo_id(id));
        let mut related = history.of_task(id.as_str()).chain(history.of_task(undo.as_str()));
        related.find(|it| it.is_in_doubt()).map_or(Ok(()), |doubtful| {
            let message = format!("nobody knows whether effect {} of `{}` happened", doubtful.effect, doubtful.task);
            Err(Block::new(
                id,
                Rule::UnresolvedReusedEffect,
                message,
                vec![Remedy::Reconcile { effect: doubtful.effect.clone() }],
            ))
        })
    }

    pub fn was_undone(&self) -> bool {
        self.mutations().any(|mutation| mutation.standing == Standing::Compensated)
    }

    fn files_now(&self, job: &Job, before: &Files) -> Result<Files, String> {
        let survey = job.survey(&self.preview.plan.tasks[self.task], &self.preview.header.workspace);
        let mut files =
            survey.map(|survey| self.situation.observations.survey(&survey)).transpose()?.unwrap_or_default();
        for (path, file) in before.keys().filter_map(|path| self.artifacts.get_key_value(path)) {
            files.entry(path.clone()).or_insert(*file);
        }
        Ok(files)
    }

    /// A waived definition renders differently by its nature. So the old definition is rendered in the new run's
    /// surroundings instead, which shows whether anything else that it read has changed.
    fn same_surroundings(&self) -> bool {
        let source = self.situation.source;
        let memory = &self.preview.memory;
        let was = source.task(self.old).success().and_then(|success| success.proof.input);
        let mut moved = source.clone();
        Arc::make_mut(&mut moved.plan).inputs.extend(self.preview.plan.inputs.clone());
        was.is_none()
            || resolve(&moved, self.old, memory).is_ok_and(|(job, _)| Some(job.input_digest(&moved, self.old)) == was)
    }
}
