//! One function for each of an operator's verbs, used alike by the command line and the console.
//!
//! A verb that leaves a run to be driven returns it as [`Owned`], for the caller to drive or to detach.

mod approvals;
mod artifacts;
mod command_line;
mod compensate;
mod decide;
mod demo;
mod doctor;
mod effects;
mod error;
mod foregone;
mod gc;
mod goal;
mod guard;
mod inbox;
mod launch;
mod lifecycle;
mod logs;
mod outline;
mod owned;
mod policy;
mod probes;
mod remote;
mod repair;
mod rerun;
mod store;
mod workflows;

pub use self::{
    artifacts::Artifact,
    command_line::{CommandLine, shown_path},
    doctor::DoctorFinding,
    effects::{Claim, Liveness},
    error::{Error, Result},
    foregone::ForegoneRepair,
    gc::Selection,
    inbox::InboxItem,
    lifecycle::{Exactness, Starting, Stopping},
    logs::{LogBytes, LogSection},
    outline::{Detail, Outline, OutlineStep},
    owned::{Driven, OWN_COMMAND, Owned},
    policy::PromotionCandidate,
    remote::work,
    repair::{Repair, RepairRequest, RepairTarget},
    store::{REGISTRY_VARIABLE, Store, find_task},
    workflows::{STARTER, find_workflows, write_workflow},
};
pub use crate::{
    engine::{Probe, ProbeAnswer, ProbeOutcome, ProbeRequest, Signals, now},
    ledger::Summary,
};
