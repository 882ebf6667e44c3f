//! The tables `catalogue` and `words`, by which a run is found among all that the ledger has.

use std::ops::Range;

use rusqlite::types::Value;
use rusqlite::{params, params_from_iter};

use super::database::{Ledger, json};
use super::error::Result;
use super::summary::Summary;
use super::writer::Writer;
use crate::run::{Event, Failure, Outcome, Recorded, RunId, RunState, RunStatus, Time};
use crate::workflow::template::as_text;

/// Bytes from the start of an input or an error, and from the end of standard error, that can be found.
const FOUND_BYTES: usize = 600;

/// A run must meet every clause, and meets a clause by any of its criteria.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query(pub Vec<Vec<Criterion>>);

/// None of them minds the case of letters.
#[derive(Clone, Debug, PartialEq)]
pub enum Criterion {
    Workflow(String),
    State(RunStatus),
    Started(Range<Time>),
    Input {
        name: String,
        value: String,
    },
    /// Part of its name, id or kind, of an input, of an error or of a note.
    Text(String),
    Among(Vec<RunId>),
}

impl Ledger {
    /// Up to `limit` runs, newest first. The ledger cannot tell which are `interrupted`.
    pub fn search(&self, query: &Query, interrupted: &[RunId], limit: usize) -> Result<Vec<Summary>> {
        let mut values =
            vec![Value::from(i64::try_from(limit).unwrap_or(i64::MAX)), serde_json::to_string(interrupted)?.into()];
        let mut clause =
            |any: &Vec<Criterion>| Vec::from_iter(any.iter().map(|it| condition(it, &mut values))).join(" OR ");
        let conditions = String::from_iter(query.0.iter().map(|any| format!(" AND ({})", clause(any))));
        let query = format!(
            "WITH interrupted AS (SELECT runs.key FROM json_each(?2) JOIN runs ON runs.id = value)
             SELECT summary FROM runs WHERE key IN (
                 SELECT run FROM catalogue it WHERE true{conditions} ORDER BY run DESC LIMIT ?1)
             ORDER BY key DESC"
        );
        self.rows(&query, params_from_iter(values), |row| json(row, 0))
    }
}

/// What a person typed only ever goes into `values`.
fn condition(criterion: &Criterion, values: &mut Vec<Value>) -> String {
    let mut bind = |value: Value| {
        values.push(value);
        format!("?{}", values.len())
    };
    let has_word = |test: String| format!("EXISTS (SELECT 1 FROM words WHERE run = it.run AND {test})");
    match criterion {
        Criterion::Workflow(name) => format!("name = {}", bind(name.to_lowercase().into())),
        Criterion::State(state) => {
            format!("iif(run IN interrupted, 'interrupted', status) = {}", bind(state.to_string().into()))
        }
        Criterion::Started(Range { start, end }) => {
            format!("(created >= {} AND created < {})", bind(start.0.into()), bind(end.0.into()))
        }
        Criterion::Input { name, value } => {
            has_word(format!("is_input = 1 AND text = {}", bind(input_text(name, value).to_lowercase().into())))
        }
        Criterion::Text(text) => has_word(format!("instr(text, {})", bind(text.to_lowercase().into()))),
        Criterion::Among(runs) => {
            let ids = serde_json::Value::from_iter(runs.iter().map(RunId::as_str)).to_string();
            format!("run IN (SELECT runs.key FROM json_each({}) JOIN runs ON runs.id = value)", bind(ids.into()))
        }
    }
}

impl Writer<'_> {
    pub(super) fn catalogue(&self, run: i64, state: &RunState) -> Result<()> {
        let (header, name) = (&state.header, &state.plan.name);
        let row = params![run, name.to_lowercase(), state.status.to_string(), header.created_at.0];
        self.execute("INSERT INTO catalogue VALUES (?, ?, ?, ?)", row)?;
        let kind = header.source.as_ref().map(|_| header.kind.to_string()).unwrap_or_default();
        self.add_words(run, &format!("{name} {} {kind}", header.id))?;
        for (name, value) in &state.plan.inputs {
            let text = input_text(name, &as_text(value)).to_lowercase();
            self.execute("INSERT OR IGNORE INTO words VALUES (?, 1, ?)", params![run, text])?;
        }
        Ok(())
    }

    pub(super) fn catalogue_events(&self, run: i64, state: &RunState, events: &[Recorded]) -> Result<()> {
        for Recorded { event, .. } in events {
            if let Event::RunPaused {} | Event::RunResumed { .. } | Event::RunFinished { .. } = event {
                self.execute("UPDATE catalogue SET status = ? WHERE run = ?", params![state.status.to_string(), run])?;
            }
            error_in(state, event).iter().try_for_each(|text| self.add_words(run, text))?;
        }
        Ok(())
    }

    pub(super) fn add_words(&self, run: i64, text: &str) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO words VALUES (?, 0, ?)", params![run, text.to_lowercase()])
    }
}

fn error_in(state: &RunState, event: &Event) -> Option<String> {
    let told = |task, Failure { message, stderr, .. }: &Failure| {
        let stderr = stderr.as_deref().unwrap_or_default();
        let tail = &stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(FOUND_BYTES))..];
        format!("{} {}\n{tail}", state.plan.tasks.name_to_show(&state.plan.tasks[task]), start_of(message))
    };
    match event {
        Event::TaskSettled { task, outcome: Outcome::Failed(failure) }
        | Event::OutcomeHeld { task, outcome: Outcome::Failed(failure) } => Some(told(*task, failure)),
        // An effect that ends in doubt leaves its task waiting, and not failed.
        Event::EffectEnded { effect, ending } => {
            let request = &state.effect(*effect).filter(|it| it.is_uncertain())?.request;
            Some(told(request.task, &ending.failure()?))
        }
        Event::RunFinished { error, .. } if state.failed.is_empty() => {
            error.as_deref().map(start_of).map(str::to_owned)
        }
        _ => None,
    }
}

fn input_text(name: &str, value: &str) -> String {
    format!("{name}={}", start_of(value))
}

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(FOUND_BYTES)]
}
