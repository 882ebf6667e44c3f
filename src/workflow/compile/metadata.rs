//! A task's metadata, bounded and with anything like a credential taken out.

use std::mem::discriminant;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::workflow::schema::Data;
use crate::workflow::site::ProblemSite;

const ENTRIES: usize = 16;
const TEXT_CHARS: usize = 1024;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns of this file are valid")
}

static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Za-z][A-Za-z0-9._-]{0,63}$"));

/// Matched against a key in lower case, without its separators.
static CREDENTIAL_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern("(api|access|private)key|secret|passw(or)?d|credential|authorization|cookie|token$"));

static CREDENTIAL_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*",
        r"|(?-u:\b)(sk-|gh[pousr]_|github_pat_|xox[a-z]-|AKIA|AIza|eyJ)[A-Za-z0-9_.-]{8,}",
        r"|(?<label>(?i-u:bearer +|(key|secret|passw(or)?d|token|authorization)[\x22']? *[=:] *((bearer|basic) +)?))[^\s&,;]+",
        r"|(?<scheme>://)[^/\s:@]+:[^/\s@]+",
    ))
});

pub fn bounded(metadata: &Data, site: ProblemSite<'_>) -> Data {
    if metadata.len() > ENTRIES {
        site.past_limit(
            format!("`metadata` may have {ENTRIES} entries"),
            "keep references here, and the data in files",
        );
        return Data::new();
    }
    for (key, value) in metadata {
        let site = site.key(key);
        if !KEY.is_match(key) {
            let hint = "write a letter, then letters, digits, `.`, `_` and `-`, up to 64 in all";
            site.invalid(format!("`{key}` cannot be a key of `metadata`"), hint);
        } else if key.to_lowercase().starts_with("oma.") {
            site.invalid("keys that start with `oma.` are reserved", "choose another key");
        } else if CREDENTIAL_KEY.is_match(&key.to_lowercase().replace(['.', '_', '-'], "")) {
            site.invalid(format!("`{key}` looks like a credential"), "pass secrets in `env`, as `{ env: NAME }`");
        } else if !fits(value) {
            let hint = format!(
                "write a number, a boolean, text of up to {TEXT_CHARS} characters, or up to {ENTRIES} of one of these"
            );
            site.invalid(format!("the value of `{key}` does not fit in `metadata`"), hint);
        }
    }
    metadata.iter().map(|(key, value)| (key.clone(), redacted(value))).collect()
}

fn fits(value: &Value) -> bool {
    match value {
        Value::Bool(_) | Value::Number(_) => true,
        Value::String(text) => text.chars().count() <= TEXT_CHARS,
        Value::Array(items) => {
            let alike = |item: &Value| !item.is_array() && discriminant(item) == discriminant(&items[0]);
            items.len() <= ENTRIES && items.iter().all(|item| alike(item) && fits(item))
        }
        Value::Null | Value::Object(_) => false,
    }
}

fn redacted(value: &Value) -> Value {
    match value {
        Value::String(text) => CREDENTIAL_TEXT.replace_all(text, "${label}${scheme}[redacted]").into(),
        Value::Array(items) => items.iter().map(redacted).collect(),
        other => other.clone(),
    }
}
