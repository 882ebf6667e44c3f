//! Numbers that keep their spelling.
//!
//! JSON's own values would turn `3.10` into `3.1`, and a long id into `1.2e29`. Among users' data such a number is
//! therefore held as a string: [`MARK`], which Unicode sets aside for a program's own use, and then the number as it
//! was written. Whatever shows a value, digests it or hands it on goes through this file.

use std::borrow::Cow;
use std::io;

use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, PrettyFormatter};
use serde_json::{Number, Value};

const MARK: char = '\u{fdd0}';

/// The number that is spelled so.
pub fn number(spelled: &str) -> Value {
    match spelled.parse::<Number>() {
        Ok(number) if number.to_string() == spelled => number.into(),
        _ => format!("{MARK}{spelled}").into(),
    }
}

/// How the value is spelled, if it is a number that JSON would spell otherwise.
pub fn spelling_of(value: &Value) -> Option<&str> {
    marked(value.as_str()?)
}

pub fn is_number(value: &Value) -> bool {
    value.is_number() || spelling_of(value).is_some()
}

/// The value, if it is text.
pub fn text_of(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| marked(text).is_none())
}

fn marked(text: &str) -> Option<&str> {
    text.strip_prefix(MARK).filter(|spelled| nearest(spelled).is_some())
}

/// The nearest number that JSON's values can hold. YAML has spellings that JSON lacks, such as `0x1f` and `.5`.
pub fn nearest(spelled: &str) -> Option<Number> {
    spelled.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte)).then_some(())?;
    let past_range = || Number::from_f64(f64::MAX.copysign(spelled.parse().ok()?)).filter(|_| is_json(spelled));
    spelled.parse().ok().or_else(past_range).or_else(|| serde_yaml::from_str(spelled).ok())
}

/// Whether it is a whole number with more digits than [`nearest`] keeps, so that only its spelling tells it apart.
pub fn is_long(spelled: &str) -> bool {
    let digits = spelled.strip_prefix('-').unwrap_or(spelled);
    digits.len() > 18 && digits.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_json(spelled: &str) -> bool {
    spelled.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        && serde_json::from_str::<IgnoredAny>(spelled).is_ok()
}

/// Parses JSON, and keeps the spelling of its numbers.
pub fn parse(json: &str) -> serde_json::Result<Value> {
    let (bytes, mut marked, mut copied, mut at) = (json.as_bytes(), String::new(), 0, 0);
    while let Some(byte) = bytes.get(at) {
        let start = at;
        at += 1;
        if *byte == b'"' {
            while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
                at += found + 1;
                if bytes[at - 1] == b'"' {
                    break;
                }
                at += 1;
            }
        } else if *byte == b'-' || byte.is_ascii_digit() {
            at += bytes[at..].iter().take_while(|it| it.is_ascii_digit() || b"+-.eE".contains(it)).count();
            let spelled = &json[start..at];
            if number(spelled).is_string() {
                marked.extend([&json[copied..start], "\"", &format!("{MARK}{spelled}"), "\""]);
                copied = at;
            }
        }
    }
    if copied == 0 {
        return serde_json::from_str(json);
    }
    // Quotes can make sense of what had none, so it is the text as it came that must be JSON.
    serde_json::from_str::<IgnoredAny>(json)?;
    serde_json::from_str(&(marked + &json[copied..]))
}

/// The value with plain numbers only, for a library that knows no others.
pub fn plain(value: &Value) -> Cow<'_, Value> {
    replaced(value, &|spelled| nearest(spelled))
}

/// The value with its numbers as JSON spells them, but for the long ones that this would change.
pub fn respelled(value: &Value) -> Cow<'_, Value> {
    replaced(value, &|spelled| nearest(spelled).filter(|_| !is_long(spelled)))
}

fn replaced<'a>(value: &'a Value, by: &dyn Fn(&str) -> Option<Number>) -> Cow<'a, Value> {
    fn has_any(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(has_any),
            Value::Object(fields) => fields.values().any(has_any),
            scalar => spelling_of(scalar).is_some(),
        }
    }
    let inner = |item| replaced(item, by).into_owned();
    Cow::Owned(match value {
        _ if !has_any(value) => return Cow::Borrowed(value),
        Value::Array(items) => items.iter().map(inner).collect(),
        Value::Object(fields) => fields.iter().map(|(key, item)| (key.clone(), inner(item))).collect(),
        scalar => spelling_of(scalar).and_then(by).map_or_else(|| scalar.clone(), Value::from),
    })
}

/// Compact JSON, with its numbers as they were spelled.
pub fn json(value: &Value) -> String {
    text(value, CompactFormatter)
}

/// The same, indented.
pub fn pretty(value: &Value) -> String {
    text(value, PrettyFormatter::new())
}

/// As [`json`], to a stream.
pub fn write(to: impl io::Write, value: &impl Serialize) -> serde_json::Result<()> {
    write_by(to, value, CompactFormatter, is_json)
}

/// Compact JSON of what [`respelled`] would give.
pub(super) fn write_respelled(to: impl io::Write, value: &impl Serialize) -> serde_json::Result<()> {
    write_by(to, value, CompactFormatter, is_long)
}

fn text(value: &Value, layout: impl Formatter) -> String {
    let mut bytes = Vec::new();
    write_by(&mut bytes, value, layout, is_json).expect("memory can be written to, and a value's keys are text");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

fn write_by(
    to: impl io::Write,
    value: &impl Serialize,
    layout: impl Formatter,
    keeps: fn(&str) -> bool,
) -> serde_json::Result<()> {
    let formatter = Unmarking { layout, keeps, string: InString::Starting };
    value.serialize(&mut serde_json::Serializer::with_formatter(to, formatter))
}

/// Holds back each string's opening quote until it is known not to be a number.
struct Unmarking<F> {
    layout: F,
    /// Whether a spelling is written as it is.
    keeps: fn(&str) -> bool,
    string: InString,
}

enum InString {
    /// The next string is a key, and so no number.
    Key,
    Starting,
    /// So far it is a mark and this spelling.
    Marked(String),
    Text,
}

impl<F> Unmarking<F> {
    fn open<W: io::Write + ?Sized>(&mut self, to: &mut W) -> io::Result<()> {
        match std::mem::replace(&mut self.string, InString::Text) {
            InString::Key | InString::Starting => to.write_all(b"\""),
            InString::Marked(spelled) => write!(to, "\"{MARK}{spelled}"),
            InString::Text => Ok(()),
        }
    }
}

macro_rules! left_to_layout {
    ($($method:ident($($first:ident)?))*) => {$(
        fn $method<W: io::Write + ?Sized>(&mut self, to: &mut W $(, $first: bool)?) -> io::Result<()> {
            self.layout.$method(to $(, $first)?)
        }
    )*};
}

impl<F: Formatter> Formatter for Unmarking<F> {
    left_to_layout! {
        begin_array() end_array() begin_array_value(first) end_array_value()
        begin_object() end_object() begin_object_value() end_object_value()
    }

    fn begin_object_key<W: io::Write + ?Sized>(&mut self, to: &mut W, first: bool) -> io::Result<()> {
        self.string = InString::Key;
        self.layout.begin_object_key(to, first)
    }

    fn begin_string<W: io::Write + ?Sized>(&mut self, to: &mut W) -> io::Result<()> {
        match std::mem::replace(&mut self.string, InString::Starting) {
            InString::Key => self.open(to),
            _ => Ok(()),
        }
    }

    fn write_string_fragment<W: io::Write + ?Sized>(&mut self, to: &mut W, fragment: &str) -> io::Result<()> {
        if let (InString::Starting, Some(spelled)) = (&self.string, marked(fragment)) {
            self.string = InString::Marked(spelled.to_owned());
            return Ok(());
        }
        self.open(to).and_then(|()| to.write_all(fragment.as_bytes()))
    }

    fn write_char_escape<W: io::Write + ?Sized>(&mut self, to: &mut W, escape: CharEscape) -> io::Result<()> {
        self.open(to).and_then(|()| self.layout.write_char_escape(to, escape))
    }

    fn end_string<W: io::Write + ?Sized>(&mut self, to: &mut W) -> io::Result<()> {
        match &self.string {
            InString::Marked(spelled) if (self.keeps)(spelled) => to.write_all(spelled.as_bytes()),
            InString::Marked(spelled) => nearest(spelled).into_iter().try_for_each(|number| write!(to, "{number}")),
            _ => self.open(to).and_then(|()| to.write_all(b"\"")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::workflow::Digest;

    const AWKWARD: &str =
        r#"{"a":[1.10,1e3,1E-400,-0,123456789012345678901234567890,1e999,7],"b\"1.0":"\\\"2.50","c":""}"#;

    #[test]
    fn json_comes_out_as_it_went_in() {
        assert_eq!(json(&parse(AWKWARD).unwrap()), AWKWARD);
        assert_eq!(pretty(&parse("[1.10]").unwrap()), "[\n  1.10\n]");
        assert_eq!(json(&number("0x1f")), "31");
    }

    #[test]
    fn what_is_not_json_is_not_made_into_it() {
        for text in ["{1.10: 2}", "007", "1.2.3", "-", "[1.10", "\"a\\"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_digest_is_that_of_the_plain_number_unless_digits_would_be_lost() {
        let digest = |text| Digest::of(&parse(text).unwrap());
        assert_eq!(digest("[1.10,1e3]"), Digest::of_bytes("[1.1,1000.0]"));
        assert_ne!(digest("123456789012345678901234567890"), digest("123456789012345678901234567891"));
    }

    #[test]
    fn a_key_is_always_in_quotes() {
        let (numbered, marked) = (BTreeMap::from([(7, 1)]), BTreeMap::from([(format!("{MARK}1.10"), 1)]));
        assert_eq!(Digest::of(&numbered), Digest::of_bytes(r#"{"7":1}"#));
        assert_eq!(Digest::of(&marked), Digest::of_bytes(serde_json::to_vec(&marked).unwrap()));
    }
}
