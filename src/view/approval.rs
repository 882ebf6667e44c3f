//! A question that a run is asking, with exactly what a yes would allow.

use serde_json::{Value, json};

use super::description::*;
use super::run::RunView;
use crate::run::{Approval, ApprovalId, FileDiff, Shown, Subject};
use crate::workflow::declared::Declared;
use crate::workflow::template::as_text;
use crate::workflow::{TaskIx, Work};

pub struct ApprovalView<'a> {
    pub run: RunView<'a>,
    pub id: ApprovalId,
    pub approval: &'a Approval,
}

impl ApprovalView<'_> {
    pub fn question(&self) -> String {
        self.run.state.question(&self.approval.subject)
    }

    /// `None` unless it is the question of an `ask` step.
    pub fn fields(&self) -> Option<&Declared> {
        let Subject::Question { task, .. } = self.approval.subject else { return None };
        if let Work::Ask(ask) = &self.run.state.plan.tasks[task].work { Some(&ask.fields) } else { None }
    }

    /// Whether a yes has a tool that must not be used twice used once more.
    pub fn repeats(&self) -> bool {
        matches!(self.approval.subject, Subject::Effect { redoes: Some(_), .. })
    }

    pub fn describe(&self) -> Description {
        let (mut it, state) = (Description::default(), self.run.state);
        match &self.approval.subject {
            Subject::Task { task, shown, .. } => {
                let task = &state.plan.tasks[*task];
                it.heading(format!("{} asks to start", task.name()));
                match shown {
                    Shown::Call(call) => it.call(call, Some("")),
                    Shown::Prompt { agent, prompt } => {
                        let tools = state.plan.agents.get(agent).map(|agent| agent.grants().join(", "));
                        it.fact("Agent", Role::Text, agent).detail("Tools", Role::Text, tools);
                        it.fact("Prompt", Role::Text, prompt);
                    }
                    Shown::Value(value) => _ = it.fact("Output", Role::Text, as_text(value)),
                }
                if let Work::Command(command) = &task.work {
                    it.safety(command.safety);
                }
            }
            Subject::Effect { task, effect, before, redoes, .. } => {
                it.heading(format!("{} asks to go on with this", state.plan.tasks[*task].name()));
                let used = |made| {
                    format!("This tool is `effect: once`, and effect {made} has already used it with other arguments.")
                };
                it.0.extend(redoes.as_ref().map(used).map(Statement::Warning));
                if let Some(effect) = state.effect(*effect) {
                    it.detail("Tool", Role::Text, effect.request.tool.as_ref());
                    it.call(&effect.request.call, Some(before.as_deref().unwrap_or_default()));
                }
            }
            Subject::Permission { task, request, .. } => {
                it.heading(format!("{} asks for permission", state.plan.tasks[*task].name()));
                it.fact("To", Role::Command, &request.title).detail(
                    "With",
                    Role::Text,
                    request.input.as_ref().map(as_text),
                );
                for FileDiff { path, before, after } in &request.diffs {
                    it.fact("File", Role::Text, path).0.push(Statement::Change(before.clone(), after.clone()));
                }
            }
            Subject::Question { task, message, due } => {
                it.heading(format!("{} asks", state.plan.tasks[*task].name()));
                it.line(Role::Strong, message);
                it.fields(self.fields().into_iter().flatten());
                it.detail("Answer by", Role::Text, due.map(local_time));
            }
            Subject::Round { tasks } => {
                it.heading(format!("The next round has {}", count(tasks.len(), "task")));
                for task in tasks.iter().map(|task| &state.plan.tasks[*task]) {
                    it.heading(task.name());
                    it.detail("Title", Role::Text, task.title.as_ref());
                    it.work(task);
                }
            }
            Subject::Patch { proposal: Some(proposal), .. } => {
                it.line(Role::Text, serde_yaml::to_string(&proposal.patch).unwrap_or_default());
                proposal.superseded.iter().for_each(|task| _ = it.line(Role::Text, format!("{task} will not run")));
            }
            Subject::Patch { proposal: None, .. } => {}
        }
        let title = self.approval.subject.task().and_then(|task| state.plan.tasks[task].title.clone());
        let title = title.map(|title| Statement::Fact(Some("Title".to_owned()), vec![Phrase::Text(Role::Text, title)]));
        let after_heading = usize::from(matches!(it.0.first(), Some(Statement::Heading(_))));
        it.0.splice(after_heading..after_heading, title);
        if let Some(bound) = self.approval.subject.bound() {
            let spelled = |path: &String| if path.is_empty() { "the workspace".to_owned() } else { path.clone() };
            it.detail("Files", Role::Text, Some(some_of(bound.files.keys().map(spelled))));
            let changed = bound
                .changed
                .first()
                .map(|_| format!("It was approved before {} changed.", some_of(bound.changed.iter().map(spelled))));
            it.0.splice(1..1, changed.map(Statement::Warning));
        }
        it
    }

    /// `stale` is why a proposal can no longer be approved.
    pub fn json(&self, stale: Option<&str>) -> Value {
        let (state, subject) = (self.run.state, &self.approval.subject);
        let id = |task: TaskIx| &state.plan.tasks[task].id;
        let shown = match subject {
            Subject::Task { shown, .. } => json!(shown),
            Subject::Effect { effect, before, .. } => {
                json!({ "call": state.effect(*effect).map(|it| &it.request.call), "before": before })
            }
            Subject::Permission { request, .. } => json!(request),
            Subject::Question { message, due, .. } => {
                json!({ "message": message, "fields": self.fields(), "due": due.map(|due| due.to_string()) })
            }
            Subject::Round { tasks } => json!({ "tasks": Vec::from_iter(tasks.iter().copied().map(id)) }),
            Subject::Patch { proposal, .. } => json!(proposal),
        };
        json!({
            "id": self.id, "runId": self.id.run, "kind": subject.kind(), "question": self.question(),
            "taskId": subject.task().map(id), "title": subject.task().and_then(|task| state.plan.tasks[task].title.as_ref()), "digest": self.approval.digest, "shown": shown, "bound": subject.bound(), "stale": stale,
            "requestedAt": self.approval.requested_at.to_string(),
        })
    }
}
