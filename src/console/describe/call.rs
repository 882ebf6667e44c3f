//! Exactly what a task or a call does, in full, for a person who is about to allow it or has to judge it.

use serde_json::Value;

use crate::console::look::{Role, Words, format};
use crate::console::widget::{Form, Sheet};
use crate::run::{Call, FileOperation};
use crate::workflow::schema::{Data, Env, Safety};
use crate::workflow::{Task, TextOr, Work};

pub fn write_call(sheet: &mut Sheet, call: &Call) {
    match call {
        Call::Command(command) => {
            sheet.fact_text("Command", Role::Command, &command.program.to_string());
            write_setting(sheet, &command.env, command.cwd.as_deref(), command.runs_on.as_deref());
            if let Some(stdin) = &command.stdin {
                sheet.fact_text("Input", Role::Text, stdin);
            }
        }
        Call::File(file) => {
            sheet.fact("Call", Role::Command.say(call.to_string()));
            if let FileOperation::Edit { old, new, all } = &file.operation {
                sheet.fact_text(if *all { "Every" } else { "Replace" }, Role::Removed, old);
                sheet.fact_text("With", Role::Added, new);
            }
        }
        _ => sheet.fact_text("Call", Role::Command, &call.to_string()),
    }
}

/// A task as the workflow defines it, its templates not yet filled in.
pub fn write_work(sheet: &mut Sheet, task: &Task) {
    match &task.work {
        Work::Command(command) => {
            sheet.fact_text("Command", Role::Command, &command.program.to_string());
            write_setting(sheet, &command.env, command.cwd.as_deref(), command.runs_on.as_deref());
            sheet.fact("Effect", safety(command.safety));
            if let Some(probe) = &command.probe {
                sheet.fact_text("Probe", Role::Command, &probe.to_string());
            }
        }
        Work::Agent(ask) => {
            if let Some(agent) = &ask.agent {
                sheet.fact("Agent", agent.as_str());
            }
            sheet.fact_text("Prompt", Role::Text, &text(&ask.prompt));
        }
        Work::Builtin(builtin, arguments) => {
            sheet.fact("Built in", Role::Command.say(builtin.to_string()));
            for (name, value) in arguments {
                sheet.fact_text(name, Role::Text, &text(value));
            }
        }
        Work::Route(router) => sheet.fact("Routes on", Role::Command.say(&router.select)),
        Work::Gather | Work::Loop(_) => sheet.fact("Gathers", format::count(task.needs.len(), "task")),
        Work::Bind(values) => {
            for (name, value) in values {
                sheet.fact_text(name, Role::Text, &text(value));
            }
        }
        Work::Manual(reason) => sheet.fact_text("By hand", Role::Text, reason),
    }
    if let Some(condition) = &task.when {
        sheet.fact("Only if", Role::Command.say(&condition.written));
    }
    if let Some(Work::Command(undo)) = task.undo.as_ref().map(|undo| &undo.work) {
        sheet.fact_text("Undone by", Role::Command, &undo.program.to_string());
    }
}

pub fn safety(safety: Safety) -> Words {
    let (role, meaning) = match safety {
        Safety::None => (Role::Text, "it changes nothing"),
        Safety::Idempotent => (Role::Text, "twice is the same as once"),
        Safety::Once => (Role::Warning, "it must never happen twice"),
        Safety::Undeclared => (Role::Warning, "taken for a mutation"),
    };
    role.say(safety.to_string()) + Role::Muted.say(format!(": {meaning}"))
}

/// Text as it is, and any other value as JSON.
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn write_inputs(sheet: &mut Sheet, inputs: &Data) {
    for (number, (name, value)) in inputs.iter().enumerate() {
        sheet.fact(if number == 0 { "Inputs" } else { "" }, Role::Muted.say(format!("{name}=")) + text(value));
    }
}

/// A field for each input, holding its value.
pub fn input_form(inputs: &Data) -> Form {
    Form::new(inputs.iter().map(|(name, value)| (name, if value.is_null() { String::new() } else { text(value) })))
}

fn write_setting(sheet: &mut Sheet, env: &Env, folder: Option<&str>, queue: Option<&str>) {
    for (number, (name, value)) in env.iter().enumerate() {
        let value = match value {
            TextOr::Text(text) => text.as_str().into(),
            TextOr::Other(secret) => Role::Muted.say(format!("(a secret, from {secret})")),
        };
        sheet.fact(if number == 0 { "Env" } else { "" }, Role::Muted.say(format!("{name}=")) + value);
    }
    if let Some(folder) = folder {
        sheet.fact("Folder", folder);
    }
    if let Some(queue) = queue {
        sheet.fact("Queue", queue);
    }
}
