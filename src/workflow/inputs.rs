//! Inputs from the command line or an earlier run, laid over a workflow's defaults.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::dialect::Dialect;
use super::problem::Problem;
use super::schema::Data;
use super::spelling;

/// What comes with a workflow file when it is loaded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Given {
    /// Each `--input K=V`, as it was typed.
    pub inputs: BTreeMap<String, String>,
    /// What an earlier run was given. An input that the file no longer declares is dropped.
    pub carried: Data,
    /// The team for an open-multi-agent file that has none.
    pub team: Option<PathBuf>,
}

impl Given {
    /// As when a file is loaded, but against the inputs of a stored plan.
    pub fn resolve_stored(&self, inputs: &Data) -> Result<Data, Problem> {
        let mut problems = Vec::new();
        let given = self.resolve(inputs, Dialect::Native, &mut problems);
        problems.pop().map_or(Ok(given), Err)
    }

    /// The typed value of every input that was given.
    pub(super) fn resolve(&self, defaults: &Data, dialect: Dialect, problems: &mut Vec<Problem>) -> Data {
        let allowed = |name: &str| defaults.contains_key(name) || dialect == Dialect::Agentctl;
        let mut given = self.carried.clone();
        given.retain(|name, _| allowed(name));
        for (name, raw) in &self.inputs {
            let (default, value) = (defaults.get(name), typed(raw, defaults.get(name)));
            let value = if dialect == Dialect::Agentctl { spelling::plain(&value).into_owned() } else { value };
            if !allowed(name) {
                problems.push(Problem::unknown("input", name, defaults.keys().map(String::as_str)));
            } else if default.is_some_and(Value::is_boolean) && value.is_string() && dialect != Dialect::Agentctl {
                // As text, `no` and `False` would count as true.
                let message = format!("the input `{name}` is true or false, not `{raw}`");
                problems.push(Problem::invalid(message, format!("write `{name}=true` or `{name}=false`")));
            } else {
                given.insert(name.clone(), value);
            }
        }
        given
    }
}

/// JSON, or else text. A number that JSON would respell, such as `1.10`, is text unless the default is a number.
fn typed(raw: &str, default: Option<&Value>) -> Value {
    match spelling::parse(raw) {
        Ok(value) if is_number(&value) && value.to_string().as_str() != raw && !default.is_some_and(is_number) => {
            raw.into()
        }
        Ok(value) => value,
        Err(_) => raw.into(),
    }
}

fn is_number(value: &Value) -> bool {
    value.is_number() || spelling::spelling_of(value).is_some()
}
