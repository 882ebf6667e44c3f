//! Exactly what a task or a call does, in full, for a person who is about to allow it or has to judge it.

use super::description::*;
use crate::run::{Call, FileCall, FileOperation};
use crate::workflow::schema::{Data, Env, Program, Safety};
use crate::workflow::template::as_text;
use crate::workflow::{Task, TextOr, Work};

impl Description {
    /// `before` is what a write would replace.
    pub fn call(&mut self, call: &Call, before: Option<&str>) {
        if let Call::Command(it) = call {
            self.command(&it.program, &it.env, &it.cwd, &it.runs_on);
            return self.detail("Input", Role::Text, it.stdin.as_ref());
        }
        self.fact("Call", Role::Command, call);
        match call {
            Call::File(FileCall { operation: FileOperation::Edit { old, new, all }, .. }) => {
                self.fact(if *all { "Every" } else { "Replace" }, Role::Removed, old).fact("With", Role::Added, new);
            }
            Call::File(FileCall { operation: FileOperation::Write { content }, .. }) => {
                self.0.extend(before.map(|before| Statement::Change(before.to_owned(), content.clone())));
            }
            _ => {}
        }
    }

    /// A task as the workflow defines it, its templates not yet filled in.
    pub fn work(&mut self, task: &Task) {
        match &task.work {
            Work::Command(it) => {
                self.command(&it.program, &it.env, &it.cwd, &it.runs_on);
                self.safety(it.safety).detail("Probe", Role::Command, it.probe.as_ref());
            }
            Work::Agent(ask) => {
                self.detail("Agent", Role::Text, ask.agent.as_ref());
                self.fact("Prompt", Role::Text, as_text(&ask.prompt));
            }
            Work::Builtin(builtin, arguments) => self.fact("Built in", Role::Command, builtin).values(arguments),
            Work::Route(router) => _ = self.fact("Routes on", Role::Command, &router.select),
            Work::Gather | Work::Loop(_) => _ = self.fact("Gathers", Role::Text, count(task.needs.len(), "task")),
            Work::Bind(values) => self.values(values),
            Work::Manual(reason) => _ = self.fact("By hand", Role::Text, reason),
        }
        self.detail("Only if", Role::Command, task.when.as_ref().map(|when| &when.written));
        if let Some(Work::Command(undo)) = task.undo.as_ref().map(|undo| &undo.work) {
            self.fact("Undone by", Role::Command, &undo.program);
        }
    }

    pub fn inputs(&mut self, inputs: &Data) {
        for (place, (name, value)) in inputs.iter().enumerate() {
            self.fact(if place == 0 { "Inputs" } else { "" }, Role::Muted, format!("{name}="))
                .then(Role::Text, as_text(value));
        }
    }

    pub(super) fn safety(&mut self, safety: Safety) -> &mut Self {
        let (role, meaning) = match safety {
            Safety::None => (Role::Text, ": it changes nothing"),
            Safety::Idempotent => (Role::Text, ": twice is the same as once"),
            Safety::Once => (Role::Warning, ": it must never happen twice"),
            Safety::Undeclared => (Role::Warning, ": taken for a mutation"),
        };
        self.fact("Effect", role, safety).then(Role::Muted, meaning)
    }

    pub(super) fn values(&mut self, values: &Data) {
        values.iter().for_each(|(name, value)| _ = self.fact(name, Role::Text, as_text(value)));
    }

    fn command(&mut self, program: &Program, env: &Env, folder: &Option<String>, queue: &Option<String>) {
        self.fact("Command", Role::Command, program);
        for (place, (name, value)) in env.iter().enumerate() {
            let variable = self.fact(if place == 0 { "Env" } else { "" }, Role::Muted, format!("{name}="));
            match value {
                TextOr::Text(text) => variable.then(Role::Text, text),
                TextOr::Other(secret) => variable.then(Role::Muted, format!("(a secret, from {secret})")),
            };
        }
        self.detail("Folder", Role::Text, folder.as_ref());
        self.detail("Queue", Role::Text, queue.as_ref());
    }
}
