//! What an operator gives up by starting a failed job afresh.

use std::collections::BTreeMap;

use super::{
    repair::{RepairRequest, RepairTarget},
    store::Store,
};
use crate::{
    ledger::Identity,
    repair::RepairOptions,
    run::{RunId, RunStatus},
    workflow::{TaskId, Workflow},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForegoneRepair {
    pub source: RunId,
    pub reused: Vec<TaskId>,
}

impl Store {
    /// What a repair would reuse, if the workflow's newest run had these inputs and did not succeed. This is only ever
    /// a remark, so whatever keeps that repair from being planned is no error.
    pub fn foregone_repair(&self, workflow: &Workflow) -> Option<ForegoneRepair> {
        let source = self.ledger_if_any().ok()??.newest_of(&Identity::from(workflow)).ok()??;
        let has_failed = matches!(self.summary(&source).ok()??.status, RunStatus::Failed | RunStatus::Cancelled);
        (has_failed && self.header(&source).ok()?.given == workflow.given).then_some(())?;
        let target = RepairTarget::File(workflow.file.clone());
        let request = RepairRequest { source, target, inputs: BTreeMap::new(), again: false, reason: None };
        let reused = self.examine(&request).ok()?.plan(&RepairOptions::default()).ok()?.reused_tasks;
        (!reused.is_empty()).then_some(ForegoneRepair { source: request.source, reused })
    }
}
