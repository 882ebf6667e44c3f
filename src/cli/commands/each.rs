//! One decision on each of several ids. Each has its own record and its own guard, and one refusal stops no other.

use indexmap::IndexMap;
use indexmap::map::Entry;
use serde_json::{Value, json};

use crate::cli::output::{CommandContext, Exit};
use crate::cli::page::Printout;
use crate::ops::Result;
use crate::run::{RunId, RunState};
use crate::view::{RunView, count};

/// Past this many, those that were recorded are only counted.
const LISTED: usize = 10;

/// `decide` gives a decision as JSON and in words. One id is reported as `kind`, and several as a list of those.
pub fn decide<Id>(
    cx: &CommandContext,
    kind: &str,
    names: &[String],
    find: impl Fn(&str) -> Result<(RunId, Id)>,
    decide: impl Fn(&mut RunState, &Id) -> Result<(Value, String)>,
    next: impl Fn(&mut Printout<'_>, RunView<'_>),
) -> Result<Exit> {
    let (mut states, mut recorded, mut refused) = (IndexMap::<RunId, RunState>::new(), Vec::new(), Vec::new());
    for name in indexmap::IndexSet::<&String>::from_iter(names) {
        let decided = find(name).and_then(|(run, id)| match states.entry(run) {
            Entry::Occupied(known) => decide(known.into_mut(), &id),
            Entry::Vacant(place) => {
                let state = cx.store.load(place.key())?;
                decide(place.insert(state), &id)
            }
        });
        match decided {
            Ok(decided) => recorded.push(decided),
            Err(error) if names.len() == 1 => return Err(error),
            Err(error) => refused.push((name, error)),
        }
    }
    let runs = states.values().map(|state| RunView::of(&cx.store, state)).collect::<Result<Vec<_>>>()?;
    let refusals = refused.iter().map(|(name, error)| {
        json!({ "id": name, "code": error.code(), "message": error.to_string(), "hint": cx.store.spell(&error.hint()) })
    });
    let (kind, data) = match &recorded[..] {
        [(only, _)] if names.len() == 1 => (kind.to_owned(), only.clone()),
        all => {
            let all = Value::from_iter(all.iter().map(|(data, _)| data.clone()));
            (format!("{kind}List"), json!({ "recorded": all, "refused": Value::from_iter(refusals) }))
        }
    };
    cx.report(&kind, data, |page| {
        match recorded.len() {
            1..=LISTED => recorded.iter().for_each(|(_, words)| page.line(words)),
            many => page.line(format_args!("Recorded {}.", count(many, "decision"))),
        }
        for (name, error) in &refused {
            page.line(format_args!("Not {name}: {error} ({})", cx.store.spell(&error.hint())));
        }
        runs.iter().for_each(|run| next(page, *run));
    })?;
    Ok(refused.first().map_or(Exit::Done, |(_, error)| error.into()))
}
