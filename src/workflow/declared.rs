//! What a declared input takes, and the values of a set of them. A workflow's inputs and a question's fields are alike.

use std::collections::BTreeMap;

use jiff::civil::Date;
use regex::Regex;
use serde_json::{Value, json};

use super::problem::Problem;
use super::schema::Data;
use super::spelling;
use crate::workflow::schema::{InputSpec, InputType};
use crate::workflow::template::as_text;

pub type Declared = BTreeMap<String, InputSpec>;

impl InputSpec {
    /// Its value while nobody gives one. `None` if somebody must.
    pub fn fallback(&self) -> Option<Value> {
        let empty = Some(self.empty()).filter(|empty| !self.required.unwrap_or(empty.is_null()));
        self.default.clone().or(empty)
    }

    /// Null for the types that have no empty value.
    pub fn empty(&self) -> Value {
        match self.kind() {
            InputType::String => "".into(),
            InputType::Boolean => false.into(),
            InputType::List => json!([]),
            InputType::Object => json!({}),
            InputType::Integer | InputType::Number | InputType::Choice | InputType::Date => Value::Null,
        }
    }

    /// The value that `given` stands for, if the input takes it. Text is read as the input's type.
    pub fn accept(&self, given: &Value) -> Option<Value> {
        let text = as_text(given);
        if given.is_null() || (text.is_empty() && self.empty().is_null()) {
            return self.fallback();
        }
        let parsed = || spelling::text_of(given).map_or(Some(given.clone()), |text| spelling::parse(text).ok());
        let is_scalar = !given.is_array() && !given.is_object();
        match self.kind() {
            InputType::String if text.trim().is_empty() && self.required == Some(true) => None,
            InputType::String if text.is_empty() => Some(text.into()),
            InputType::String => (is_scalar && self.matches(&text)).then(|| text.into()),
            InputType::Integer => {
                let number = spelling::number(&text.trim().parse::<i128>().ok()?.to_string());
                self.is_in_range(&number).then_some(number)
            }
            InputType::Number => parsed().filter(|number| self.is_in_range(number)),
            InputType::Boolean => text.trim().to_lowercase().parse::<bool>().ok().map(Value::from),
            InputType::Choice => self.options.iter().find(|option| as_text(option) == text).cloned(),
            InputType::Date => Date::strptime("%Y-%m-%d", text.trim())
                .ok()
                .filter(|date| date.to_string() == text.trim())
                .map(|date| date.to_string().into()),
            InputType::List => parsed().filter(Value::is_array),
            InputType::Object => parsed().filter(Value::is_object),
        }
    }

    /// What it takes, in words.
    pub fn takes(&self) -> String {
        let range = match (self.minimum, self.maximum) {
            (Some(least), Some(most)) => format!(" from {least} to {most}"),
            (Some(least), None) => format!(" of {least} or more"),
            (None, Some(most)) => format!(" of {most} or less"),
            (None, None) => String::new(),
        };
        match self.kind() {
            InputType::String => {
                self.pattern.as_ref().map_or("text".to_owned(), |it| format!("text that matches `{it}`"))
            }
            InputType::Integer => format!("a whole number{range}"),
            InputType::Number => format!("a number{range}"),
            InputType::Boolean => "true or false".to_owned(),
            InputType::Choice => format!("one of {}", Vec::from_iter(self.options.iter().map(as_text)).join(", ")),
            InputType::Date => "a date such as 2026-03-29".to_owned(),
            InputType::List => r#"a JSON list such as ["a", "b"]"#.to_owned(),
            InputType::Object => r#"a JSON object such as {"a": 1}"#.to_owned(),
        }
    }

    /// As [`Self::accept`], with the problem in words. `what` is `input` or `field`.
    pub fn check(&self, what: &str, name: &str, given: &Value) -> Result<Value, Problem> {
        self.accept(given).ok_or_else(|| match as_text(given) {
            blank if blank.trim().is_empty() || given.is_null() => self.missing(what, name),
            text => {
                let shown = &text[..text.floor_char_boundary(80)];
                Problem::invalid(
                    format!("the {what} `{name}` takes {}, not `{shown}`", self.takes()),
                    "correct the value",
                )
            }
        })
    }

    pub fn missing(&self, what: &str, name: &str) -> Problem {
        let message = format!("the {what} `{name}` has no value, and takes {}", self.takes());
        Problem::invalid(message, format!("give it one with `--input {name}=VALUE`"))
    }

    pub(super) fn regex(&self) -> Option<Result<Regex, regex::Error>> {
        let is_anchored = |pattern: &str| pattern.starts_with('^') || pattern.ends_with('$');
        self.pattern.as_deref().map(|it| {
            Regex::new(it).and_then(|own| if is_anchored(it) { Ok(own) } else { Regex::new(&format!("^(?:{it})$")) })
        })
    }

    fn matches(&self, text: &str) -> bool {
        self.regex().and_then(Result::ok).is_none_or(|regex| regex.is_match(text))
    }

    fn is_in_range(&self, value: &Value) -> bool {
        let range = self.minimum.unwrap_or(f64::MIN)..=self.maximum.unwrap_or(f64::MAX);
        spelling::plain(value).as_f64().is_some_and(|number| range.contains(&number))
    }
}

/// The answer that these typed values give to a question's fields.
pub fn answer(fields: &Declared, typed: &BTreeMap<String, String>) -> Result<Data, Problem> {
    if let Some(name) = typed.keys().find(|name| !fields.contains_key(*name)) {
        let problem = Problem::unknown("field", name, fields.keys().map(String::as_str));
        return Err(if fields.is_empty() {
            Problem { hint: "leave `--input` out".to_owned(), ..problem }
        } else {
            problem
        });
    }
    let value = |(name, field): (&String, &InputSpec)| {
        Ok((name.clone(), field.check("field", name, &typed.get(name).cloned().into())?))
    };
    fields.iter().map(value).collect()
}
