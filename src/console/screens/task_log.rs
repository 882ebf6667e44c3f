//! A task's log as the log reader takes it.

use crate::console::log::{Body, Section};
use crate::ops::{LogSection, LogSource, Store};
use crate::run::RunState;
use crate::workflow::TaskIx;

/// Does no I/O.
pub fn sections(store: &Store, run: &RunState, task: TaskIx) -> Vec<Section> {
    let section = |LogSection { title, source }| match source {
        LogSource::File(path) => Section { title, body: Body::File(path) },
        LogSource::Text(text) => Section { title, body: Body::Text(text.into()) },
    };
    store.log(run, task).into_iter().map(section).collect()
}
