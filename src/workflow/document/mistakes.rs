//! The mistakes that people make in a file's keys and values, and what to tell them.

use serde::de::Unexpected;

use crate::workflow::problem::{Problem, nearest};

/// Keys of other tools' files that name a feature which omatui lacks, and what to do instead.
const REFUSED: &[(&str, &str, &str)] = &[
    ("packs", "packs", "copy what the pack defines into this file"),
    ("packTrust", "packs", "copy what the pack defines into this file"),
    ("container", "containers", "start the container from a `run` task"),
    ("customCa", "a custom certificate authority", "add it to the system's trust store"),
    ("process", "secrets from a process", "use `{ env: NAME }` or `{ file: PATH }`"),
];

/// What other workflow tools call a key, and what omatui calls it.
const SYNONYMS: &[(&str, &str)] = &[
    ("steps", "tasks"),
    ("jobs", "tasks"),
    ("name", "id"),
    ("name", "title"),
    ("command", "run"),
    ("cmd", "run"),
    ("script", "run"),
    ("after", "needs"),
    ("deps", "needs"),
    ("dependencies", "needs"),
    ("if", "when"),
    ("environment", "env"),
    ("dir", "cwd"),
    ("timeout", "timeoutSeconds"),
    ("retries", "retry"),
    ("on_failure", "failed"),
    ("onFailure", "failed"),
    ("failure", "failed"),
    ("success", "succeeded"),
    ("tz", "timezone"),
    ("concurrency", "maxParallel"),
];

/// The refusal of a key or value that names a feature which omatui lacks.
pub fn refusal(key: &str) -> Option<Problem> {
    let names = |refused: &str| key.strip_prefix(refused).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    let (_, feature, hint) = REFUSED.iter().find(|(refused, ..)| names(refused))?;
    Some(Problem::unsupported(&format!("{feature} (`{key}`)"), *hint))
}

/// The one of `keys` that an unknown key was most likely meant as.
pub fn meant(key: &str, keys: impl Iterator<Item = &'static str> + Clone) -> Option<&'static str> {
    let synonym = keys.clone().find(|known| SYNONYMS.contains(&(key, known)));
    synonym.or_else(|| nearest(key, keys))
}

/// A value of the wrong kind. `wanted` is in serde's words.
pub fn mismatch(found: Unexpected<'_>, wanted: &str) -> Problem {
    let wanted = match wanted {
        "u8" | "u16" | "u32" | "u64" | "usize" | "i32" => "a whole number that is not negative or huge",
        "f64" => "a number",
        "a boolean" => "`true` or `false`",
        "a string" => "text",
        _ if wanted.starts_with("a nonzero") => "a whole number of 1 or more",
        _ => wanted,
    };
    let hint = match (found, wanted) {
        (Unexpected::Map, "text") => "put quotes around text that holds `: ` or braces".to_owned(),
        (Unexpected::Map, "a list") => "start each item with `- `, and write its name inside it".to_owned(),
        (_, "a map") => "write each entry as `NAME: value`".to_owned(),
        _ => format!("write {wanted}"),
    };
    let found = match found {
        Unexpected::Seq => "a list".to_owned(),
        Unexpected::Map => "a map".to_owned(),
        Unexpected::Str(text) => format!("the text {text:?}"),
        other => other.to_string(),
    };
    Problem::invalid(format!("expected {wanted}, found {found}"), hint)
}

/// Text, a number or a list where a map with these keys belongs.
pub fn not_a_map(keys: &[&str]) -> Problem {
    const SHOWN: usize = 8;
    let more = if keys.len() > SHOWN { ", …" } else { "" };
    let hint = format!("write a map; its keys are {}{more}", keys[..keys.len().min(SHOWN)].join(", "));
    Problem::invalid("expected a map of keys and values", hint)
}
