//! Small edits to a tree that both dialects need.

use serde::de::DeserializeOwned;

use crate::workflow::document::{Kind, Node, Spelled, decode};
use crate::workflow::problem::{Code, Problem, suggest};

/// Moves the value of `key`, if it has one, to `path` in `target`.
pub fn shift(source: &mut Node, key: &str, target: &mut Node, path: &[&str]) {
    if let Some(value) = source.take(key) {
        put(target, path, value);
    }
}

pub fn rename(node: &mut Node, key: &str, path: &[&str]) {
    if let Some(value) = node.take(key) {
        put(node, path, value);
    }
}

pub fn put(target: &mut Node, path: &[&str], value: Node) {
    match path {
        [] => *target = value,
        [key, rest @ ..] => {
            let mut inner = target.take(key).unwrap_or_default();
            put(&mut inner, rest, value);
            target.set(key, inner);
        }
    }
}

/// The values of the map, or the items of the list, under `key`.
pub fn each<'a>(node: &'a mut Node, key: &str) -> Vec<&'a mut Node> {
    node.get_mut(key).map(Node::children_mut).unwrap_or_default()
}

/// Takes out a value that the dialect itself needs to understand.
pub fn take_as<T: DeserializeOwned>(node: &mut Node, key: &str, problems: &mut Vec<Problem>) -> Option<T> {
    decode(&node.take(key)?, Spelled::None, problems)
}

/// Reports the keys of `node` that are not among `known`.
pub fn only(node: &Node, known: &[&str], problems: &mut Vec<Problem>) {
    for entry in node.entries().iter().filter(|entry| !known.contains(&entry.key.as_str())) {
        let hint = suggest(&entry.key, known.iter().copied());
        problems.push(
            Problem::new(Code::UnknownKey, format!("unknown key `{}`", entry.key), hint).at(entry.key_span.clone()),
        );
    }
    if node.text().is_some() || matches!(node.kind, Kind::List(_)) {
        let hint = format!("write keys such as `{}`", known.first().unwrap_or(&""));
        problems.push(Problem::invalid("expected a map of keys and values", hint).at(node.span.clone()));
    }
}

pub fn missing(key: &str, node: &Node) -> Problem {
    Problem::invalid(format!("`{key}` is missing"), format!("add `{key}` here")).at(node.span.clone())
}

/// Takes out and refuses those of `keys` that are there, whose values only a JavaScript program can give.
pub fn refuse_code(node: &mut Node, keys: &[&str], problems: &mut Vec<Problem>) {
    for (key, value) in keys.iter().filter_map(|key| Some((key, node.take(key)?))) {
        let feature = format!("`{key}`, which takes JavaScript's functions or objects");
        problems.push(Problem::unsupported(&feature, format!("remove `{key}`")).at(value.span));
    }
}
