//! An input that says what it takes.

use serde_json::Value;

use super::form::{choice, section};
use crate::workflow::spelling;

section! {
    /// Declares an input, or a field of an `ask` step.
    #[derive(Default)]
    pub struct InputSpec {
        /// Without this, the type follows from `options` or `default`, or else is `string`.
        #[serde(rename = "type")]
        pub kind: Option<InputType>,
        pub default: Option<Value>,
        /// Whether it must have a value. A number, a choice or a date must, unless this is false.
        pub required: Option<bool>,
        pub description: Option<String>,
        /// The values of a `choice`.
        pub options: Vec<Value>,
        /// A regular expression. Without `^` or `$`, all of the text must match it.
        pub pattern: Option<String>,
        pub minimum: Option<f64>,
        pub maximum: Option<f64>,
    }
}

choice! {
    pub enum InputType in "snake_case" {
        #[serde(alias = "environment")]
        String,
        Integer,
        Number,
        Boolean,
        Choice,
        /// Written as 2026-03-29.
        Date,
        List,
        Object,
    }
}

impl InputSpec {
    /// Whether a value under `inputs` declares the input, as opposed to being its default.
    pub fn is_declaration(value: &Value) -> bool {
        const OF_GITHUB: [&str; 4] = ["default", "required", "description", "options"];
        const WITH_TYPE: [&str; 4] = ["type", "pattern", "minimum", "maximum"];
        let Some(map) = value.as_object().filter(|map| !map.is_empty()) else { return false };
        let is_typed = map.contains_key("type");
        let fits = |key: &String| OF_GITHUB.contains(&key.as_str()) || (is_typed && WITH_TYPE.contains(&key.as_str()));
        map.keys().all(fits) && (is_typed || map.keys().any(|key| key != "options"))
    }

    pub fn kind(&self) -> InputType {
        self.kind.unwrap_or(match &self.default {
            _ if !self.options.is_empty() => InputType::Choice,
            Some(Value::Bool(_)) => InputType::Boolean,
            Some(Value::Array(_)) => InputType::List,
            Some(Value::Object(_)) => InputType::Object,
            Some(default) if spelling::is_number(default) => InputType::Number,
            _ => InputType::String,
        })
    }
}
