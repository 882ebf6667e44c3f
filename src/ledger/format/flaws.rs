//! Format 1 recorded a value that was cut, garbled or masked as though it were whole. This marks each such value, so
//! that a run which is resumed or repaired hands none of them to a task.

use rusqlite::params;
use serde_json::Value;

use crate::ledger::error::Result;
use crate::ledger::writer::Writer;
use crate::run::{Event, Flaw, MASK, Outcome, Output, Recorded, RunId};

impl Writer<'_> {
    pub(super) fn mark_flaws(&self, run: i64, id: &RunId) -> Result<()> {
        let has_secrets = !self.ledger.plan(id)?.secrets().is_empty();
        for Recorded { seq, mut event, .. } in self.ledger.events_after(id, 0)? {
            let (Event::TaskSettled { outcome: Outcome::Succeeded(success), .. }
            | Event::TaskCarried { outcome: Outcome::Succeeded(success), .. }
            | Event::OutcomeHeld { outcome: Outcome::Succeeded(success), .. }
            | Event::RecoveryApplied { success, .. }) = &mut event
            else {
                continue;
            };
            if let Some(output) =
                success.output.as_plain().map(|it| marked(it, has_secrets)).filter(|it| it.flaw().is_some())
            {
                success.output = output;
                let body = serde_json::to_string(&event)?;
                self.execute("UPDATE events SET body = ? WHERE run = ? AND seq = ?", params![body, run, seq as i64])?;
            }
        }
        Ok(())
    }
}

fn marked(value: &Value, has_secrets: bool) -> Output {
    match value {
        Value::Array(items) => Output::list(items.iter().map(|item| marked(item, has_secrets))),
        Value::Object(fields) => Output::map(fields.iter().map(|(key, field)| {
            let stream = field.as_str().filter(|_| fields.contains_key("exitCode") && key.starts_with("std"));
            let cut = fields.get(&format!("{key}CutFromBytes")).and_then(Value::as_u64).map(Flaw::Cut);
            let garbled =
                stream.is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER)).then_some(Flaw::NotUtf8);
            (key, marked(field, has_secrets).with_flaw(stream.and(cut).or(garbled)))
        })),
        _ if has_secrets && value.as_str().is_some_and(|text| text.contains(MASK)) => {
            Output::masked(value, &Flaw::masked_by_any())
        }
        _ => value.clone().into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_stream_that_was_cut_is_flawed_wherever_it_lies_and_a_mask_only_if_there_were_secrets() {
        let printed = json!({ "exitCode": 0, "stdout": "1\n2", "stdoutCutFromBytes": 9, "stderr": "" });
        assert_eq!(marked(&json!({ "items": [{ "output": printed }] }), false).flaw(), Some(&Flaw::Cut(9)));
        assert_eq!([true, false].map(|secrets| marked(&json!([MASK]), secrets).flaw().is_some()), [true, false]);
    }
}
