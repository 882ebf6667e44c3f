//! Checks on single values that many parts of a file share: timeouts, schemas, globs, URLs and commands.

use std::path::{Component, Path};

use serde_json::Value;

use super::visible::VisibleNames;
use crate::workflow::document::TextOr;
use crate::workflow::problem::{Code, Problem};
use crate::workflow::schema::{Env, Program, Retry, Safety};
use crate::workflow::shell::Shell;
use crate::workflow::site::ProblemSite;
use crate::workflow::template::{OPEN, Piece, Root, pieces};
use crate::workflow::work::Command;
use crate::workflow::{contract, limits};

/// Variables that a hint must not tell anyone to replace.
const SHELL_VARIABLES: [&str; 8] = ["PATH", "HOME", "IFS", "ENV", "PWD", "SHELL", "USER", "LANG"];

pub fn timeout(seconds: Option<f64>, site: ProblemSite<'_>) {
    if seconds.is_some_and(|seconds| !(seconds > 0.0 && seconds <= limits::TIMEOUT_SECONDS)) {
        site.invalid("a timeout is more than 0 seconds and at most ten years", "correct it, or remove it to have none");
    }
}

pub fn retry(retry: Option<Retry>, site: ProblemSite<'_>) {
    if retry.is_some_and(|retry| !(1.0..=1000.0).contains(&retry.backoff_factor)) {
        site.key("backoffFactor").invalid("`backoffFactor` is from 1 to 1000", "write 1 for a delay that never grows");
    }
}

pub fn schema(schema: Option<&Value>, site: ProblemSite<'_>) {
    if let Some(Err(why)) = schema.map(contract::check_schema) {
        site.invalid(format!("this is not a valid JSON Schema: {why}"), "correct it; a `$ref` must stay inside it");
    }
}

/// Text that is taken as it stands, where `${{ }}` would be a silent mistake.
pub fn plain(text: &str, what: &str, site: ProblemSite<'_>) {
    if text.contains(OPEN) {
        let message = format!("`${{{{ }}}}` is not evaluated in {what}");
        site.report(Problem::new(Code::InvalidTemplate, message, "write the value out"));
    }
}

/// A path or a glob that must stay in the workspace.
pub fn inside_workspace(path: &str, site: ProblemSite<'_>) {
    plain(path, "a path", site);
    let leaves = Path::new(path).components().any(|part| !matches!(part, Component::Normal(_) | Component::CurDir));
    if leaves || path.is_empty() {
        let hint = "write it from the workspace, without `..`; `policy.workspaceRoot` moves the workspace";
        site.invalid(format!("`{path}` is not a path inside the workspace"), hint);
    }
}

pub fn globs(globs: &[String], site: ProblemSite<'_>) {
    globs.iter().enumerate().for_each(|(position, pattern)| glob(pattern, site.item(position)));
}

pub fn glob(glob: &str, site: ProblemSite<'_>) {
    inside_workspace(glob, site);
    if let Err(error) = globset::Glob::new(glob) {
        let hint = "`*` matches within a name and `**` across folders; write `[*]` for the character itself";
        site.invalid(format!("`{glob}` is not a glob: {}", error.kind()), hint);
    }
}

pub fn url(text: &str, site: ProblemSite<'_>) {
    plain(text, "a URL", site);
    match url::Url::parse(text) {
        Ok(url) if url.password().is_some() || !url.username().is_empty() => {
            site.invalid("a URL may not hold a user name or a password", "use `credential` or `headers` with a secret");
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => {}
        _ => site.invalid("this is not an HTTP URL", "write it whole, with https:// or http://"),
    }
}

/// Variables whose text values are templates.
pub fn env(env: &Env, visible: VisibleNames<'_>, site: ProblemSite<'_>) {
    for (name, value) in env {
        env_name(name, site.key(name));
        if let TextOr::Text(text) = value {
            visible.text(text, site.key(name));
        }
    }
}

/// Variables or headers that are taken as they stand.
pub fn plain_env(env: &Env, site: ProblemSite<'_>) {
    for (name, value) in env {
        env_name(name, site.key(name));
        if let TextOr::Text(text) = value {
            plain(text, "this value", site.key(name));
        }
    }
}

fn env_name(name: &str, site: ProblemSite<'_>) {
    if name.is_empty() || name.contains(['=', '\0']) {
        site.invalid(format!("`{name}` cannot be the name of a variable"), "write each one as `NAME: value`");
    }
}

pub fn program(program: &Program, visible: VisibleNames<'_>, site: ProblemSite<'_>) {
    let first = match program {
        TextOr::Text(script) => {
            shell_string(script, site);
            Some(script)
        }
        TextOr::Other(words) => {
            words.iter().enumerate().for_each(|(position, word)| visible.text(word, site.item(position)));
            if words.first().is_some_and(|name| name.trim().contains(' ') && !name.contains(['/', '$'])) {
                let hint = "write one word to an item, or write a shell string; `run: |` takes several lines";
                site.item(0).invalid("a list is one program and its arguments, and no program has this name", hint);
            }
            words.first()
        }
    };
    if first.is_none_or(|word| word.trim().is_empty()) {
        site.invalid("this command is empty", "write a shell string, or a list of a program and its arguments");
    }
}

pub fn shell(written: Option<&Program>, site: ProblemSite<'_>) -> Option<Shell> {
    let shell = Shell::written(written?);
    plain(&written?.to_string(), "`shell`", site);
    if shell.is_none() {
        let hint = "for any other, list the program and the arguments that come before the text, as in `[python3, -c]`";
        site.invalid("`shell` is `bash`, `sh` or a list", hint);
    }
    shell
}

/// Data never becomes code, so a shell string takes its values from the environment.
fn shell_string(script: &str, site: ProblemSite<'_>) {
    if !script.contains(OPEN) {
        return;
    }
    let expression = pieces(script).into_iter().flatten().find_map(|piece| match piece {
        Piece::Expression(expression) => Some(expression),
        Piece::Text(_) => None,
    });
    let expression = expression.unwrap_or("inputs.value");
    let last = expression.rsplit('.').next().filter(|key| key.chars().all(|c| c.is_ascii_alphabetic() || c == '_'));
    let name = last.map(str::to_uppercase).filter(|name| !SHELL_VARIABLES.contains(&name.as_str()));
    let name = name.as_deref().unwrap_or("VALUE");
    let hint = format!("add `env: {{ {name}: \"${{{{ {expression} }}}}\" }}`, and write \"${name}\" in the command");
    site.report(Problem::new(Code::InvalidTemplate, "`${{ }}` in a shell string would turn data into code", hint));
}

/// Checks a business key, and gives the effect that is declared or that the key implies.
pub fn once_per(
    key: Option<&str>,
    effect: Option<Safety>,
    visible: VisibleNames<'_>,
    site: ProblemSite<'_>,
) -> Option<Safety> {
    let Some(key) = key else { return effect };
    if key.trim().is_empty() {
        site.key("oncePer").invalid("this business key is empty", "write one such as `${{ vars.item.id }}`");
    } else if is_bare_path(key) {
        // As plain text it would be one key for every item, and all but the first would be left undone.
        site.key("oncePer").invalid("this key is the same text every time", format!("write `${{{{ {key} }}}}`"));
    }
    visible.text(key, site.key("oncePer"));
    if effect.is_some_and(|effect| effect != Safety::Once) {
        site.key("effect").invalid("`oncePer` implies `effect: once`", "remove `effect`, or remove `oncePer`");
    }
    Some(Safety::Once)
}

/// What a command says about its effect.
pub fn effect(command: &Command, visible: VisibleNames<'_>, site: ProblemSite<'_>) {
    if let Some(probe) = &command.probe {
        program(probe, visible, site.key("probe"));
    }
    let (codes, site) = (&command.not_applied_exit_codes, site.key("notAppliedExitCodes"));
    if !codes.is_empty() && command.safety != Safety::Once {
        site.invalid("`notAppliedExitCodes` is only for `effect: once`", "declare `effect: once`, or remove the codes");
    } else if let Some(position) = codes.iter().position(|code| !(1..=255).contains(code)) {
        site.item(position).invalid("a failing exit code is from 1 to 255", "correct the code");
    }
}

/// The `command` and `args` of a program that belongs to no one task.
pub fn plain_words(command: &str, args: &[String], site: ProblemSite<'_>) {
    plain(command, "`command`", site.key("command"));
    args.iter().enumerate().for_each(|(position, word)| plain(word, "`args`", site.key("args").item(position)));
}

pub fn bad_regex(error: &regex::Error) -> Problem {
    let why = error.to_string();
    let message = format!("this is not a regular expression: {}", why.rsplit("error: ").next().unwrap_or(&why));
    Problem::invalid(message, "put `\\` before a sign that stands for itself")
}

pub fn lock(lock: Option<&str>, visible: VisibleNames<'_>, site: ProblemSite<'_>) {
    match lock {
        Some(name) if name.trim().is_empty() => site.invalid("this lock has no name", "write one such as `billing`"),
        Some(name) if is_bare_path(name) => {
            site.invalid("this lock is the same text every time", format!("write `${{{{ {name} }}}}`"))
        }
        Some(name) => visible.text(name, site),
        None => {}
    }
}

/// Whether text looks like an expression that has lost its `${{ }}`.
pub fn is_bare_path(text: &str) -> bool {
    let roots = Root::ALL.into_iter().filter(|root| *root != Root::Run);
    !text.contains(OPEN) && roots.into_iter().any(|root| text.starts_with(&format!("{}.", root.name())))
}
