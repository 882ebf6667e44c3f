//! `inspect`.

use crate::cli::output::{CommandContext, Exit};
use crate::cli::views;
use crate::cli::views::run::Rows;
use crate::ops::Result;
use crate::run::rules::budget::{self, Meter};
use crate::view::{Description, RunView, local_time, note_json, some_of, spending};

pub fn inspect(cx: &CommandContext, run: &str, rows: Rows) -> Result<Exit> {
    let state = cx.run(run)?;
    let run = RunView::of(&cx.store, &state)?;
    let children =
        cx.store.children(&state.header.id)?.into_iter().map(|child| Ok((child.clone(), cx.store.load(&child.id)?)));
    let children = children.collect::<Result<Vec<_>>>()?;
    let notes = cx.store.notes(&state.header.id)?;
    let own_notes = notes.iter().filter(|note| note.run_id == state.header.id);
    let mut data = cx.wants_json().then(|| run.json(&children));
    data.iter_mut().for_each(|data| data["notes"] = own_notes.clone().map(note_json).collect());
    let mut overview = Description::of_the_stakes(&cx.store, &[run])?;
    overview.run_notes(&notes);
    cx.report("RunInspection", data, |page| {
        views::run::headline(page, run);
        let again = if state.header.again { " as new work" } else { "" };
        page.line(format_args!("started {}{again} by {}", local_time(state.header.created_at), state.header.signed));
        state.header.slot.iter().for_each(|slot| page.line(format_args!("for the slot {}", local_time(*slot))));
        run.awaited_turn().iter().for_each(|why| page.line(format_args!("it {why}")));
        if !state.header.kept.is_empty() {
            page.line(format_args!("kept as they were: {}", some_of(&state.header.kept)));
        }
        if !state.header.unrelated.is_empty() {
            page.line(format_args!("said to be unrelated: {}", some_of(state.header.unrelated.values().flatten())));
        }
        for (child, _) in &children {
            page.line(format_args!("followed by {} {}, {}", child.kind, child.id, child.status))
        }

        page.describe(&overview);
        views::run::tasks(page, run, rows);
        page.describe(&run.history());
        if state.spent.provider_requests > 0 {
            page.heading(format_args!("{} requests, {}", state.spent.provider_requests, spending(&state.spent.usage)));
        }
        for Meter { name, used, limit } in budget::meters(&state, state.updated_at) {
            page.quote(format_args!("{name}: {used} of {limit}"));
        }
        views::run::ending(page, &state);
        page.next_for(run);
    })
}
