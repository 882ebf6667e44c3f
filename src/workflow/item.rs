//! What an item of a fan-out is known by.

use std::collections::HashMap;

use serde_json::Value;

use super::digest::Digest;
use super::problem::Problem;
use super::schema::{Data, record};
use super::task::TaskId;
use super::template::Root;
use crate::workflow::template::{Operand, Reading, Scope, as_text};

const LABEL_CHARS: usize = 60;

record! {
    /// One entry of a list.
    pub struct Item {
        pub value: Value,
        /// What `key` rendered to, if the fan-out has one.
        pub key: Option<String>,
    }
}

impl Item {
    /// Gives each value its key, which `key` renders from the variable `name`. No two may have the same.
    pub fn all(values: Vec<Value>, name: &str, key: Option<&str>) -> Result<Vec<Self>, Problem> {
        let mut places = HashMap::with_capacity(values.len());
        let item = |(index, value): (usize, Value)| {
            let rendered = key.map(|key| key_of(&value, name, key)).transpose();
            let key = rendered
                .map_err(|why| Problem { message: format!("item {} has no key: {}", index + 1, why.message), ..why })?;
            let item = Self { value, key };
            let Some(first) = places.insert(item.digest(), index) else { return Ok(item) };
            let (what, hint) = match item.key {
                Some(_) => ("have the key", "list each once, or choose a `key` that tells them apart"),
                None => ("are", "list each once; the filter `unique` drops repeats"),
            };
            Err(Problem::invalid(format!("items {} and {} both {what} `{}`", first + 1, index + 1, item.label()), hint))
        };
        values.into_iter().enumerate().map(item).collect()
    }

    pub fn digest(&self) -> Digest {
        self.key.as_ref().map_or_else(|| Digest::of(&self.value), Digest::of)
    }

    pub fn label(&self) -> String {
        self.key.as_ref().map_or_else(|| label(&self.value), |key| label(&key.as_str().into()))
    }
}

/// `7` and `"7"` are one key.
fn key_of(value: &Value, name: &str, key: &str) -> Result<String, Problem> {
    let scope = OneRoot(Root::Vars, &Data::from_iter([(name.to_owned(), value.clone())]));
    let rendered = Reading::Word.value(&key.into(), &scope).map_err(|it| Problem::invalid(it.message, it.hint))?;
    let text = Some(as_text(&rendered).trim().to_owned()).filter(|text| !text.is_empty() && !rendered.is_null());
    text.ok_or_else(|| {
        Problem::invalid(format!("`{key}` is empty for `{}`", label(value)), "correct the list, or `key`")
    })
}

/// The start of a value, on one line.
pub fn label(value: &Value) -> String {
    let text = as_text(value);
    let mut label: String = text.chars().take(LABEL_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
    label.extend(text.chars().nth(LABEL_CHARS).map(|_| '…'));
    label
}

/// The [identity](super::Task::identity) of one item of `parent`. `occurrence` tells equal items apart.
pub(super) fn identity(parent: &TaskId, label: &str, item: Digest, occurrence: usize) -> TaskId {
    TaskId::from(&format!("{parent}[{label}]#{}", Digest::of(&(item, occurrence)).short()))
}

/// A scope with nothing in it but these values.
pub(super) struct OneRoot<'a>(pub Root, pub &'a Data);

impl Scope for OneRoot<'_> {
    fn lookup(&self, root: Root, name: Option<&str>, _: Reading) -> Option<Operand> {
        let found = name.map_or_else(|| Some(self.1.clone().into()), |name| self.1.get(name).cloned());
        found.filter(|_| root == self.0).map(Operand::of)
    }
}
