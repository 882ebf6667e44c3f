//! Plans the undoing of what a run did: each task's undo step, latest first, as a linked run of its own.

use std::{collections::BTreeMap, convert::Infallible};

use serde_json::Value;

use super::options::means;
use crate::{
    run::{
        EffectId, EffectOutcome, Hint, History, Mutation, NextStep, Refusal, RunState,
        guard::{Asker, Proposed, Question, RepeatRisk},
        rules::{
            job::{map_templates, render_command},
            scope::TaskScope,
        },
    },
    workflow::{
        Ask, Command, Plan, Problem, Task, TaskId, TaskIx, Tasks, Work,
        schema::{ApprovalMode, Asking, OnRunFailure, Recovery, Safety},
        template::{self, TemplateError},
    },
};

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
    let mut tasks: Vec<_> = source.tasks().filter(|(_, task, _)| only.is_none_or(|name| means(name, task))).collect();
    if let (Some(name), true) = (only, tasks.is_empty()) {
        let problem = Problem::unknown("task", name, source.plan.tasks.ids());
        return Err(Refusal::input("unknown_task", problem.message, problem.hint));
    }
    tasks.sort_by_key(|(ix, _, run)| (run.ended_at.is_none(), run.ended_at, *ix));
    let mut compensation =
        CompensationPlan { plan: empty_plan(&source.plan), undoes: BTreeMap::new(), undeclared: Vec::new() };
    for (ix, task, _) in tasks.into_iter().rev() {
        let mut mutations = history.behind(source, ix);
        // A command that was declared harmless is undone only if it is asked for by name.
        mutations.retain(|it| it.safety != Safety::None || only.is_some());
        let applied: Vec<EffectId> =
            mutations.iter().filter(|it| it.standing == EffectOutcome::Applied).map(|it| it.effect.clone()).collect();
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
    let attempts: Vec<&Mutation> = applied.iter().flat_map(|effect| history.undoing(effect)).collect();
    if let Some((message, effect)) = mutations.iter().chain(&attempts).find_map(|it| Some((it.doubt()?, &it.effect))) {
        return Err(Refusal::safety(
            "unreconciled_effect",
            message,
            NextStep::InspectEffect { effect: effect.clone() },
        ));
    }
    let obstacle = Question::new(Asker::Undo, Proposed::Same).given(attempts.into_iter().cloned()).obstacle();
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
            Hint::new(
                "record that with {}",
                [NextStep::CompensateByHand { run: effect.run.clone(), task: task.clone() }],
            ),
        ),
        None => return Ok(()),
    })
}

fn empty_plan(source: &Plan) -> Plan {
    let mut plan =
        Plan { outputs: None, gate: None, recovery: Recovery::default(), tasks: Tasks::default(), ..source.clone() };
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
        let hint = Hint::new("undo it by hand, then {}", [by_hand]);
        Refusal::safety("undo_does_not_render", format!("the undo step of `{}`: {error}", task.id), hint)
    })?;
    let approval = Some(source.plan.compensation.approval).filter(|asking| *asking == Asking::Always);
    Ok(Task {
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
            Work::Command(Command { safety, ..frozen })
        }
        Work::Builtin(action, with) => Work::Builtin(
            *action,
            template::render_map(with, scope)?.into_iter().map(|(key, it)| (key, escaped(it))).collect(),
        ),
        Work::Agent(ask) => {
            Work::Agent(Box::new(Ask { prompt: escaped(template::render(&ask.prompt, scope)?), ..(**ask).clone() }))
        }
        other => other.clone(),
    })
}

fn escaped(value: Value) -> Value {
    match value {
        Value::String(text) => template::escape(&text).into(),
        Value::Array(items) => items.into_iter().map(escaped).collect(),
        Value::Object(map) => map.into_iter().map(|(key, value)| (key, escaped(value))).collect(),
        other => other,
    }
}
