//! A run in brief. It is stored beside the run at every commit, so that lists read no events.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::run::{Alert, Attention, Blocker, Counts, Lineage, RunId, RunKind, RunState, RunStatus, Time};
use crate::workflow::schema::record;
use crate::workflow::spelling::spelling_of;
use crate::workflow::template::as_text;

/// The characters of an input that a summary keeps.
const LABEL_CHARS: usize = 48;
/// A longer list is only counted.
const LISTED_ITEMS: usize = 4;

record! {
    pub struct Summary {
        pub id: RunId,
        pub name: String,
        pub kind: RunKind,
        pub source: Option<RunId>,
        pub lineage: Lineage,
        pub status: RunStatus,
        pub counts: Counts,
        pub created_at: Time,
        pub updated_at: Time,
        pub ended_at: Option<Time>,
        pub attention: Option<Attention>,
        /// While it runs: what it would need if its owner died.
        pub if_interrupted: Option<Attention>,
        /// While it runs: the id of the alert that its owner's death would call for.
        pub alert_if_interrupted: Option<String>,
        /// While it is paused: when the first of its waits times out.
        pub due: Option<Time>,
        pub slot: Option<Time>,
        /// The start of each input, those that were given first.
        pub inputs: IndexMap<String, String>,
        /// How long it had run by `updated_at`.
        #[serde(default)]
        pub millis: u64,
        /// While it runs with no task at work: what it waits for.
        pub awaits: Option<Awaited>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    Lock(String),
    Signal(String),
    Time(Time),
}

impl Summary {
    /// How long it has run, without the time that it spent paused or interrupted.
    pub fn millis_at(&self, now: Time) -> u64 {
        self.millis + if self.status == RunStatus::Running { now.millis_since(self.updated_at) } else { 0 }
    }

    pub fn of(state: &RunState) -> Self {
        let header = &state.header;
        Self {
            id: header.id.clone(),
            name: state.plan.name.clone(),
            kind: header.kind,
            source: header.source.clone(),
            lineage: header.lineage.clone(),
            status: state.status,
            counts: state.counts,
            created_at: header.created_at,
            updated_at: state.updated_at,
            ended_at: state.ended_at,
            attention: state.attention(),
            alert_if_interrupted: Alert::id_if_interrupted(state),
            due: (state.status == RunStatus::Paused)
                .then(|| state.waiting.iter().filter_map(|it| state.deadline(*it)).min())
                .flatten(),
            slot: header.slot,
            inputs: Self::inputs_of(state),
            millis: state.wall_millis(state.updated_at),
            awaits: awaited(state),
            if_interrupted: (state.status == RunStatus::Running).then(|| state.attention_if_interrupted()),
        }
    }

    pub fn inputs_of(state: &RunState) -> IndexMap<String, String> {
        let mut labels =
            IndexMap::from_iter(state.plan.inputs.iter().map(|(name, value)| (name.clone(), label(value))));
        labels.sort_by_key(|name, _| !state.header.given.contains_key(name));
        labels
    }
}

/// It costs the same however large the value is.
fn label(value: &Value) -> String {
    let cut = |text: &str| {
        let line = text.chars().take(LABEL_CHARS).map(|it| if it.is_control() { ' ' } else { it });
        line.chain(text.chars().nth(LABEL_CHARS).map(|_| '…')).collect()
    };
    match value {
        Value::String(text) => cut(spelling_of(value).unwrap_or(text)),
        Value::Array(items) if items.len() <= LISTED_ITEMS => cut(&Vec::from_iter(items.iter().map(label)).join(",")),
        Value::Array(items) => format!("[{} items]", items.len()),
        Value::Object(fields) => {
            let fields = fields.iter().take(LISTED_ITEMS).map(|(name, value)| format!("{name}:{}", label(value)));
            cut(&Vec::from_iter(fields).join(","))
        }
        other => cut(&as_text(other)),
    }
}

fn awaited(state: &RunState) -> Option<Awaited> {
    if state.awaits_turn() {
        return state.header.lock.clone().map(Awaited::Lock);
    }
    let first = state.waiting.first().filter(|_| state.status == RunStatus::Running && state.counts.running == 0)?;
    match state.task(*first).blocked.clone()? {
        Blocker::Lock { name, .. } => Some(Awaited::Lock(name)),
        Blocker::Wait { signal, until, .. } => signal.map(Awaited::Signal).or(until.map(Awaited::Time)),
        _ => None,
    }
}
