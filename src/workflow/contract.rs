//! JSON Schema contracts on outputs and arguments.

use serde_json::Value;

use super::spelling;

/// Errors listed before the rest are left out.
const SHOWN: usize = 5;

/// Whether `schema` is itself a valid schema that refers to nothing outside it.
pub fn check_schema(schema: &Value) -> Result<(), String> {
    jsonschema::validator_for(schema).map(drop).map_err(|error| error.to_string())
}

/// Checks `value`, and says what is wrong with it field by field.
pub fn satisfies(schema: &Value, value: &Value) -> Result<(), String> {
    let validator = jsonschema::validator_for(schema).map_err(|error| error.to_string())?;
    let describe = |error: jsonschema::ValidationError<'_>| {
        let field = error.instance_path().to_string();
        let message = error.to_string();
        let message = if message.len() > 200 { error.masked().to_string() } else { message };
        if field.is_empty() { message } else { format!("{field}: {message}") }
    };
    let value = spelling::plain(value);
    let errors: Vec<String> = validator.iter_errors(&value).take(SHOWN).map(describe).collect();
    if errors.is_empty() { Ok(()) } else { Err(errors.join("; ")) }
}
