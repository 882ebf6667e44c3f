//! What to confirm for a note on a run, or on its selected task.

use std::sync::Arc;

use super::choice::{Choice, Opening};
use crate::console::describe::sheets;
use crate::console::shell::{Done, SelectedTask};
use crate::console::widget::Form;
use crate::ops::{self, Store};
use crate::workflow::TaskIx;
use crate::workflow::declared::Declared;
use crate::workflow::schema::{InputSpec, InputType};

const NOTE: &str = "Note";

pub fn note(store: &Store, SelectedTask { run, task }: &SelectedTask) -> ops::Result<Opening> {
    let state = Arc::new(store.load(run)?);
    let choice = |task: Option<TaskIx>| {
        let (state, name) = (Arc::clone(&state), task.map(|task| state.plan.tasks[task].name()));
        let line = store.command("note").arg(run).each("--task", &name);
        let meaning = if task.is_some() {
            "The note is about this task alone."
        } else {
            "The note is kept with your name, and shows in the overview and in the report."
        };
        let write = Choice::new("write it down", meaning, line, move |store, said| {
            store.note(&state, task, said.values.get(NOTE).map_or("", String::as_str)).map(|_| Done::saying("noted"))
        });
        let about = Some("What others should know".to_owned());
        let text = InputSpec {
            kind: Some(InputType::String),
            required: Some(true),
            description: about,
            ..InputSpec::default()
        };
        Choice {
            name: format!("on {}", name.as_deref().unwrap_or("the run")),
            values: Form::of_fields(&Declared::from([(NOTE.to_owned(), text)])),
            typed: |line, values| line.args(values.into_values()),
            ..write
        }
    };
    let task = task.as_ref().and_then(|task| state.plan.tasks.find(task.as_str()));
    Opening::choose(sheets::run_name(&state), [None].into_iter().chain(task.map(Some)).map(choice).collect())
}
