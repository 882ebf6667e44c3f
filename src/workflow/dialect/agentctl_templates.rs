//! agentctl's expressions, respelled so that Jinja gives them the same meaning.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::workflow::{
    document::{Kind, Node},
    template::{self, OPEN, Piece, Root},
};

static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)^(?<not>not\s+)?(?<path>[\w.-]+)\s*(?<sign>[=!]=|[<>]=?)\s*(?<literal>.*)$").expect("it is valid")
});

/// Respells every template under `node`.
pub fn respell(node: &mut Node) {
    match &mut node.kind {
        Kind::Text(text) => *text = template_of(text),
        _ => node.children_mut().into_iter().for_each(respell),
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
    let Some(pieces) = template::pieces(text) else { return text.to_owned() };
    let respelled = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => (*text).to_owned(),
        Piece::Expression(written) if pieces.len() == 1 => format!("{OPEN} {} }}}}", expression(written)),
        Piece::Expression(written) => format!("{OPEN} ({}) | scalar }}}}", expression(written)),
    });
    respelled.collect()
}

/// The right side of a comparison is JSON, or else text with or without quotes. Jinja would take `1` for `true`.
fn expression(written: &str) -> String {
    let Some(parts) = COMPARISON.captures(written) else { return written.to_owned() };
    let literal = &parts["literal"];
    let literal = serde_json::from_str::<Value>(literal).unwrap_or_else(|_| literal.trim_matches(['\'', '"']).into());
    let not = parts.name("not").map_or("", |_| "not ");
    match (&parts["path"], &parts["sign"]) {
        (path, sign @ ("==" | "!=")) if literal.is_string() => format!("{not}{path} {sign} {literal}"),
        (path, sign @ ("==" | "!=")) => format!("{not}{path} | tojson {sign} {}", Value::from(literal.to_string())),
        (path, sign) => format!("{not}{path} {sign} {literal} | numeric"),
    }
}
