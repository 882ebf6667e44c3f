//! The groups of flags that commands take.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;

use super::values::{pair, state};
use crate::run::RunStatus;

#[derive(Debug, Args)]
pub struct WorkflowArgs {
    pub file: PathBuf,
    /// Set an input. Unless the input declares a type, the value is JSON, or else text
    #[arg(long = "input", value_name = "K=V", value_parser = pair)]
    pub inputs: Vec<(String, String)>,
    /// Set inputs from a YAML or JSON file
    #[arg(long, value_name = "FILE")]
    pub inputs_file: Option<PathBuf>,
    /// The team for an open-multi-agent file that has none
    #[arg(long, value_name = "FILE")]
    pub team: Option<PathBuf>,
    #[command(flatten)]
    pub vars: VarsArgs,
}

#[derive(Debug, Args)]
pub struct VarsArgs {
    /// Set a variable for every task. The value is JSON, or else text
    #[arg(long = "var", value_name = "K=V", value_parser = pair)]
    pub vars: Vec<(String, String)>,
    /// Set variables for every task from a YAML or JSON file
    #[arg(long = "vars-file", value_name = "FILE")]
    pub vars_files: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, Args)]
pub struct Driving {
    /// Run in the background, and print the run's id
    #[arg(long)]
    pub detach: bool,
    /// Print a line for every task, however many are alike
    #[arg(long)]
    pub all: bool,
}

#[derive(Debug, Args)]
pub struct RunsArgs {
    /// Only the runs of the workflow with this name
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// Only those in this state, or in any of several
    #[arg(long, value_name = "STATE", value_delimiter = ',', value_parser = state())]
    pub state: Vec<RunStatus>,
    /// Only those started since then, such as 12h, 3d, yesterday or 2026-03-29
    #[arg(long, value_name = "AGE|DATE")]
    pub since: Option<String>,
    /// Only those that had this input
    #[arg(long = "input", value_name = "K=V", value_parser = pair)]
    pub inputs: Vec<(String, String)>,
    /// Only those with this text in their name, an input, an error or a note
    #[arg(long, value_name = "TEXT")]
    pub grep: Vec<String>,
    /// The most to list [default: 50, or all as JSON]
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

#[derive(Debug, Args)]
pub struct AgainArgs {
    /// This is new work, whatever other runs of the same job have done
    #[arg(long, requires = "reason")]
    pub again: bool,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
}

#[derive(Debug, Args)]
pub struct RepairArgs {
    /// Run this task again, and all that depends on it [default: what failed or has changed]
    #[arg(long, value_name = "TASK")]
    pub from: Vec<String>,
    /// Only show the plan
    #[arg(long)]
    pub plan: bool,
    /// Allow tasks that succeeded to run again
    #[arg(long)]
    pub restart_successful: bool,
    /// Change an input; only its readers run again
    #[arg(long = "input", value_name = "K=V", value_parser = pair)]
    pub inputs: Vec<(String, String)>,
    #[command(flatten)]
    pub vars: VarsArgs,
    /// These changed files, variables or clean-up tasks do not matter to what is reused
    #[arg(long, value_name = "GLOB")]
    pub unrelated: Vec<String>,
    /// Reuse these tasks despite this one change, or let go of a task that is gone
    #[arg(long, value_name = "GLOB")]
    pub waive: Vec<String>,
    /// The task was done by hand, and this file holds its result
    #[arg(long, value_name = "TASK=FILE", value_parser = pair)]
    pub supply: Vec<(String, String)>,
    /// These commands declare no effect and succeeded, but are safe to run again
    #[arg(long, value_name = "GLOB")]
    pub repeat: Vec<String>,
    /// Leave this finished task and its descendants as they are, though tasks before it run again
    #[arg(long, value_name = "TASK")]
    pub keep: Vec<String>,
    /// Go on with this agent's conversation from its last turn. It is told the reason, if you give one
    #[arg(long = "continue", value_name = "TASK")]
    pub continues: Vec<String>,
    /// Take one of the workflow's recovery actions before this failed task runs again
    #[arg(long = "action", value_name = "TASK=ACTION", value_parser = pair)]
    pub actions: Vec<(String, String)>,
    #[command(flatten)]
    pub meaning: AgainArgs,
    #[command(flatten)]
    pub driving: Driving,
}

#[derive(Debug, Args)]
pub struct CompensateArgs {
    pub run: String,
    /// Undo only this task
    #[arg(long)]
    pub task: Option<String>,
    /// Only show the steps
    #[arg(long)]
    pub plan: bool,
    /// Record that it was undone by hand
    #[arg(long, requires = "reason")]
    pub manual: bool,
    /// Go ahead though the ledger has lost records
    #[arg(long, requires = "reason")]
    pub again: bool,
    /// Why, or with --manual, how
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    #[command(flatten)]
    pub changes: UnrelatedArgs,
    #[command(flatten)]
    pub driving: Driving,
}

#[derive(Debug, Args)]
pub struct UnrelatedArgs {
    /// Go ahead though this variable or secret is not as the run had it
    #[arg(long, value_name = "NAME")]
    unrelated: Vec<String>,
}

impl UnrelatedArgs {
    pub fn names(&self) -> BTreeSet<String> {
        self.unrelated.iter().cloned().collect()
    }
}
