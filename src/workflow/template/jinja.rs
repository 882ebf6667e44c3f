//! The way from operands to Jinja's values and back, for one evaluation.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use minijinja::value::{DynObject, Enumerator, Object, ObjectRepr, Serde, ValueKind};
use minijinja::{Error, ErrorKind};
use parking_lot::Mutex;
use serde_json::Value;

use super::operand::{Operand, Printed};
use super::render::{as_text, truthy};
use crate::workflow::{limits, spelling};

/// What Jinja is given for a number that is not a plain whole one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// A value that can only be handed on or written out, and that keeps its spelling either way.
    Spelled,
    /// A number. If it comes out unchanged, it gets its spelling back.
    Computed,
    /// A number, and nothing more.
    Respelled,
}

#[derive(Debug)]
pub struct Bridge {
    numbers: Numbers,
    drops_line_ends: bool,
    /// The numbers that were looked at, by their bits. `None` where two spellings were.
    seen: Mutex<HashMap<u64, Option<Value>>>,
    /// The cause and the hint of the first failing operand that was looked at. A filter might let one pass unnoticed.
    pub failure: OnceLock<(String, String)>,
}

impl Object for Bridge {}

pub fn invalid(detail: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail.into())
}

impl Bridge {
    pub fn new(numbers: Numbers, drops_line_ends: bool) -> Arc<Self> {
        Arc::new(Self { numbers, drops_line_ends, seen: Mutex::default(), failure: OnceLock::new() })
    }

    pub fn to_jinja(self: &Arc<Self>, operand: Operand, printed: Option<&Arc<Printed>>) -> minijinja::Value {
        match operand {
            Operand::Borrowed(lender, path) => match Operand::open(&lender, &path) {
                Ok(scalar) => self.scalar(scalar, printed),
                Err(inner) => self.to_jinja(inner, printed),
            },
            Operand::Printed(inner, printed) => self.to_jinja(*inner, self.drops_line_ends.then_some(&printed)),
            Operand::Failing(cause, hint) => invalid(&self.failure.get_or_init(|| (cause, hint)).0).into(),
            Operand::List(..) | Operand::Map(..) => {
                minijinja::Value::from_object(Lazy { operand, bridge: Arc::clone(self), printed: printed.cloned() })
            }
        }
    }

    fn scalar(&self, value: &Value, printed: Option<&Arc<Printed>>) -> minijinja::Value {
        let spelled = spelling::spelling_of(value);
        let as_spelled = || minijinja::Value::from_object(SpelledNumber(value.clone()));
        match (spelled.filter(|it| spelling::is_long(it)), spelling::text_of(value)) {
            (_, Some(text)) => printed.map_or(text, |printed| printed.as_word(text)).into(),
            _ if spelled.is_none() && !value.is_f64() => Serde(value).into(),
            _ if self.numbers == Numbers::Spelled => as_spelled(),
            (Some(long), _) => long.parse::<i128>().map_or_else(|_| as_spelled(), Into::into),
            (None, _) => {
                let plain = spelling::plain(value);
                if let Some(number) = plain.as_f64().filter(|_| self.numbers == Numbers::Computed) {
                    let mut seen = self.seen.lock();
                    seen.entry(number.to_bits()).or_insert_with(|| Some(value.clone())).take_if(|first| first != value);
                }
                Serde(&*plain).into()
            }
        }
    }

    pub fn to_json(&self, value: &minijinja::Value) -> Result<Value, Error> {
        self.convert(value, &mut { limits::EXPRESSION_RESULT_BYTES }, limits::VALUE_DEPTH)
    }

    /// Spends `room` as it goes, because Jinja's lists can be lazy and endless.
    fn convert(&self, value: &minijinja::Value, room: &mut usize, depth: usize) -> Result<Value, Error> {
        let too_large = || invalid(format!("the result is larger than {} MiB", limits::EXPRESSION_RESULT_BYTES >> 20));
        *room = room.checked_sub(value.as_str().map_or(8, str::len)).ok_or_else(too_large)?;
        let too_deep = || invalid(format!("the result is nested more than {} levels deep", limits::VALUE_DEPTH));
        let mut inner = |item| self.convert(&item, room, depth.checked_sub(1).ok_or_else(too_deep)?);
        match value.kind() {
            ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
            ValueKind::Invalid => Err(invalid(value.to_string())),
            ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.map(inner).collect(),
            ValueKind::Map => {
                value.try_iter()?.map(|key| Ok((key.to_string(), inner(value.get_item(&key)?)?))).collect()
            }
            ValueKind::Number if value.is_integer() => Ok(spelling::number(&value.to_string())),
            _ if let Some(SpelledNumber(number)) = value.downcast_object_ref() => Ok(number.clone()),
            _ => {
                let json = serde_json::to_value(value).map_err(|error| invalid(error.to_string()))?;
                let as_seen = json.as_f64().and_then(|number| self.seen.lock().get(&number.to_bits())?.clone());
                Ok(as_seen.unwrap_or(json))
            }
        }
    }
}

#[derive(Debug)]
struct SpelledNumber(Value);

impl Object for SpelledNumber {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        truthy(&self.0)
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        (self.0 == other.downcast_ref::<Self>()?.0).then_some(Ordering::Equal)
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&as_text(&self.0))
    }
}

/// A list or an object.
struct Lazy {
    operand: Operand,
    bridge: Arc<Bridge>,
    printed: Option<Arc<Printed>>,
}

impl fmt::Debug for Lazy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lazy").finish_non_exhaustive()
    }
}

impl Object for Lazy {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if matches!(self.operand, Operand::List(..)) { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        let found = match &self.operand {
            Operand::List(length, item) => key.as_usize().filter(|index| index < length).map(&**item),
            Operand::Map(_, field) => field(key.as_str()?),
            _ => None,
        };
        Some(self.bridge.to_jinja(found?, self.printed.as_ref()))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match &self.operand {
            Operand::List(length, _) => Enumerator::Seq(*length),
            Operand::Map(names, _) => Enumerator::Values(names().into_iter().map(Into::into).collect()),
            _ => Enumerator::Empty,
        }
    }
}
