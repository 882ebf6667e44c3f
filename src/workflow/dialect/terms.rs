//! What one of open-multi-agent's files asks of whichever team runs it: its orchestrator's settings, and its judges.

use std::path::Path;

use serde_json::{Value, json};

use super::edit::refuse_code;
use crate::workflow::document::Node;
use crate::workflow::problem::Problem;

#[derive(Default)]
pub struct Terms {
    pub(super) orchestrator: Node,
    /// Where `defaultApiKey` is, as a secret.
    pub(super) default_key: Option<Value>,
    pub(super) judges: Vec<Member>,
}

/// An agent as its file has it.
pub struct Member {
    pub agent: Node,
    /// Where its `apiKey` is, as a secret.
    pub key: Option<Value>,
}

impl Member {
    /// `pointer` leads to `agent` in `file`.
    pub fn new(agent: Node, file: &Path, pointer: &str) -> Self {
        Self { key: agent.get("apiKey").map(|_| field(file, &format!("{pointer}/apiKey"))), agent }
    }
}

fn field(file: &Path, pointer: &str) -> Value {
    json!({ "field": { "file": file.to_string_lossy(), "pointer": pointer } })
}

impl Terms {
    /// Takes them out of `root`, the tree of `file`. Each judge leaves its name in its place.
    pub(super) fn take(root: &mut Node, file: &Path, problems: &mut Vec<Problem>) -> Self {
        let orchestrator = root.take("orchestrator").unwrap_or_default();
        let default_key = orchestrator.get("defaultApiKey").map(|_| field(file, "/orchestrator/defaultApiKey"));
        let (mut judges, mut seen) = (Vec::new(), Vec::<Value>::new());
        for (position, task) in root.get_mut("tasks").map(Node::items_mut).unwrap_or_default().iter_mut().enumerate() {
            let Some(verify) = task.get_mut("verify") else { continue };
            refuse_code(verify, &["verdictSchema"], problems);
            for (at, judge) in verify.get_mut("judges").map(Node::items_mut).unwrap_or_default().iter_mut().enumerate()
            {
                let Some(name) = judge.get("name").and_then(Node::text).map(str::to_owned) else { continue };
                let written = json!(judge);
                if !seen.contains(&written) {
                    seen.push(written.clone());
                }
                // Two tasks may each have a judge of this name, with settings of its own.
                let namesakes = seen.iter().filter(|it| it["name"] == written["name"]);
                let name = match namesakes.take_while(|it| **it != written).count() {
                    0 => name,
                    earlier => format!("{name}-{}", earlier + 1),
                };
                let name = Node { span: judge.span.clone(), ..name.as_str().into() };
                judge.set("name", name.clone());
                let pointer = format!("/tasks/{position}/verify/judges/{at}");
                judges.push(Member::new(std::mem::replace(judge, name), file, &pointer));
            }
        }
        Self { orchestrator, default_key, judges }
    }

    /// Lays those of another file over these.
    pub fn under(mut self, mut other: Self) -> Self {
        other.orchestrator.forget_positions();
        other.judges.iter_mut().for_each(|judge| judge.agent.forget_positions());
        other.orchestrator.entries().iter().for_each(|it| self.orchestrator.set(&it.key, it.value.clone()));
        Self {
            default_key: other.default_key.or(self.default_key),
            judges: other.judges.into_iter().chain(self.judges).collect(),
            ..self
        }
    }
}
