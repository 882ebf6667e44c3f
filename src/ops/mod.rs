//! One function for each of an operator's verbs, used alike by the command line and the console.
//!
//! A verb that leaves a run to be driven returns it as [`Owned`], for the caller to drive or to detach.

mod approvals;
mod artifacts;
mod backup;
mod command_line;
mod compensate;
mod demo;
mod doctor;
mod effects;
mod error;
mod gc;
mod goal;
mod guard;
mod hooks;
mod inbox;
mod launch;
mod lifecycle;
mod logs;
mod masking;
mod observations;
mod outline;
mod owned;
mod policy;
mod probes;
mod remote;
mod repair;
mod rerun;
mod scheduler;
mod slots;
mod store;
mod variables;
mod workflows;

pub use self::artifacts::Artifact;
pub use self::command_line::{CommandLine, shown_path};
pub use self::doctor::DoctorFinding;
pub use self::effects::{Claim, Liveness};
pub use self::error::{Error, Result};
pub use self::gc::Selection;
pub use self::inbox::InboxItem;
pub use self::lifecycle::{Exactness, ForegoneRepair, Starting, Stopping};
pub use self::logs::{LogBytes, LogSection};
pub use self::outline::{Detail, Outline, OutlineStep};
pub use self::owned::{Driven, OWN_COMMAND, Owned};
pub use self::policy::PromotionCandidate;
pub use self::remote::work;
pub use self::repair::{Repair, RepairRequest, RepairTarget};
pub use self::scheduler::{News, Scheduler};
pub use self::slots::{coming_slots, named_slot};
pub use self::store::{REGISTRY_VARIABLE, Store, find_task};
pub use self::workflows::{STARTER, find_workflows, write_workflow};
pub use crate::effects::outlast_terminal;
pub use crate::engine::{Probe, ProbeAnswer, ProbeOutcome, ProbeRequest, Signals, now};
pub use crate::ledger::{SlotRecord, Summary, Undelivered};
