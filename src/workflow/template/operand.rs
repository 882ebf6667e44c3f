//! The values that an expression works on. A list or an object is borrowed, so that indexing it copies only the item.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use crate::workflow::digest::Digest;

#[derive(Clone)]
pub enum Operand {
    /// What a path leads to in a value. Each of its keys is a name or an index.
    Borrowed(Arc<dyn Lender>, Vec<Value>),
    /// A list whose items are made only when they are looked at.
    List(usize, Arc<dyn Fn(usize) -> Operand + Send + Sync>),
    /// The same for an object, whose names are in order.
    Map(Arc<dyn Fn() -> Vec<String> + Send + Sync>, Arc<FieldGetter>),
    /// A value that may hold what commands printed.
    Printed(Box<Operand>, Arc<Printed>),
    /// A value that fails whatever expression gets to it, for this cause and with this hint.
    Failing(String, String),
}

type FieldGetter = dyn Fn(&str) -> Option<Operand> + Send + Sync;

/// Keeps a value alive for as long as an expression looks into it.
pub trait Lender: Send + Sync + 'static {
    fn lend(&self) -> Option<&Value>;
}

impl Lender for Value {
    fn lend(&self) -> Option<&Value> {
        Some(self)
    }
}

impl Operand {
    pub fn of(value: impl Into<Value>) -> Self {
        Self::borrowed(Arc::new(value.into()))
    }

    pub fn borrowed(lender: Arc<dyn Lender>) -> Self {
        Self::Borrowed(lender, Vec::new())
    }

    pub fn map(
        names: impl Fn() -> Vec<String> + Send + Sync + 'static,
        field: impl Fn(&str) -> Option<Self> + Send + Sync + 'static,
    ) -> Self {
        Self::Map(Arc::new(names), Arc::new(field))
    }

    /// One level of a borrowed value: its scalar, or else a list or an object of what it holds.
    pub(super) fn open<'a>(lender: &'a Arc<dyn Lender>, path: &[Value]) -> Result<&'a Value, Self> {
        let (held, at) = (Arc::clone(lender), path.to_vec());
        let deeper = move |key: Value| Self::Borrowed(Arc::clone(&held), [&at[..], &[key]].concat());
        match walk(&**lender, path) {
            Some(Value::Array(items)) => Err(Self::List(items.len(), Arc::new(move |index| deeper(index.into())))),
            Some(Value::Object(_)) => {
                let [listed, searched] = [(); 2].map(|()| (Arc::clone(lender), path.to_vec()));
                let names = move || {
                    let fields = walk(&*listed.0, &listed.1).and_then(Value::as_object);
                    fields.into_iter().flat_map(|fields| fields.keys().cloned()).collect()
                };
                Err(Self::map(names, move |name| {
                    walk(&*searched.0, &searched.1)?.get(name).map(|_| deeper(name.into()))
                }))
            }
            scalar => Ok(scalar.unwrap_or(&Value::Null)),
        }
    }
}

impl FromIterator<(String, Self)> for Operand {
    fn from_iter<I: IntoIterator<Item = (String, Self)>>(fields: I) -> Self {
        let fields = Arc::new(BTreeMap::from_iter(fields));
        let listed = Arc::clone(&fields);
        Self::map(move || listed.keys().cloned().collect(), move |name| fields.get(name).cloned())
    }
}

fn walk<'a>(lender: &'a dyn Lender, path: &[Value]) -> Option<&'a Value> {
    path.iter().try_fold(lender.lend()?, |value, key| match key {
        Value::String(name) => value.get(name),
        index => value.get(usize::try_from(index.as_u64()?).ok()?),
    })
}

/// What a run's commands have printed. By this their text is known wherever it has been handed since, and is told from
/// an input or a file, whose last line end is data like any other.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Printed(BTreeSet<Digest>);

impl Printed {
    pub fn add(&mut self, text: Digest) {
        self.0.insert(text);
    }

    /// Whether it is all that a command printed to one stream, and ends a line.
    fn has(&self, text: &str) -> bool {
        text.ends_with('\n') && self.0.contains(&Digest::of_bytes(text))
    }

    /// The text as `$(…)` would give it, if it is a command's.
    pub(super) fn as_word<'a>(&self, text: &'a str) -> &'a str {
        if self.has(text) { text.trim_end_matches('\n') } else { text }
    }
}
