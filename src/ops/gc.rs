//! Deletes runs, and the blobs that no remaining run needs.

use std::collections::BTreeSet;
use std::{fs, io};

use serde::Serialize;

use super::error::{Error, Result};
use super::launch::unfinished_run;
use super::store::Store;
use crate::ledger::{LedgerError, Summary};
use crate::run::{Answer, Need, NextStep, Output, Refusal, RunId, RunState, RunStatus, Time};
use crate::workflow::Digest;

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub runs: Vec<RunId>,
    /// Also every run that ended before this, and can go.
    pub ended_before: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Collected {
    pub deleted_runs: Vec<RunId>,
    /// Old enough, but with an effect in doubt.
    pub kept_runs: Vec<RunId>,
    pub deleted_blobs: Vec<Digest>,
    pub blob_bytes: u64,
}

impl Store {
    /// The runs that would go, and those that would remain.
    fn select(&self, selection: &Selection) -> Result<(Collected, Vec<Summary>)> {
        let (mut collected, mut remaining) = (Collected::default(), Vec::new());
        self.ledger()?;
        for run in self.runs(usize::MAX)? {
            let old = run.ended_at.zip(selection.ended_before).is_some_and(|(ended, before)| ended < before);
            match (selection.runs.contains(&run.id), obstacle(&run)) {
                (true, Some(refusal)) => return Err(refusal.into()),
                (named, None) if named || old => collected.deleted_runs.push(run.id),
                _ => {
                    collected.kept_runs.extend(old.then(|| run.id.clone()));
                    remaining.push(run);
                }
            }
        }
        Ok((collected, remaining))
    }

    /// What [`Self::collect`] would delete.
    pub fn plan_collection(&self, selection: &Selection) -> Result<Collected> {
        let (mut collected, remaining) = self.select(selection)?;
        let mut blobs = self.layout().blobs().list().map_err(LedgerError::at(self.layout().database()))?;
        // A running task may have stored a blob that it has yet to commit, so blobs wait for a quiet moment.
        if !blobs.is_empty() && remaining.iter().all(|run| run.status != RunStatus::Running) {
            let mut needed = BTreeSet::new();
            for run in &remaining {
                needed.extend(blobs_of(&self.load(&run.id)?));
            }
            for run in self.ledger()?.deleted_runs()?.iter().chain(&collected.deleted_runs) {
                let state = self.load(run)?;
                let keyed = state.keyed.values().flatten().filter_map(|effect| state.effect(*effect)?.answer());
                needed.extend(keyed.flat_map(Answer::blobs).map(|blob| blob.digest));
            }
            blobs.retain(|(digest, _)| !needed.contains(digest));
            collected.blob_bytes = blobs.iter().map(|(_, size)| size).sum();
            collected.deleted_blobs = blobs.into_iter().map(|(digest, _)| digest).collect();
        }
        Ok(collected)
    }

    /// Gives up the room that is kept for this, so that the ledger opens on a full disk too. It is taken again after.
    pub fn with_reserve<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.layout().reserve().release();
        let done = work();
        if self.layout().has_database() && self.ledger().is_ok() {
            self.layout().reserve().fill();
        }
        done
    }

    pub fn collect(&self, selection: &Selection) -> Result<Collected> {
        let _files = self.layout().hold_files();
        match self.collect_at_once(selection) {
            Err(Error::Ledger(LedgerError::Full)) => self.collect_on_full_disk(selection),
            other => other,
        }
    }

    /// Frees what needs no write first, and then deletes one run at a time, oldest first, so that each write is small.
    fn collect_on_full_disk(&self, selection: &Selection) -> Result<Collected> {
        let ledger = self.ledger()?;
        let writer = ledger.write()?;
        let planned = self.plan_collection(selection)?;
        self.remove_logs(&planned.deleted_runs)?;
        self.remove_blobs(&planned.deleted_blobs)?;
        drop(writer);
        for run in planned.deleted_runs.iter().rev() {
            ledger.empty_log()?;
            self.delete(&Selection { runs: vec![run.clone()], ended_before: None })?;
        }
        ledger.compact().map(|()| planned).map_err(Error::from)
    }

    fn collect_at_once(&self, selection: &Selection) -> Result<Collected> {
        let (ledger, deleted_runs) = (self.ledger()?, self.delete(selection)?);
        self.remove_logs(&deleted_runs)?;
        // Blobs go only after the runs that named them, and under the write lock, so that no run takes one up meanwhile.
        let writer = ledger.write()?;
        let swept = self.plan_collection(&Selection { runs: Vec::new(), ..selection.clone() })?;
        self.remove_blobs(&swept.deleted_blobs)?;
        drop(writer);
        if !deleted_runs.is_empty() {
            ledger.compact()?;
        }
        Ok(Collected { deleted_runs, ..swept })
    }

    fn delete(&self, selection: &Selection) -> Result<Vec<RunId>> {
        let writer = self.ledger()?.write()?;
        let deleted_runs = self.select(selection)?.0.deleted_runs;
        for run in &deleted_runs {
            writer.delete(&self.load(run)?, self.events_after(run, 0)?)?;
        }
        writer.forget_deleted()?;
        writer.delete_unused()?;
        writer.commit()?;
        for run in &deleted_runs {
            // Whoever still holds it has a finished run, and a run that was never driven may have none.
            let _ = fs::remove_file(self.layout().lock(run));
        }
        Ok(deleted_runs)
    }

    fn remove_logs(&self, runs: &[RunId]) -> Result<()> {
        runs.iter().map(|run| self.layout().run(run)).try_for_each(|folder| match fs::remove_dir_all(&folder) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(LedgerError::at(folder)(error).into()),
            _ => Ok(()),
        })
    }

    fn remove_blobs(&self, digests: &[Digest]) -> Result<()> {
        let (blobs, at) = (self.layout().blobs(), || LedgerError::at(self.layout().files()));
        digests.iter().try_for_each(|digest| blobs.remove(*digest)).map_err(at())?;
        if self.open_runs(usize::MAX)?.iter().all(|run| run.status != RunStatus::Running) {
            blobs.remove_unfinished().map_err(at())?;
        }
        Ok(())
    }
}

fn obstacle(run: &Summary) -> Option<Refusal> {
    if !run.status.is_finished() {
        return Some(unfinished_run(&run.id));
    }
    run.attention.as_ref().filter(|attention| attention.need == Need::Reconcile).map(|attention| {
        let message = format!("in run {}, {}", run.id, attention.text);
        let hint = NextStep::ListEffects { run: run.id.clone() };
        Refusal::safety("unreconciled_effect", message, hint)
    })
}

/// The blobs that a run may still want: its outputs, its artifacts, and the checkpoints that a retry could resume from.
fn blobs_of(state: &RunState) -> Vec<Digest> {
    let mut digests = Vec::new();
    for (task, _, run) in state.tasks() {
        let kept = run.kept.as_ref().map(|kept| &kept.success);
        let files = run
            .success()
            .into_iter()
            .chain(kept)
            .flat_map(|it| it.proof.written.values().chain(it.proof.artifacts.values()));
        digests.extend(
            files
                .map(|file| file.digest)
                .chain(kept.into_iter().flat_map(|it| it.output.blobs()).map(|blob| blob.digest)),
        );
        digests.extend(run.ladder.as_ref().and_then(|ladder| ladder.checkpoint.as_ref()?.file).map(|file| file.digest));
        let printed = state.journal(task).filter_map(|(_, effect)| effect.answer()).flat_map(Answer::blobs);
        digests.extend(run.output().into_iter().flat_map(Output::blobs).chain(printed).map(|blob| blob.digest));
        for (_, chore) in state.journal(task).filter(|_| run.outcome().is_none()) {
            match chore.answer() {
                Some(Answer::Snapshot(snapshot)) => digests.extend(snapshot.file.map(|file| file.digest)),
                Some(Answer::Files(files)) => digests.extend(files.values().map(|file| file.digest)),
                _ => {}
            }
        }
    }
    digests
}
