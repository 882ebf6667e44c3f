//! `uses: action:NAME` and `uses: builtin.…`: a built-in action with its arguments.

use serde_json::Value;

use super::values;
use super::visible::VisibleNames;
use crate::workflow::document::{Node, Spelled, TextOr, decode};
use crate::workflow::plan::Plan;
use crate::workflow::problem::{Code, Problem, suggest};
use crate::workflow::schema::{ActionKind, ActionSpec, Data, Safety};
use crate::workflow::site::ProblemSite;
use crate::workflow::template::{OPEN, escape};
use crate::workflow::work::{Builtin, Command, OutputLimits, Work};
use crate::workflow::{limits, spelling};

/// Checks a declared action, whether or not a task uses it.
pub fn check(action: &ActionSpec, site: ProblemSite<'_>) {
    values::timeout(action.timeout_seconds, site.key("timeoutSeconds"));
    if action.kind != ActionKind::Shell {
        let keys = [
            ("command", action.command.is_some()),
            ("args", !action.args.is_empty()),
            ("cwd", action.cwd.is_some()),
            ("env", !action.env.is_empty()),
        ];
        site.misplaced(&format!("`{}`", action.kind), &keys, "it is for `builtin.shell.exec`");
    } else if action.command.as_ref().is_none_or(|command| command.is_empty()) {
        site.invalid("`command` is missing", "name the program to run, and list its arguments in `args`");
    }
}

/// The work that `uses` names, and the timeout that its action sets. `site` is the step that has `uses` and `with`.
pub fn lower(
    plan: &Plan,
    uses: &str,
    with: &Data,
    visible: VisibleNames<'_>,
    site: ProblemSite<'_>,
) -> Option<(Work, Option<f64>)> {
    visible.data(with, site.key("with"));
    let Some(name) = uses.strip_prefix("action:").map(str::trim) else {
        return Some((builtin(undeclared(uses, site.key("uses"))?, with.clone(), site)?, None));
    };
    let Some(action) = plan.actions.get(name) else {
        site.key("uses").unknown("action", name, plan.actions.keys());
        return None;
    };
    let work = if action.kind == ActionKind::Shell {
        Work::Command(shell(action).into())
    } else {
        let mut arguments = action.with.clone();
        arguments.retain(|key, _| !with.contains_key(key));
        arguments.values().for_each(|default| visible.value(default, site.key("uses")));
        arguments.extend(with.clone());
        builtin(action.kind, arguments, site)?
    };
    Some((work, action.timeout_seconds))
}

fn undeclared(uses: &str, site: ProblemSite<'_>) -> Option<ActionKind> {
    let mut problems = Vec::new();
    let kind = decode(&Node::from(uses), Spelled::None, &mut problems);
    match problems.pop() {
        None => return kind,
        Some(problem) if problem.code == Code::UnsupportedFeature || uses.starts_with("builtin.") => {
            site.report(problem)
        }
        Some(_) => site.invalid(
            format!("`uses` cannot be `{uses}`"),
            "write `ask`, `wait`, `http`, `router`, `action:NAME`, `agent:NAME`, `workflow:NAME`, or a built-in such as `builtin.assign`",
        ),
    }
    None
}

fn builtin(kind: ActionKind, arguments: Data, site: ProblemSite<'_>) -> Option<Work> {
    let (builtin, optional): (_, &[&str]) = match kind {
        ActionKind::Assign => return Some(Work::Builtin(Builtin::Assign, arguments)),
        ActionKind::Assert => (Builtin::Assert, &["message"]),
        ActionKind::Read => (Builtin::Read, &[]),
        ActionKind::Write => (Builtin::Write, &[]),
        ActionKind::MemoryRead => (Builtin::MemoryRead, &[]),
        ActionKind::MemoryWrite => (Builtin::MemoryWrite, &["value"]),
        ActionKind::Shell => {
            site.key("uses").invalid("`builtin.shell.exec` needs a declared action", "write the command with `run`");
            return None;
        }
    };
    let site = site.key("with");
    for key in kind.required() {
        let (wanted, fits): (_, fn(&Value) -> bool) = if *key == "that" {
            ("a boolean", Value::is_boolean)
        } else {
            ("text", |it| spelling::text_of(it).is_some())
        };
        match arguments.get(*key) {
            None => site.invalid(format!("`{kind}` needs `{key}`"), format!("add `{key}` under `with`")),
            Some(value) if fits(value) || value.as_str().is_some_and(|text| text.contains(OPEN)) => {}
            Some(_) if *key == "that" => site.key(key).invalid("`that` must be a boolean", "write `${{ CONDITION }}`"),
            Some(_) => site.key(key).invalid(format!("`{key}` must be {wanted}"), "put quotes around it"),
        }
    }
    let known = || kind.required().iter().chain(optional).copied();
    for key in arguments.keys().filter(|key| known().all(|known| known != *key)) {
        site.key(key).report(Problem::new(Code::UnusedKey, format!("`{kind}` ignores `{key}`"), suggest(key, known())));
    }
    Some(Work::Builtin(builtin, arguments))
}

/// Nothing in a `builtin.shell.exec` is a template, so its words are escaped.
fn shell(action: &ActionSpec) -> Command {
    let words = action.command.iter().chain(&action.args).map(|word| escape(word)).collect();
    let env = action.env.iter().map(|(name, value)| match value {
        TextOr::Text(text) => (name.clone(), TextOr::Text(escape(text))),
        secret => (name.clone(), secret.clone()),
    });
    let limits = OutputLimits {
        stdout: action.stdout_limit_bytes.unwrap_or(limits::CAPTURE_BYTES),
        stderr: action.stderr_limit_bytes.unwrap_or(limits::CAPTURE_BYTES),
        combined: action.combined_output_limit_bytes.unwrap_or(2 * limits::CAPTURE_BYTES),
    };
    Command {
        env: env.collect(),
        cwd: action.cwd.clone(),
        action: Some(limits),
        ..Command::new(TextOr::Other(words), Safety::Undeclared)
    }
}
