//! Puts a repair plan together: which revisions carry over, what becomes of each task, and the totals.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::compare::differences;
use super::draft::{Draft, carry};
use super::left_behind::check_files;
use super::options::{RepairOptions, Situation};
use super::orders::Orders;
use super::pass::Pass;
use super::report::{Block, BlockCode, Fate, PlannedTask, RepairPlan, Savings, Unproven, label};
use super::suspicion::Inquiry;
use super::unproven::Doubts;
use super::{clean_ups, gates};
use crate::run::rules::job::invocation;
use crate::run::rules::policy;
use crate::run::{Call, EffectOutcome, Files, Outcome, Refusal, Remedy, Revision, SkipCause, TaskStatus};
use crate::workflow::schema::{ApprovalMode, Asking, Data, Gate, Safety};
use crate::workflow::{Builtin, Digest, Plan, Problem, Task, TaskId, TaskIx, Tasks, Work, spelling};

/// Plans a repair. A plan that may not run is still a plan, with its blocks; only senseless options are refused.
pub fn plan(situation: &Situation<'_>, typed: &RepairOptions) -> Result<RepairPlan, Refusal> {
    let options = typed.spelled_out(&situation.target);
    let (mut pass, restored, doubts) = settle(situation, &options)?;
    check_names(&mut pass)?;
    note_idle_options(&mut pass, typed);
    note_outside_reads(&mut pass);
    note_blind_spots(&mut pass, &doubts);
    doubts.note_excused(&mut pass);
    let mut unproven = None;
    if doubts.are_open(&pass) {
        let restarting = RepairOptions { restart_successful: true, ..options.clone() };
        let (trial, _, left) = settle(situation, &restarting)?;
        let run_again = doubts.run_again(&pass, &trial, &left);
        unproven = doubts.block(&mut pass, run_again);
    }
    remove_tasks(&mut pass);
    Ok(RepairPlan { options: typed.clone(), ..summarise(pass, restored, doubts, unproven) })
}

/// What is reused decides which changes count, and those decide what is reused. So passes are made until one holds.
fn settle<'a>(situation: &'a Situation<'a>, options: &'a RepairOptions) -> Result<(Pass<'a>, Files, Doubts), Refusal> {
    let mut orders = Orders::default();
    loop {
        let mut pass = walk(situation, options, &orders)?;
        clean_ups::redo_set_ups(&pass, &mut orders);
        if orders != pass.draft.orders {
            continue;
        }
        let restored = check_files(&mut pass);
        let mut inquiry = Inquiry::new(&pass);
        gates::ask_again(&pass, &mut inquiry, &mut orders);
        let doubts = Doubts::of(&pass, inquiry);
        doubts.settle(&pass, &mut orders);
        if orders == pass.draft.orders {
            return Ok((pass, restored, doubts));
        }
    }
}

/// Only a pass can tell whether a revision's trigger stands, so each that drops a revision is made again without it.
fn walk<'a>(situation: &'a Situation<'a>, options: &'a RepairOptions, orders: &Orders) -> Result<Pass<'a>, Refusal> {
    let mut kept: Vec<&Revision> = situation.source.revisions.iter().map(|(_, revision)| revision).collect();
    loop {
        let (mut draft, mut carried, mut misfits) =
            (Draft::new(situation, options, orders.clone()), Vec::new(), Vec::new());
        for revision in &kept {
            match carry(&mut draft, revision) {
                Ok(trigger) => carried.push((revision.number, trigger)),
                Err(why) => misfits.push(format!("revision {} no longer fits, and is dropped: {why}", revision.number)),
            }
        }
        let mut pass = Pass::run(draft)?;
        let is_outlived =
            |task: TaskIx| !matches!(pass.tasks[task.position()].disposition, Fate::Reuse | Fate::Blocked);
        carried.retain(|(_, trigger)| trigger.is_some_and(is_outlived));
        if carried.is_empty() {
            pass.warnings.append(&mut misfits);
            return Ok(pass);
        }
        kept.retain(|revision| carried.iter().all(|(outlived, _)| *outlived != revision.number));
    }
}

/// A root that is not there is a block. Any other name that means nothing is refused.
fn check_names(pass: &mut Pass<'_>) -> Result<(), Refusal> {
    let Draft { situation, options, preview, .. } = &pass.draft;
    let tasks = &preview.plan.tasks;
    let known: HashSet<_> = tasks.iter().flat_map(|(_, task)| task.names()).collect();
    let is_unknown = |name: &&String| !known.contains(name.as_str());
    let dropped: HashSet<_> = situation
        .source
        .tasks()
        .filter(|(_, task, _)| options.repeats(task))
        .flat_map(|(_, task, _)| task.names())
        .collect();
    let is_past = |name: &String| {
        dropped.contains(name.as_str()) || situation.history.all().iter().any(|past| past.task.as_str() == name)
    };
    let unknown = |name: &str| {
        let mut problem = Problem::unknown("task", name, tasks.ids());
        if name.contains(',') {
            "give the flag once for each task".clone_into(&mut problem.hint);
        } else if let Some(item) = known.iter().filter(|known| known.ends_with(&format!("[{name}]"))).min() {
            problem.hint = format!("did you mean `{item}`?");
        }
        problem
    };
    let is_gone = |name: &String| preview.header.waived.contains(name);
    let named = options
        .waive
        .iter()
        .filter(|name| !is_gone(name))
        .chain(options.supply.keys())
        .chain(options.actions.keys())
        .chain(&options.keep)
        .chain(&options.continues);
    if let Some(name) = named.chain(options.repeat.iter().filter(|name| !is_past(name))).find(is_unknown) {
        let problem = unknown(name);
        return Err(Refusal::input("unknown_task", problem.message, problem.hint));
    }
    pass.blocks.extend(options.from.iter().filter(is_unknown).map(|name| {
        let message = unknown(name).to_string();
        Block::new(&name.into(), BlockCode::RepairRootMissing, message, vec![Remedy::DropRoot { name: name.clone() }])
    }));
    Ok(())
}

/// Whoever waives a task expects it not to run, and whoever chooses a root expects it to.
fn note_idle_options(pass: &mut Pass<'_>, options: &RepairOptions) {
    let tasks = || pass.draft.preview.plan.tasks.iter().map(|(_, task)| task).zip(&pass.tasks);
    if let Some((task, planned)) = tasks().find(|(task, it)| it.disposition == Fate::Execute && options.waives(task)) {
        pass.warnings.push(format!("`{}` runs in spite of its waiver, because {}", task.id, planned.reason));
    }
    if let Some((task, _)) =
        tasks().find(|(task, it)| it.disposition == Fate::Execute && options.keep.contains(task.id.as_str()))
    {
        pass.warnings.push(format!("`{}` runs in spite of `--keep`, because it has no result to keep", task.id));
    }
    let supplied = tasks().filter(|(task, _)| task.once_per.is_some() && options.supply.contains_key(task.id.as_str()));
    let mut earlier = supplied.flat_map(|(task, _)| pass.draft.situation.history.of_task(task));
    if let Some(past) = earlier.find(|past| past.outcome == EffectOutcome::Applied && past.business_key.is_some()) {
        pass.warnings.push(format!(
            "later runs still take the result of effect {}; to correct that, reconcile it as applied with --result-file",
            past.effect
        ));
    }
    let is_named = |task: &Task| options.from.contains(task.id.as_str());
    if let Some((task, planned)) = tasks().find(|(task, it)| it.disposition == Fate::Skip && is_named(task)) {
        pass.warnings.push(format!("`{}` does not run although it is a root, because {}", task.id, planned.reason));
    }
}

/// A task that failed on what another had fetched would fail again, however often that is corrected at its source. Any
/// command may have fetched something, so one that is no request is named only once a repair has failed too.
fn note_outside_reads(pass: &mut Pass<'_>) {
    let (tasks, is_second_try) = (&pass.draft.preview.plan.tasks, pass.draft.situation.source.header.kind.mends());
    let is_as_it_failed = |it: &PlannedTask| {
        it.disposition == Fate::Execute && it.source_state == Some(TaskStatus::Failed) && it.changes.is_empty()
    };
    let Some(((_, failed), _)) = tasks.iter().zip(&pass.tasks).find(|(_, it)| is_as_it_failed(it)) else { return };
    let behind_scaffolds = failed.needs.iter().filter(|it| tasks[**it].is_scaffold()).flat_map(|it| &tasks[*it].needs);
    let fetches = |task: &&TaskIx| {
        let command = tasks[**task].work.command().filter(|_| pass.reuses(**task));
        command.is_some_and(|it| it.safety == Safety::None && (it.is_sent() || is_second_try))
    };
    if let Some(name) = failed.needs.iter().chain(behind_scaffolds).find(fetches).map(|task| tasks[*task].name()) {
        pass.warnings.push(format!(
            "`{name}` is not asked again; if the cause lay in what it gave, add `--from {name} --restart-successful`"
        ));
    }
}

fn remove_tasks(pass: &mut Pass<'_>) {
    let (source, plan) = (pass.draft.situation.source, pass.draft.preview.plan.clone());
    let is_new = |planned: &PlannedTask| planned.source_state.is_none() && planned.disposition == Fate::Execute;
    let mut tasks = plan.tasks.iter().map(|(_, task)| task).zip(&pass.tasks);
    let newcomer = tasks.find(|(task, planned)| is_new(planned) && may_mutate(&plan, task)).map(|(task, _)| &task.id);
    let new = plan
        .tasks
        .iter()
        .map(|(_, task)| task)
        .zip(&pass.tasks)
        .filter(|(task, it)| is_new(it) && task.origin.is_none());
    let new_shapes: HashMap<_, _> = new.filter_map(|(task, _)| Some((task.shape()?, &task.id))).collect();
    let is_blocked = !pass.blocks.is_empty();
    let executing =
        plan.tasks.iter().map(|(task, _)| task).filter(|it| pass.tasks[it.position()].disposition == Fate::Execute);
    let renamed = pass.guard.of_renamed(&pass.draft.preview, &executing.collect::<Vec<_>>());
    // An item that is known by another key is the same work all the same.
    let valued = |tasks: &Tasks, task: TaskIx| {
        Digest::of(&(tasks.written(&tasks[task]).name, Vec::from_iter(tasks.and_calls(task).map(Task::item))))
    };
    let new_items = plan.tasks.iter().zip(&pass.tasks).filter(|((_, task), it)| is_new(it) && task.origin.is_some());
    let new_items = HashSet::<_>::from_iter(new_items.map(|((task, _), _)| valued(&plan.tasks, task)));
    for (old, task, run) in
        source.listed_tasks().filter(|(_, task, _)| plan.tasks.counterpart(task.identity()).is_none())
    {
        pass.object(match run.added_by {
            Some(_) => pass.guard.of_dropped(&pass.draft.preview, task),
            None if new_items.contains(&valued(&source.plan.tasks, old)) => {
                pass.guard.of_dropped(&pass.draft.preview, task)
            }
            None => pass.guard.of_removed(task, newcomer),
        });
        // A harmless task is renamed without a question, but what follows it may then be unable to run again.
        if let Some(heir) =
            task.shape().and_then(|shape| new_shapes.get(&shape)).filter(|_| is_blocked && run.success().is_some())
        {
            pass.warnings
                .push(format!("if `{heir}` is `{0}` under a new name, `renamedFrom: {0}` lets it be reused", task.id));
        }
        pass.tasks.push(PlannedTask {
            task_id: task.id.clone(),
            label: label(task),
            disposition: Fate::Removed,
            reason: match run.added_by {
                Some(number) => format!("revision {number} is dropped"),
                None if run.outcome().and_then(Outcome::skip_cause) == Some(SkipCause::Unlisted) => {
                    "it is no longer listed".to_owned()
                }
                None if new_items.contains(&valued(&source.plan.tasks, old)) => "its `key` has changed".to_owned(),
                None => "it is no longer in the workflow".to_owned(),
            },
            source_state: Some(run.status()),
            source_fingerprint: None,
            target_fingerprint: None,
            changes: Vec::new(),
        });
    }
    pass.blocks.extend(renamed);
}

/// What the plan could not see, and what the operator said of nothing.
fn note_blind_spots(pass: &mut Pass<'_>, doubts: &Doubts) {
    let Draft { situation, options, preview, .. } = &pass.draft;
    let reused = || preview.plan.tasks.iter().filter(|(task, it)| pass.reuses(*task) && reaches_out(it));
    let unseen = situation.timeline.now().unseen.iter().filter(|_| reused().next().is_some());
    let mut warnings = Vec::from_iter(
        unseen.map(|folder| format!("{folder} is too large to be looked through, so no change in it is seen")),
    );
    warnings.extend(reused().find(|(_, task)| !situation.timeline.reaches_back_to(task)).map(|(_, task)| {
        format!("there is no note of the workspace from when `{}` ran, so only definitions, `reads` and first scripts are compared", task.id)
    }));
    let idle = options.unrelated.iter().filter(|glob| {
        !doubts.unrelated.contains_key(*glob) && situation.history.all().iter().all(|it| !it.is_in_doubt())
    });
    warnings.extend(idle.map(|glob| format!("`--unrelated {glob}` matches no change that counts")));
    pass.warnings.append(&mut warnings);
}

fn summarise(pass: Pass<'_>, restored_artifacts: Files, doubts: Doubts, unproven: Option<Unproven>) -> RepairPlan {
    let Pass { draft, mut tasks, mut blocks, mut warnings, roots, continuable, .. } = pass;
    let Draft { situation, options, mut preview, opening, unstored, .. } = draft;
    let (source, plan) = (situation.source, preview.plan.clone());
    suggest_roots(&mut blocks, &roots);
    let fates = Vec::from_iter(tasks.iter().map(|it| it.disposition));
    let is_unlisted = |(task, it): &(TaskIx, &Task)| {
        it.patterns.is_none() && plan.tasks.listing(*task).is_some() && fates[task.position()] == Fate::Execute
    };
    let unknown_lists = Vec::from_iter(plan.tasks.iter().filter(is_unlisted).map(|(_, it)| plan.tasks.id_to_show(it)));
    let is_scaffold =
        |it: &PlannedTask| plan.tasks.find(it.task_id.as_str()).is_some_and(|task| plan.tasks[task].is_scaffold());
    let places =
        HashMap::<_, _>::from_iter(plan.tasks.in_order().into_iter().map(|task| &plan.tasks[task].id).zip(0..));
    tasks.retain(|it| !is_scaffold(it));
    tasks.sort_by_cached_key(|it| places.get(&it.task_id).copied().unwrap_or(usize::MAX));
    let ids = |keep: &dyn Fn(&PlannedTask) -> bool| {
        tasks.iter().filter(|it| keep(it)).map(|it| it.task_id.clone()).collect::<Vec<_>>()
    };
    let fresh = plan.tasks.iter().filter(|(ix, _)| fates[ix.position()] == Fate::Execute);
    let fresh: Vec<&Task> = fresh.map(|(_, task)| task).collect();
    let count = |keep: &dyn Fn(&Task) -> bool| fresh.iter().filter(|task| keep(task)).count();
    let reused = preview.tasks().filter(|(task, ..)| fates[task.position()] == Fate::Reuse);
    let reused =
        reused.filter_map(|(.., run)| run.provenance.as_deref().or(run.kept.as_ref().map(|it| &it.provenance)));
    let savings = reused.fold(Savings::default(), |sum, one| Savings {
        millis: sum.millis + one.millis,
        tokens: sum.tokens + one.tokens,
    });
    if fresh.is_empty() && blocks.is_empty() {
        warnings.push("no task will run".to_owned());
    }
    let executing = tasks.iter().filter(|task| task.disposition == Fate::Execute);
    preview.header.reasons = executing.map(|task| (task.task_id.clone(), task.reason.clone())).collect();
    preview.header.roots.clone_from(&roots);
    let target_workflow_digest = Digest::of(&plan);
    preview.header.unrelated.clone_from(&doubts.unrelated);
    let said = (
        &options.supply,
        &options.actions,
        &options.continues,
        &doubts.unrelated,
        &doubts.excused_at,
        &preview.header.asked_again,
    );
    let plan_digest = Digest::of(&(target_workflow_digest, &tasks, &blocks, said, &unstored, &doubts.assumed));
    let shown = |inputs: &Data| inputs.iter().map(|(name, value)| (name.clone(), spelling::json(value))).collect();
    RepairPlan {
        compatible: blocks.is_empty(),
        source_run_id: source.header.id.clone(),
        source_workflow_digest: Digest::of(&source.plan),
        target_workflow_digest,
        plan_digest,
        repair_roots: roots,
        restart_successful: options.restart_successful,
        reused_tasks: ids(&|task| task.disposition == Fate::Reuse),
        rerun_tasks: ids(&|task| task.disposition == Fate::Execute),
        supplied_tasks: ids(&|task| task.disposition == Fate::Supply),
        new_tasks: ids(&|task| task.source_state.is_none()),
        removed_tasks: ids(&|task| task.disposition == Fate::Removed),
        changed_tasks: ids(&|task| !task.changes.is_empty()),
        changed_inputs: differences(shown(&source.plan.inputs), shown(&plan.inputs)),
        unknown_lists,
        continuable,
        blocked_reuse: blocks,
        unproven,
        assumed: doubts.assumed,
        unrelated: doubts.unrelated,
        warnings,
        estimated_provider_tasks: count(&|task| matches!(task.work, Work::Agent(_))),
        estimated_fresh_effects: count(&reaches_out),
        estimated_approvals: count(&|task| {
            needs_approval(&plan, task) || preview.header.asked_again.contains(&task.id)
        }),
        mutating_tasks: fresh
            .iter()
            .filter(|task| may_mutate(&plan, task))
            .map(|task| plan.tasks.id_to_show(task))
            .collect(),
        probes: Vec::new(),
        restored_artifacts,
        collected_artifacts: unstored,
        savings,
        tasks,
        options: options.clone(),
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

pub fn reaches_out(task: &Task) -> bool {
    matches!(task.work, Work::Command(_) | Work::Agent(_) | Work::Builtin(Builtin::Read | Builtin::Write, _))
}

pub fn may_mutate(plan: &Plan, task: &Task) -> bool {
    plan.safety_of(task) != Safety::None
}

pub fn needs_approval(plan: &Plan, task: &Task) -> bool {
    let by_policy = match plan.policy.approval {
        ApprovalMode::Never => false,
        ApprovalMode::Mutations | ApprovalMode::HighRisk if let Some(command) = task.work.command() => {
            let call = Call::Command(invocation(plan, command, None));
            policy::wants_approval(&plan.policy, &call, command.safety, call.risk())
        }
        ApprovalMode::Mutations => may_mutate(plan, task),
        ApprovalMode::HighRisk => false,
        ApprovalMode::Always => reaches_out(task),
    };
    by_policy
        || matches!(task.work, Work::Ask(_))
        || task.approval == Some(Asking::Always)
        || plan.gate == Some(Gate::Dispatch)
}
