//! The clean-ups that have run in one run, and what each says that it has taken down.

use std::collections::{BTreeMap, HashMap};

use super::planner::{may_mutate, reaches_out};
use crate::run::{RunId, RunState};
use crate::workflow::schema::Trigger;
use crate::workflow::{Plan, TaskIx};

/// One task of the file, with all that it was expanded to. Its tasks are those of its run.
pub struct Teardown {
    /// Its id in the file.
    pub name: String,
    pub tasks: Vec<TaskIx>,
    /// The set-ups that it says it undoes, and that have not been done anew since. `None` if it does not say.
    pub undone: Option<Vec<TaskIx>>,
    /// It runs however its needs end.
    pub is_always: bool,
    /// Every one of its tasks did.
    pub has_succeeded: bool,
    /// The run that executed it, which is an earlier one if it was carried over.
    pub run: RunId,
}

/// A name, what it says that it undoes, and whether it always runs.
type Key = (String, Option<Vec<String>>, bool);

/// `undoes` is read from `corrected`, for each task that is still there.
pub fn teardowns(state: &RunState, corrected: &Plan) -> Vec<Teardown> {
    let mut groups = BTreeMap::<Key, Vec<TaskIx>>::new();
    let mut by_name = HashMap::<&str, Vec<TaskIx>>::new();
    for (old, then) in state.plan.tasks.iter().filter(|(_, task)| reaches_out(task) && !task.is_scaffold()) {
        let (plan, task) =
            corrected.tasks.counterpart(then.identity()).map_or((&*state.plan, old), |it| (corrected, it));
        for named in plan.tasks.and_parents(&plan.tasks[task]) {
            by_name.entry(named.id.as_str()).or_default().push(old);
        }
        let always = state.plan.tasks.and_calls(old).find(|it| it.trigger == Some(Trigger::Always));
        let key = match plan.tasks.and_calls(task).find_map(|it| Some((it, it.undoes.as_ref()?))) {
            Some((declaring, names)) => {
                let prefix = declaring.namespace.as_ref().map_or("", |namespace| &namespace.task_prefix);
                (plan.tasks.written(declaring).id, Some(names.iter().map(|name| format!("{prefix}{name}")).collect()))
            }
            None if let Some(always) = always.filter(|_| may_mutate(plan, &plan.tasks[task])) => {
                (state.plan.tasks.written(always).id, None)
            }
            None => continue,
        };
        groups.entry((key.0, key.1, always.is_some())).or_default().push(old);
    }
    let teardown = |((name, undoes, is_always), tasks): (Key, Vec<TaskIx>)| {
        let has_started = |task: &&TaskIx| state.effects_of(**task).any(|(_, it)| it.started_at.is_some());
        let last = state.task(*tasks.iter().rfind(|task| has_started(task) || state.task(**task).success().is_some())?);
        let run = last.provenance.as_ref().map_or(&state.header.id, |it| &it.run).clone();
        let is_down = |task: &TaskIx| {
            let is_done_anew = state.header.taken_down.get(state.plan.tasks[*task].identity()) == Some(&run);
            state.task(*task).turn < last.turn && !is_done_anew
        };
        let named = |names: Vec<String>| {
            names.iter().filter_map(|name| by_name.get(name.as_str())).flatten().copied().filter(is_down).collect()
        };
        let has_succeeded = tasks.iter().all(|task| state.task(*task).success().is_some());
        Some(Teardown { name, undone: undoes.map(named), is_always, has_succeeded, run, tasks })
    };
    groups.into_iter().filter_map(teardown).collect()
}
