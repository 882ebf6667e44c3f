//! What the repair wizard reads and works out, all of it off the drawing thread.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use crate::console::describe::{badges, graph, sheets};
use crate::console::graph::{GraphLayout, NodeMark};
use crate::console::log;
use crate::console::look::{Badge, Role, Words};
use crate::console::shell::trouble;
use crate::console::widget::Sheet;
use crate::ops::{ProbeRequest, Repair, RepairRequest, Store};
use crate::repair::{Fate, RepairOptions, RepairPlan};
use crate::run::{Ground, Outcome, RunId, RunState, RunStatus, SkipCause};
use crate::view::{PlanView, names};
use crate::workflow::{TaskId, TaskIx};
use crate::{ops, workflow};

const MOST_FAILURES: usize = 5;

/// Files are looked at again unasked only so often that it takes one part in this many of the time.
const REST: u32 = 50;

/// The run that is to be repaired.
pub struct SourceRun {
    pub name: Words,
    pub file: PathBuf,
    /// Only then is it past repairing.
    pub is_running: bool,
    pub failures: Sheet,
    /// The failure that the wizard is about.
    pub culprit: Option<TaskId>,
    /// The recovery actions that the workflow allows, each with what it does.
    pub actions: Vec<(String, String)>,
}

impl SourceRun {
    /// `preferred` is the task that a person had selected.
    pub fn read(store: &Store, run: &RunId, preferred: Option<&TaskId>) -> ops::Result<Self> {
        let state = store.load(run)?;
        let id = |task: &TaskIx| &state.plan.tasks[*task].id;
        let status = store.status(run, state.status)?;
        let in_doubt =
            store.uncertain_effects(&state)?.into_iter().filter_map(|effect| Some(state.effect(effect)?.request.task));
        let mut failed = Vec::from_iter(state.failed.iter().copied().chain(in_doubt).collect::<BTreeSet<_>>());
        failed.sort_by_key(|task| (state.task(*task).ladder.is_none(), Some(id(task)) != preferred));
        let describe = |(name, action): (&String, &workflow::schema::RecoveryAction)| {
            let program =
                action.run.as_ref().map(ToString::to_string).or(action.uses.map(|builtin| builtin.to_string()));
            (name.clone(), action.description.clone().or(program).unwrap_or_default())
        };
        let mut page = Sheet::default();
        for why in
            store.needless_repairs(std::slice::from_ref(&state))?.into_iter().flatten().filter(|_| !failed.is_empty())
        {
            page.warning(format!("This run may need no repair, since {why}."));
            page.gap();
        }
        page.append(&failures(store, &state, status, &failed));
        Ok(Self {
            name: sheets::run_name(&state),
            file: state.header.file.clone(),
            is_running: status == RunStatus::Running,
            failures: page,
            culprit: failed.first().map(id).cloned(),
            actions: state.plan.recovery.actions.iter().map(describe).collect(),
        })
    }
}

fn failures(store: &Store, run: &RunState, status: RunStatus, failed: &[TaskIx]) -> Sheet {
    let mut sheet = Sheet::default();
    for task in failed.iter().copied().take(MOST_FAILURES) {
        let state = run.task(task);
        sheet.gap();
        let (badge, message) = match state.failure() {
            Some(failure) => (badges::FAILED, failure.message.clone()),
            None => {
                let ended = run.effects_of(task).next_back().and_then(|(_, effect)| effect.failure());
                let how = ended.map(|why| format!(": {why}")).unwrap_or_default();
                (badges::UNCERTAIN, format!("may or may not have happened{how}"))
            }
        };
        sheet.item(badge.glyph() + " ", Role::Strong.say(names(run, [task])) + " " + badge.role.say(message));
        sheet.gap();
        sheet.quote(&log::tail(&store.log(run, task), if failed.len() == 1 { 12 } else { 5 }));
        if let Some(ladder) = &state.ladder {
            sheet.tell(|it| it.ladder("Recovery", ladder));
        }
    }
    sheet.gap();
    if failed.len() > MOST_FAILURES {
        sheet.fact("Also", Role::Failed.say(names(run, failed[MOST_FAILURES..].iter().copied())));
    } else if failed.is_empty() {
        sheet.line(format!("No task failed. The run's state: {status}."));
        if let Some(error) = &run.error {
            sheet.error(error);
        }
    }
    let is_undone = |outcome: &Outcome| outcome.is_broken() && outcome.failure().is_none();
    let undone = names(run, run.tasks().filter(|(.., it)| it.outcome().is_some_and(is_undone)).map(|(ix, ..)| ix));
    if !undone.is_empty() {
        sheet.fact("Never ran", undone);
    }
    if !status.is_finished() {
        sheet.note(format!("The run is {status}. The repair ends it, and keeps what it has done."));
    }
    sheet
}

pub struct Planned {
    pub plan: RepairPlan,
    pub probe_requests: Vec<ProbeRequest>,
    pub layout: Arc<GraphLayout>,
    /// Everything that differs from the source run.
    pub changes: Sheet,
    /// The same for the files that make results unproven.
    pub diffs: Sheet,
}

/// Why there is no plan, and the line of the file to look at.
pub struct Unplanned {
    pub trouble: String,
    pub line: Option<usize>,
    /// The file is another workflow's, which a reason makes good.
    pub wants_reason: bool,
}

impl Unplanned {
    fn new(store: &Store, error: ops::Error) -> Self {
        let line = match &error {
            ops::Error::Invalid(diagnostics) => {
                diagnostics.errors().find_map(|it| it.position.as_ref()).map(|at| at.line)
            }
            _ => None,
        };
        let wants_reason = (error.code(), error.ground()) == ("other_workflow", Some(Ground::Safety));
        Self { trouble: trouble(store, &error), line, wants_reason }
    }
}

/// Keeps the facts between plans, so that toggling a root reads nothing.
#[derive(Clone, Default)]
pub struct Planner(Arc<Mutex<Option<Examined>>>);

struct Examined {
    request: RepairRequest,
    facts: Repair,
    rests_until: Instant,
}

impl Planner {
    pub fn plan(&self, store: &Store, request: RepairRequest, options: &RepairOptions) -> Result<Planned, Unplanned> {
        let mut kept = self.0.lock();
        let began = Instant::now();
        let facts = match kept.take().filter(|kept| kept.request == request) {
            Some(kept) => kept.facts,
            None => store.examine(&request).map_err(|error| Unplanned::new(store, error))?,
        };
        let planned = facts.plan(options).map(|plan| Planned::new(plan, facts.probes(options)));
        *kept = Some(Examined { request, facts, rests_until: Instant::now() + began.elapsed() * REST });
        planned.map_err(|error| Unplanned::new(store, error))
    }

    /// Reads the files and the ledger afresh, unless that was done too lately for what it costs.
    pub fn look_again(
        &self,
        store: &Store,
        request: RepairRequest,
        options: &RepairOptions,
    ) -> Option<Result<Planned, Unplanned>> {
        let mut kept = self.0.lock();
        kept.take_if(|kept| kept.rests_until <= Instant::now());
        let is_due = kept.is_none();
        drop(kept);
        is_due.then(|| self.plan(store, request, options))
    }
}

impl Planned {
    fn new(plan: RepairPlan, probe_requests: Vec<ProbeRequest>) -> Self {
        let tasks = &plan.preview.plan.tasks;
        Self {
            layout: graph::layout(tasks, &[]),
            changes: PlanView(&plan).changes().into(),
            diffs: PlanView(&plan).diffs().into(),
            plan,
            probe_requests,
        }
    }

    pub fn marks(&self) -> Vec<NodeMark> {
        let tasks = &self.plan.preview.plan.tasks;
        let badge = |(fate, outcome): (Fate, Option<&Outcome>)| match fate {
            Fate::Reuse if outcome.and_then(Outcome::failure).is_some() => badges::FAILED,
            Fate::Reuse => badges::TO_REUSE,
            Fate::Execute => badges::TO_RUN,
            Fate::Supply => badges::SUPPLIED,
            Fate::Skip if outcome.and_then(Outcome::skip_cause) == Some(SkipCause::Superseded) => badges::SUPERSEDED,
            Fate::Skip | Fate::Removed => badges::SKIPPED,
            Fate::Blocked => badges::BLOCKED,
        };
        let mut marks = vec![NodeMark::from(badges::PENDING); tasks.len()];
        for (planned, task) in self.plan.tasks.iter().filter_map(|it| Some((it, tasks.find(it.task_id.as_str())?))) {
            marks[task.position()] = badge((planned.disposition, self.plan.preview.task(task).outcome())).into();
        }
        let mut single_out = |task: &TaskId, badge: Badge| {
            if let Some(ix) = tasks.find(task.as_str()) {
                marks[ix.position()] = NodeMark { stands_out: true, ..badge.into() };
            }
        };
        for root in &self.plan.repair_roots {
            single_out(root, badges::ROOT);
        }
        for block in &self.plan.blocked_reuse {
            single_out(&block.task_id, badges::BLOCKED);
        }
        marks
    }
}
