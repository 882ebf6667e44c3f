//! Looks for what would trip an operator up later.

use std::{collections::BTreeSet, path::Path};

use serde::Serialize;

use super::{artifacts::Artifact, error::Result, store::Store, workflows::find_workflows};
use crate::{
    effects::Site,
    engine::site,
    run::RunStatus,
    workflow::{
        self, Given, Plan, TextOr, ToolKind, Work,
        schema::{Env, Secret, choice},
    },
};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub check: Check,
    pub message: String,
    pub hint: String,
}

choice! {
    pub enum Check in "snake_case" {
        Ledger,
        Blobs,
        Interrupted,
        Credentials,
    }
}

impl Finding {
    /// Whether something stored is damaged, as opposed to something needing attention.
    pub fn is_damage(&self) -> bool {
        matches!(self.check, Check::Ledger | Check::Blobs)
    }
}

impl Store {
    /// Checks the ledger, its blobs and its runs, and the credentials of the workflows under `folder`.
    pub fn doctor(&self, folder: &Path) -> Result<Vec<Finding>> {
        const RESTORE: &str = "restore the ledger and its files from a backup";
        let finding = |check, message, hint: &str| Finding { check, message, hint: hint.to_owned() };
        let faults = self.ledger_if_any()?.map_or(Ok(Vec::new()), |ledger| ledger.integrity())?;
        let mut findings: Vec<_> = faults.into_iter().map(|fault| finding(Check::Ledger, fault, RESTORE)).collect();
        let mut verified = BTreeSet::new();
        for run in self.runs(usize::MAX)? {
            let id = &run.id;
            let state = match self.load(id) {
                Ok(state) => state,
                Err(error) => {
                    findings.push(finding(Check::Ledger, format!("run {id}: {error}"), RESTORE));
                    continue;
                }
            };
            for artifact in Artifact::all_of(&state).iter().filter(|artifact| verified.insert(artifact.file.digest)) {
                let hint = format!("{RESTORE}, or `omatui retry {id} --from {} --restart-successful`", artifact.task);
                let fault = self
                    .verify_artifact(artifact)
                    .map(|fault| format!("{} of run {id} ({}): {fault}", artifact.path, artifact.file.digest));
                findings.extend(fault.map(|fault| finding(Check::Blobs, fault, &hint)));
            }
            if run.status == RunStatus::Interrupted {
                findings.push(finding(
                    Check::Interrupted,
                    format!("run {id} of {} is interrupted", run.name),
                    &format!("omatui resume {id}"),
                ));
            }
            if !run.status.is_finished() {
                findings.extend(missing_credentials(&state.plan, &site(&state), &format!("run {id}")));
            }
        }
        for file in find_workflows(folder) {
            let Ok(workflow) = workflow::load(&file, &Given::default()) else { continue };
            let site =
                Site { workspace: workflow.workspace, secret_roots: workflow.plan.policy.secret_file_roots.clone() };
            findings.extend(missing_credentials(&workflow.plan, &site, &file.display().to_string()));
        }
        Ok(findings)
    }
}

fn missing_credentials(plan: &Plan, site: &Site, whose: &str) -> Vec<Finding> {
    let commands = plan.tasks.iter().filter_map(|(_, task)| match &task.work {
        Work::Command(command) if command.runs_on.is_none() => Some(&command.env),
        _ => None,
    });
    let tools = plan.tools.values().flat_map(|tool| match &tool.kind {
        ToolKind::Command(command) => vec![&command.env],
        ToolKind::Mcp { server, .. } => vec![&server.env, &server.headers],
        _ => Vec::new(),
    });
    let backends = plan.agents.values().filter_map(|agent| Some(&agent.backend.as_ref()?.env));
    let envs = commands.chain(tools).chain(backends).chain(plan.providers.values().map(|provider| &provider.headers));
    let secrets = envs.flat_map(Env::values).filter_map(|value| match value {
        TextOr::Other(secret) => Some(secret.clone()),
        TextOr::Text(_) => None,
    });
    let secrets = secrets.chain(plan.providers.values().filter_map(|provider| provider.credential()));
    let missing: BTreeSet<String> =
        secrets.filter_map(|secret: Secret| site.secret(&secret).err()).map(|why| why.message).collect();
    let hint = "provide it before the task that needs it starts";
    missing
        .into_iter()
        .map(|why| Finding { check: Check::Credentials, message: format!("{whose}: {why}"), hint: hint.to_owned() })
        .collect()
}
