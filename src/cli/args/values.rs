//! Parsers of the values of flags.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::run::RunStatus;

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write a name, `=` and a value")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub fn state() -> impl TypedValueParser<Value = RunStatus> {
    PossibleValuesParser::new(["running", "paused", "interrupted", "succeeded", "failed", "cancelled"])
        .try_map(|name| serde_json::from_value(name.into()))
}

/// In milliseconds.
pub fn age(text: &str) -> Result<u64, &'static str> {
    let span = text.parse::<jiff::Span>().ok();
    let duration = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
    duration
        .and_then(|duration| duration.as_millis().try_into().ok())
        .ok_or("write a number and s, m, h, d or w, such as 30d")
}
