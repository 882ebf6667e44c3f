//! The checks that a task's result must pass to be reused, first causes first.

use std::collections::BTreeSet;

use super::compare::{Comparison, file_changes, in_words};
use super::draft::{Draft, Uncollected};
use super::duplicates::check_certainty;
use super::options::Situation;
use super::record::{ReusableResult, files_read, result_of};
use super::report::{Block, BlockCode};
use super::unproven::happens_once;
use crate::run::rules::job::{RenderedWork, resolve};
use crate::run::{Failure, Files, PROOF_VERSION, Proof, Remedy, RunState, Success, Unreadable, Waiver};
use crate::workflow::{Digest, Task, TaskIx, Work, contract, output_contract};

/// One task as the source had it, and as the new run would.
pub struct Candidate<'d, 'a> {
    /// With everything before this task decided.
    draft: &'d Draft<'a>,
    task: TaskIx,
    pub old: TaskIx,
    pub comparison: Comparison,
    job: Result<RenderedWork, Failure>,
    /// What it would read now, or why that cannot be told.
    files: Result<Files, String>,
}

impl<'d, 'a> Candidate<'d, 'a> {
    /// `None` for a task that the source did not have.
    pub fn of(draft: &'d Draft<'a>, task: TaskIx, awaits_only_its_list: bool) -> Option<Self> {
        let (source, preview) = (draft.situation.source, &draft.preview);
        let old = source.plan.tasks.counterpart(preview.plan.tasks[task].identity())?;
        let mut comparison = Comparison::new(source, old, &preview.plan, task);
        // `reads` may be written after the fact, since the run's notes tell whether what it matches has changed.
        let is_newly_declared =
            source.plan.tasks[old].reads.is_none() && draft.situation.timeline.covers(&preview.plan.tasks[task]);
        comparison.parts.retain(|change| !(is_newly_declared && change.part == "reads"));
        let job = resolve(preview, task, &preview.memory).map(|(job, _)| job);
        let files = match (&job, files_read(source, old)) {
            // What a task reads after a need has run again cannot be known yet.
            (Ok(job), Some(before)) if preview.task(task).needs.open == 0 || awaits_only_its_list => {
                let made = source.task(old).success().map(|success| &success.proof.artifacts);
                draft.reads(task, job, before, made).inspect(|now| {
                    comparison.files = file_changes(before, now);
                    comparison.files.retain(|change| {
                        !(is_newly_declared && change.before.is_empty() && preview.plan.tasks[task].reads.is_some())
                    });
                })
            }
            (_, before) => Ok(before.cloned().unwrap_or_default()),
        };
        Some(Self { draft, task, old, comparison, job, files })
    }

    /// Gives the result as the new run is to record it. `Ok` with a waiver means that the operator's was needed.
    pub fn check(&self, mut result: ReusableResult) -> Result<(ReusableResult, Option<Waiver>), Block> {
        let proof = &result.success.proof;
        self.check_version(proof)?;
        let files = self.files.clone().map_err(|why| self.block(BlockCode::DefinitionFingerprintMismatch, why))?;
        let edited = self.waivable(BlockCode::DefinitionFingerprintMismatch, in_words(self.comparison.edits()))?;
        self.check_needs()?;
        let input = self.check_input(proof)?;
        let untyped = self.waivable(BlockCode::MissingOutputContract, self.untyped(&result)).map_err(|mut block| {
            // Running it again would redo its work, so keeping its text is the first way on.
            if self.source().effects_of(self.old).any(|(_, it)| it.is_mutation()) {
                block.remedies.reverse();
            }
            block
        })?;
        let retyped = self.waivable(BlockCode::OutputContractMismatch, in_words(self.comparison.contract.iter()))?;
        self.check_output(&result.success)?;
        self.check_delta(proof)?;
        let artifacts = self.check_artifacts(proof)?;
        check_certainty(self.draft.situation.history, self.definition())?;

        let is_unproven = self.draft.orders.waived.contains_key(&self.definition().id);
        let waiver = (edited || untyped || retyped || is_unproven).then(|| self.waiver(proof, &files));
        // The next repair holds the task against what was accepted here, so a waiver covers this one change.
        result.success.proof = Proof { input: Some(input), files, artifacts, ..result.success.proof };
        Ok((result, waiver))
    }

    /// The result of a task that must not happen twice, if it can stand although tasks before it run again.
    pub fn keep(&self) -> Option<ReusableResult> {
        let (source, preview) = (self.source(), &self.draft.preview);
        let is_same = |name: &String| preview.plan.inputs.get(name) == source.plan.inputs.get(name);
        let is_same_job = preview.inputs_read.by(self.task).iter().all(is_same);
        (happens_once(&preview.plan, self.definition()) && is_same_job).then(|| self.as_it_is())?
    }

    /// Its result, on the operator's word, whatever has changed around it.
    pub fn as_it_is(&self) -> Option<ReusableResult> {
        let mut result = self.intact()?;
        result.provenance.waiver = Some(self.waiver(&result.success.proof, &result.success.proof.files));
        result.provenance.signed = Some(self.draft.preview.header.signed.clone());
        Some(result)
    }

    /// The result of a task in an item, if nothing but a change to that item could now tell against it.
    pub fn while_listed(&self) -> Option<ReusableResult> {
        let rendered = |run| {
            Some(resolve(run, self.old, &self.source().task(self.old).memory).ok()?.0.input_digest(run, self.old))
        };
        let is_same = self.comparison.all().next().is_none() && self.files.is_ok() && !self.reads_respelled_input();
        let result = self.intact().filter(|it| is_same && self.untyped(it).is_none())?;
        let moved = self.draft.source_with_new_inputs();
        (moved.plan.inputs == self.source().plan.inputs || rendered(self.source()) == rendered(moved)).then_some(result)
    }

    /// Its result, if the record of that is whole and its work still stands.
    fn intact(&self) -> Option<ReusableResult> {
        let mut result = result_of(self.source(), self.old).filter(|_| !self.was_undone())?;
        let proof = &result.success.proof;
        let checked = self
            .check_version(proof)
            .and_then(|()| self.check_output(&result.success))
            .and_then(|()| self.check_delta(proof));
        result.success.proof.artifacts = checked.and_then(|()| self.check_artifacts(proof)).ok()?;
        check_certainty(self.draft.situation.history, self.definition()).ok().map(|()| result)
    }

    pub fn was_undone(&self) -> bool {
        let Situation { history, source, elsewhere, .. } = self.draft.situation;
        history.was_undone(source, self.old) || source.task(self.old).has_taken(&elsewhere.undone)
    }

    fn waiver(&self, proof: &Proof, files: &Files) -> Waiver {
        Waiver {
            from: Digest::of(&(self.comparison.before, &proof.files)),
            to: Digest::of(&(self.comparison.after, files)),
        }
    }

    /// Whether it would do just what it did in the source. A failure has no proof, so both are rendered.
    pub fn is_unchanged(&self) -> bool {
        let (source, preview) = (self.source(), &self.draft.preview);
        let before = resolve(source, self.old, &preview.memory).map(|(job, _)| job.input_digest(source, self.old));
        let now = self.job.as_ref().map(|job| job.input_digest(preview, self.task));
        self.comparison.all().next().is_none() && !self.reads_respelled_input() && before.ok() == now.ok()
    }

    fn source(&self) -> &RunState {
        self.draft.situation.source
    }

    fn definition(&self) -> &Task {
        &self.draft.preview.plan.tasks[self.task]
    }

    fn contract(&self) -> Option<serde_json::Value> {
        output_contract(&self.draft.preview.plan, self.definition(), self.source().task(self.old).assignee.as_deref())
    }

    fn block(&self, rule: BlockCode, message: impl Into<String>) -> Block {
        Block::rerun(&self.definition().id, rule, message)
    }

    /// An objection blocks unless the operator waives it. Says whether they did.
    fn waivable(&self, rule: BlockCode, objection: Option<String>) -> Result<bool, Block> {
        match objection {
            Some(message) if !self.draft.options.waives(self.definition()) => {
                Err(self.block(rule, message).or(Remedy::Waive { task: self.definition().id.clone() }))
            }
            objection => Ok(objection.is_some()),
        }
    }

    fn check_version(&self, proof: &Proof) -> Result<(), Block> {
        let version = match proof.version {
            Some(PROOF_VERSION) => return Ok(()),
            Some(version) => format!("{version}, which is unknown"),
            None => "missing".to_owned(),
        };
        let message = format!("the version of its record is {version}; the safe root is `{}`", self.definition().id);
        Err(self.block(BlockCode::LegacyTaskMetadata, message))
    }

    fn check_needs(&self) -> Result<(), Block> {
        let Some(needs) = &self.comparison.needs else { return Ok(()) };
        let [before, after] = [&needs.before, &needs.after].map(|ids| ids.lines().collect::<BTreeSet<_>>());
        let differing: Vec<&str> = before.symmetric_difference(&after).copied().collect();
        Err(self.block(BlockCode::DependencySetMismatch, format!("its needs changed ({})", differing.join(", "))))
    }

    /// Gives the digest of what the task is given now.
    fn check_input(&self, proof: &Proof) -> Result<Digest, Block> {
        let mismatch = |message: String| self.block(BlockCode::ResolvedInputDigestMismatch, message);
        let job = self.job.as_ref().map_err(|why| mismatch(format!("it no longer renders: {why}")))?;
        let input = job.input_digest(&self.draft.preview, self.task);
        let comparable = if self.comparison.parts.is_empty() { Some(input) } else { self.input_as_it_was_written() };
        if comparable.is_some() && comparable == proof.input && !self.reads_respelled_input() {
            return Ok(input);
        }
        Err(mismatch(self.what_it_reads_anew()))
    }

    /// Digests take `3.1` and `3.10` for one number, and a command does not.
    fn reads_respelled_input(&self) -> bool {
        let (before, preview) = (&self.source().plan, &self.draft.preview);
        let is_respelled = |name: &String| {
            let values = before.inputs.get(name).zip(preview.plan.inputs.get(name));
            values.is_some_and(|(then, now)| then != now && Digest::of(then) == Digest::of(now))
        };
        !before.is_of_format_1() && preview.inputs_read.by(self.task).iter().any(is_respelled)
    }

    /// The inputs are the cause if they alone make the old definition render differently.
    fn what_it_reads_anew(&self) -> String {
        let (source, preview) = (self.source(), &self.draft.preview);
        let rendered = |run| Some(resolve(run, self.old, &preview.memory).ok()?.0.input_digest(run, self.old));
        if rendered(source) == rendered(self.draft.source_with_new_inputs()) && !self.reads_respelled_input() {
            return "a result or memory that it reads changed".to_owned();
        }
        let changed = preview.plan.inputs.iter().filter(|(name, value)| source.plan.inputs.get(*name) != Some(value));
        match changed.map(|(name, _)| name.as_str()).collect::<Vec<_>>()[..] {
            [name] => format!("it reads the input `{name}`, which changed"),
            ref names => format!("it reads some of the inputs that changed ({})", names.join(", ")),
        }
    }

    /// A waived definition renders differently by its nature. So the old definition is rendered in the new run's
    /// surroundings instead, which shows whether anything else that it read has changed.
    fn input_as_it_was_written(&self) -> Option<Digest> {
        let (source, preview) = (self.draft.source_with_new_inputs(), &self.draft.preview);
        let is_unchanged = |need: &TaskIx| {
            let before =
                source.plan.tasks.counterpart(preview.plan.tasks[*need].identity()).map(|old| source.task(old));
            before.map(|it| it.success().is_some()) == Some(preview.task(*need).success().is_some())
        };
        let (job, _) = resolve(source, self.old, &preview.memory).ok()?;
        self.definition().needs.iter().all(is_unchanged).then(|| job.input_digest(source, self.old))
    }

    /// Someone who has signed for a result, by supplying it or by an earlier waiver, is not asked again.
    fn untyped(&self, result: &ReusableResult) -> Option<String> {
        let tasks = &self.draft.preview.plan.tasks;
        let reads_it = |task: &TaskIx| tasks[*task].work != Work::Gather || !tasks.dependents(*task).is_empty();
        let is_relied_on = tasks.dependents(self.task).iter().any(reads_it);
        let is_untyped = matches!(self.definition().work, Work::Agent(_)) && self.contract().is_none();
        (is_untyped && is_relied_on && result.provenance.signed.is_none())
            .then(|| "other tasks rely on this agent's untyped text".to_owned())
    }

    fn check_output(&self, Success { output, proof, .. }: &Success) -> Result<(), Block> {
        let blobs = &*self.source().blobs;
        let damaged = |why: Unreadable| self.block(BlockCode::OutputDigestMismatch, why.0);
        if proof.output != Some(output.digest(blobs).map_err(damaged)?) {
            return Err(self.block(BlockCode::OutputDigestMismatch, "its stored output does not match its digest"));
        }
        let Some(contract) = self.contract() else { return Ok(()) };
        contract::satisfies(&contract, &*output.read(blobs).map_err(damaged)?).map_err(|why| {
            self.block(BlockCode::OutputContractMismatch, format!("its stored output breaks its contract: {why}"))
        })
    }

    fn check_delta(&self, proof: &Proof) -> Result<(), Block> {
        match &proof.delta {
            None => Err(self.block(BlockCode::StateDeltaMissing, "its record does not say what it wrote to memory")),
            Some(delta) if Success::digest_of_delta(delta) != proof.delta_digest => {
                Err(self.block(BlockCode::StateDeltaInvalid, "what it wrote to memory does not match its digest"))
            }
            Some(_) => Ok(()),
        }
    }

    /// Gives the task's artifacts: those that are stored, or those in the workspace if its run ended before it did.
    fn check_artifacts(&self, proof: &Proof) -> Result<Files, Block> {
        let before = self.source().task(self.old);
        if before.success().is_none() && before.kept.is_none() {
            return self.draft.collect(self.task).map_err(|Uncollected { glob, why }| {
                let mut block = self.block(BlockCode::ArtifactIntegrity, why);
                block.remedies.insert(0, Remedy::ProvideFile { path: glob });
                block
            });
        }
        let observations = self.draft.situation.observations;
        for (path, file) in &proof.artifacts {
            let fault = match file.withheld {
                true => (observations.file(path, true) == Ok(None))
                    .then(|| "it is gone, and held a secret, so it was not stored".into()),
                false => observations.blob_fault(file),
            };
            if let Some(fault) = fault {
                let message = format!("{path} ({}, {} bytes): {fault}", file.digest, file.size);
                return Err(self.block(BlockCode::ArtifactIntegrity, message));
            }
        }
        Ok(proof.artifacts.clone())
    }
}
