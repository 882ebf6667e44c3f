//! Evaluates one expression, within limits, over just the values that it names.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use minijinja::value::ValueKind;
use minijinja::{Environment, ErrorKind, State, UndefinedBehavior};
use serde_json::Value;

use super::conditions::{TESTED, with_tests};
use super::date;
use super::jinja::{Bridge, Numbers, invalid};
use super::operand::Operand;
use super::paths::{Analysis, Reference, Root, analyse};
use super::render::{as_text, is_false};
use crate::workflow::problem::suggest;
use crate::workflow::{limits, spelling};

/// The name under which filters find the evaluation's [`Bridge`].
const BRIDGE: &str = "\0bridge";

/// The values that templates can see.
pub trait Scope {
    /// One entry of a root, or with no name the whole root. An entry that is itself a template is read as `reading`.
    fn lookup(&self, root: Root, name: Option<&str>, reading: Reading) -> Option<Operand>;

    /// The zone of `date`, unless that is given one. `None` is the machine's.
    fn zone(&self) -> Option<&str> {
        None
    }
}

/// How a template takes the values that it reads, which depends on where its result goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// As they are: for a file, standard input, a prompt or another output.
    Exact,
    /// With a command's output less its final line ends, as `$(…)` gives it: for `env`, arguments and routers.
    Word,
    /// As `Word`, where it is only the truth of the result that counts.
    Condition,
    /// With their line ends, and with numbers as JSON spells them. A call's digest is worked out from these.
    Digest,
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

const COMMON_FILTERS: [&str; 17] = [
    "date", "default", "trim", "lower", "upper", "replace", "split", "lines", "join", "length", "first", "last", "int",
    "float", "string", "tojson", "fromjson",
];

static JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_fuel(Some(limits::EXPRESSION_STEPS));
    jinja.add_global("null", ());
    // Jinja's own `tojson` escapes for HTML, which no command or model expects.
    jinja.add_filter("tojson", |state: &State<'_, '_>, value: &minijinja::Value| {
        bridge_of(state)?.to_json(value).map(|json| spelling::json(&json))
    });
    jinja.add_filter("fromjson", |state: &State<'_, '_>, text: &str| {
        let json = spelling::parse(text).map_err(|error| invalid(format!("not JSON: {error}")))?;
        Ok::<_, minijinja::Error>(bridge_of(state)?.to_jinja(Operand::of(json), None))
    });
    jinja.add_filter(
        TESTED,
        |value: minijinja::Value| if value.as_str().is_some_and(is_false) { false.into() } else { value },
    );
    jinja.add_filter("date", date::date);
    jinja.add_filter("scalar", |value: minijinja::Value| match value.kind() {
        ValueKind::Seq | ValueKind::Map => Err(invalid("a list or an object cannot stand inside text")),
        _ => Ok(value),
    });
    jinja.add_filter("numeric", |value: minijinja::Value| match value.kind() {
        ValueKind::Number => Ok(value),
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        kind => {
            Err(invalid(format!("a {kind} cannot be compared with a number; convert it with `| int` or `| float`")))
        }
    });
    jinja.add_filter("spelled", |state: &State<'_, '_>, value: minijinja::Value| match value.kind() {
        ValueKind::Number | ValueKind::Plain => Ok(as_text(&bridge_of(state)?.to_json(&value)?).into()),
        _ => Ok::<_, minijinja::Error>(value),
    });
    jinja.add_filter("ordered", |value: minijinja::Value| match (value.kind(), value.as_str()) {
        (_, Some(text)) if text.trim().parse::<f64>().is_ok_and(f64::is_finite) => Err(invalid(format!(
            "the text {text:?} would be compared letter by letter; convert it with `| int` or `| float`"
        ))),
        (ValueKind::Plain, _) => Err(invalid(format!("{value} has too many digits to be put in order"))),
        _ => Ok(value),
    });
    jinja.add_filter("unambiguous", |value: minijinja::Value| match value.as_str() {
        Some(text) if text.trim().parse::<f64>().is_ok_and(f64::is_finite) => {
            Err(invalid(format!("the text {text:?} never equals a number; convert it with `| trim | int`")))
        }
        Some(text @ ("true" | "false")) => {
            Err(invalid(format!("the text {text:?} equals only text; compare it with '{text}' in quotes")))
        }
        _ => Ok(value),
    });
    jinja
});

fn bridge_of(state: &State<'_, '_>) -> Result<Arc<Bridge>, minijinja::Error> {
    state.lookup(BRIDGE).and_then(|it| it.downcast_object()).ok_or_else(|| invalid("no values are in scope"))
}

/// Checks an expression without evaluating it, and returns what it reads.
pub fn check(expression: &str) -> Result<Vec<Reference>, TemplateError> {
    if expression.len() > limits::EXPRESSION_BYTES {
        let cause = format!("an expression may be {} bytes long", limits::EXPRESSION_BYTES);
        return Err(TemplateError::new(expression, cause, "move part of it to `vars`"));
    }
    let Analysis { jinja, references, filters, .. } = analyse(expression);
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

impl Reading {
    pub fn evaluate(self, expression: &str, scope: &dyn Scope) -> Result<Value, TemplateError> {
        let analysis = analyse(expression);
        let jinja = with_tests(&analysis.jinja, self == Self::Condition);
        let reading = match self {
            // Whoever compares with `'ok\n'` means the text as it is stored.
            Self::Word | Self::Condition if analysis.expects_line_end => Self::Exact,
            Self::Condition => Self::Word,
            other => other,
        };
        let roots: Vec<_> =
            Root::ALL.into_iter().filter_map(|it| visible(it, &analysis.references, scope, reading)).collect();
        let attempt = |numbers| {
            let bridge = Bridge::new(numbers, reading == Self::Word);
            let roots = roots.iter().map(|(name, operand)| (*name, bridge.to_jinja(operand.clone(), None)));
            let context = minijinja::Value::from(BTreeMap::from_iter(roots.chain([
                (BRIDGE, minijinja::Value::from_dyn_object(Arc::clone(&bridge))),
                (date::ZONE, scope.zone().into()),
            ])));
            let result = JINJA.compile_expression(&jinja).and_then(|compiled| compiled.eval(context.clone()));
            let result = result.and_then(|value| bridge.to_json(&value));
            if let Some((cause, hint)) = bridge.failure.get() {
                return Err(TemplateError::new(expression, cause, hint));
            }
            result.map_err(|error| {
                let missing = analysis.references.iter().find_map(|it| explain_missing(expression, it, &context));
                missing.unwrap_or_else(|| TemplateError::jinja(expression, &error))
            })
        };
        match reading {
            Self::Digest => attempt(Numbers::Respelled),
            _ if analysis.computes => attempt(Numbers::Computed),
            _ => attempt(Numbers::Spelled).or_else(|_| attempt(Numbers::Computed)),
        }
    }
}

/// As much of a root as the references name, if any of them does.
fn visible(
    root: Root,
    references: &[Reference],
    scope: &dyn Scope,
    reading: Reading,
) -> Option<(&'static str, Operand)> {
    let read = references.iter().filter(|it| it.root == root);
    read.clone().next()?;
    let whole = read.clone().any(|it| it.name().is_none()).then(|| scope.lookup(root, None, reading)).flatten();
    let named = read.filter_map(|it| Some((it.name()?.to_owned(), scope.lookup(root, it.name(), reading)?)));
    Some((root.name(), whole.unwrap_or_else(|| named.collect())))
}

/// All of the input, variable, memory entry or task that a reference reads from.
pub fn whole(scope: &dyn Scope, reference: &Reference) -> Option<Value> {
    let bridge = Bridge::new(Numbers::Respelled, false);
    bridge.to_json(&bridge.to_jinja(scope.lookup(reference.root, reference.name(), Reading::Digest)?, None)).ok()
}

/// Says which key of a path leads nowhere, which Jinja's "undefined value" does not.
fn explain_missing(expression: &str, reference: &Reference, visible: &minijinja::Value) -> Option<TemplateError> {
    let mut walked = reference.root.name().to_owned();
    let mut value = visible.get_attr(&walked).ok()?;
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
