//! A tree becomes a typed value, with every error reported rather than the first.
//!
//! Serde stops at an error. So the offending node is noted, and decoding starts again with a blank in its place. The
//! value that comes out at last lets the checks that follow find their errors too.

use std::cell::RefCell;
use std::collections::HashMap;
use std::{fmt, ptr};

use derive_more::Display;
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Unexpected, Visitor};
use serde_json::Value;

use super::mistakes::{meant, mismatch, not_a_map, refusal};
use super::node::{Entry, Kind, Node};
use super::text_or::TEXT_OR;
use crate::workflow::problem::{Code, Problem, suggest};
use crate::workflow::spelling;

/// Fresh starts before decoding gives up and reports what it has.
const PASSES: usize = 64;

/// Sections whose one required key may be left out, so that its value stands for the whole.
const SHORTHANDS: [(&str, &str); 4] =
    [("Foreach", "items"), ("EnvFile", "path"), ("HookSpec", "run"), ("Schedule", "cron")];

/// The keys under which values are users' data, and may come to be handed to a command.
const DATA_KEYS: [&str; 8] = ["inputs", "outputs", "vars", "with", "working", "items", "axes", "initial"];

/// Which numbers keep their spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelled {
    None,
    /// Those under [`DATA_KEYS`].
    InData,
    All,
}

/// Decodes `root`. The value is trustworthy only if no error was added to `problems`.
pub fn decode<T: DeserializeOwned>(root: &Node, spelled: Spelled, problems: &mut Vec<Problem>) -> Option<T> {
    let mut notes = Notes::default();
    let mut value = None;
    for _ in 0..PASSES {
        notes.remarks.get_mut().clear();
        match T::deserialize(Reader { node: Some(root), spelled, notes: &notes }) {
            Ok(decoded) => {
                value = Some(decoded);
                break;
            }
            Err(DecodeStop { cause, node }) => {
                let (address, problem) = node.unwrap_or_default();
                problems.extend(problem);
                match cause {
                    Cause::Missing(key) => notes.missing.entry(address).or_default().push(key),
                    Cause::Invalid(_) => notes.blanked.push(address),
                }
            }
        }
    }
    problems.append(notes.remarks.get_mut());
    value
}

/// A node's identity. The blank that stands in for a bad node has address 0.
type Address = usize;

#[derive(Default)]
struct Notes {
    blanked: Vec<Address>,
    missing: HashMap<Address, Vec<&'static str>>,
    /// Problems that do not stop a pass.
    remarks: RefCell<Vec<Problem>>,
}

#[derive(Debug)]
enum Cause {
    Missing(&'static str),
    Invalid(Box<Problem>),
}

#[derive(Debug, Display)]
#[display("{cause:?}")]
struct DecodeStop {
    cause: Cause,
    /// Set by the innermost reader that the error passes through.
    node: Option<(Address, Option<Problem>)>,
}

impl From<Problem> for DecodeStop {
    fn from(problem: Problem) -> Self {
        Self { cause: Cause::Invalid(Box::new(problem)), node: None }
    }
}

impl std::error::Error for DecodeStop {}

impl de::Error for DecodeStop {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Problem::invalid(message.to_string(), "correct this value").into()
    }

    fn invalid_value(found: Unexpected<'_>, wanted: &dyn de::Expected) -> Self {
        mismatch(found, &wanted.to_string()).into()
    }

    fn invalid_type(found: Unexpected<'_>, wanted: &dyn de::Expected) -> Self {
        Self::invalid_value(found, wanted)
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        let invalid =
            || Problem::invalid(format!("`{name}` is not allowed here"), suggest(name, known.iter().copied()));
        refusal(name).unwrap_or_else(invalid).into()
    }

    fn missing_field(key: &'static str) -> Self {
        Self { cause: Cause::Missing(key), node: None }
    }

    fn duplicate_field(key: &'static str) -> Self {
        Problem::new(Code::DuplicateKey, format!("`{key}` is given twice, under two names"), "keep one").into()
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    /// `None` is a blank, which decodes to the least value of any type.
    node: Option<&'a Node>,
    spelled: Spelled,
    notes: &'a Notes,
}

impl<'a> Reader<'a> {
    fn address(self) -> Address {
        self.node.map_or(0, |node| ptr::from_ref(node).addr())
    }

    fn kind(self) -> Option<&'a Kind> {
        self.node.filter(|_| !self.notes.blanked.contains(&self.address())).map(|node| &node.kind)
    }

    fn child(self, node: &'a Node) -> Self {
        Self { node: Some(node), ..self }
    }

    fn under(self, key: &str) -> Self {
        if self.spelled == Spelled::InData && DATA_KEYS.contains(&key) {
            Self { spelled: Spelled::All, ..self }
        } else {
            self
        }
    }

    /// Claims an error that no inner reader has claimed.
    fn claim<T>(self, result: Result<T, DecodeStop>) -> Result<T, DecodeStop> {
        result.map_err(|mut stop| {
            stop.node.get_or_insert_with(|| {
                let problem = match &stop.cause {
                    Cause::Missing(key) => Problem::invalid(format!("`{key}` is missing"), format!("add `{key}` here")),
                    Cause::Invalid(problem) => (**problem).clone(),
                };
                (self.address(), self.kind().and(self.node).map(|node| problem.at(node.span.clone())))
            });
            stop
        })
    }

    /// The name that `entry` counts under: its own, or the one that it is a slip for.
    fn field(self, entry: &'a Entry, fields: &'static [&'static str]) -> Option<&'a str> {
        let key = entry.key.as_str();
        if fields.contains(&key) {
            return Some(key);
        }
        let is_absent = |field: &&str| self.node.is_some_and(|node| node.get(field).is_none());
        let meant = meant(key, fields.iter().copied().filter(is_absent));
        let hint = suggest(meant.unwrap_or(key), fields.iter().copied());
        let unknown = || Problem::new(Code::UnknownKey, format!("unknown key `{key}`"), hint);
        self.notes.remarks.borrow_mut().push(refusal(key).unwrap_or_else(unknown).at(entry.key_span.clone()));
        meant
    }

    fn warn_if_respelled(self, value: &Value, text: &str) {
        if value.is_f64() && !text.contains(['e', 'E']) && text.ends_with('0') && !text.ends_with(".0") {
            let message = format!("`{text}` is read as the number {value}");
            let problem = Problem::new(Code::RespelledNumber, message, format!("write \"{text}\" if it is text"));
            self.notes.remarks.borrow_mut().push(problem.at(self.node.and_then(|node| node.span.clone())));
        }
    }
}

impl<'de> IntoDeserializer<'de, DecodeStop> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Numbers and booleans, which may also be written in quotes.
macro_rules! deserialize_literals {
    ($($($method:ident)+ => $blank:ident($least:expr);)*) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeStop> {
            let literal = match self.kind() {
                None => return visitor.$blank($least),
                Some(Kind::Literal(value, _)) => Some(value.clone()),
                Some(Kind::Text(text)) => serde_json::from_str(text).ok(),
                Some(_) => None,
            };
            match literal {
                Some(value @ (Value::Bool(_) | Value::Number(_))) => self.claim(visit_literal(&value, visitor)),
                _ => self.deserialize_any(visitor),
            }
        }
    )+)*};
}

fn visit_literal<'de, V: Visitor<'de>>(value: &Value, visitor: V) -> Result<V::Value, DecodeStop> {
    match (value.as_bool(), value.as_u64(), value.as_i64(), value.as_f64()) {
        (Some(flag), ..) => visitor.visit_bool(flag),
        (_, Some(number), ..) => visitor.visit_u64(number),
        (_, _, Some(number), _) => visitor.visit_i64(number),
        (.., Some(number)) => visitor.visit_f64(number),
        (.., None) => visitor.visit_unit(),
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = DecodeStop;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeStop> {
        self.claim(match self.kind() {
            None | Some(Kind::Null) => visitor.visit_unit(),
            Some(Kind::Text(text)) => visitor.visit_str(text),
            Some(Kind::Literal(value, text)) if value.is_number() && self.spelled == Spelled::All => {
                match spelling::number(text) {
                    Value::String(marked) => visitor.visit_string(marked),
                    _ => visit_literal(value, visitor),
                }
            }
            Some(Kind::Literal(value, text)) => {
                self.warn_if_respelled(value, text);
                visit_literal(value, visitor)
            }
            Some(Kind::List(_)) => self.deserialize_seq(visitor),
            Some(Kind::Map(_)) => self.deserialize_map(visitor),
        })
    }

    deserialize_literals! {
        deserialize_bool => visit_bool(false);
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_i32 deserialize_i64 => visit_u64(1);
        deserialize_f64 => visit_f64(1.0);
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeStop> {
        match self.kind() {
            None | Some(Kind::Null) => visitor.visit_str(""),
            Some(Kind::Text(text) | Kind::Literal(_, text)) => self.claim(visitor.visit_str(text)),
            Some(_) => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeStop> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeStop> {
        if matches!(self.kind(), Some(Kind::Null)) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value, DecodeStop> {
        match self.kind() {
            _ if name != TEXT_OR => self.claim(visitor.visit_newtype_struct(self)),
            Some(Kind::List(_) | Kind::Map(_)) => visitor.visit_some(self),
            _ => self.deserialize_str(visitor),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeStop> {
        // One map stands for a list of one, but a map of maps is a list whose items were written under their names.
        if let Some(Kind::Map(entries)) = self.kind()
            && entries.first().is_some_and(|first| !first.value.entries().is_empty())
            && entries.iter().all(|entry| matches!(entry.value.kind, Kind::Map(_)))
        {
            return self.claim(Err(mismatch(Unexpected::Map, "a list").into()));
        }
        let items = self.kind().and(self.node).map_or(&[][..], Node::items);
        self.claim(visitor.visit_seq(SeqDeserializer::new(items.iter().map(|item| self.child(item)))))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DecodeStop> {
        let entries = match self.kind() {
            None | Some(Kind::Null) => &[][..],
            Some(Kind::Map(entries)) => entries,
            Some(Kind::List(_)) => return self.claim(Err(de::Error::invalid_type(Unexpected::Seq, &visitor))),
            Some(_) => return self.deserialize_any(visitor),
        };
        let entries = entries.iter().map(|entry| (entry.key.as_str(), self.child(&entry.value)));
        self.claim(visitor.visit_map(MapDeserializer::new(entries)))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DecodeStop> {
        let entries = match self.kind() {
            None | Some(Kind::Null) => &[][..],
            Some(Kind::Map(entries)) => entries,
            Some(_) => {
                return self.claim(match SHORTHANDS.iter().find(|(section, _)| *section == name) {
                    Some((_, key)) => visitor.visit_map(MapDeserializer::new([(*key, self.under(key))].into_iter())),
                    None => Err(not_a_map(fields).into()),
                });
            }
        };
        let given = entries.iter().filter_map(|entry| {
            let field = self.field(entry, fields)?;
            (!matches!(entry.value.kind, Kind::Null)).then(|| (field, self.child(&entry.value).under(field)))
        });
        let missing = self.notes.missing.get(&self.address()).into_iter().flatten();
        let blanks = missing.filter(|key| fields.contains(key)).map(|key| (*key, Self { node: None, ..self }));
        self.claim(visitor.visit_map(MapDeserializer::new(given.chain(blanks))))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DecodeStop> {
        let (name, content) = match self.kind() {
            None => (variants.first().copied().unwrap_or_default(), Self { node: None, ..self }),
            // The message must not quote what may be the secret itself.
            Some(Kind::Text(_) | Kind::Literal(..)) if name == "Secret" => {
                let hint = "say where it is, with `{ env: NAME }` or `{ file: PATH }`";
                return self.claim(Err(Problem::invalid("a secret is never written in the file", hint).into()));
            }
            Some(Kind::Text(name) | Kind::Literal(_, name)) => {
                return self.claim(visitor.visit_enum(name.as_str().into_deserializer()));
            }
            Some(Kind::Map(entries)) if entries.len() == 1 => (entries[0].key.as_str(), self.child(&entries[0].value)),
            Some(_) if name == "Secret" => {
                let hint = "put quotes around text; a secret is `{ env: NAME }` or `{ file: PATH }`";
                return self.claim(Err(Problem::invalid("this is neither text nor a secret", hint).into()));
            }
            Some(_) => {
                let hint = format!("use one of: {}", variants.join(", "));
                return self.claim(Err(Problem::invalid("this value is not allowed here", hint).into()));
            }
        };
        self.claim(visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new([(name, content)].into_iter()))))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}
