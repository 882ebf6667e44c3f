//! Answers a step of long-term memory from the ledger.

use serde_json::Value;

use super::clock::now;
use crate::ledger::{Layout, Ledger, LedgerError};
use crate::run::rules::long_term::{self, MemoryRequest};
use crate::run::{Answer, Exited, Failure};
use crate::workflow::schema::{FailureKind, LongTerm, MemoryVerb};
use crate::workflow::spelling;

/// Blocks. `with` is JSON, and the answer is that of a command which prints JSON.
pub fn answer(layout: &Layout, verb: MemoryVerb, settings: &LongTerm, with: &str) -> Result<Answer, Failure> {
    let request = spelling::parse(with).and_then(serde_json::from_value::<MemoryRequest>);
    let request =
        request.map_err(|error| Failure::new(FailureKind::Validation, format!("`with` is wrong: {error}")))?;
    let output =
        ask(layout, verb, settings, &request).map_err(|error| Failure::new(FailureKind::Io, error.to_string()))?;
    Ok(Answer::Exited(Exited { stdout: spelling::json(&output).into(), ..Exited::default() }))
}

fn ask(layout: &Layout, verb: MemoryVerb, settings: &LongTerm, request: &MemoryRequest) -> Result<Value, LedgerError> {
    let (ledger, namespace, now) = (Ledger::open(layout)?, request.namespace(settings), now());
    Ok(match verb {
        MemoryVerb::Read => long_term::as_read(ledger.memory(namespace, &request.key, now)?.as_ref()),
        MemoryVerb::Search => request.search(settings, &ledger.memories(namespace, now)?),
        MemoryVerb::Write => {
            let writer = ledger.write()?;
            let record = request.record(settings, ledger.memory(namespace, &request.key, now)?, now);
            writer.remember(&record, request.expiry(settings, now), now)?;
            writer.commit()?;
            record.as_written()
        }
    })
}
