//! The tree of a document.

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::workflow::problem::{Problem, Span};
use crate::workflow::spelling;

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub kind: Kind,
    /// Absent for a value that a dialect supplied, or whose text is not in the source as it stands.
    pub span: Option<Span>,
}

#[derive(Clone, Debug, Default)]
pub enum Kind {
    #[default]
    Null,
    Text(String),
    /// A number or a boolean. It keeps its spelling, so that `1.10` is still `1.10` where text is wanted.
    Literal(Value, String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub key_span: Option<Span>,
    pub value: Node,
}

impl Node {
    pub fn new(kind: Kind) -> Self {
        Self { kind, span: None }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) | Kind::Literal(_, text) => Some(text),
            _ => None,
        }
    }

    pub fn entries(&self) -> &[Entry] {
        match &self.kind {
            Kind::Map(entries) => entries,
            _ => &[],
        }
    }

    /// The items of a list. A single value stands for a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.kind {
            Kind::Null => &[],
            Kind::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// The value of a key. A key that was left empty counts as absent.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let entry = self.entries().iter().find(|entry| entry.key == key)?;
        (!matches!(entry.value.kind, Kind::Null)).then_some(&entry.value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        let Kind::Map(entries) = &mut self.kind else { return None };
        entries.iter_mut().find(|entry| entry.key == key).map(|entry| &mut entry.value)
    }

    /// The items of a list, or the values of a map.
    pub fn children_mut(&mut self) -> Vec<&mut Node> {
        match &mut self.kind {
            Kind::List(items) => items.iter_mut().collect(),
            Kind::Map(entries) => entries.iter_mut().map(|entry| &mut entry.value).collect(),
            _ => Vec::new(),
        }
    }

    pub fn take(&mut self, key: &str) -> Option<Node> {
        let Kind::Map(entries) = &mut self.kind else { return None };
        let position = entries.iter().position(|entry| entry.key == key)?;
        Some(entries.remove(position).value).filter(|value| !matches!(value.kind, Kind::Null))
    }

    /// Sets a key of a map. Any other value is left for decoding to report.
    pub fn set(&mut self, key: &str, value: impl Into<Node>) {
        self.take(key);
        let value = value.into();
        let entry = Entry { key: key.to_owned(), key_span: value.span.clone(), value };
        match &mut self.kind {
            Kind::Map(entries) => entries.push(entry),
            Kind::Null => self.kind = Kind::Map(vec![entry]),
            _ => {}
        }
    }

    /// Fills in the keys of `defaults` that are absent, at any depth.
    pub fn default_to(&mut self, defaults: Value) {
        let Value::Object(defaults) = defaults else { return };
        for (key, default) in defaults {
            match self.get_mut(&key) {
                Some(present) if !matches!(present.kind, Kind::Null) => present.default_to(default),
                _ => self.set(&key, default),
            }
        }
    }

    /// Removes the entries of a map for which `keep` is false.
    pub fn retain(&mut self, keep: impl FnMut(&Entry) -> bool) {
        if let Kind::Map(entries) = &mut self.kind {
            entries.retain(keep);
        }
    }

    /// As `items`.
    pub fn items_mut(&mut self) -> &mut [Node] {
        match self.kind {
            Kind::Null => &mut [],
            Kind::List(ref mut items) => items,
            _ => std::slice::from_mut(self),
        }
    }

    /// For a tree that is moved into another document, where its positions would point at the wrong text.
    pub fn forget_positions(&mut self) {
        self.span = None;
        if let Kind::Map(entries) = &mut self.kind {
            for entry in entries {
                entry.key_span = None;
            }
        }
        for it in self.children_mut() {
            Node::forget_positions(it);
        }
    }
}

/// Keys keep their order, and a number that would be respelled is written as the text that it was.
impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.kind {
            Kind::Null => serializer.serialize_unit(),
            Kind::Literal(value, text) if !value.is_number() || value.to_string().eq(text) => {
                value.serialize(serializer)
            }
            Kind::Text(text) | Kind::Literal(_, text) => serializer.serialize_str(text),
            Kind::List(items) => serializer.collect_seq(items),
            Kind::Map(entries) => serializer.collect_map(entries.iter().map(|entry| (&entry.key, &entry.value))),
        }
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self::new(match value {
            Value::Null => Kind::Null,
            _ if let Some(spelled) = spelling::spelling_of(&value) => {
                Kind::Literal(spelling::plain(&value).into_owned(), spelled.to_owned())
            }
            Value::String(text) => Kind::Text(text),
            Value::Bool(_) | Value::Number(_) => Kind::Literal(value.clone(), value.to_string()),
            Value::Array(items) => Kind::List(items.into_iter().map(Node::from).collect()),
            Value::Object(map) => Kind::Map(
                map.into_iter().map(|(key, value)| Entry { key, key_span: None, value: value.into() }).collect(),
            ),
        })
    }
}

impl From<&str> for Node {
    fn from(text: &str) -> Self {
        Self::new(Kind::Text(text.to_owned()))
    }
}

/// Where in a document a problem would be shown. Stepping to something absent stays at the nearest place.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place<'a> {
    node: Option<&'a Node>,
    span: Option<&'a Span>,
}

impl<'a> Place<'a> {
    pub fn of(node: &'a Node) -> Self {
        Self::default().step(Some(node))
    }

    pub fn key(self, key: &str) -> Self {
        self.step(self.node.and_then(|node| node.get(key)))
    }

    /// The first of `keys` that is present, for a key that has two names.
    pub fn either(self, keys: [&str; 2]) -> Self {
        self.step(keys.into_iter().find_map(|key| self.node?.get(key)))
    }

    pub fn item(self, position: usize) -> Self {
        self.step(self.node.and_then(|node| node.items().get(position)))
    }

    pub fn node(self) -> Option<&'a Node> {
        self.node
    }

    pub fn span(self) -> Option<Span> {
        self.span.cloned()
    }

    pub fn mark(self, problem: Problem) -> Problem {
        problem.at(self.span())
    }

    fn step(self, node: Option<&'a Node>) -> Self {
        Self { node, span: node.and_then(|node| node.span.as_ref()).or(self.span) }
    }
}
