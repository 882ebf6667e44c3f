//! agentctl's expressions, respelled so that Jinja gives them the same meaning.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::workflow::document::{Kind, Node};
use crate::workflow::template::{self, OPEN, Root};

/// The first `}}` ends an expression, whatever quotes come before it.
static EXPRESSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\$\{\{(?<inside>.*?)\}\}").expect("it is valid"));

static PARTS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?s)^(?<not>not\s+)?(?<path>[\w.-]+)\s*((?<sign>[=!]=|[<>]=?)\s*(?<literal>.*))?$";
    Regex::new(pattern).expect("it is valid")
});

/// Respells every template under `node`.
pub fn respell(node: &mut Node) {
    match &mut node.kind {
        Kind::Text(text) => *text = template_of(text),
        _ => {
            for it in node.children_mut() {
                respell(it);
            }
        }
    }
}

/// A skipped task's output quotes its condition, so the spelling of the file is kept beside the new one.
pub fn respell_condition(node: &mut Node) {
    let Some(written) = node.text().map(|text| text.replace("loop.output", "vars.loopPrevious")) else { return };
    let template = if written.contains(OPEN) { written.trim().to_owned() } else { format!("{OPEN} {written} }}}}") };
    node.kind = Kind::Null;
    node.set("written", written.as_str());
    node.set("template", template_of(&template).as_str());
}

/// The tasks that the templates under `node` read.
pub fn tasks_read(node: &Node) -> Vec<String> {
    match &node.kind {
        Kind::Text(text) => {
            let references = template::references(text).unwrap_or_default().into_iter();
            references.filter(|read| read.root == Root::Tasks).filter_map(|read| read.keys.into_iter().next()).collect()
        }
        Kind::List(items) => items.iter().flat_map(tasks_read).collect(),
        _ => node.entries().iter().flat_map(|entry| tasks_read(&entry.value)).collect(),
    }
}

fn template_of(text: &str) -> String {
    let respelled = EXPRESSION.replace_all(text, |found: &Captures<'_>| {
        let expression = expression(found["inside"].trim());
        let is_whole = found[0].len() == text.len();
        if is_whole { format!("{OPEN} {expression} }}}}") } else { format!("{OPEN} ({expression}) | scalar }}}}") }
    });
    respelled.into_owned()
}

/// The right side of a comparison is JSON, or else text with or without quotes. Jinja would take `1` for `true`.
fn expression(written: &str) -> String {
    let Some(parts) = PARTS.captures(written) else { return written.to_owned() };
    let (not, path) = (parts.name("not").map_or("", |_| "not "), path(&parts["path"]));
    let Some(literal) = parts.name("literal").map(|literal| literal.as_str()) else { return format!("{not}{path}") };
    let literal = serde_json::from_str::<Value>(literal).unwrap_or_else(|_| literal.trim_matches(['\'', '"']).into());
    match &parts["sign"] {
        sign @ ("==" | "!=") if literal.is_string() => format!("{not}{path} {sign} {literal}"),
        sign @ ("==" | "!=") => format!("{not}{path} | tojson {sign} {}", Value::from(literal.to_string())),
        sign => format!("{not}{path} {sign} {literal} | numeric"),
    }
}

/// Every step of a path is a key there, even a number, which Jinja would take for an index.
fn path(written: &str) -> String {
    let step = |(position, key): (usize, &str)| match position {
        0 => key.to_owned(),
        _ if key.parse::<u64>().is_ok() => format!("[\"{key}\"]"),
        _ => format!(".{key}"),
    };
    written.split('.').enumerate().map(step).collect()
}
