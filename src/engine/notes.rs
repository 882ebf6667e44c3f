//! Takes a run's notes, and holds the variables of this process against them.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use super::clock::now;
use super::performer::{log_paths, site};
use crate::effects::{FilesIn, Look};
use crate::ledger::{Layout, Ledger, LedgerError, NoteParts};
use crate::repair::Span;
use crate::run::rules::dependence::{Excuses, named_in, variables_of};
use crate::run::{Call, Effect, Ending, Invocation, Marks, Note, Phase, RunState, Time};

/// The workspace and the variables as they are now, for a run that is about to get an owner. `past` are the runs that
/// it goes on from, and `earlier` their latest note.
pub fn look(
    ledger: &Ledger,
    state: &RunState,
    past: &[&RunState],
    earlier: Option<&Note>,
    mut named: BTreeSet<String>,
) -> Result<Note, LedgerError> {
    let (site, key, files) = (site(state), ledger.digest_key()?, files_of(ledger.layout(), state));
    let of_workspace =
        earlier.map_or_else(|| ledger.latest_note_of(&site.workspace), |_| Ok(None))?.unwrap_or_default();
    named.extend(
        past.iter().flat_map(|run| named_in(run, &files)).chain(earlier.into_iter().flat_map(|it| it.named.clone())),
    );
    let spans = past.iter().flat_map(|run| spans(ledger.layout(), run));
    let made = LazyCell::new(|| earlier.map(|_| made_by_runs(ledger, &site.workspace)).unwrap_or_default());
    let look = Look {
        site: &site,
        now: now(),
        key: &key,
        left_out: files.left_out,
        named,
        earlier: earlier.unwrap_or(&of_workspace),
        busy_until: spans.map(|span| span.end).max().filter(|_| earlier.is_some_and(|it| !it.is_stop)),
        is_blind: earlier.is_some_and(|it| it.is_blind),
        is_made_elsewhere: &|path, marks| made.get(path) == Some(&marks),
    };
    Ok(Note { variables: site.variables(&key), ..look.note() })
}

/// The files that runs have made in a workspace, as the latest of those runs left them.
pub fn made_by_runs(ledger: &Ledger, workspace: &Path) -> HashMap<String, Marks> {
    let latest = ledger.latest_note_of(workspace).ok().flatten().unwrap_or_default();
    latest.files.files().filter(|(_, it)| it.is_made).map(|(path, it)| (path.to_owned(), it.marks)).collect()
}

pub fn files_of(layout: &Layout, state: &RunState) -> FilesIn {
    let left_out = layout.own_paths().into_iter().chain(state.header.registry.clone()).collect();
    FilesIn::new(state.header.workspace.clone(), left_out)
}

/// As [`look`], going on from the run's own latest note.
pub fn look_again(ledger: &Ledger, state: &RunState) -> Result<Note, LedgerError> {
    let earlier = ledger.notes(&[&state.header.id], NoteParts::All)?.pop();
    look(ledger, state, &[state], earlier.as_ref(), BTreeSet::new())
}

/// A repair does without this note, so a failure to take it is no failure of the run.
pub fn note_stop(ledger: &Ledger, state: &RunState) {
    let noted = look_again(ledger, state).and_then(|note| {
        let writer = ledger.write()?;
        writer.add_note(&state.header, &Note { is_stop: true, variables: Default::default(), ..note })?;
        writer.commit()
    });
    if let Err(error) = noted {
        tracing::warn!(%error, "the workspace was not noted");
    }
}

/// When each call of a run could have changed files. One whose end nobody saw is taken to have ended at once.
pub fn spans<'a>(layout: &Layout, state: &'a RunState) -> Vec<Span<'a>> {
    let local = state.effects().filter(|(_, it)| {
        !matches!(it.request.call, Call::Model(_) | Call::Command(Invocation { headers: Some(_), .. }))
    });
    let span = |(number, effect): (_, &'a Effect)| {
        let start = effect.started_at?;
        let is_unseen = effect.phase == Phase::Started || effect.ending() == Some(&Ending::lost());
        let end = if is_unseen { log_paths(layout, &state.effect_id(number)).ended_at() } else { effect.ended_at };
        Some(Span {
            run: &state.header.id,
            start,
            end: end.unwrap_or(start),
            task: &state.plan.tasks[effect.request.task],
            call: &effect.request.call,
        })
    };
    local.filter_map(span).collect()
}

/// The variables that these calls depend on, and that are not as they were in `state` at each one's moment.
pub fn changed_variables(
    ledger: &Ledger,
    state: &RunState,
    calls: impl IntoIterator<Item = (Call, Option<Time>)>,
    excuses: &mut Excuses,
) -> Result<BTreeSet<String>, LedgerError> {
    let (notes, workspace) = (ledger.notes(&[&state.header.id], NoteParts::WithoutFiles)?, &state.header.workspace);
    let (current, files) = (site(state).variables(&ledger.digest_key()?), files_of(ledger.layout(), state));
    let secrets: BTreeSet<String> = state.secrets().iter().map(|secret| secret.name()).collect();
    let differing = |then: &Note| {
        // Whoever resumed the run with this very value has answered for it. A secret that was missing was of no use.
        let is_accepted = |name: &String| {
            let was_excused = |it: &Note| it.unrelated.values().any(|names| names.contains(name));
            notes.iter().any(|it| was_excused(it) && it.variables.get(name) == current.get(name))
                || (secrets.contains(name) && !then.variables.contains_key(name))
        };
        (then.at, then.differing(&current).into_iter().filter(|name| !is_accepted(name)).collect::<BTreeSet<_>>())
    };
    let differing: BTreeMap<_, _> = notes.iter().filter(|it| !it.is_stop).map(differing).collect();
    let mut changed = BTreeSet::new();
    for (call, at) in calls.into_iter().take_while(|_| differing.values().any(|names| !names.is_empty())) {
        let names = Note::in_force(&notes, at).and_then(|then| differing.get(&then.at));
        changed.extend(names.into_iter().flat_map(|names| variables_of(&call, names, workspace, &files)).cloned());
    }
    changed.retain(|name| !excuses.cover(name));
    Ok(changed)
}
