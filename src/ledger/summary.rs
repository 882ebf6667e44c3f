//! A run in one row, so that lists and the inbox never fold events.

use crate::{
    run::{Attention, Counts, Lineage, RunId, RunKind, RunState, RunStatus, Time},
    workflow::schema::record,
};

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
    }
}

impl Summary {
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
            if_interrupted: (state.status == RunStatus::Running).then(|| state.attention_if_interrupted()),
        }
    }
}
