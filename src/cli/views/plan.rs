//! A repair plan, for people.

use std::collections::{HashMap, HashSet};

use crate::{
    cli::page::{Printout, counted, duration},
    ops::{CommandLine, RepairRequest, Store, describe_remedy},
    repair::{Fate, RepairOptions, RepairPlan},
    run::{Remedy, TaskStatus},
    workflow::{TaskId, TextOr},
};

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

pub fn plan(page: &mut Printout, store: &Store, plan: &RepairPlan, typed: &Typed) {
    let is_probed = |remedy: &Remedy| matches!(remedy, Remedy::Reconcile { effect } if plan.probes.contains(effect));
    let verdict = match &plan.blocked_reuse[..] {
        [] => "can run",
        blocks if blocks.iter().all(|block| block.remedies.iter().any(is_probed)) => "depends on what a probe says",
        _ => "is blocked",
    };
    page.heading(format_args!("The {} of run {} {verdict}", plan.preview.header.kind, plan.source_run_id));
    let tokens = Some(plan.savings.tokens).filter(|tokens| *tokens > 0).map(|tokens| format!(" and {tokens} tokens"));
    let (reused, fresh) = (counted(plan.reused_tasks.len(), "task"), plan.rerun_tasks.len());
    page.line(format_args!(
        "{reused} reused, saving {}{}; {fresh} to run",
        duration(plan.savings.millis),
        tokens.unwrap_or_default()
    ));
    let labels: HashMap<_, _> = plan.tasks.iter().filter_map(|it| Some((&it.task_id, it.label.as_ref()?))).collect();
    let named = |id: &TaskId| labels.get(id).map_or_else(|| id.to_string(), |label| format!("{id} [{label}]"));
    let short = plan.tasks.len() <= LISTED_TASKS;
    let roots: HashSet<_> = plan.repair_roots.iter().collect();
    let listed = plan
        .tasks
        .iter()
        .filter(|it| short || matches!(it.disposition, Fate::Blocked | Fate::Supply) || roots.contains(&it.task_id));
    page.table(
        ["TASK", "PLAN", "WHY"],
        listed.take(LISTED_TASKS).map(|it| [named(&it.task_id), it.disposition.to_string(), it.reason.clone()]),
    );

    for change in &plan.changed_inputs {
        page.heading(format_args!("input {}", change.part));
        page.diff(&change.before, &change.after);
    }
    for (task, change) in
        plan.tasks.iter().flat_map(|task| task.changes.iter().map(move |it| (task, it))).take(LISTED_TASKS)
    {
        page.heading(format_args!("{}: {}", named(&task.task_id), change.part));
        page.diff(&change.before, &change.after);
    }
    let restored = plan.restored_artifacts.keys().map(|path| format!("{path} is missing, and will be put back"));
    let probes = plan
        .probes
        .iter()
        .map(|effect| format!("the probe of effect {effect} is asked first, and a clear answer settles it"));
    let notes: Vec<String> = probes.chain(plan.warnings.iter().cloned()).chain(restored).collect();
    if !notes.is_empty() {
        page.heading("Take note");
        for note in &notes {
            page.quote(note);
        }
    }
    for block in plan.blocked_reuse.iter().take(LISTED_TASKS) {
        page.heading(format_args!("{} is blocked ({})", named(&block.task_id), block.rule));
        page.quote(&block.message);
        for remedy in &block.remedies {
            let how = flag(plan, remedy).or_else(|| command(store, plan, typed, remedy));
            page.quote(format_args!(
                "- {}{}",
                describe_remedy(remedy),
                how.map(|how| format!(": {how}")).unwrap_or_default()
            ));
        }
    }
    page.next(next(store, plan, typed));
}

fn flag(plan: &RepairPlan, remedy: &Remedy) -> Option<String> {
    let tasks = &plan.preview.plan.tasks;
    let one_or_all = |flag: &str, task: &TaskId| {
        let origin = tasks.find(task.as_str()).and_then(|task| tasks[task].origin.as_ref());
        let all = origin.map(|origin| format!(", or {flag} {} for all of it", origin.parent));
        Some(format!("{flag} {task}{}", all.unwrap_or_default()))
    };
    match remedy {
        Remedy::AddRoot { task } => Some(format!("--from {task}")),
        Remedy::RestartSuccessful => Some("--restart-successful".to_owned()),
        Remedy::Waive { task } => one_or_all("--waive", task),
        Remedy::Supply { task } => Some(format!("--supply {task}=FILE")),
        Remedy::Repeat { task } => one_or_all("--repeat", task),
        Remedy::Forget { name } => Some(format!("--waive {name}")),
        Remedy::Again => Some("--again --reason TEXT".to_owned()),
        _ => None,
    }
}

/// What to type for a remedy that is not a flag.
fn command(store: &Store, plan: &RepairPlan, typed: &Typed, remedy: &Remedy) -> Option<String> {
    match remedy {
        Remedy::RepairInstead { run } => {
            let request = RepairRequest { source: run.clone(), ..typed.request.clone() };
            Some(store.repair_command(&request, &RepairOptions::default()).arg("--plan").to_string())
        }
        Remedy::MoveFile { path } => {
            let path = plan.preview.header.workspace.join(path).display().to_string();
            Some(TextOr::Other(vec!["mv".to_owned(), "-i".to_owned(), path.clone(), path + ".mine"]).to_string())
        }
        other => store.remedy_command(other).map(|command| command.to_string()),
    }
}

/// The repair itself if nothing blocks it; else the first remedy's own command, or a plan with every first remedy.
fn next(store: &Store, plan: &RepairPlan, typed: &Typed) -> String {
    let mut amended = typed.clone();
    if !plan.probes.is_empty() {
        return amended.command(store).to_string();
    }
    let (options, mut new_roots) = (&mut amended.options, HashSet::new());
    for (block, remedy) in plan.blocked_reuse.iter().filter_map(|block| Some((block, block.remedies.first()?))) {
        match remedy {
            Remedy::AddRoot { .. } => new_roots.extend(&block.suggested_repair_roots),
            Remedy::DropRoot { name } => drop(options.from.remove(name)),
            Remedy::RestartSuccessful => options.restart_successful = true,
            Remedy::Repeat { task } => drop(options.repeat.insert(task.to_string())),
            Remedy::Rename { .. } | Remedy::PutBack { .. } => return describe_remedy(remedy),
            Remedy::Reconcile { effect } => return store.command("effects inspect").arg(effect).to_string(),
            // This one only says that something was undone, so it must never be pasted as a matter of course.
            Remedy::Compensate { run, task, manual: true } => {
                return store.command("effects list").arg(run).each("--task", [task]).to_string();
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
