//! What the workflow's other lineages hold against a run that is about to be created or resumed.

use std::collections::{BTreeSet, HashMap};

use super::gone::GoneTask;
use super::job::JobState;
use super::mutation::Mutation;
use super::obstacle::Stopped;
use super::precedent::{OpenRun, Precedent, Tie};
use super::rule::{Asker, Permit, Proposed, Question, permit};
use crate::run::facts::{EffectId, Remedy, RunId};
use crate::run::state::RunState;
use crate::workflow::{TaskId, TaskIx};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Elsewhere {
    /// By the identity of the task.
    pub precedents: HashMap<TaskId, Vec<Precedent>>,
    /// Newest first, without those that an operator has passed with `--again`.
    pub unfinished: Vec<OpenRun>,
    pub gone: Vec<GoneTask>,
    /// The effects whose results the lineage took by a business key, and that have since been compensated.
    pub undone: BTreeSet<EffectId>,
}

impl Elsewhere {
    /// Asks the guard whether a task may execute, with `lineage` as what its own lineage has done.
    pub fn permit(&self, state: &RunState, task: TaskIx, lineage: impl IntoIterator<Item = Mutation>) -> Permit {
        let definition = &state.plan.tasks[task];
        let may_repeat = state.header.may_repeat(&definition.id);
        let question = Question { asker: Asker::Plan, proposed: Proposed::Task(&state.plan, definition), may_repeat };
        let own = lineage.into_iter().map(|past| past.tied(Tie::Lineage));
        let unfinished = self.unfinished.iter().filter(|other| is_same_job(state, task, other));
        permit(question, own.chain(self.of(state, task).iter().cloned()), unfinished)
    }

    /// The first of `executing` that may not.
    pub fn first_stopped(&self, state: &RunState, executing: &[TaskIx]) -> Option<Stopped> {
        let blocked = executing.iter().filter_map(|task| Some((self.permit(state, *task, []).obstacle()?, *task)));
        // `--again` is no way past a run that has an effect in doubt, so that effect is the one to name.
        let stopped = blocked.map(|(obstacle, task)| {
            let id = &state.plan.tasks.id_to_show(&state.plan.tasks[task]);
            let mut remedies = obstacle.remedies(id);
            remedies.retain(|remedy| *remedy != Remedy::Again || self.lets_again_pass(state, task));
            Stopped { task: id.clone(), code: obstacle.code(), cause: obstacle.cause(id), remedies }
        });
        let mut stopped: Vec<Stopped> = stopped.collect();
        let is_final = stopped.iter().position(|it| !it.remedies.contains(&Remedy::Again));
        let first = (!stopped.is_empty()).then(|| stopped.swap_remove(is_final.unwrap_or(0)));
        first.or_else(|| self.renamed(state, executing).next())
    }

    /// Whether a task could execute if the operator said `--again`.
    pub fn lets_again_pass(&self, state: &RunState, task: TaskIx) -> bool {
        let lifted = self.of(state, task).iter().cloned().map(|mut precedent| {
            if let Tie::Job { is_lifted, .. } = &mut precedent.tie {
                *is_lifted = true;
            }
            precedent
        });
        let question = Question::new(Asker::Plan, Proposed::Task(&state.plan, &state.plan.tasks[task]));
        permit(question, lifted, []).obstacle().is_none()
    }

    /// For each task that is gone, a new one among `executing` that may be the same work under another name.
    pub fn renamed<'a>(&'a self, state: &'a RunState, executing: &'a [TaskIx]) -> impl Iterator<Item = Stopped> + 'a {
        let unwaived = self.gone.iter().filter(|gone| !state.header.waived.contains(&gone.change.name));
        unwaived.filter_map(|gone| executing.iter().find_map(|task| gone.heir(state, *task)))
    }

    /// The runs with open jobs that `--again` would pass.
    pub fn open_runs(&self) -> BTreeSet<RunId> {
        let is_open = |it: &&Precedent| matches!(it.tie, Tie::Job { state: JobState::Open, .. });
        self.precedents.values().flatten().filter(is_open).map(|it| it.past.effect.run.clone()).collect()
    }

    fn of(&self, state: &RunState, task: TaskIx) -> &[Precedent] {
        self.precedents.get(state.plan.tasks[task].identity()).map_or(&[], Vec::as_slice)
    }
}

/// An item is the same job in any list that has it. That holds whatever its task is called there.
fn is_same_job(state: &RunState, task: TaskIx, other: &OpenRun) -> bool {
    let (plan, read) = (&state.plan, &state.inputs_read);
    let agrees = |name: &String| other.inputs.get(name).is_none_or(|value| read.values.get(name) == Some(value));
    let parents = std::iter::successors(plan.tasks[task].origin.as_deref(), |origin| {
        plan.tasks[plan.tasks.find(origin.parent.as_str())?].origin.as_deref()
    });
    let mut listed = parents.filter_map(|origin| plan.listed_from.get(&origin.parent)).flatten();
    let is_listed_there = || other.items.contains(&plan.tasks.written(&plan.tasks[task]).item);
    read.by(task).iter().all(agrees) && (listed.all(agrees) || is_listed_there())
}
