//! Plans the undoing of what a run did: each task's undo step, latest first, as a linked run of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use super::options::means;
use super::teardown::teardowns;
use crate::run::guard::{Asker, Obstacle, Proposed, Question, RepeatRisk};
use crate::run::rules::job::{lock_name, map_templates, render_arguments, render_command};
use crate::run::rules::scope::TaskScope;
use crate::run::{EffectId, EffectOutcome, History, Mutation, NextStep, Refusal, RunState};
use crate::workflow::schema::{ApprovalMode, Asking, OnRunFailure, Safety};
use crate::workflow::template::{Reading, TemplateError};
use crate::workflow::{Ask, Command, Plan, Problem, Task, TaskId, TaskIx, Work, template};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Undoing {
    /// By the steps that the workflow declares.
    Declared,
    /// An operator has undone it by hand, and gives this reason.
    Manual(String),
}

#[derive(Clone, Debug)]
pub struct CompensationPlan {
    /// One task for each step, each needing the one before.
    pub plan: Plan,
    pub undoes: BTreeMap<TaskId, Vec<EffectId>>,
    /// The tasks that mutated something and declare no undo step.
    pub undeclared: Vec<TaskId>,
}

fn undo_id(task: &TaskId) -> TaskId {
    (&format!("compensate--{task}")).into()
}

/// Covers the effects behind the run's results, those of reused tasks included. `history` holds the whole lineage.
pub fn plan_compensation(
    source: &RunState,
    history: &History,
    only: Option<&str>,
    undoing: &Undoing,
) -> Result<CompensationPlan, Refusal> {
    let mut tasks: Vec<_> =
        source.listed_tasks().filter(|(_, task, _)| only.is_none_or(|name| means(name, task))).collect();
    if let (Some(name), true) = (only, tasks.is_empty()) {
        let problem = Problem::unknown("task", name, source.plan.tasks.ids());
        return Err(Refusal::input("unknown_task", problem.message, problem.hint));
    }
    tasks.sort_by_key(|(ix, _, run)| (run.ended_at.is_none(), run.ended_at, *ix));
    let mut compensation =
        CompensationPlan { plan: empty_plan(&source.plan), undoes: BTreeMap::new(), undeclared: Vec::new() };
    // What a clean-up has taken down is undone already, unless it is asked for by name.
    let finished = teardowns(source, &source.plan).into_iter().filter(|it| it.has_succeeded && only.is_none());
    let taken_down: BTreeSet<TaskIx> = finished.filter_map(|it| it.undone).flatten().collect();
    tasks.retain(|(task, ..)| !taken_down.contains(task));
    for (ix, task, _) in tasks.into_iter().rev() {
        let mut mutations = history.behind(source, ix);
        // A command that was declared harmless is undone only if it is asked for by name.
        mutations.retain(|it| it.safety != Safety::None || only.is_some());
        let applied: Vec<EffectId> =
            mutations.iter().filter(|it| it.outcome == EffectOutcome::Applied).map(|it| it.effect.clone()).collect();
        if task.undo.is_none() && *undoing == Undoing::Declared {
            compensation.undeclared.extend((!applied.is_empty()).then(|| task.id.clone()));
            continue;
        }
        check_certain(history, &mutations, &task.id, &applied, undoing)?;
        if !applied.is_empty() {
            let mut step = undo_step(source, ix, undoing)?;
            step.needs.extend(compensation.plan.tasks.len().checked_sub(1).map(TaskIx::new));
            compensation.undoes.insert(step.id.clone(), applied);
            compensation.plan.tasks.push(step);
        }
    }
    Ok(compensation)
}

/// Undoing is a mutation too: nothing in doubt is undone, and nothing is undone twice.
fn check_certain(
    history: &History,
    mutations: &[&Mutation],
    task: &TaskId,
    applied: &[EffectId],
    undoing: &Undoing,
) -> Result<(), Refusal> {
    let attempts = applied.iter().flat_map(|effect| history.undoing(effect)).cloned();
    let obstacle = Question::new(Asker::Undo, Proposed::Same).given(attempts).obstacle();
    let mut related = mutations.iter().copied().chain(obstacle.as_ref().and_then(Obstacle::past));
    if let Some((message, effect)) = related.find_map(|it| Some((it.doubt()?, &it.effect))) {
        let hint = NextStep::InspectEffect { effect: effect.clone() };
        return Err(Refusal::safety("unreconciled_effect", message, hint));
    }

    let Some((obstacle, effect)) = obstacle.as_ref().zip(applied.first()) else { return Ok(()) };
    Err(match obstacle.effect().zip(obstacle.risk()) {
        Some((undo, RepeatRisk::Partial)) => Refusal::safety(
            "unreconciled_effect",
            format!("effect {undo} failed, and nobody knows whether it undid `{task}`"),
            NextStep::Reconcile { effect: undo.clone(), probed: None },
        ),
        // What an agent's tool did to undo it is for a person to confirm.
        Some(_) if *undoing != Undoing::Declared => return Ok(()),
        Some((undo, _)) => Refusal::safety(
            "already_undone",
            format!("effect {undo} has already undone `{task}`"),
            NextStep::CompensateByHand { run: effect.run.clone(), task: task.clone() }.within("record that with {}"),
        ),
        None => return Ok(()),
    })
}

fn empty_plan(source: &Plan) -> Plan {
    let mut plan = source.clone().without_tasks();
    plan.compensation.on_failure = OnRunFailure::Manual;
    if plan.compensation.approval == Asking::Never {
        plan.policy.approval = ApprovalMode::Never;
    }
    plan
}

fn undo_step(source: &RunState, ix: TaskIx, undoing: &Undoing) -> Result<Task, Refusal> {
    let task = &source.plan.tasks[ix];
    let undo = match (undoing, &task.undo) {
        (Undoing::Declared, Some(undo)) => undo,
        (Undoing::Manual(reason), _) => return Ok(Task::new(undo_id(&task.id), Work::Manual(reason.clone()))),
        (Undoing::Declared, None) => unreachable!("a task without an undo step is listed as undeclared"),
    };
    // Later tasks may have written over what this one read.
    let memory = source.memory.clone().into_iter().chain(source.task(ix).memory.clone()).collect();
    let work = TaskScope::new(source, ix, &memory).and_then(|scope| freeze(&undo.work, &scope)).map_err(|error| {
        let by_hand = NextStep::CompensateByHand { run: source.header.id.clone(), task: task.id.clone() };
        let hint = by_hand.within("undo it by hand, then {}");
        Refusal::safety("undo_does_not_render", format!("the undo step of `{}`: {error}", task.id), hint)
    })?;
    let approval = Some(source.plan.compensation.approval).filter(|asking| *asking == Asking::Always);
    let lock = task.lock.as_ref().and_then(|it| lock_name(it, &TaskScope::new(source, ix, &memory).ok()?).ok());
    Ok(Task {
        lock: lock.as_deref().map(template::escape),
        retry: undo.retry,
        timeout_seconds: undo.timeout_seconds,
        approval,
        ..Task::new(undo_id(&task.id), work)
    })
}

/// Renders work against the source run, and escapes the result, so that the new run takes it as data.
fn freeze(work: &Work, scope: &TaskScope<'_>) -> Result<Work, TemplateError> {
    Ok(match work {
        Work::Command(command) => {
            let Ok(frozen) =
                map_templates(&render_command(command, scope)?, |text| Ok::<_, Infallible>(template::escape(text)));
            // A second refund is as bad as a second charge, so an undo that fails is in doubt unless it says otherwise.
            let safety = if frozen.safety == Safety::Undeclared { Safety::Once } else { frozen.safety };
            Work::Command(Command { safety, ..frozen }.into())
        }
        Work::Builtin(action, with) => {
            let with = render_arguments(*action, with, scope)?;
            Work::Builtin(*action, with.into_iter().map(|(key, it)| (key, template::escape_value(&it))).collect())
        }
        Work::Agent(ask) => Work::Agent(Box::new(Ask {
            prompt: template::escape_value(&Reading::Exact.value(&ask.prompt, scope)?),
            ..(**ask).clone()
        })),
        other => other.clone(),
    })
}
