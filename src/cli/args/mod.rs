//! The command line's grammar. Its doc comments are the help, and the command reference is generated from it.

mod families;
mod flags;
mod values;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum};

pub use self::families::*;
pub use self::flags::*;
use self::values::{age, pair};
use crate::effects::KEEPER_COMMAND;
use crate::ops::{OWN_COMMAND, REGISTRY_VARIABLE};

/// A terminal console and durable orchestrator for workflows of shell commands and AI agents.
///
/// With no command, it opens the console. RUN is a run's id, any unique prefix of it, or `last`.
#[derive(Debug, Parser)]
#[command(name = "omatui", version, max_term_width = 100)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Option<Verb>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The ledger [default: the one that the workflow already has, else the nearest .omatui/ledger.db at or above this folder, else a new one here]
    #[arg(long, global = true, env = "OMATUI_DB", hide_env_values = true, value_name = "PATH")]
    pub db: Option<PathBuf>,
    /// How to print the result
    #[arg(long, global = true, value_enum, default_value_t)]
    pub output: Format,
    /// When to use colour
    #[arg(long, global = true, value_enum, default_value_t, value_name = "WHEN")]
    pub color: ColorChoice,
    /// Who is recorded as deciding [default: the login name]
    #[arg(long, global = true, value_name = "NAME")]
    pub actor: Option<String>,
    /// The registry of recovery policies: a folder or a postgres:// URL [default: beside the ledger]
    // Parsed later, because clap would echo a password in its error.
    #[arg(long, global = true, env = REGISTRY_VARIABLE, hide_env_values = true, value_name = "DIR|URL")]
    pub registry: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Human,
    Json,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Drawing {
    #[default]
    Text,
    Mermaid,
}

#[derive(Debug, Subcommand)]
pub enum Verb {
    /// Open the console on a run, or on the form that launches a workflow
    Open {
        #[arg(value_name = "RUN|FILE")]
        target: String,
    },
    /// Run the examples in a scratch folder, and open the console on what they need
    Demo {
        /// An empty or new folder to use instead
        dir: Option<PathBuf>,
    },
    /// Write a small workflow to start from
    Init {
        /// A file that does not exist yet
        #[arg(default_value = "workflow.yaml")]
        file: PathBuf,
    },
    /// Report everything that is wrong with a workflow
    Check(WorkflowArgs),
    /// Draw a workflow's tasks and their needs
    Graph {
        #[command(flatten)]
        workflow: WorkflowArgs,
        #[arg(long, value_enum, default_value_t)]
        format: Drawing,
        /// Show every task of a fan-out, a loop or a sub-workflow
        #[arg(long)]
        expand: bool,
    },
    /// Print the JSON Schema of workflow files, for editors
    Schema,
    /// Run a workflow
    Run {
        #[command(flatten)]
        workflow: WorkflowArgs,
        /// Refuse a workflow whose plan could be patched
        #[arg(long)]
        exact: bool,
        /// This task is gone, and no new task does its work
        #[arg(long, value_name = "TASK")]
        waive: Vec<String>,
        /// Run this slot of the workflow's schedule, by hand
        #[arg(long, value_name = "TIME")]
        slot: Option<String>,
        #[command(flatten)]
        meaning: AgainArgs,
        #[command(flatten)]
        driving: Driving,
    },
    /// Start scheduled runs, time out paused ones, and tell hooks of owners that died
    Scheduler {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Do what is due and exit, for cron or a systemd timer
        #[arg(long)]
        once: bool,
    },
    /// List a workflow's coming slots, and what became of the latest
    Schedules {
        file: PathBuf,
        /// List those after this time [default: now]
        #[arg(long, value_name = "TIME")]
        from: Option<String>,
        #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..=10_000))]
        count: u16,
    },
    /// Have a coordinator agent turn a goal into a workflow
    Plan {
        #[arg(long, value_name = "TEXT")]
        goal: String,
        /// The agents: a workflow without tasks, or an open-multi-agent team
        #[arg(long, value_name = "FILE")]
        team: PathBuf,
        /// Write the workflow to this new file, rather than printing it
        #[arg(long, value_name = "FILE")]
        write: Option<PathBuf>,
    },
    /// List runs, newest first
    Runs(RunsArgs),
    /// Show a run: its tasks, lineage, revisions and usage
    Inspect {
        run: String,
        /// Print a row for every task, however many are alike
        #[arg(long)]
        all: bool,
    },
    /// Show how two runs differ. With one, how it differs from the last success
    Diff {
        #[arg(value_name = "RUN")]
        before: String,
        #[arg(value_name = "RUN")]
        after: Option<String>,
    },
    /// Write a note on a run, for whoever comes after you
    Note {
        run: String,
        text: String,
        /// The task that it is about
        #[arg(long)]
        task: Option<String>,
    },
    /// Print a run's lineage as Markdown: its timeline, mutations, decisions and notes
    Report { run: String },
    /// Print what a task printed or said
    Logs {
        run: String,
        task: String,
        /// Go on printing until the task ends
        #[arg(short, long)]
        follow: bool,
    },
    /// Print everything that happened in a run
    Events {
        run: String,
        /// Go on printing until the run ends or pauses
        #[arg(short, long)]
        follow: bool,
    },
    /// Go on with a paused or interrupted run
    Resume {
        run: String,
        #[command(flatten)]
        changes: UnrelatedArgs,
        #[command(flatten)]
        driving: Driving,
    },
    /// Send a signal that a run waits for, or will, and go on with the run if it has paused for that
    Signal {
        run: String,
        name: String,
        /// Put a value in the wait's output. It is JSON, or else text
        #[arg(long = "input", value_name = "K=V", value_parser = pair)]
        inputs: Vec<(String, String)>,
        /// Why, for the record
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        #[command(flatten)]
        driving: Driving,
    },
    /// Let running tasks settle, and skip the rest
    Cancel {
        run: String,
        /// Also end the running commands: TERM, a grace period, then KILL
        #[arg(long)]
        kill: bool,
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Run what a corrected workflow needs, and reuse the rest
    Repair {
        /// The corrected workflow
        file: PathBuf,
        /// The run that broke, or `last`
        run: String,
        #[command(flatten)]
        repair: RepairArgs,
    },
    /// Run what failed again, by the run's own plan
    #[command(allow_missing_positional = true)]
    Retry {
        /// The run's workflow, which must be unchanged
        file: Option<PathBuf>,
        run: String,
        /// Start from the tasks that failed, which is the default
        #[arg(long, conflicts_with = "from")]
        failed: bool,
        #[command(flatten)]
        repair: RepairArgs,
    },
    /// Run everything again, on purpose, as a new lineage
    Fork {
        run: String,
        /// Only show what it would repeat
        #[arg(long)]
        plan: bool,
        /// Why; needed if a mutation would be repeated
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        #[command(flatten)]
        driving: Driving,
    },
    /// Copy a finished run's outcomes into a new run, with no effects
    Replay { run: String },
    /// Undo a run's mutations, latest first
    Compensate(CompensateArgs),
    /// Look at effects, and settle those whose outcome is unknown
    #[command(subcommand)]
    Effects(EffectsCommand),
    /// Answer what runs are asking: questions, tasks, rounds and patches
    #[command(subcommand)]
    Approvals(ApprovalsCommand),
    /// Deal with hooks that failed
    #[command(subcommand)]
    Hooks(HooksCommand),
    /// Govern which recovery action each kind of failure gets
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// Apply your own patch to an unfinished, repairable run
    Patch {
        run: String,
        file: PathBuf,
        /// The waiting task whose proposal this replaces
        #[arg(long)]
        task: Option<String>,
    },
    /// Look at the files that tasks produced
    #[command(subcommand)]
    Artifacts(ArtifactsCommand),
    /// Delete runs, and the blobs that no remaining run needs
    Gc {
        #[arg(long = "run", value_name = "RUN")]
        runs: Vec<String>,
        /// Also every finished run older than this, such as 30d or 12h
        #[arg(long, value_name = "AGE", value_parser = age)]
        older_than: Option<u64>,
        /// Only show what would be deleted
        #[arg(long)]
        plan: bool,
    },
    /// Copy the ledger and its files to a new folder, while runs go on
    Backup { dir: PathBuf },
    /// Run the remote steps of a Temporal task queue, in this folder
    Worker {
        /// The queue that tasks name in `runsOn`
        #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        queue: String,
        /// How many commands to run at a time
        #[arg(long, value_name = "N", default_value = "8")]
        slots: NonZeroUsize,
    },
    /// Check the ledger, its blobs, interrupted runs and credentials
    Doctor,
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
    /// Print the man page, as for `omatui man | man -l -`
    Man {
        /// Write it into this folder instead, with a page for each command
        dir: Option<PathBuf>,
    },
    #[command(name = OWN_COMMAND, hide = true)]
    Own { run: String },
    #[command(name = KEEPER_COMMAND, hide = true)]
    KeepLogs,
}

impl Verb {
    /// The workflow file that it works on, and the run that it names beside that.
    pub fn workflow(&self) -> Option<(&Path, Option<&str>)> {
        match self {
            Self::Run { workflow, .. } => Some((&workflow.file, None)),
            Self::Schedules { file, .. } => Some((file, None)),
            Self::Open { target } => Some((Path::new(target), None)).filter(|(file, _)| file.is_file()),
            Self::Repair { file, run, .. } | Self::Retry { file: Some(file), run, .. } => Some((file, Some(run))),
            _ => None,
        }
    }
}
