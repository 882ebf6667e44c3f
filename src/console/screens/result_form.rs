//! The fields in which a person gives a task's result: one for each property of its contract, so nobody writes JSON.

use serde_json::Value;

use crate::console::widget::Form;
use crate::workflow::template::as_text;
use crate::workflow::{Plan, TaskIx, output_contract, spelling};

const WHOLE: &str = "Result";

#[derive(Clone, Debug, Default)]
pub struct ResultFields {
    /// Each property with its schema. With none, the result is given whole.
    properties: Vec<(String, Value)>,
    has_contract: bool,
}

impl ResultFields {
    pub fn of(plan: &Plan, task: TaskIx) -> Self {
        let contract = output_contract(plan, &plan.tasks[task], None);
        let properties =
            contract.as_ref().and_then(|schema| schema["properties"].as_object()).cloned().unwrap_or_default();
        Self { properties: properties.into_iter().collect(), has_contract: contract.is_some() }
    }

    pub fn labels(&self) -> Vec<String> {
        let label = |(name, schema): &(String, Value)| match &schema["type"] {
            Value::Null => format!("{name} (any)"),
            kind => format!("{name} ({})", as_text(kind)),
        };
        if self.properties.is_empty() { vec![WHOLE.to_owned()] } else { self.properties.iter().map(label).collect() }
    }

    /// Nothing if every field is empty.
    pub fn value(&self, form: &Form) -> Option<Value> {
        let typed = |label: &str, is_text: bool| match form.value(label) {
            "" => None,
            text if is_text => Some(text.into()),
            text => Some(spelling::parse(text).unwrap_or_else(|_| text.into())),
        };
        if self.properties.is_empty() {
            // With no contract, `42` is what a command printed; only an object or a list is meant as data.
            return typed(WHOLE, !self.has_contract && !form.value(WHOLE).starts_with(['{', '[']));
        }
        let field = |((name, schema), label): (&(String, Value), String)| {
            Some((name.clone(), typed(&label, schema["type"] == "string")?))
        };
        let fields: serde_json::Map<_, _> = self.properties.iter().zip(self.labels()).filter_map(field).collect();
        (!fields.is_empty()).then_some(fields.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_field_takes_the_type_of_its_property() {
        let property = |name: &str, kind: &str| (name.to_owned(), json!({ "type": kind }));
        let properties = vec![property("id", "string"), property("cents", "integer"), property("note", "string")];
        let fields = ResultFields { properties, has_contract: true };
        let form = |texts: [&str; 3]| Form::new(fields.labels().into_iter().zip(texts));
        assert_eq!(fields.value(&form(["007", "250", ""])), Some(json!({ "id": "007", "cents": 250 })));
        assert_eq!(fields.value(&form(["", " ", ""])), None);
    }
}
