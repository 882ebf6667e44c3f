//! A repair plan, for people.

use std::collections::HashSet;

use crate::cli::page::Printout;
use crate::ops::{CommandLine, RepairRequest, Store};
use crate::repair::{Fate, MOVED_AWAY, PlannedTask, RepairOptions, RepairPlan};
use crate::run::{NextStep, Remedy, TaskStatus};
use crate::view::{PlanView, count};
use crate::workflow::{TaskId, TextOr};

/// Past this many tasks, those that are reused or merely follow a root are only counted.
const LISTED_TASKS: usize = 60;

/// A repair as it was typed.
#[derive(Clone)]
pub struct Typed {
    pub request: RepairRequest,
    pub options: RepairOptions,
    /// Each `--supply TASK=FILE`. The options have only what the files hold.
    pub supply: Vec<(String, String)>,
}

impl Typed {
    fn command(mut self, store: &Store) -> CommandLine {
        self.options.supply.clear();
        let supply = self.supply.iter().map(|(task, file)| format!("{task}={file}"));
        store.repair_command(&self.request, &self.options).each("--supply", supply)
    }
}

pub fn plan(page: &mut Printout<'_>, view @ PlanView(plan): PlanView<'_>, typed: &Typed) {
    let (store, reused, savings) = (page.store, count(plan.reused_tasks.len(), "task"), view.savings());
    let saving = if savings.is_empty() { savings } else { format!(", saving {savings}") };
    page.heading(view.headline());
    page.line(format_args!("{reused} reused{saving}; {} to run", plan.rerun_tasks.len()));
    let short = plan.tasks.len() <= LISTED_TASKS;
    let roots: HashSet<_> = plan.repair_roots.iter().collect();
    let is_listed = |it: &&PlannedTask| {
        short || matches!(it.disposition, Fate::Blocked | Fate::Supply) || roots.contains(&it.task_id)
    };
    let row = |it: &PlannedTask| [view.name(&it.task_id), it.disposition.to_string(), view.in_names(&it.reason)];
    page.table(["TASK", "PLAN", "WHY"], plan.tasks.iter().filter(is_listed).take(LISTED_TASKS).map(row));
    page.describe(&view.changes());
    let notes = Vec::from_iter(view.notes());
    if !notes.is_empty() {
        page.heading("Take note");
        page.quote(notes.join("\n"));
    }
    if let Some((unproven, block)) = plan.unproven.as_ref().zip(plan.blocked_reuse.first()) {
        page.describe(&view.diffs());
        page.heading(format_args!("Results that may be out of date ({})", block.rule));
        page.describe(&view.unproven());
        for remedy in &block.remedies {
            let mut amended = typed.clone();
            amended.options.take(remedy);
            page.quote(format_args!("- {remedy}: {}", amended.command(store)));
        }
        unproven.hints.iter().for_each(|hint| page.quote(format_args!("- or, so as not to be asked, {hint}")));
    }
    for block in view.other_blocks().take(LISTED_TASKS) {
        page.heading(format_args!("{} is blocked ({})", view.name(&block.task_id), block.rule));
        page.quote(view.in_names(&block.message));
        for remedy in &block.remedies {
            let how = flag(plan, remedy).or_else(|| command(store, plan, typed, remedy));
            page.quote(format_args!(
                "- {}{}",
                view.in_names(remedy),
                how.map(|how| format!(": {how}")).unwrap_or_default()
            ));
        }
        if matches!(block.remedies[..], [Remedy::Compensate { .. }] | [Remedy::Compensate { .. }, Remedy::Waive { .. }])
        {
            page.quote("- take back the edit or the flag that makes it run again");
        }
    }
    page.next(next(store, plan, typed));
}

fn flag(plan: &RepairPlan, remedy: &Remedy) -> Option<String> {
    let tasks = &plan.preview.plan.tasks;
    let typed = |task: &TaskId| TextOr::Other(vec![PlanView(plan).name_to_type(task)]);
    let one_or_all = |flag: &str, task: &TaskId| {
        let origin = tasks.find(task.as_str()).and_then(|task| tasks[task].origin.as_ref());
        let all = origin.map(|origin| format!(", or {flag} {} for all of it", origin.parent));
        Some(format!("{flag} {}{}", typed(task), all.unwrap_or_default()))
    };
    match remedy {
        Remedy::AddRoot { task } => Some(format!("--from {}", typed(task))),
        Remedy::RestartSuccessful => Some("--restart-successful".to_owned()),
        Remedy::Waive { task } => one_or_all("--waive", task),
        Remedy::Supply { task } => Some(format!("--supply {}=FILE", typed(task))),
        Remedy::Repeat { task } => one_or_all("--repeat", task),
        Remedy::Continue { task } => one_or_all("--continue", task),
        Remedy::Keep { task } => Some(format!("--keep {}", typed(task))),
        Remedy::Forget { name } => Some(format!("--waive {name}")),
        Remedy::Again => Some("--again --reason TEXT".to_owned()),
        _ => None,
    }
}

/// What to type for a remedy that is not a flag.
fn command(store: &Store, plan: &RepairPlan, typed: &Typed, remedy: &Remedy) -> Option<String> {
    match remedy {
        Remedy::RepairInstead { run } if *run != typed.request.source => {
            let request = RepairRequest { source: run.clone(), ..typed.request.clone() };
            Some(store.repair_command(&request, &RepairOptions::default()).arg("--plan").to_string())
        }
        Remedy::MoveFile { path } => {
            let path = plan.preview.header.workspace.join(path).display().to_string();
            Some(TextOr::Other(vec!["mv".to_owned(), "-i".to_owned(), path.clone(), path + MOVED_AWAY]).to_string())
        }
        other => other.step().map(|step| store.command_for(&step).to_string()),
    }
}

/// The repair itself if nothing blocks it; else the first remedy's own command, or a plan with every first remedy.
fn next(store: &Store, plan: &RepairPlan, typed: &Typed) -> String {
    let mut amended = typed.clone();
    if !plan.probes.is_empty() {
        return amended.command(store).to_string();
    }
    let (options, mut new_roots) = (&mut amended.options, HashSet::new());
    let blocks = plan.blocked_reuse.iter().take(plan.unproven.iter().len()).chain(PlanView(plan).other_blocks());
    for (block, remedy) in blocks.filter_map(|block| Some((block, block.remedies.first()?))) {
        match remedy {
            Remedy::RunAgain { .. } => options.take(remedy),
            Remedy::Waive { task } => drop(options.waive.insert(task.to_string())),
            Remedy::Continue { task } => drop(options.continues.insert(task.to_string())),
            Remedy::AddRoot { .. } => new_roots.extend(&block.suggested_repair_roots),
            Remedy::DropRoot { name } => drop(options.from.remove(name)),
            Remedy::RestartSuccessful => options.restart_successful = true,
            Remedy::Repeat { task } => drop(options.repeat.insert(task.to_string())),
            Remedy::Rename { .. } | Remedy::PutBack { .. } => return remedy.to_string(),
            Remedy::Reconcile { effect } => {
                return store.command_for(&NextStep::InspectEffect { effect: effect.clone() }).to_string();
            }
            // This one only says that something was undone, so it must never be pasted as a matter of course.
            Remedy::Compensate { run, task, manual: true } => {
                let list = store.command_for(&NextStep::ListEffects { run: run.clone() });
                return list.each("--task", [task]).to_string();
            }
            other if let Some(command) = command(store, plan, typed, other) => return command,
            _ => {}
        }
    }
    for task in plan.tasks.iter().filter(|task| new_roots.contains(&task.task_id)) {
        options.from.insert(task.task_id.to_string());
        options.restart_successful |= task.source_state == Some(TaskStatus::Succeeded);
    }
    amended.command(store).args((!plan.compatible).then_some("--plan")).to_string()
}
