//! A repair plan, for people.

use crate::{
    cli::page::{Page, counted, duration},
    ops::{CommandLine, RepairRequest, Store, describe_remedy},
    repair::{Block, Fate, Remedy, RepairPlan, Wish},
};

/// Past this many tasks, those that are reused or merely follow a root are only counted.
const LISTED_TASKS: usize = 60;

pub fn plan(page: &mut Page, store: &Store, plan: &RepairPlan, request: &RepairRequest, wish: &Wish) {
    let verdict = if plan.compatible { "can run" } else { "is blocked" };
    page.heading(format_args!("The {} of run {} {verdict}", plan.preview.header.kind, plan.source_run_id));
    let tokens = Some(plan.savings.tokens).filter(|tokens| *tokens > 0).map(|tokens| format!(" and {tokens} tokens"));
    let (reused, fresh) = (counted(plan.reused_tasks.len(), "task"), plan.rerun_tasks.len());
    page.line(format_args!(
        "{reused} reused, saving {}{}; {fresh} to run",
        duration(plan.savings.millis),
        tokens.unwrap_or_default()
    ));
    let short = plan.tasks.len() <= LISTED_TASKS;
    let listed = plan.tasks.iter().filter(|it| {
        short || matches!(it.disposition, Fate::Blocked | Fate::Supply) || plan.repair_roots.contains(&it.task_id)
    });
    page.table(
        ["TASK", "PLAN", "WHY"],
        listed.take(LISTED_TASKS).map(|it| [it.task_id.to_string(), it.disposition.to_string(), it.reason.clone()]),
    );

    for change in &plan.changed_inputs {
        page.heading(format_args!("input {}", change.part));
        page.diff(&change.before, &change.after);
    }
    for (task, change) in
        plan.tasks.iter().flat_map(|task| task.changes.iter().map(move |it| (task, it))).take(LISTED_TASKS)
    {
        page.heading(format_args!("{}: {}", task.task_id, change.part));
        page.diff(&change.before, &change.after);
    }
    let restored = plan.restored_artifacts.keys().map(|path| format!("{path} is missing, and will be put back"));
    let notes: Vec<String> = plan.warnings.iter().cloned().chain(restored).collect();
    if !notes.is_empty() {
        page.heading("Take note");
        notes.iter().for_each(|note| page.quote(note));
    }
    for block in plan.blocked_reuse.iter().take(LISTED_TASKS) {
        page.heading(format_args!("{} is blocked ({})", block.task_id, block.rule));
        page.quote(&block.message);
        for remedy in &block.remedies {
            let how = flag(remedy).or_else(|| store.remedy_command(remedy).map(|command| command.to_string()));
            page.quote(format_args!(
                "- {}{}",
                describe_remedy(remedy),
                how.map(|how| format!(": {how}")).unwrap_or_default()
            ));
        }
    }
    page.next(next(store, &plan.blocked_reuse, request, wish));
}

fn flag(remedy: &Remedy) -> Option<String> {
    match remedy {
        Remedy::AddRoot { task } => Some(format!("--from {task}")),
        Remedy::RestartSuccessful => Some("--restart-successful".to_owned()),
        Remedy::Waive { task } => Some(format!("--waive {task}")),
        Remedy::Supply { task } => Some(format!("--supply {task}=FILE")),
        Remedy::Repeat { task } => Some(format!("--repeat {task}")),
        _ => None,
    }
}

/// The repair itself if nothing blocks it; else the first remedy's own command, or a plan with every first remedy.
fn next(store: &Store, blocks: &[Block], request: &RepairRequest, wish: &Wish) -> CommandLine {
    let mut wish = wish.clone();
    for (block, remedy) in blocks.iter().filter_map(|block| Some((block, block.remedies.first()?))) {
        match remedy {
            Remedy::AddRoot { .. } => wish.from.extend(block.suggested_repair_roots.iter().map(ToString::to_string)),
            Remedy::DropRoot { name } => drop(wish.from.remove(name)),
            Remedy::RestartSuccessful => wish.restart_successful = true,
            Remedy::Repeat { task } => drop(wish.repeat.insert(task.to_string())),
            other if let Some(command) = store.remedy_command(other) => return command,
            _ => {}
        }
    }
    store.repair_command(request, &wish).args((!blocks.is_empty()).then_some("--plan"))
}
