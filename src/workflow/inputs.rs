//! Inputs from the command line or an earlier run, laid over a workflow's defaults.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::declared::Declared;
use super::dialect::Dialect;
use super::plan::Plan;
use super::problem::Problem;
use super::schema::Data;
use super::spelling;
use crate::workflow::schema::InputSpec;
use crate::workflow::template::as_text;

/// What comes with a workflow file when it is loaded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Given {
    /// Each `--input K=V`, as it was typed.
    pub inputs: BTreeMap<String, String>,
    /// What `--inputs-file` holds. A typed input comes before it.
    pub values: Data,
    /// What an earlier run was given. An input that the file no longer declares is dropped.
    pub carried: Data,
    /// What `--vars-file` and `--var` set.
    pub vars: Data,
    /// Whether the run is for a slot, so that the schedule's inputs lie beneath all these.
    pub is_scheduled: bool,
    /// The team for an open-multi-agent file that has none.
    pub team: Option<PathBuf>,
}

impl Given {
    /// As when a file is loaded, but against the inputs of a stored plan.
    pub fn resolve_stored(&self, plan: &Plan) -> Result<Data, Problem> {
        let mut problems = Vec::new();
        let given = self.resolve(&plan.inputs, &plan.declared, Dialect::Native, &mut problems);
        problems.pop().map_or(Ok(given), Err)
    }

    /// The typed value of every input that was given.
    pub(super) fn resolve(
        &self,
        defaults: &Data,
        declared: &Declared,
        dialect: Dialect,
        problems: &mut Vec<Problem>,
    ) -> Data {
        let is_agentctl = dialect == Dialect::Agentctl;
        let mut given = self.carried.clone();
        given.retain(|name, _| defaults.contains_key(name) || is_agentctl);
        given.extend(self.values.clone());
        for (name, raw) in &self.inputs {
            let value = if declared.contains_key(name) { raw.as_str().into() } else { typed(raw, defaults.get(name)) };
            given.insert(name.clone(), value);
        }
        let check = |name: &String, value: Value| match (declared.get(name), defaults.get(name)) {
            _ if is_agentctl => Ok(spelling::plain(&value).into_owned()),
            (Some(input), _) => input.check("input", name, &value),
            (None, None) => Err(Problem::unknown("input", name, defaults.keys().map(String::as_str))),
            _ if !self.inputs.contains_key(name) && !self.values.contains_key(name) => Ok(value),
            // As text, `no` and `False` would count as true.
            (None, Some(Value::Bool(_))) if value.is_string() => {
                let message = format!("the input `{name}` is true or false, not `{}`", as_text(&value));
                Err(Problem::invalid(message, format!("write `{name}=true` or `{name}=false`")))
            }
            (None, Some(default)) if spelling::is_number(default) && !spelling::is_number(&value) => {
                let message = format!("the input `{name}` takes a number, not `{}`", as_text(&value));
                Err(Problem::invalid(message, "give a number, or put quotes around its default if it is text"))
            }
            _ => Ok(value),
        };
        let checked = |(name, value)| Some((check(&name, value).map_err(|it| problems.push(it)).ok()?, name));
        given.into_iter().filter_map(checked).map(|(value, name)| (name, value)).collect()
    }
}

/// JSON, or else text. A number that JSON would respell, such as `1.10`, is text unless the default is a number.
pub fn typed(raw: &str, default: Option<&Value>) -> Value {
    let wants_number = default.is_some_and(spelling::is_number);
    match spelling::parse(raw) {
        Ok(value) if spelling::is_number(&value) && value.to_string().as_str() != raw && !wants_number => raw.into(),
        Ok(value) => value,
        Err(_) if wants_number && spelling::nearest(raw).is_some() => spelling::number(raw),
        Err(_) => raw.into(),
    }
}

/// How a value is typed so that it is read back as it is.
pub fn as_typed(value: &Value, declared: Option<&InputSpec>) -> String {
    match spelling::text_of(value) {
        _ if declared.is_some() => {
            if value.is_null() {
                String::new()
            } else {
                as_text(value)
            }
        }
        Some(text) if spelling::parse(text).is_err() => text.to_owned(),
        _ => spelling::json(value),
    }
}
