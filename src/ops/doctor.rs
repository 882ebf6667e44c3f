//! Looks for what would trip an operator up later.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::artifacts::Artifact;
use super::error::Result;
use super::store::Store;
use super::workflows::find_workflows;
use crate::effects::Site;
use crate::engine::site;
use crate::run::{Hint, NextStep, Output, RunStatus};
use crate::workflow::schema::choice;
use crate::workflow::{self, Given, Plan, TaskId};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DoctorFinding {
    pub check: Check,
    pub message: String,
    pub hint: String,
}

choice! {
    pub enum Check in "snake_case" {
        Ledger,
        Blobs,
        Interrupted,
        Uncertain,
        Credentials,
    }
}

impl DoctorFinding {
    /// Whether something stored is damaged, as opposed to something needing attention.
    pub fn is_damage(&self) -> bool {
        matches!(self.check, Check::Ledger | Check::Blobs)
    }
}

impl Store {
    /// Checks the ledger, its blobs and its runs, and the credentials of the workflows under `folder`.
    pub fn doctor(&self, folder: &Path) -> Result<Vec<DoctorFinding>> {
        const RESTORE: &str = "restore the ledger and its files from a backup";
        let finding = |check, message, hint: Hint| DoctorFinding { check, message, hint: self.spell(&hint) };
        let faults = self.ledger_if_any()?.map_or(Ok(Vec::new()), |ledger| ledger.integrity())?;
        let mut findings: Vec<_> =
            faults.into_iter().map(|fault| finding(Check::Ledger, fault, RESTORE.into())).collect();
        findings.extend(self.loss()?.map(|loss| {
            let hint = "put it back, or see for yourself what was done, and start the next run with --again";
            finding(Check::Ledger, format!("the ledger {} {loss}", self.layout().database().display()), hint.into())
        }));
        let mut verified = BTreeSet::new();
        for run in self.runs(usize::MAX)? {
            let id = &run.id;
            let state = match self.load(id) {
                Ok(state) => state,
                Err(error) => {
                    findings.push(finding(Check::Ledger, format!("run {id}: {error}"), RESTORE.into()));
                    continue;
                }
            };
            let rerun = |task: &TaskId| {
                NextStep::RetryFrom { run: id.clone(), task: task.clone() }.within(format!("{RESTORE}, or {{}}"))
            };
            for artifact in Artifact::all_of(&state).iter().filter(|artifact| verified.insert(artifact.file.digest)) {
                let hint = rerun(&artifact.task);
                let fault = self
                    .verify_artifact(artifact)
                    .map(|fault| format!("{} of run {id} ({}): {fault}", artifact.path, artifact.file.digest));
                findings.extend(fault.map(|fault| finding(Check::Blobs, fault, hint)));
            }
            for (_, task, done) in state.tasks() {
                let mut unseen =
                    done.output().into_iter().flat_map(Output::blobs).filter(|blob| verified.insert(blob.digest));
                let hint = rerun(&task.id);
                let fault = unseen.find_map(|blob| state.blobs.text(blob).err());
                findings.extend(
                    fault.map(|fault| finding(Check::Blobs, format!("`{}` of run {id}: {fault}", task.id), hint)),
                );
            }
            if run.status == RunStatus::Interrupted {
                let message = format!("run {id} of {} is interrupted", run.name);
                findings.push(finding(Check::Interrupted, message, NextStep::Resume { run: Some(id.clone()) }.into()));
            }
            for effect in state.uncertain.iter().map(|number| state.effect_id(*number)) {
                let message = format!("nobody knows whether effect {effect} happened");
                findings.push(finding(Check::Uncertain, message, NextStep::InspectEffect { effect }.into()));
            }
            if !run.status.is_finished() {
                findings.extend(missing_credentials(&state.plan, &site(&state), &format!("run {id}")));
            }
        }
        for file in find_workflows(folder) {
            let Ok(workflow) = workflow::load(&file, &Given::default()) else { continue };
            let site = Site::of(&workflow.plan, workflow.workspace);
            findings.extend(missing_credentials(&workflow.plan, &site, &file.display().to_string()));
        }
        Ok(findings)
    }
}

fn missing_credentials(plan: &Plan, site: &Site, whose: &str) -> Vec<DoctorFinding> {
    let missing = plan.needed_secrets().into_iter().filter_map(|secret| site.secret(&secret).err());
    let hint = "provide it before the task that needs it starts";
    missing
        .map(|why| DoctorFinding {
            check: Check::Credentials,
            message: format!("{whose}: {why}"),
            hint: hint.to_owned(),
        })
        .collect()
}
