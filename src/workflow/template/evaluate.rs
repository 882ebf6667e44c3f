//! Evaluates one expression, within limits, over just the values that it names.

use std::sync::LazyLock;

use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use serde_json::Value;

use super::operand::Operand;
use super::paths::{Analysis, Reference, Root, analyse};
use crate::workflow::limits;
use crate::workflow::problem::suggest;

/// The values that templates can see.
pub trait Scope {
    /// One entry of a root, or with no name the whole root.
    fn lookup(&self, root: Root, name: Option<&str>) -> Option<Operand>;
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct TemplateError {
    pub message: String,
    pub hint: String,
    /// The name that the expression uses with no `inputs.`, `vars.` or the like before it.
    pub bare_name: Option<String>,
}

impl TemplateError {
    pub(super) fn unclosed() -> Self {
        Self {
            message: "`${{` is never closed".to_owned(),
            hint: "close it with `}}`, or write `${{ '${{' }}` for the characters themselves".to_owned(),
            bare_name: None,
        }
    }

    fn new(expression: &str, cause: impl std::fmt::Display, hint: impl Into<String>) -> Self {
        let shown = &expression[..expression.floor_char_boundary(120)];
        Self { message: format!("`${{{{ {shown} }}}}`: {cause}"), hint: hint.into(), bare_name: None }
    }

    fn jinja(expression: &str, error: &minijinja::Error) -> Self {
        if error.kind() == ErrorKind::OutOfFuel {
            let cause = format!("an expression may take {} steps", limits::EXPRESSION_STEPS);
            return Self::new(expression, cause, "do this work in a command");
        }
        let cause = error.detail().map_or_else(|| error.kind().to_string(), |why| format!("{}: {why}", error.kind()));
        let like_c =
            error.kind() == ErrorKind::SyntaxError && ["&&", "||", "!"].iter().any(|sign| expression.contains(sign));
        Self::new(
            expression,
            cause,
            if like_c { "write `and`, `or` and `not` as words" } else { "correct the expression" },
        )
    }
}

const COMMON_FILTERS: [&str; 16] = [
    "default", "trim", "lower", "upper", "replace", "split", "lines", "join", "length", "first", "last", "int",
    "float", "string", "tojson", "fromjson",
];

static JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_fuel(Some(limits::EXPRESSION_STEPS));
    jinja.add_global("null", ());
    // Jinja's own `tojson` escapes for HTML, which no command or model expects.
    jinja.add_filter("tojson", |value: &minijinja::Value| to_json(value).map(|json| json.to_string()));
    jinja.add_filter("fromjson", |text: &str| {
        let json = serde_json::from_str::<Value>(text).map_err(|error| invalid(format!("not JSON: {error}")))?;
        Ok::<_, minijinja::Error>(minijinja::Value::from(Serde(json)))
    });
    jinja.add_filter("scalar", |value: minijinja::Value| match value.kind() {
        ValueKind::Seq | ValueKind::Map => Err(invalid("a list or an object cannot stand inside text".to_owned())),
        _ => Ok(value),
    });
    jinja.add_filter("numeric", |value: minijinja::Value| match value.kind() {
        ValueKind::Number => Ok(value),
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        kind => {
            Err(invalid(format!("a {kind} cannot be compared with a number; convert it with `| int` or `| float`")))
        }
    });
    jinja.add_filter("unambiguous", |value: minijinja::Value| match value.as_str() {
        Some(text) if text.trim().parse::<f64>().is_ok_and(f64::is_finite) => {
            Err(invalid(format!("the text {text:?} never equals a number; convert it with `| trim | int`")))
        }
        _ => Ok(value),
    });
    jinja
});

fn invalid(detail: String) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, detail)
}

/// Checks an expression without evaluating it, and returns what it reads.
pub fn check(expression: &str) -> Result<Vec<Reference>, TemplateError> {
    if expression.len() > limits::EXPRESSION_BYTES {
        let cause = format!("an expression may be {} bytes long", limits::EXPRESSION_BYTES);
        return Err(TemplateError::new(expression, cause, "move part of it to `vars`"));
    }
    let Analysis { jinja, references, filters } = analyse(expression);
    let compiled = JINJA.compile_expression(&jinja).map_err(|error| TemplateError::jinja(expression, &error))?;
    if let Some(filter) = filters.into_iter().find(|filter| !is_filter(filter)) {
        return Err(TemplateError::new(
            expression,
            format!("there is no filter `{filter}`"),
            suggest(filter, COMMON_FILTERS),
        ));
    }
    let roots = Root::ALL.map(Root::name);
    let undeclared = compiled.undeclared_variables(false);
    match undeclared.iter().filter(|name| *name != "null" && !roots.contains(&name.as_str())).min() {
        Some(name) => {
            let everywhere = roots.into_iter().filter(|root| *root != Root::Args.name());
            let hint = format!("{}; text needs quotes", suggest(name, everywhere).trim_end_matches('?'));
            let error = TemplateError::new(expression, format!("there is no `{name}`"), hint);
            Err(TemplateError { bare_name: Some(name.clone()), ..error })
        }
        None => Ok(references),
    }
}

/// Jinja looks for a filter only when it comes to apply it.
fn is_filter(name: &str) -> bool {
    let trial = format!("none | {name}");
    COMMON_FILTERS.contains(&name)
        || !JINJA
            .compile_expression(&trial)
            .and_then(|trial| trial.eval(()))
            .is_err_and(|error| error.kind() == ErrorKind::UnknownFilter)
}

pub fn evaluate(expression: &str, scope: &dyn Scope) -> Result<Value, TemplateError> {
    let Analysis { jinja, references, .. } = analyse(expression);
    let of_root = |root: Root| {
        let read = references.iter().filter(|it| it.root == root);
        let whole = read.clone().any(|it| it.name().is_none()).then(|| scope.lookup(root, None)).flatten();
        let named = read.filter_map(|it| Some((it.name()?.to_owned(), scope.lookup(root, it.name())?)));
        (root.name().to_owned(), whole.unwrap_or_else(|| named.collect()))
    };
    let visible: Operand =
        Root::ALL.into_iter().filter(|root| references.iter().any(|it| it.root == *root)).map(of_root).collect();
    let result = JINJA.compile_expression(&jinja).and_then(|compiled| compiled.eval(visible.0.clone()));
    result.and_then(|value| to_json(&value)).map_err(|error| {
        let missing = references.iter().find_map(|reference| explain_missing(expression, reference, &visible));
        missing.unwrap_or_else(|| TemplateError::jinja(expression, &error))
    })
}

/// All of the input, variable, memory entry or task that a reference reads from.
pub fn whole(scope: &dyn Scope, reference: &Reference) -> Option<Value> {
    let mut room = usize::MAX;
    convert(&scope.lookup(reference.root, reference.name())?.0, &mut room, limits::VALUE_DEPTH).ok()
}

/// Says which key of a path leads nowhere, which Jinja's "undefined value" does not.
fn explain_missing(expression: &str, reference: &Reference, visible: &Operand) -> Option<TemplateError> {
    let mut walked = reference.root.name().to_owned();
    let mut value = visible.0.get_attr(&walked).ok()?;
    for key in &reference.keys {
        let is_map = value.kind() == ValueKind::Map;
        let next = value.get_attr(key).ok().filter(|next| is_map && !next.is_undefined());
        if next.is_none() && value.kind() != ValueKind::Invalid {
            let names: Vec<_> =
                value.try_iter().into_iter().flatten().filter(|_| is_map).map(|name| name.to_string()).collect();
            let hint = match names[..] {
                [] => "give it a value, or a fallback with `| default(…)`".to_owned(),
                _ => suggest(key, names.iter().map(String::as_str)),
            };
            return Some(TemplateError::new(expression, format!("`{walked}` has no `{key}`"), hint));
        }
        (value, walked) = (next?, format!("{walked}.{key}"));
    }
    None
}

fn to_json(value: &minijinja::Value) -> Result<Value, minijinja::Error> {
    let mut room = limits::EXPRESSION_RESULT_BYTES;
    convert(value, &mut room, limits::VALUE_DEPTH)
}

/// Spends `room` as it goes, because Jinja's lists can be lazy and endless.
fn convert(value: &minijinja::Value, room: &mut usize, depth: usize) -> Result<Value, minijinja::Error> {
    let too_large = || invalid(format!("the result is larger than {} MiB", limits::EXPRESSION_RESULT_BYTES >> 20));
    *room = room.checked_sub(value.as_str().map_or(8, str::len)).ok_or_else(too_large)?;
    let too_deep = || invalid(format!("the result is nested more than {} levels deep", limits::VALUE_DEPTH));
    let mut inner = |item: minijinja::Value| convert(&item, room, depth.checked_sub(1).ok_or_else(too_deep)?);
    match value.kind() {
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        ValueKind::Invalid => Err(invalid(value.to_string())),
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.map(inner).collect(),
        ValueKind::Map => value.try_iter()?.map(|key| Ok((key.to_string(), inner(value.get_item(&key)?)?))).collect(),
        _ => serde_json::to_value(value).map_err(|error| invalid(error.to_string())),
    }
}
