//! Renders text and users' data that hold expressions.

use serde_json::{Map, Value};

use super::evaluate::{Reading, Scope, TemplateError, check};
use super::paths::Reference;
use super::scan::{Piece, escape, pieces};
use crate::workflow::spelling;

/// Everything that the expressions in `text` read.
pub fn references(text: &str) -> Result<Vec<Reference>, TemplateError> {
    let mut found = Vec::new();
    for piece in pieces(text).ok_or_else(TemplateError::unclosed)? {
        if let Piece::Expression(expression) = piece {
            found.append(&mut check(expression)?);
        }
    }
    Ok(found)
}

/// Calls `visit` on every string in `value`.
pub fn each_text<'a>(value: &'a Value, visit: &mut impl FnMut(&'a str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => {
            for item in items {
                each_text(item, visit);
            }
        }
        Value::Object(map) => map.values().for_each(|item| each_text(item, visit)),
        _ => {}
    }
}

/// Templates that render as exactly `value`.
pub fn escape_value(value: &Value) -> Value {
    match value {
        Value::String(text) => escape(text).into(),
        Value::Array(items) => items.iter().map(escape_value).collect(),
        Value::Object(map) => map.iter().map(|(key, item)| (key.clone(), escape_value(item))).collect(),
        _ => value.clone(),
    }
}

impl Reading {
    /// Renders to text. Values other than text are written as JSON.
    pub fn text(self, text: &str, scope: &dyn Scope) -> Result<String, TemplateError> {
        let mut rendered = String::new();
        for piece in pieces(text).ok_or_else(TemplateError::unclosed)? {
            match piece {
                Piece::Text(text) => rendered.push_str(text),
                Piece::Expression(expression) => rendered.push_str(&as_text(&self.evaluate(expression, scope)?)),
            }
        }
        Ok(rendered)
    }

    /// Renders every string in `value`. A string that is exactly one expression takes the type of its result.
    pub fn value(self, value: &Value, scope: &dyn Scope) -> Result<Value, TemplateError> {
        match value {
            Value::String(text) => match pieces(text).as_deref() {
                Some([Piece::Expression(expression)]) => self.evaluate(expression, scope),
                _ => self.text(text, scope).map(Value::String),
            },
            Value::Array(items) => items.iter().map(|item| self.value(item, scope)).collect(),
            Value::Object(map) => self.map(map, scope).map(Value::Object),
            _ => Ok(value.clone()),
        }
    }

    pub fn map(self, map: &Map<String, Value>, scope: &dyn Scope) -> Result<Map<String, Value>, TemplateError> {
        map.iter().map(|(key, value)| Ok((key.clone(), self.value(value, scope)?))).collect()
    }
}

/// Null, false, zero and anything empty are false, and so is text that is blank or says `false`.
pub fn truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(_) if spelling::spelling_of(value).is_some() => truthy(&spelling::plain(value)),
        Value::String(text) => !is_false(text),
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty(),
    }
}

pub(super) fn is_false(text: &str) -> bool {
    text.trim().is_empty() || text.trim().eq_ignore_ascii_case("false")
}

/// Text as it is, a number as it was spelled, and any other value as JSON.
pub fn as_text(value: &Value) -> String {
    spelling::spelling_of(value).or(value.as_str()).map_or_else(|| spelling::json(value), str::to_owned)
}
