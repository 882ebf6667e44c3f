//! What the planner is given.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::timeline::Timeline;
use crate::run::guard::Elsewhere;
use crate::run::rules::dependence::CurrentFiles;
use crate::run::{ContentId, FileRecord, Files, Header, History, Remedy, RunState, Survey, Vouched};
use crate::workflow::{Plan, Task};

/// What the operator asks for. Tasks are named as they were typed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RepairOptions {
    /// Empty lets the planner find the roots.
    pub from: BTreeSet<String>,
    pub restart_successful: bool,
    pub waive: BTreeSet<String>,
    pub supply: BTreeMap<String, Vouched>,
    pub repeat: BTreeSet<String>,
    /// The finished tasks to leave as they are, with their descendants.
    pub keep: BTreeSet<String>,
    /// The agents' tasks whose conversations go on from where they stopped.
    pub continues: BTreeSet<String>,
    /// Recovery actions to take before a task runs again.
    pub actions: BTreeMap<String, String>,
    /// Globs of the files, variables and clean-ups that do not matter to what is reused.
    pub unrelated: BTreeSet<String>,
    /// The files that the command line names, whole.
    pub files: BTreeSet<PathBuf>,
}

/// The files as they are now. Looking changes nothing, and gives the same answer each time.
pub trait Observations {
    fn survey(&self, survey: &Survey) -> Result<Files, String>;

    /// What an artifact's glob stands for.
    fn artifacts(&self, glob: &str) -> Result<Files, String>;

    /// `None` if nothing is there.
    fn file(&self, path: &str, follows_links: bool) -> Result<Option<FileRecord>, String>;

    /// What a file held and what it holds, with secrets masked, if git has the first and both are text.
    fn versions(&self, path: &str, before: ContentId) -> Option<[String; 2]>;

    /// Whether tasks made a file, in whichever runs, and nobody else has changed it since.
    fn is_made_by_runs(&self, path: &str) -> bool;

    fn current(&self) -> &dyn CurrentFiles;

    /// Whether a file holds one of the run's secrets, so that no copy of it may be stored.
    fn holds_secret(&self, path: &str) -> bool;

    /// What is wrong with the stored copy of a file, if anything.
    fn blob_fault(&self, file: &FileRecord) -> Option<String>;
}

pub struct Situation<'a> {
    pub source: &'a RunState,
    /// Every run of the lineage, the source too.
    pub history: &'a History,
    pub elsewhere: &'a Elsewhere,
    /// The runs of the lineage that came after the source.
    pub later: &'a [RunState],
    pub timeline: &'a Timeline,
    /// The corrected plan, and the header that its run would have.
    pub target: Arc<Plan>,
    pub header: &'a Header,
    pub observations: &'a dyn Observations,
}

impl RepairOptions {
    /// Takes one of the two ways past results that are unproven.
    pub fn take(&mut self, remedy: &Remedy) {
        match remedy.clone() {
            Remedy::RunAgain { restart, repeat, waive } => {
                self.restart_successful |= restart;
                self.repeat.extend(repeat);
                self.waive.extend(waive);
            }
            Remedy::Unrelated { globs, repeat } => {
                self.unrelated.extend(globs);
                self.repeat.extend(repeat);
            }
            _ => {}
        }
    }

    /// With the tasks that each glob of `waive` and `repeat` matches, or that lie deep in what it names. Brackets are part of an item's name.
    pub(super) fn spelled_out(&self, plan: &Plan) -> Self {
        let matching = |typed: &String| {
            let pattern = typed.contains(['*', '?']).then(|| typed.replace('[', "\\[").replace(']', "\\]"));
            let glob = pattern.and_then(|it| globset::Glob::new(&it).ok()).map(|glob| glob.compile_matcher());
            // `send-*` is not meant for the ids that expansion gives to the items of `send`.
            let is_written = |name: &str| !name.contains("--") || typed.contains("--");
            let is_meant = |task: &Task| match &glob {
                Some(glob) => task.names().any(|name| (is_written(&name) || typed == "*") && glob.is_match(&*name)),
                None => task.origin.is_some() && plan.tasks.and_parents(task).skip(2).any(|it| it.id.as_str() == typed),
            };
            let ids = plan.tasks.iter().filter(|(_, task)| is_meant(task)).map(|(_, task)| task.id.to_string());
            let mut ids = Vec::from_iter(ids);
            ids.extend((glob.is_none() || ids.is_empty()).then(|| typed.clone()));
            ids
        };
        let [waive, repeat, keep] =
            [&self.waive, &self.repeat, &self.keep].map(|typed| typed.iter().flat_map(matching).collect());
        Self { waive, repeat, keep, ..self.clone() }
    }

    pub(super) fn has_root(&self, task: &Task) -> bool {
        is_among(&self.from, task)
    }

    pub(super) fn waives(&self, task: &Task) -> bool {
        !task.is_scaffold() && is_among(&self.waive, task)
    }

    pub(super) fn repeats(&self, task: &Task) -> bool {
        is_among(&self.repeat, task)
    }

    pub(super) fn continues(&self, task: &Task) -> bool {
        is_among(&self.continues, task)
    }

    pub(super) fn keeps(&self, task: &Task) -> bool {
        is_among(&self.keep, task)
    }

    /// A result is for one task, so the name of a fan-out means only the task that gathers it.
    pub(super) fn supplied(&self, task: &Task) -> Option<&Vouched> {
        task.own_names().find_map(|name| self.supply.get(&*name))
    }

    pub(super) fn action(&self, task: &Task) -> Option<&String> {
        task.names().find_map(|name| self.actions.get(&*name))
    }
}

fn is_among(typed: &BTreeSet<String>, task: &Task) -> bool {
    !typed.is_empty() && task.names().any(|name| typed.contains(&*name))
}

/// Whether an operator who types `name` means `task`.
pub fn means(name: &str, task: &Task) -> bool {
    task.names().any(|known| known == name)
}
