//! What a model is told of its tools' calls.

use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use super::journal::Setback;
use crate::run::facts::{Answer, Captured, Exited, Flaw};
use crate::workflow::schema::Agent;
use crate::workflow::template::as_text;
use crate::workflow::{Digest, Tool, ToolKind, contract, spelling};

/// Characters that a range of lines leaves for the note that follows it.
const NOTE_CHARS: usize = 100;

/// Of a call that was answered. `name` is the tool's.
pub fn of_answer(agent: &Agent, name: &str, tool: &Tool, arguments: &Value, answer: &Answer) -> Result<String, String> {
    let path = &arguments["path"];
    let about =
        |content: &str| json!({ "path": path, "bytes": content.len(), "sha256": Digest::of_bytes(content).hex() });
    let value = match (&tool.kind, answer) {
        (ToolKind::Read, Answer::Text(None)) => return Err(format!("there is no file {path}")),
        (ToolKind::Read, _) if let Some(content) = answer.text().filter(|_| tool.is_built_in(name)) => {
            lines(content, arguments, agent.tool_output_limit())?.into()
        }
        (ToolKind::Read, _) if let Some(content) = answer.text() => {
            let mut value = about(content);
            value["content"] = content.into();
            value
        }
        (ToolKind::Write, _) => about(arguments["content"].as_str().unwrap_or_default()),
        (ToolKind::Grep | ToolKind::Glob, _) if let Some(found) = answer.text() => as_seen_by(agent, found).into(),
        (_, Answer::Text(_) | Answer::MaskedText(_)) => answer.text().unwrap_or("done").into(),
        (ToolKind::Bash, Answer::Exited(exited)) => both_streams(exited).into(),
        (_, Answer::Exited(exited)) => {
            let parsed = tool.output_schema.as_ref().and_then(|_| spelling::parse(&exited.stdout.text).ok());
            parsed.unwrap_or_else(|| printed(&exited.stdout).into())
        }
        (_, Answer::Tool(result)) => result.clone()?,
        _ => arguments.clone(),
    };
    if let Some(schema) = &tool.output_schema {
        contract::satisfies(schema, &value)
            .map_err(|why| format!("the tool ran, but its result breaks its schema: {why}"))?;
    }
    Ok(as_text(&value))
}

pub fn of_setback(setback: &Setback<'_>) -> String {
    match setback {
        Setback::Exited(exited) => both_streams(exited),
        Setback::Failed(failure) => format!("{failure}\n{}", failure.stderr.as_deref().unwrap_or_default()),
    }
}

/// Leaves out the middle of a text that has more than `most` characters.
pub fn cut(text: String, most: usize) -> String {
    let start_of = |(at, _): (usize, char)| at;
    let head = text.char_indices().nth(most / 2).map(start_of);
    match head.zip(text.char_indices().nth_back((most - most / 2).saturating_sub(1)).map(start_of)) {
        Some((head, tail)) if head < tail => {
            let note = "[The middle is left out. To read it, ask for less, or have it written to a file and read that in parts.]";
            format!("{}\n{note}\n{}", &text[..head], &text[tail..])
        }
        _ => text,
    }
}

fn both_streams(Exited { exit_code, stdout, stderr, is_unseen, .. }: &Exited) -> String {
    let (out, err) = (printed(stdout), printed(stderr));
    let gap = if out.is_empty() || out.ends_with('\n') { "" } else { "\n" };
    let err = if err.is_empty() { err } else { format!("{gap}[standard error]\n{err}") };
    let ending = if *is_unseen {
        "it ran, but nobody saw its end, so its exit code is not known".to_owned()
    } else {
        format!("exited {exit_code}")
    };
    format!("{ending}\n{out}{err}")
}

fn printed(stream: &Captured) -> String {
    match stream.flaw() {
        Some(Flaw::Cut(size)) => format!("{}\n[cut from {size} bytes]\n", stream.text),
        Some(Flaw::NotUtf8) => format!("{}\n[some of it was not UTF-8, and is not shown as it was]\n", stream.text),
        Some(Flaw::Masked(_) | Flaw::Unfinished) | None => stream.text.clone(),
    }
}

/// The lines that were asked for, or as many of them as fit, and then where the rest begin.
fn lines(content: &str, arguments: &Value, most_chars: usize) -> Result<String, String> {
    let number = |key: &str| arguments[key].as_f64().map(|it| it as usize).filter(|it| *it > 0);
    let (first, total) = (number("offset").unwrap_or(1), content.split_inclusive('\n').count());
    if first > total.max(1) {
        return Err(format!("the file has only {total} lines"));
    }
    let (mut text, mut last, mut chars) = (String::new(), first - 1, NOTE_CHARS);
    for line in content.split_inclusive('\n').skip(first - 1).take(number("limit").unwrap_or(usize::MAX)) {
        chars += line.chars().count();
        if chars > most_chars && last >= first {
            break;
        }
        text.push_str(line);
        last += 1;
    }
    if last < total {
        text.push_str(&format!("[Lines {first} to {last} of {total}. To read on, give the offset {}.]", last + 1));
    }
    Ok(if total == 0 { "[The file is empty.]".to_owned() } else { text })
}

/// A search's lines start with paths from the workspace, but an agent's paths start from its own folder.
fn as_seen_by(agent: &Agent, found: &str) -> String {
    if found.is_empty() {
        return "nothing matches".to_owned();
    }
    let parts = Path::new(agent.cwd.as_deref().unwrap_or_default()).components();
    let folder = format!("{}/", parts.filter(|part| *part != Component::CurDir).collect::<PathBuf>().display());
    found
        .split_inclusive('\n')
        .map(|line| line.strip_prefix(&folder).filter(|_| folder != "/").unwrap_or(line))
        .collect()
}
