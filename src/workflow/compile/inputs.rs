//! Tells the inputs that are declared from those that only have a default, and checks each declaration.

use serde::Deserialize;
use serde_json::{Value, json};

use super::values;
use super::visible::holds_template;
use crate::workflow::declared::Declared;
use crate::workflow::problem::{Code, Problem, suggest};
use crate::workflow::schema::{Data, InputSpec, InputType};
use crate::workflow::site::ProblemSite;
use crate::workflow::spelling;
/// Puts a value in the place of each declaration among `inputs`: its default, or else the empty one of its type.
pub fn declarations(inputs: &mut Data, site: ProblemSite<'_>) -> Declared {
    let mut declared = Declared::new();
    for (name, value) in inputs.iter_mut() {
        if InputSpec::is_declaration(value) {
            let input = declaration(name, value, site.key(name));
            *value = input.default.clone().unwrap_or_else(|| input.empty());
            declared.insert(name.clone(), input);
        } else {
            near_miss(name, value, site.key(name));
        }
    }
    declared
}

/// A question's fields. One that only has a default takes values of that kind.
pub fn fields(written: &Data, site: ProblemSite<'_>) -> Declared {
    let field = |(name, value): (&String, &Value)| {
        let by_default =
            || InputSpec { default: Some(value.clone()).filter(|it| !it.is_null()), ..InputSpec::default() };
        if holds_template(value) {
            site.key(name).invalid("a field holds no templates", "write the value out, or put it in `message`");
        }
        (name.clone(), if value.is_object() { declaration(name, value, site.key(name)) } else { by_default() })
    };
    written.iter().map(field).collect()
}

fn declaration(name: &str, written: &Value, site: ProblemSite<'_>) -> InputSpec {
    let Some(mut input) = site.decode::<InputSpec>(written) else { return InputSpec::default() };
    let kind = input.kind();
    let is_number = matches!(kind, InputType::Integer | InputType::Number);
    let keys = [
        ("options", !input.options.is_empty() && kind != InputType::Choice),
        ("pattern", input.pattern.is_some() && kind != InputType::String),
        ("minimum", input.minimum.is_some() && !is_number),
        ("maximum", input.maximum.is_some() && !is_number),
    ];
    site.misplaced(&format!("an input of type `{kind}`"), &keys, "remove it, or change the `type`");
    input.kind = Some(kind);
    if kind == InputType::Choice && input.options.is_empty() {
        site.invalid(format!("the choice `{name}` has no `options`"), "list them, as in `options: [eu, us]`");
    } else if input.minimum.zip(input.maximum).is_some_and(|(least, most)| least > most) {
        site.key("minimum").invalid("`minimum` is above `maximum`", "correct one of them");
    } else if let Some(Err(error)) = input.regex() {
        site.key("pattern").report(values::bad_regex(&error));
    } else if let Some(default) = input.default.take().filter(|default| *default != "") {
        input.default = input.check("input", name, &default).map_err(|it| site.key("default").report(it)).ok();
    }
    input
}

/// A slip in one key of a declaration would otherwise make all of it a default, in silence.
fn near_miss(name: &str, value: &Value, site: ProblemSite<'_>) {
    const KEYS: [&str; 8] = ["type", "default", "required", "description", "options", "pattern", "minimum", "maximum"];
    let names_a_type = value.get("type").is_some_and(|kind| InputType::deserialize(kind).is_ok());
    let mut keys = value.as_object().into_iter().flat_map(Data::keys);
    if let Some(key) = keys.find(|key| names_a_type && !KEYS.contains(&key.as_str())) {
        let message = format!("`{key}` is no key of a declaration, so all of this is the default of `{name}`");
        site.key(key).report(Problem::new(Code::UnusedKey, message, suggest(key, KEYS)));
    }
}

/// What the declared inputs of a sub-workflow take, as a contract on the values that a call binds.
pub fn schema(declared: &Declared) -> Option<Value> {
    let property = |(name, input): (&String, &InputSpec)| {
        let mut schema = match input.kind() {
            InputType::Choice => json!({ "enum": spelling::plain(&input.options.clone().into()) }),
            InputType::Date => json!({ "type": "string", "pattern": r"^\d{4}-\d\d-\d\d$" }),
            InputType::List => json!({ "type": "array" }),
            kind => json!({ "type": kind }),
        };
        let pattern = input.regex().and_then(Result::ok).map(|regex| regex.as_str().to_owned());
        for (key, value) in
            [("minimum", json!(input.minimum)), ("maximum", json!(input.maximum)), ("pattern", json!(pattern))]
        {
            schema
                .as_object_mut()
                .into_iter()
                .for_each(|it| it.extend((!value.is_null()).then(|| (key.to_owned(), value.clone()))));
        }
        let is_optional = input.default.is_none() && input.fallback().is_some();
        (name.clone(), if is_optional { json!({ "anyOf": [schema, { "const": input.empty() }] }) } else { schema })
    };
    (!declared.is_empty()).then(|| json!({ "properties": Data::from_iter(declared.iter().map(property)) }))
}
