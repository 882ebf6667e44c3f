//! What to confirm for the verbs that take a run on or stop it: resume, cancel, fork, replay and kill.

use std::collections::BTreeSet;

use super::choice::{Choice, Opening, Reason, Said};
use crate::console::describe::sheets;
use crate::console::look::Role;
use crate::console::shell::{Afterwards, Destination, Done};
use crate::console::widget::Sheet;
use crate::ops::{self, Stopping, Store};
use crate::run::rules::dependence::Excuses;
use crate::run::{EffectId, RunId, RunState, TaskStatus};
use crate::view::{RunView, Tally, some_of};

pub fn resume(store: &Store, run: RunId) -> ops::Result<Opening> {
    let state = store.load(&run)?;
    let meaning = "The same run goes on, by the plan that it stored. Nothing that is done runs again.";
    let changed = store.changed_for_resume(&state, &mut Excuses::default())?;
    let (line, warning) =
        (store.command("resume").arg(&run).each("--unrelated", &changed), changed_variables(&changed));
    let mut choice =
        Choice::new("resume", meaning, line, move |store, _| Done::watching(store, store.resume(&run, &changed)?));
    warning.into_iter().for_each(|warning| choice.detail.warning(warning));
    if !store.uncertain_effects(&state)?.is_empty() {
        choice.detail.warning("A task whose effect is uncertain goes on waiting until it is reconciled.");
    }
    choice.detail.tell(|it| it.mutations(&state.plan, state.left_to_do().map(|(_, task)| task)));
    write_tasks(&mut choice.detail, &state);
    Opening::choose(sheets::run_name(&state), vec![choice])
}

/// Whoever confirms after reading this says that the variables are unrelated.
pub fn changed_variables(names: &BTreeSet<String>) -> Option<String> {
    names.first().map(|_| {
        format!(
            "Not as the run had it: {}. Go on only if that does not matter, since this could act on another target.",
            some_of(names)
        )
    })
}

pub fn cancel(store: &Store, run: &RunId, afterwards: Afterwards) -> ops::Result<Opening> {
    let state = store.load(run)?;
    let choice = |verb, meaning: &str, stopping| {
        let line = store.command("cancel").arg(run).args((stopping == Stopping::Kill).then_some("--kill"));
        let run = run.clone();
        let mut choice = Choice::new(verb, meaning, line, move |store, said| {
            store.cancel(&run, stopping, said.reason.as_deref())?.map(|idle| idle.detach(store)).transpose()?;
            let next = (afterwards == Afterwards::Watch).then(|| Destination::Run(run.clone()));
            Ok(Done { next, ..Done::saying("the run is stopping") })
        });
        write_tasks(&mut choice.detail, &state);
        Choice { reason: Reason::OnRequest, ..choice }
    };
    let mut choices =
        vec![choice("cancel", "Nothing new starts. Running tasks finish, and the rest are skipped.", Stopping::Drain)];
    if !state.in_flight.is_empty() {
        choices.push(choice(
            "kill",
            "Running commands are ended too. A mutation cut short becomes uncertain.",
            Stopping::Kill,
        ));
    }
    Opening::choose(sheets::run_name(&state), choices)
}

pub fn kill(store: &Store, id: EffectId) -> ops::Result<Opening> {
    let state = store.load(&id.run)?;
    let run = RunView::of(store, &state)?;
    let detail = state.effect(id.number).map(|it| run.effect((id.number, it)).describe()).unwrap_or_default().into();
    let meaning = "The command and all its processes are ended. What it has done so far stays done.";
    let choice = Choice::new("kill", meaning, store.command("effects kill").arg(&id), move |store, _| {
        store.kill_effect(&id).map(|()| Done::saying("the command is gone"))
    });
    Opening::choose(sheets::run_name(&state), vec![Choice { detail, ..choice }])
}

pub fn fork(store: &Store, run: RunId) -> ops::Result<Opening> {
    let (plan, state) = (store.plan_fork(&run)?, store.load(&run)?);
    let (subject, tasks) = (sheets::run_name(&state), &state.plan.tasks);
    let meaning = "Everything runs again, on purpose, as a new lineage. Nothing is reused.";
    let line = store.command("fork").arg(&run);
    let mut choice = Choice::new("fork", meaning, line, move |store, Said { reason, .. }| {
        Done::watching(store, store.fork(&run, reason.as_deref())?)
    });

    if !plan.repeated_tasks.is_empty() {
        choice.reason = Reason::Required;
        let repeated = Tally::of_ids(tasks, &plan.repeated_tasks).in_full();
        choice.detail.warning(format!("It repeats the mutations of {repeated}."));
    }
    choice.detail.fact("Runs", Role::Fresh.say(Tally::of_ids(tasks, &plan.rerun_tasks).to_string()));
    choice.obstacle = plan
        .uncertain_effects
        .first()
        .map(|effect| format!("Reconcile effect {effect} first: nobody knows whether it happened."));
    Opening::choose(subject, vec![choice])
}

pub fn replay(store: &Store, run: RunId) -> ops::Result<Opening> {
    let subject = sheets::run_name(&store.load(&run)?);
    let meaning = "A new run gets the same outcomes from the record. Nothing runs, and no file is written.";
    let choice = Choice::new("replay", meaning, store.command("replay").arg(&run), move |store, _| {
        let id = store.replay(&run)?.header.id;
        Ok(Done { next: Some(Destination::Run(id.clone())), ..Done::saying(format!("replayed as {id}")) })
    });
    Opening::choose(subject, vec![choice])
}

fn write_tasks(sheet: &mut Sheet, run: &RunState) {
    for (label, status) in
        [("Under way", TaskStatus::Running), ("Waiting", TaskStatus::Waiting), ("To start", TaskStatus::Pending)]
    {
        let tasks = run.tasks().filter(|(_, task, it)| it.status() == status && !task.is_scaffold());
        let names = Tally::of(&run.plan.tasks, tasks.map(|(_, task, _)| task));
        if !names.is_empty() {
            sheet.fact(label, names.to_string());
        }
    }
}
