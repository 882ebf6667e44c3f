//! Checks a patch against a run as it stands, and compiles it into a revision. A patch is taken whole or not at all.

use std::collections::BTreeSet;

use super::job::invocation;
use super::policy;
use crate::run::facts::{Call, Event, Outcome, Proposal, Proposer, Revision, Ruling, Signed};
use crate::run::guard::{Asker, History, Mutation, Obstacle, Proposed, Question};
use crate::run::state::{RunState, Stage};
use crate::workflow::schema::{OutcomeKind, Patch, Replanner, Trigger};
use crate::workflow::{Plan, Problem, Task, TaskIx, TextOr, Work, compile_added, template};

/// Whether the replanner has a say on this outcome. A fixed plan never has, so it pays nothing for the barrier.
pub fn is_heard(plan: &Plan, task: TaskIx, kind: OutcomeKind) -> bool {
    match plan.recovery.replanner.as_ref().filter(|_| plan.recovery.is_repairable()) {
        Some(replanner) if replanner.rules.is_some() => by_rule(replanner, &plan.tasks[task], kind).is_some(),
        Some(replanner) if !replanner.outcomes.is_empty() => replanner.outcomes.contains(&kind),
        Some(replanner) if replanner.run.is_none() => kind != OutcomeKind::Success,
        replanner => replanner.is_some(),
    }
}

/// The patch of the first rule that fits. A rule for a fan-out hears its items fail, and the whole succeed.
pub fn by_rule<'a>(replanner: &'a Replanner, task: &Task, kind: OutcomeKind) -> Option<&'a Patch> {
    let means =
        |name: &str| if kind == OutcomeKind::Success { task.id.as_str() == name } else { task.answers_to(name) };
    replanner.rules.iter().flatten().find(|rule| rule.outcome == kind && means(&rule.task)).map(|rule| &rule.patch)
}

/// The revision that `patch` would make, or everything that is wrong with it. Its approver is left to fill in.
pub fn prepare(
    state: &RunState,
    history: &History,
    trigger: Option<TaskIx>,
    patch: &Patch,
    proposer: Proposer,
) -> Result<Revision, Vec<String>> {
    let mut problems = Vec::from_iter(unpatchable(state).map(str::to_owned));
    if patch.add_tasks.is_empty() && patch.supersede_pending.is_empty() && patch.retarget_pending.is_empty() {
        problems
            .push("the patch changes nothing: give it `addTasks`, `retargetPending` or `supersedePending`".to_owned());
    }
    let held = trigger.and_then(|trigger| match &state.task(trigger).stage {
        Stage::Held(outcome) => Some((trigger, outcome)),
        _ => None,
    });
    if trigger.is_some() && (held.is_none() || state.revisions.iter().any(|(_, past)| past.trigger == trigger)) {
        problems.push("its trigger is not waiting for a patch".to_owned());
    }
    let revision = compile(state, patch, proposer, &mut problems);
    let revision =
        replacing_item(state, Revision { trigger, outcome: held.and_then(|(_, outcome)| outcome.kind()), ..revision });
    check_limits(state, &revision, &mut problems);
    for task in &revision.added {
        problems.extend(doomed(state, task, &revision.superseded, held));
        problems.extend(forbidden(state, task));
        problems.extend(repeats(state, history, task));
    }
    if problems.is_empty() { Ok(revision) } else { Err(problems) }
}

/// Resolves a patch's names against `state`, checking only that they fit.
pub fn compile(state: &RunState, patch: &Patch, proposer: Proposer, problems: &mut Vec<String>) -> Revision {
    let plan = &state.plan;
    let is_spent = |task: TaskIx| plan.tasks[task].is_scaffold() && state.task(task).outcome().is_some();
    let mut pending = |name: &str, verb: &str| {
        let named: Vec<TaskIx> =
            plan.tasks.iter().filter(|(ix, task)| task.answers_to(name) && !is_spent(*ix)).map(|(ix, _)| ix).collect();
        if named.is_empty() {
            problems.push(Problem::unknown("task", name, plan.tasks.ids()).to_string());
        }
        if let Some(begun) = named.iter().find(|task| state.task(**task).stage != Stage::Pending) {
            problems
                .push(format!("`{name}` is {}, and only a pending task can be {verb}", state.task(*begun).status()));
        }
        named
    };
    let superseded = with_stranded(state, patch.supersede_pending.iter().flat_map(|name| pending(name, "superseded")));
    let named = patch.retarget_pending.iter().map(|options| (options, pending(&options.task_id, "retargeted")));
    let mut retargeted = Vec::new();
    for (options, tasks) in named.collect::<Vec<_>>() {
        let before = retargeted.len();
        for task in tasks.iter().copied() {
            let Work::Agent(ask) = &plan.tasks[task].work else { continue };
            let eligible = plan.check_assignee(&options.task_id, Some(&options.assignee), ask.requires.as_ref());
            problems.extend(eligible.err().map(|problem| problem.to_string()));
            problems.extend(
                superseded.contains(&task).then(|| format!("`{}` is both superseded and retargeted", options.task_id)),
            );
            retargeted.push((task, options.assignee.clone()));
        }
        if !tasks.is_empty() && retargeted.len() == before {
            problems.push(format!("`{}` is not an agent's task, so it has no assignee to change", options.task_id));
        }
    }
    let added = compile_added(plan, &patch.add_tasks).unwrap_or_else(|found| {
        problems.extend(found.iter().map(Problem::to_string));
        Vec::new()
    });
    let number = state.revisions.len() as u32 + 1;
    Revision { number, patch: patch.clone(), proposer, added, superseded, retargeted, ..Revision::default() }
}

/// If a revision recovers a task of a fan-out's item, the last task that it adds stands in for that item. What would
/// only have handed the item's result on is superseded.
pub fn replacing_item(state: &RunState, mut revision: Revision) -> Revision {
    let tasks = &state.plan.tasks;
    let Some((trigger, (gather, item))) = revision.recovers().and_then(|it| Some((it, tasks.enclosing_item(it)?)))
    else {
        return revision;
    };
    let (later, mut needs) = (tasks.after(&[gather]), revision.added.iter().flat_map(|task| &task.needs));
    let is_awaited = state.task(gather).stage == Stage::Pending && !revision.superseded.contains(&gather);
    if is_awaited && state.task(item).outcome().is_none() && !needs.any(|need| *need == gather || later.contains(need))
    {
        let parents = tasks.and_parents(&tasks[trigger]).skip(1).filter_map(|parent| tasks.find(parent.id.as_str()));
        let within = parents.take_while(|parent| *parent != gather && trigger != item);
        let pending = within.filter(|it| state.task(*it).stage == Stage::Pending && !revision.superseded.contains(it));
        revision.superseded.extend(Vec::from_iter(pending));
        revision.replaces = Some((gather, item));
    }
    revision
}

/// What an operator is asked to approve.
pub fn proposal(state: &RunState, revision: &Revision) -> Proposal {
    let superseded = revision.superseded.iter().map(|task| &state.plan.tasks[*task]).filter(|task| !task.is_scaffold());
    let superseded = superseded.map(|task| task.id.clone()).collect();
    Proposal { patch: revision.patch.clone(), proposer: revision.proposer, superseded }
}

/// The events that commit a revision. Nobody is asked any more about a task that it replaces or hands over.
pub fn commit(state: &RunState, revision: Revision, approver: &str) -> Vec<Event> {
    let touched = revision.superseded.iter().chain(revision.retargeted.iter().map(|(task, _)| task));
    let open =
        touched.filter_map(|task| state.task(*task).approval).filter(|asked| state.open_approvals.contains(asked));
    let signed = Signed { actor: approver.to_owned(), reason: Some(format!("revision {}", revision.number)) };
    let withdraw = |approval| Event::ApprovalDecided { approval, ruling: Ruling::Withdrawn, signed: signed.clone() };
    let mut events: Vec<Event> = open.map(withdraw).collect();
    events.push(Event::PlanRevised { revision: Box::new(Revision { approver: approver.to_owned(), ..revision }) });
    events
}

/// Why no patch at all can be applied to this run.
pub fn unpatchable(state: &RunState) -> Option<&'static str> {
    if !state.plan.recovery.is_repairable() {
        Some("this run's plan is fixed: only a workflow with `recovery.mode: repairable` takes patches")
    } else if state.status.is_finished() || state.stop.is_some() {
        Some("this run has ended or is stopping: repair it instead")
    } else {
        None
    }
}

/// The superseded tasks, and the pending tasks that could then no longer run.
fn with_stranded(state: &RunState, named: impl Iterator<Item = TaskIx>) -> Vec<TaskIx> {
    let mut unvisited: Vec<TaskIx> = named.collect();
    let mut all = BTreeSet::new();
    while let Some(task) = unvisited.pop() {
        if state.task(task).stage == Stage::Pending && all.insert(task) {
            let stranded = |task: &&TaskIx| match &state.plan.tasks[**task] {
                Task { work: Work::Gather | Work::Loop(_), needs, .. }
                    if needs.iter().all(|need| all.contains(need)) =>
                {
                    true
                }
                other => other.trigger.unwrap_or_default() == Trigger::AllSucceeded,
            };
            unvisited.extend(state.plan.tasks.dependents(task).iter().filter(stranded));
        }
    }
    all.into_iter().collect()
}

fn check_limits(state: &RunState, revision: &Revision, problems: &mut Vec<String>) {
    let (recovery, budgets) = (&state.plan.recovery, &state.plan.runtime.budgets);
    let added = revision.added.len() + state.revisions.iter().map(|(_, past)| past.added.len()).sum::<usize>();
    let limits = [
        ("maxPlanRevisions", revision.number as usize, Some(recovery.revision_limit())),
        ("maxAddedTasks", added, Some(recovery.added_task_limit())),
        ("maxTasks", state.plan.tasks.len() + revision.added.len(), budgets.max_tasks.map(|most| most as usize)),
    ];
    for (key, needed, limit) in limits {
        let passed = limit.filter(|limit| needed > *limit);
        problems.extend(passed.map(|limit| format!("`{key}` is {limit}, and this patch would make it {needed}")));
    }
}

/// An added task that could never start is a mistake in the patch.
fn doomed(state: &RunState, task: &Task, superseded: &[TaskIx], held: Option<(TaskIx, &Outcome)>) -> Option<String> {
    let trigger = task.trigger.unwrap_or_default();
    let need = task.needs.iter().filter(|need| need.position() < state.plan.tasks.len()).find(|need| {
        let outcome =
            held.filter(|(held, _)| held == *need).map(|(_, outcome)| outcome).or(state.task(**need).outcome());
        match trigger {
            Trigger::AllSucceeded => superseded.contains(need) || outcome.is_some_and(|it| it.success().is_none()),
            Trigger::NoneFailed => outcome.is_some_and(Outcome::is_broken),
            Trigger::Always => false,
        }
    })?;
    Some(format!("`{}` needs `{}`, which will not succeed", task.id, state.plan.tasks[*need].name()))
}

/// What the policy says of an added command, as far as it can be known before its templates are rendered.
fn forbidden(state: &RunState, task: &Task) -> Option<String> {
    let Work::Command(command) = &task.work else { return None };
    let judged = if command.http.is_some() { 2 } else { 1 };
    if matches!(&command.program, TextOr::Other(words) if words.iter().take(judged).any(|word| word.contains(template::OPEN)))
    {
        return None;
    }
    let denied =
        policy::permit(&state.plan.policy, &Call::Command(invocation(&state.plan, command, None)), None).err()?;
    Some(format!("`{}`: {denied}", task.id))
}

fn repeats(state: &RunState, history: &History, task: &Task) -> Option<String> {
    let like = |shape| history.like(shape).cloned().chain(Mutation::like(state, shape, state.plan.safety_of(task)));
    let heir_of = state.plan.tasks.counterpart(task.identity()).into_iter().flat_map(|it| state.effects_of(it));
    let own = heir_of.filter_map(|(effect, _)| Mutation::of(state, effect)).chain(history.of_task(task).cloned());
    let may_repeat = state.header.may_repeat(&task.id);
    let question = Question { asker: Asker::Plan, proposed: Proposed::Task(&state.plan, task), may_repeat };
    match question.given(own.chain(task.shape().into_iter().flat_map(like))).obstacle()? {
        Obstacle::Effect { precedent, .. } => {
            Some(format!("`{}` would repeat effect {} of `{}`", task.id, precedent.past.effect, precedent.past.task))
        }
        obstacle @ Obstacle::Unfinished { .. } => Some(obstacle.cause(&task.id)),
    }
}
