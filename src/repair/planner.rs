//! Puts a repair plan together: which revisions carry over, what becomes of each task, and the totals.

use std::collections::BTreeSet;

use super::{
    duplicates::{self, Objection},
    pass::Pass,
    report::{Block, Fate, PlannedTask, Remedy, RepairPlan, Rule, Savings},
    reuse::differences,
    wish::{Situation, Wish, means},
};
use crate::{
    run::{Files, Refusal, Revision, RunState},
    workflow::{
        Builtin, Digest, Plan, Problem, Task, TaskId, Work,
        schema::{ApprovalMode, Asking, Data, Gate, Safety},
    },
};

/// Plans a repair. A plan that may not run is still a plan, with its blocks; only a wish that makes no sense is refused.
pub fn plan(situation: &Situation<'_>, wish: &Wish) -> Result<RepairPlan, Refusal> {
    let source = situation.source;
    let mut revisions: Vec<&Revision> = source.revisions.iter().map(|(_, revision)| revision).collect();
    let mut pass = loop {
        let pass = Pass::run(situation, wish, &revisions)?;
        match pass.outlived.as_slice() {
            [] => break pass,
            outlived => revisions.retain(|revision| !outlived.contains(&revision.number)),
        }
    };
    check_names(source, &pass.preview.plan, wish)?;
    for name in wish.from.iter().filter(|name| !has(&pass.preview.plan, name)) {
        let message = Problem::unknown("task", name, pass.preview.plan.tasks.ids()).to_string();
        pass.blocks.push(Block::new(
            &name.into(),
            Rule::RepairRootMissing,
            message,
            vec![Remedy::DropRoot { name: name.clone() }],
        ));
    }
    remove_tasks(situation, &mut pass);
    let restored = check_workspace(situation, &mut pass);
    Ok(summarise(situation, wish, pass, restored))
}

fn has(plan: &Plan, name: &str) -> bool {
    plan.tasks.find(name).is_some() || plan.tasks.iter().any(|(_, task)| means(name, task))
}

fn check_names(source: &RunState, target: &Plan, wish: &Wish) -> Result<(), Refusal> {
    let dropped = wish.repeat.iter().filter(|name| !has(&source.plan, name));
    let mut named = wish.waive.iter().chain(wish.supply.keys()).chain(wish.actions.keys()).chain(dropped);
    named.find(|name| !has(target, name)).map_or(Ok(()), |name| {
        let problem = Problem::unknown("task", name, target.tasks.ids());
        Err(Refusal::input("unknown_task", problem.message, problem.hint))
    })
}

fn remove_tasks(situation: &Situation<'_>, pass: &mut Pass<'_>) {
    for (_, task, run) in situation.source.tasks() {
        if pass.preview.plan.tasks.find(task.id.as_str()).is_some() {
            continue;
        }
        let objection = run.added_by.and_then(|_| duplicates::of_dropped(situation, &pass.preview, &task.id));
        let doubt = situation.history.of_task(task.id.as_str()).find(|past| past.is_in_doubt());
        let doubt = doubt.map(|past| {
            Objection::Warning(format!("`{}` is gone, but effect {} is still in doubt", task.id, past.effect))
        });
        pass.object(objection.or(doubt));
        pass.tasks.push(PlannedTask {
            task_id: task.id.clone(),
            disposition: Fate::Removed,
            reason: run
                .added_by
                .map_or("it is no longer in the workflow".to_owned(), |number| format!("revision {number} is dropped")),
            source_state: Some(run.status()),
            source_fingerprint: None,
            target_fingerprint: None,
            changes: Vec::new(),
        });
    }
}

/// Holds the workspace against what each artifact's last reused writer left, and lists the files to put back.
fn check_workspace(situation: &Situation<'_>, pass: &mut Pass<'_>) -> Files {
    let mut restored = Files::new();
    for (path, left) in &pass.artifacts {
        let found = match situation.observations.file(path) {
            Ok(None) => {
                restored.insert(path.clone(), *left);
                continue;
            }
            Ok(Some(found)) if found.digest == left.digest => continue,
            Ok(Some(found)) => format!("is {} ({} bytes)", found.digest, found.size),
            Err(why) => format!("cannot be read ({why})"),
        };
        let writer = pass
            .preview
            .tasks()
            .rev()
            .find(|(.., run)| run.success().is_some_and(|it| it.proof.artifacts.contains_key(path)));
        let Some((ix, writer, _)) = writer else { continue };
        let message =
            format!("{path} in the workspace {found}, but the task left {} ({} bytes)", left.digest, left.size);
        pass.tasks[ix.position()].disposition = Fate::Blocked;
        pass.blocks.push(
            Block::rerun(&writer.id, Rule::ArtifactIntegrity, message).or(Remedy::MoveFile { path: path.clone() }),
        );
    }
    restored
}

fn summarise(situation: &Situation<'_>, wish: &Wish, pass: Pass<'_>, restored_artifacts: Files) -> RepairPlan {
    let Pass { mut preview, opening, tasks, mut blocks, mut warnings, roots, .. } = pass;
    let (source, plan) = (situation.source, preview.plan.clone());
    suggest_roots(&mut blocks, &roots);
    let ids = |keep: &dyn Fn(&PlannedTask) -> bool| {
        tasks.iter().filter(|it| keep(it)).map(|it| it.task_id.clone()).collect::<Vec<_>>()
    };
    let fresh = plan.tasks.iter().filter(|(ix, _)| tasks[ix.position()].disposition == Fate::Execute);
    let fresh: Vec<&Task> = fresh.map(|(_, task)| task).collect();
    let count = |keep: &dyn Fn(&Task) -> bool| fresh.iter().filter(|task| keep(task)).count();
    let reused = preview.tasks().filter_map(|(.., run)| run.provenance.as_deref());
    let savings = reused.fold(Savings::default(), |sum, one| Savings {
        millis: sum.millis + one.millis,
        tokens: sum.tokens + one.tokens,
    });
    if fresh.is_empty() && blocks.is_empty() {
        warnings.push("no task will run".to_owned());
    }
    let shown = |inputs: &Data| inputs.iter().map(|(name, value)| (name.clone(), value.to_string())).collect();
    let executing = tasks.iter().filter(|task| task.disposition == Fate::Execute);
    preview.header.reasons = executing.map(|task| (task.task_id.clone(), task.reason.clone())).collect();
    preview.header.roots.clone_from(&roots);
    let target_workflow_digest = Digest::of(&plan);
    RepairPlan {
        compatible: blocks.is_empty(),
        source_run_id: source.header.id.clone(),
        source_workflow_digest: Digest::of(&source.plan),
        target_workflow_digest,
        plan_digest: Digest::of(&(target_workflow_digest, &tasks, &blocks, &wish.supply, &wish.actions)),
        repair_roots: roots,
        restart_successful: wish.restart_successful,
        reused_tasks: ids(&|task| task.disposition == Fate::Reuse),
        rerun_tasks: ids(&|task| task.disposition == Fate::Execute),
        supplied_tasks: ids(&|task| task.disposition == Fate::Supply),
        new_tasks: ids(&|task| task.source_state.is_none()),
        removed_tasks: ids(&|task| task.disposition == Fate::Removed),
        changed_tasks: ids(&|task| !task.changes.is_empty()),
        changed_inputs: differences(shown(&source.plan.inputs), shown(&plan.inputs)),
        blocked_reuse: blocks,
        warnings,
        estimated_provider_tasks: count(&|task| matches!(task.work, Work::Agent(_))),
        estimated_fresh_effects: count(&reaches_out),
        estimated_approvals: count(&|task| needs_approval(&plan, task)),
        mutating_tasks: fresh.iter().filter(|task| may_mutate(&plan, task)).map(|task| task.id.clone()).collect(),
        restored_artifacts,
        savings,
        tasks,
        preview,
        opening,
    }
}

/// Naming any root turns finding them off, so a suggestion lists every root that the plan would then need.
fn suggest_roots(blocks: &mut [Block], roots: &[TaskId]) {
    let wants_root = |block: &Block| {
        block.remedies.iter().any(|it| matches!(it, Remedy::AddRoot { .. } | Remedy::RestartSuccessful))
    };
    let all = blocks.iter().filter(|block| wants_root(block)).map(|block| &block.task_id).chain(roots);
    let all: Vec<TaskId> = all.cloned().collect::<BTreeSet<_>>().into_iter().collect();
    // Repeating a long list on every block would take room by the square.
    let is_short = all.len() <= 100;
    for block in blocks.iter_mut().filter(|block| wants_root(block)) {
        let others = all.iter().filter(|root| is_short && **root != block.task_id);
        block.suggested_repair_roots = [&block.task_id].into_iter().chain(others).cloned().collect();
    }
}

fn reaches_out(task: &Task) -> bool {
    matches!(task.work, Work::Command(_) | Work::Agent(_) | Work::Builtin(Builtin::Read | Builtin::Write, _))
}

fn may_mutate(plan: &Plan, task: &Task) -> bool {
    match &task.work {
        Work::Command(command) => command.safety != Safety::None,
        Work::Builtin(action, _) => *action == Builtin::Write,
        Work::Agent(ask) => {
            let mut agents =
                plan.agents.iter().filter(|(name, _)| ask.agent.as_ref().is_none_or(|chosen| chosen == *name));
            agents.any(|(_, agent)| {
                let mut tools = agent.grants().iter().filter_map(|name| plan.tools.get(name));
                agent.backend.as_ref().is_some_and(|it| it.effect != Some(Safety::None))
                    || tools.any(|tool| tool.kind.may_mutate())
            })
        }
        _ => false,
    }
}

fn needs_approval(plan: &Plan, task: &Task) -> bool {
    let by_policy = match plan.policy.approval {
        ApprovalMode::Never => false,
        ApprovalMode::Mutations => may_mutate(plan, task),
        ApprovalMode::HighRisk => matches!(task.work, Work::Command(_)),
        ApprovalMode::Always => reaches_out(task),
    };
    by_policy || task.approval == Some(Asking::Always) || plan.gate == Some(Gate::Dispatch)
}
