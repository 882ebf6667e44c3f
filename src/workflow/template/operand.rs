//! The values that an expression works on. A list or an object is borrowed, so that indexing it copies only the item.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr, Serde};
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Operand(pub(super) minijinja::Value);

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
    pub fn copy_of(value: &impl serde::Serialize) -> Self {
        Self(Serde(value).into())
    }

    pub fn borrowed(lender: Arc<dyn Lender>) -> Self {
        Self::within(lender, Vec::new())
    }

    /// A list whose items are made only when they are looked at.
    pub fn list(length: usize, item: impl Fn(usize) -> Self + Send + Sync + 'static) -> Self {
        let get = move |key: &minijinja::Value| key.as_usize().filter(|index| *index < length).map(&item);
        Self(minijinja::Value::from_object(Lazy { keys: Keys::Indexes(length), get: Box::new(get) }))
    }

    /// The same for an object, whose `names` are in order.
    pub fn map(
        names: impl Fn() -> Vec<String> + Send + Sync + 'static,
        field: impl Fn(&str) -> Option<Self> + Send + Sync + 'static,
    ) -> Self {
        let get = move |key: &minijinja::Value| field(key.as_str()?);
        Self(minijinja::Value::from_object(Lazy { keys: Keys::Names(Box::new(names)), get: Box::new(get) }))
    }

    /// A value that fails whatever expression uses it.
    pub fn failing(why: impl fmt::Display) -> Self {
        Self(minijinja::Error::new(minijinja::ErrorKind::InvalidOperation, why.to_string()).into())
    }

    fn within(lender: Arc<dyn Lender>, path: Vec<Value>) -> Self {
        let find = |lender: &'_ dyn Lender, path: &[Value]| -> Vec<String> {
            walk(lender, path).and_then(Value::as_object).map(|it| it.keys().cloned().collect()).unwrap_or_default()
        };
        let deeper = |path: &[Value], key: Value| [path, &[key]].concat();
        match walk(&*lender, &path) {
            Some(Value::Array(items)) => {
                Self::list(items.len(), move |index| Self::within(Arc::clone(&lender), deeper(&path, index.into())))
            }
            Some(Value::Object(_)) => {
                let listed = (Arc::clone(&lender), path.clone());
                Self::map(
                    move || find(&*listed.0, &listed.1),
                    move |name| {
                        walk(&*lender, &path)?
                            .get(name)
                            .map(|_| Self::within(Arc::clone(&lender), deeper(&path, name.into())))
                    },
                )
            }
            scalar => Self::copy_of(&scalar),
        }
    }
}

impl FromIterator<(String, Self)> for Operand {
    fn from_iter<I: IntoIterator<Item = (String, Self)>>(fields: I) -> Self {
        let fields: std::collections::BTreeMap<_, _> =
            fields.into_iter().map(|(name, field)| (name, field.0)).collect();
        Self(fields.into())
    }
}

/// Each key of `path` is a name or an index.
fn walk<'a>(lender: &'a dyn Lender, path: &[Value]) -> Option<&'a Value> {
    path.iter().try_fold(lender.lend()?, |value, key| match key {
        Value::String(name) => value.get(name),
        index => value.get(usize::try_from(index.as_u64()?).ok()?),
    })
}

type Getter = dyn Fn(&minijinja::Value) -> Option<Operand> + Send + Sync;

struct Lazy {
    keys: Keys,
    get: Box<Getter>,
}

enum Keys {
    Indexes(usize),
    Names(Box<dyn Fn() -> Vec<String> + Send + Sync>),
}

impl fmt::Debug for Lazy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lazy").finish_non_exhaustive()
    }
}

impl Object for Lazy {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if matches!(self.keys, Keys::Indexes(_)) { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        (self.get)(key).map(|found| found.0)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match &self.keys {
            Keys::Indexes(length) => Enumerator::Seq(*length),
            Keys::Names(names) => Enumerator::Values(names().into_iter().map(Into::into).collect()),
        }
    }
}
