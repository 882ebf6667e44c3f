//! Exactly what a task or a call does, in full, for a person who is about to allow it or has to judge it.

use super::description::*;
use crate::ops::now;
use crate::run::{Call, FileCall, FileOperation, Invocation};
use crate::workflow::calendar::Timetable;
use crate::workflow::schema::{Data, Env, InputSpec, Program, Safety};
use crate::workflow::template::as_text;
use crate::workflow::{Plan, Task, TextOr, Work};

impl Description {
    /// `before` is what a write would replace.
    pub fn call(&mut self, call: &Call, before: Option<&str>) {
        if let Call::Command(Invocation { headers: Some(headers), stdin, .. }) = call {
            self.fact("Request", Role::Command, call).variables("Headers", ": ", headers);
            return self.detail("Body", Role::Text, stdin.as_ref());
        }
        if let Call::Command(it) = call {
            self.command(&it.program, &it.env, &it.cwd, &it.runs_on);
            return self.detail("Input", Role::Text, it.stdin.as_ref());
        }
        if let Call::Mcp(call) = call {
            self.fact("Call", Role::Command, &call.name);
            return match call.arguments.as_object() {
                Some(arguments) => self.values(arguments),
                None => self.detail("Arguments", Role::Text, Some(as_text(&call.arguments))),
            };
        }
        self.fact("Call", Role::Command, call);
        match call {
            Call::File(FileCall { operation: FileOperation::Edit { old, new, all }, .. }) => {
                self.detail("Replaces", Role::Warning, all.then_some("every occurrence of this (`replace_all`)"));
                self.0.push(Statement::Change(old.clone(), new.clone()));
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
            Work::Command(it) if let Some(http) = &it.http => {
                self.fact("Request", Role::Command, it.in_brief()).variables("Headers", ": ", &http.headers);
                self.detail("Query", Role::Text, (!http.query.is_empty()).then(|| as_text(&http.query.clone().into())));
                self.detail("Body", Role::Text, http.json.as_ref().map(as_text).or(it.stdin.clone()));
                self.safety(it.safety).detail("Probe", Role::Command, it.probe.as_ref());
            }
            Work::Ask(ask) => self.fact("Asks", Role::Text, &ask.message).fields(&ask.fields),
            Work::Wait(wait) => _ = self.fact("Waits for", Role::Text, wait),
            Work::List(listing) => {
                self.fact("Items", Role::Command, as_text(&listing.items)).detail(
                    "Key",
                    Role::Command,
                    listing.key.as_ref(),
                );
            }
            Work::Command(it) => {
                self.command(&it.program, &it.env, &it.cwd, &it.runs_on);
                self.detail("Input", Role::Text, it.exchange.as_ref().and_then(|it| it.input.as_ref()).map(as_text));
                self.safety(it.safety).detail("Probe", Role::Command, it.probe.as_ref());
            }
            Work::Agent(ask) => {
                self.detail("Agent", Role::Text, ask.agent.as_ref());
                self.fact("Prompt", Role::Text, as_text(&ask.prompt));
            }
            Work::Builtin(builtin, arguments) => self.fact("Built in", Role::Command, builtin).values(arguments),
            Work::Route(router) => _ = self.fact("Routes on", Role::Command, &router.select),
            Work::Gather => {}
            Work::Loop(_) => _ = self.fact("Gathers", Role::Text, count(task.needs.len(), "task")),
            Work::Bind(values) => self.values(values),
            Work::Manual(reason) => _ = self.fact("By hand", Role::Text, reason),
        }
        self.detail("At a time", Role::Text, task.pace.and_then(|pace| pace.max_parallel));
        self.detail(
            "Stops after",
            Role::Text,
            task.pace.and_then(|pace| pace.max_failures).map(|most| count(most.get() as usize, "failure")),
        );
        self.detail("Lock", Role::Text, task.lock.as_ref());
        self.detail("Only if", Role::Command, task.when.as_ref().map(|when| &when.written));
        if let Some(Work::Command(undo)) = task.undo.as_ref().map(|undo| &undo.work) {
            self.fact("Undone by", Role::Command, undo.in_brief());
        }
    }

    /// When a workflow runs, what it holds meanwhile, and whom it tells.
    pub fn arrangements(&mut self, plan: &Plan) {
        if let Some(schedule) = &plan.schedule {
            let next = Timetable::of(schedule).ok().and_then(|it| it.after(now().into()).next());
            let zone = schedule.timezone.as_ref().map(|zone| format!(" in {zone}")).unwrap_or_default();
            self.fact("Schedule", Role::Command, &schedule.cron).then(Role::Text, zone);
            self.detail("Next slot", Role::Text, next.map(|slot| local_time(slot.into())));
        }
        self.detail("Lock", Role::Text, plan.lock.as_ref());
        self.detail("Hooks", Role::Text, Some(some_of(plan.hooks.keys())));
    }

    /// What each of a question's fields takes.
    pub fn fields<'a>(&mut self, fields: impl IntoIterator<Item = (&'a String, &'a InputSpec)>) {
        for (name, field) in fields {
            let needed = if field.fallback().is_none() { ", required" } else { "" };
            let about = field.description.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
            self.fact(name, Role::Text, field.takes()).then(Role::Muted, format!("{needed}{about}"));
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
        self.variables("Env", "=", env);
        self.detail("Folder", Role::Text, folder.as_ref());
        self.detail("Queue", Role::Text, queue.as_ref());
    }

    fn variables(&mut self, label: &str, sign: &str, env: &Env) {
        for (place, (name, value)) in env.iter().enumerate() {
            let variable = self.fact(if place == 0 { label } else { "" }, Role::Muted, format!("{name}{sign}"));
            match value {
                TextOr::Text(text) => variable.then(Role::Text, text),
                TextOr::Other(secret) => variable.then(Role::Muted, format!("(a secret, from {secret})")),
            };
        }
    }
}
