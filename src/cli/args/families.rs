//! The commands that have commands of their own, such as `effects`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

use super::flags::UnrelatedArgs;
use super::values::pair;
use crate::registry::Version;
use crate::run::RUNS_TO_PROMOTE;

#[derive(Debug, Subcommand)]
pub enum EffectsCommand {
    /// List a run's effects and their verdicts
    List {
        run: String,
        /// Only this task's
        #[arg(long)]
        task: Option<String>,
    },
    /// Show what was sent, how it ended, and whether it still runs
    Inspect { id: String },
    /// Ask the outside world, with the task's probe
    Probe {
        id: String,
        #[command(flatten)]
        changes: UnrelatedArgs,
    },
    /// End a command that has outlived its run's owner
    Kill { id: String },
    /// Ask the probes of all of a run's effects in doubt, and record each clear answer
    Settle {
        run: String,
        /// Only this task's, or this fan-out's
        #[arg(long)]
        task: Option<String>,
        /// Only show the answers
        #[arg(long)]
        plan: bool,
        #[command(flatten)]
        changes: UnrelatedArgs,
    },
    /// Record what really happened
    Reconcile(ReconcileArgs),
}

#[derive(Debug, Args)]
pub struct ReconcileArgs {
    #[arg(required = true, value_name = "ID")]
    pub ids: Vec<String>,
    #[arg(long, value_enum)]
    pub status: VerdictArg,
    /// How you know
    #[arg(long, value_name = "TEXT")]
    pub reason: String,
    /// With `applied`: the task's result [default: what the probe, or else the command, printed]
    #[arg(long, value_name = "FILE")]
    pub result_file: Option<PathBuf>,
    /// A text file to keep with the verdict
    #[arg(long, value_name = "FILE")]
    pub evidence_file: Option<PathBuf>,
    /// With `compensated`: the effect that undid this one
    #[arg(long, value_name = "ID")]
    pub compensation_effect: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum VerdictArg {
    Applied,
    NotApplied,
    Compensated,
}

#[derive(Debug, Subcommand)]
pub enum ApprovalsCommand {
    /// List what is waiting, with exactly what each would do
    List { run: Option<String> },
    /// Say yes. A paused run then goes on with `resume`
    Approve {
        #[command(flatten)]
        approval: ApprovalArgs,
        /// Fill in a field of a question
        #[arg(long = "input", value_name = "K=V", value_parser = pair)]
        inputs: Vec<(String, String)>,
    },
    /// Say no. An agent hears the reason and goes on, and a patch's outcome stands. Anything else stops the run
    Reject {
        #[command(flatten)]
        approval: ApprovalArgs,
        /// Stop the run in any case
        #[arg(long)]
        stop: bool,
    },
}

#[derive(Debug, Subcommand)]
pub enum HooksCommand {
    /// List the events that hooks have failed to take
    List,
    /// Try one again now, or with no id all of them
    Retry { id: Option<String> },
    /// Give up on one
    Dismiss { id: String },
}

#[derive(Debug, Subcommand)]
pub enum PolicyCommand {
    /// Show the active rules, and why each other signature can or cannot be promoted
    Show,
    /// List the recovery actions that were tried, and whether they passed validation
    Episodes { signature: Option<String> },
    /// Make a signature's verified action its policy, as a new version
    Promote {
        signature: String,
        /// How many independent runs must have verified the action
        #[arg(long, value_name = "N", default_value_t = RUNS_TO_PROMOTE)]
        runs: NonZeroUsize,
        /// Why, for the record
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Activate an earlier version. v0 is the empty policy
    Rollback {
        #[arg(id = "earlier", value_name = "VERSION")]
        version: Version,
        /// Why, for the record
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// List every promotion and rollback
    History,
}

#[derive(Debug, Args)]
pub struct ApprovalArgs {
    #[arg(required = true, value_name = "ID")]
    pub ids: Vec<String>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
}

#[derive(Debug, Subcommand)]
pub enum ArtifactsCommand {
    /// List a run's artifacts
    List { run: String },
    /// Check the stored copies against their digests
    Verify { run: String },
    /// Write the stored copies under a folder
    Export {
        run: String,
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Only this task's
        #[arg(long)]
        task: Option<String>,
    },
}
