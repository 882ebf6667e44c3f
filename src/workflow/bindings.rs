//! The variables that expansion gives a task.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::schema::Data;

/// Each value is kept as JSON text, which takes a tenth of the memory. A fan-out may have 100,000 of these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Data", into = "Data")]
pub struct Bindings(Box<[(Box<str>, Box<str>)]>);

impl Bindings {
    pub fn get(&self, name: &str) -> Option<Value> {
        self.0.iter().find(|(own, _)| **own == *name).map(|(_, json)| parsed(json))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| &**name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_data(&self) -> Data {
        self.0.iter().map(|(name, json)| (name.to_string(), parsed(json))).collect()
    }

    pub fn insert(&mut self, name: String, value: Value) {
        *self = Data::from_iter(self.to_data().into_iter().chain([(name, value)])).into();
    }
}

fn parsed(json: &str) -> Value {
    let mut reader = serde_json::Deserializer::from_str(json);
    reader.disable_recursion_limit();
    Value::deserialize(&mut reader).expect("it was written from a value")
}

impl From<Data> for Bindings {
    fn from(data: Data) -> Self {
        Self(data.into_iter().map(|(name, value)| (name.into(), value.to_string().into())).collect())
    }
}

impl From<Bindings> for Data {
    fn from(bindings: Bindings) -> Self {
        bindings.to_data()
    }
}
