//! A task's or a run's output. Its large parts stay in blobs, and are read only when something needs them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use derive_more::{Deref, From};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::{Value, json};

use super::failure::Failure;
use super::flaw::{Flaw, MASK};
use crate::workflow::schema::{FailureKind, record};
use crate::workflow::{Digest, TaskId};

/// In the ledger, an output with a blob or a flaw in it is an object with this one key. So is any other that looks like one.
const PARTS: &str = "\0parts";

/// A list or an object with more parts than this refers to them, and copies none.
pub const MOST_COPIED: usize = 256;

record! {
    #[derive(Copy, Eq)]
    pub struct Blob {
        pub digest: Digest,
        pub size: u64,
    }

    /// One entry of a wide fan-out's result, which as an object would take ten times the memory.
    pub struct GatheredItem {
        pub index: usize,
        pub task_id: TaskId,
        pub state: String,
        pub error: Option<String>,
        pub output: Output,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, From)]
#[serde(remote = "Self", rename_all = "snake_case")]
pub enum Output {
    #[from(Value)]
    Plain(Arc<Value>),
    Text(Blob),
    /// What the blob's text parses to.
    Json(Blob),
    List(Arc<[Output]>),
    Map(Arc<BTreeMap<String, Output>>),
    #[from(skip)]
    Item(Arc<GatheredItem>),
    /// As much as can be shown of a value, and why it is not the value itself.
    #[from(skip)]
    Flawed(Arc<(Output, Flaw)>),
}

/// Reads blobs for the pure core. A blob never changes, so this gives the same answer every time or none.
pub trait BlobReader: fmt::Debug + Send + Sync {
    fn text(&self, blob: Blob) -> Result<Arc<Value>, Unreadable>;
    fn json(&self, blob: Blob) -> Result<Arc<Value>, Unreadable>;
    /// Says that what was read lately is not likely to be wanted again.
    fn let_go(&self) {}
}

#[derive(Clone, Debug, Deref)]
#[deref(forward)]
pub struct BlobSource(pub Arc<dyn BlobReader>);

/// Where a state's blobs are is no part of that state.
impl PartialEq for BlobSource {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);

/// An output that serialises as the JSON that it stands for, with one blob in memory at a time.
#[derive(Clone, Copy)]
pub struct Whole<'a>(pub &'a Output, pub &'a dyn BlobReader);

impl Output {
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        let plain: Option<Value> =
            items.iter().map(|item| item.as_plain().filter(|_| items.len() <= MOST_COPIED).cloned()).collect();
        plain.map_or_else(|| Self::List(items.into()), Self::from)
    }

    pub fn map<K: Into<String>>(fields: impl IntoIterator<Item = (K, Self)>) -> Self {
        let fields: BTreeMap<String, _> = fields.into_iter().map(|(key, field)| (key.into(), field)).collect();
        let copy = |field: &Self| field.as_plain().filter(|_| fields.len() <= MOST_COPIED).cloned();
        let plain: Option<Value> = fields.iter().map(|(key, field)| Some((key, copy(field)?))).collect();
        plain.map_or_else(|| Self::Map(fields.into()), Self::from)
    }

    /// The object `plain`, with these fields too.
    pub fn with<'a>(plain: Value, more: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let Value::Object(fields) = plain else { return plain.into() };
        let more = more.into_iter().map(|(key, field)| (key.to_owned(), field));
        Self::map(fields.into_iter().map(|(key, field)| (key, field.into())).chain(more))
    }

    pub fn with_flaw(self, flaw: Option<Flaw>) -> Self {
        match flaw {
            Some(flaw) => Self::Flawed((self, flaw).into()),
            None => self,
        }
    }

    /// A value in which secrets were masked. Only the parts that hold a mask are flawed.
    pub fn masked(value: &Value, flaw: &Flaw) -> Self {
        match value {
            Value::Array(items) => Self::list(items.iter().map(|item| Self::masked(item, flaw))),
            Value::Object(fields) if fields.keys().all(|key| !key.contains(MASK)) => {
                Self::map(fields.iter().map(|(key, field)| (key, Self::masked(field, flaw))))
            }
            _ => {
                let is_masked = value.is_object() || value.as_str().is_some_and(|text| text.contains(MASK));
                Self::from(value.clone()).with_flaw(is_masked.then(|| flaw.clone()))
            }
        }
    }

    /// The first flaw in any part of it.
    pub fn flaw(&self) -> Option<&Flaw> {
        match self {
            Self::Plain(_) | Self::Text(_) | Self::Json(_) => None,
            Self::List(items) => items.iter().find_map(Self::flaw),
            Self::Map(fields) => fields.values().find_map(Self::flaw),
            Self::Item(item) => item.output.flaw(),
            Self::Flawed(it) => Some(&it.1),
        }
    }

    /// With null for each flawed part, for a command that is told of it in passing.
    pub fn without_flawed(&self) -> Self {
        match self {
            Self::List(items) => Self::list(items.iter().map(Self::without_flawed)),
            Self::Map(fields) => Self::map(fields.iter().map(|(key, field)| (key, field.without_flawed()))),
            Self::Item(item) => item.fields().without_flawed(),
            Self::Flawed(_) => Self::default(),
            whole => whole.clone(),
        }
    }

    /// One field of an object whose fields are at hand.
    pub fn field(&self, key: &str) -> Option<Self> {
        match self {
            Self::Map(fields) => fields.get(key).cloned(),
            Self::Item(item) => item.fields().field(key),
            other => other.as_plain()?.get(key).cloned().map(Self::from),
        }
    }

    /// `None` if any of it is in a blob, or is flawed.
    pub fn as_plain(&self) -> Option<&Value> {
        if let Self::Plain(value) = self { Some(value) } else { None }
    }

    pub fn read(&self, blobs: &dyn BlobReader) -> Result<Arc<Value>, Unreadable> {
        match self {
            Self::Plain(value) => Ok(Arc::clone(value)),
            Self::Text(blob) => blobs.text(*blob),
            Self::Json(blob) => blobs.json(*blob),
            Self::Flawed(it) => it.0.read(blobs),
            Self::Item(item) => item.fields().read(blobs),
            Self::List(_) | Self::Map(_) => Ok(serde_json::to_value(Whole(self, blobs))?.into()),
        }
    }

    /// One field, if that is text. No other field is read.
    pub fn text_at(&self, key: &str, blobs: &dyn BlobReader) -> Option<String> {
        match self {
            Self::Map(fields) if matches!(fields.get(key)?, Self::List(_) | Self::Map(_)) => None,
            Self::Map(fields) => fields.get(key)?.read(blobs).ok()?.as_str().map(str::to_owned),
            _ => self.read(blobs).ok()?.get(key)?.as_str().map(str::to_owned),
        }
    }

    /// Of the JSON that it stands for, however that is stored.
    pub fn digest(&self, blobs: &dyn BlobReader) -> Result<Digest, Unreadable> {
        Ok(Digest::try_of(&Whole(self, blobs))?)
    }

    pub fn blobs(&self) -> Vec<Blob> {
        match self {
            Self::Plain(_) => Vec::new(),
            Self::Text(blob) | Self::Json(blob) => vec![*blob],
            Self::List(items) => items.iter().flat_map(Self::blobs).collect(),
            Self::Map(fields) => fields.values().flat_map(Self::blobs).collect(),
            Self::Flawed(it) => it.0.blobs(),
            Self::Item(item) => item.output.blobs(),
        }
    }
}

impl GatheredItem {
    /// The object that it stands for.
    pub fn fields(&self) -> Output {
        let Self { index, task_id, state, error, output } = self;
        Output::with(
            json!({ "index": index, "taskId": task_id, "state": state, "error": error }),
            [("output", output.clone())],
        )
    }
}

impl Default for Output {
    fn default() -> Self {
        Value::Null.into()
    }
}

impl Serialize for Output {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct StoredParts<'a>(#[serde(serialize_with = "Output::serialize")] &'a Output);
        match self.as_plain().filter(|value| value.get(PARTS).is_none()) {
            Some(value) => value.serialize(serializer),
            None => serializer.collect_map([(PARTS, StoredParts(self))]),
        }
    }
}

impl<'de> Deserialize<'de> for Output {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut value = Value::deserialize(deserializer)?;
        match value.get_mut(PARTS) {
            Some(parts) => Self::deserialize(parts.take()).map_err(de::Error::custom),
            None => Ok(value.into()),
        }
    }
}

impl Serialize for Whole<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Output::List(items) => serializer.collect_seq(items.iter().map(|item| Whole(item, self.1))),
            Output::Map(fields) => {
                serializer.collect_map(fields.iter().map(|(key, field)| (key, Whole(field, self.1))))
            }
            Output::Item(item) => Whole(&item.fields(), self.1).serialize(serializer),
            leaf => leaf.read(self.1).map_err(ser::Error::custom)?.serialize(serializer),
        }
    }
}

impl From<serde_json::Error> for Unreadable {
    fn from(error: serde_json::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<Unreadable> for Failure {
    fn from(why: Unreadable) -> Self {
        Self::new(FailureKind::Validation, why.0)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn data_that_looks_like_a_blob_stays_data() {
        let stored = Output::map([("big", Output::Text(Blob { digest: Digest::of_bytes("x"), size: 1 }))]);
        let lookalike = Output::from(serde_json::to_value(&stored).unwrap());
        for output in [stored, lookalike, json!({ "n": 1 }).into()] {
            assert_eq!(serde_json::from_str::<Output>(&serde_json::to_string(&output).unwrap()).unwrap(), output);
        }
    }
}
