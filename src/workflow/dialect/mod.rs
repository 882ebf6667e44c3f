//! Other tools' files, rewritten as trees into omatui's own schema. Positions are kept, so errors point at the file.

mod agentctl;
mod agentctl_templates;
mod artifact;
mod edit;
mod member;
mod services;
mod team;
mod terms;

use std::path::Path;

pub use self::terms::Terms;
use super::document::{Kind, Node};
use super::problem::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Native,
    Agentctl,
    /// open-multi-agent's `{orchestrator, team, tasks}`, or a team by itself.
    TaskFile,
    /// open-multi-agent's `{version: 1, tasks}`, which names no team.
    PlanArtifact,
}

impl Dialect {
    pub fn of(root: &Node) -> Self {
        let has = |key: &str| root.get(key).is_some();
        let tasks = root.get("tasks").map_or(&[][..], Node::items);
        let titled = |task: &Node| task.get("title").is_some() && task.get("description").is_some();
        let lists_agents = root.get("agents").is_some_and(|agents| matches!(agents.kind, Kind::List(_)));
        let borrows_team = !has("agents") && !tasks.is_empty() && tasks.iter().all(titled);
        if has("apiVersion") || has("spec") {
            Self::Agentctl
        } else if has("team") || has("orchestrator") || (lists_agents && !has("tasks")) {
            Self::TaskFile
        } else if borrows_team && has("version") {
            Self::PlanArtifact
        } else if borrows_team && tasks.iter().all(|task| task.get("id").is_none()) {
            Self::TaskFile
        } else {
            Self::Native
        }
    }

    /// Takes out of `root` what it asks of its team, which may be in another file.
    pub fn take_terms(self, root: &mut Node, file: &Path, problems: &mut Vec<Problem>) -> Terms {
        match self {
            Self::Native | Self::Agentctl => Terms::default(),
            Self::TaskFile | Self::PlanArtifact => Terms::take(root, file, problems),
        }
    }

    /// Rewrites `root`, the tree of `file`. `team` is a lowered team from another file, which replaces its own.
    pub fn lower(
        self,
        mut root: Node,
        file: &Path,
        terms: Terms,
        team: Option<Node>,
        problems: &mut Vec<Problem>,
    ) -> Node {
        root.retain(|entry| !entry.key.starts_with("x-") && entry.key != "$schema");
        match self {
            Self::Native => root,
            Self::Agentctl => agentctl::lower(root, problems),
            Self::TaskFile | Self::PlanArtifact => {
                let tasks = root.take("tasks");
                let goal = artifact::header(&mut root, problems);
                let own = team::lower(root, terms, file, problems);
                let mut lowered = team.unwrap_or(own);
                if let Some(goal) = goal {
                    lowered.set("description", goal);
                }
                if let Some(mut tasks) = tasks {
                    artifact::lower_tasks(tasks.items_mut(), problems);
                    lowered.set("tasks", tasks);
                }
                lowered
            }
        }
    }
}
