//! What a workflow's hooks must be told. An alert is committed with the events that call for it, and holds all that its
//! delivery takes, so it needs neither its run nor the workflow's file.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::facts::{Blocker, EffectNo, Event, NextStep, RunKind, RunStatus, Signed, StopCause};
use super::rules::policy;
use super::state::{RunState, Wait};
use crate::run::facts::{BlobSource, Call, Failure, Header, Order, Recorded, RunId};
use crate::run::rules::job::{invocation, render_command};
use crate::run::rules::scope::TaskScope;
use crate::workflow::schema::{Data, FailureKind, HookName, choice, record};
use crate::workflow::{Hook, Plan, Task, TaskId, TaskIx, TextOr, Work};

/// The most items that one alert names.
const ITEMS_TOLD: usize = 100;

choice! {
    pub enum Occasion in "snake_case" {
        Failed,
        Refused,
        Skipped,
        Missed,
        Paused,
        Interrupted,
        Succeeded,
    }
}

record! {
    pub struct Alert {
        /// The same however often it is delivered.
        pub id: String,
        pub occasion: Occasion,
        /// `None` if no run was created.
        pub run: Option<RunId>,
        pub message: String,
        /// Those that need attention. A fan-out stands for its items.
        pub tasks: Vec<TaskId>,
        pub items: Vec<String>,
        pub next: TextOr<NextStep>,
        pub header: Header,
        pub plan: Plan,
    }
}

impl Occasion {
    /// A job must never stop in silence, so an interruption is a failure unless it has a hook of its own.
    fn hook_in(self, plan: &Plan) -> HookName {
        match self {
            Self::Interrupted if plan.hooks.contains_key(&HookName::Interrupted) => HookName::Interrupted,
            Self::Failed | Self::Refused | Self::Skipped | Self::Missed | Self::Interrupted => HookName::Failed,
            Self::Paused => HookName::Paused,
            Self::Succeeded => HookName::Succeeded,
        }
    }
}

impl Alert {
    pub fn hook(&self) -> HookName {
        self.occasion.hook_in(&self.plan)
    }

    /// About a run that never came to be. `None` if the workflow has no hook for it.
    pub fn without_run(
        plan: &Plan,
        header: &Header,
        occasion: Occasion,
        message: String,
        next: TextOr<NextStep>,
    ) -> Option<Self> {
        let Header { id, created_at, began_at, slot, zone, file, workspace, secrets, env_files, .. } = header;
        plan.hooks.contains_key(&occasion.hook_in(plan)).then(|| Self {
            id: format!("{id}-{occasion}"),
            occasion,
            run: None,
            message,
            tasks: Vec::new(),
            items: Vec::new(),
            next,
            header: Header {
                id: id.clone(),
                created_at: *created_at,
                began_at: *began_at,
                slot: *slot,
                zone: zone.clone(),
                file: file.clone(),
                workspace: workspace.clone(),
                secrets: secrets.clone(),
                env_files: env_files.clone(),
                ..Header::default()
            },
            plan: plan.for_hooks(),
        })
    }

    /// Those that `events`, which have led to `state`, call for.
    pub fn after(state: &RunState, events: &[Recorded]) -> Vec<Self> {
        if state.plan.hooks.is_empty() || state.header.kind == RunKind::Replay {
            return Vec::new();
        }
        let has_finished = events.iter().any(|it| matches!(it.event, Event::RunFinished { .. }));
        if has_finished { Vec::from_iter(Self::of_end(state)) } else { Self::of_pauses(state, events) }
    }

    /// The id of the alert that the death of the run's owner would call for.
    pub fn id_if_interrupted(state: &RunState) -> Option<String> {
        let is_heard = state.plan.hooks.contains_key(&Occasion::Interrupted.hook_in(&state.plan));
        let since = state.running_since.filter(|_| is_heard)?;
        Some(format!("{}-interrupted-{}", state.header.id, since.0))
    }

    pub fn of_interruption(state: &RunState) -> Option<Self> {
        let tasks = state.in_flight.iter().filter_map(|number| Some(state.effect(*number)?.request.task));
        let next = NextStep::Resume { run: Some(state.header.id.clone()) };
        let mut in_doubt = state.in_doubt(RunStatus::Interrupted).map(|(_, effect)| effect.request.task);
        let message = match (in_doubt.next(), in_doubt.count()) {
            (Some(first), more @ 1..) => {
                format!("{} and {more} more may or may not have happened", state.plan.tasks[first].name())
            }
            _ => state.attention_if_interrupted().text,
        };
        Some(Self {
            id: Self::id_if_interrupted(state)?,
            ..Self::of(state, Occasion::Interrupted, tasks, message, next)?
        })
    }

    /// About a paused run that nobody can carry on, though its deadline has passed.
    pub fn of_overdue(state: &RunState, why: &str) -> Option<Self> {
        let (message, next) = (
            format!("a deadline has passed, but the run cannot go on: {why}"),
            NextStep::Resume { run: Some(state.header.id.clone()) },
        );
        let alert = Self::of(state, Occasion::Refused, state.waiting.iter().copied(), message, next)?;
        Some(Self { id: format!("{}-{}", alert.id, state.seq), ..alert })
    }

    fn of_end(state: &RunState) -> Option<Self> {
        let Header { id, file, kind, source, slot, .. } = &state.header;
        let (run, is_undoing) = (id.clone(), *kind == RunKind::Compensation);
        let (occasion, next) = match (state.status, &state.stop, source.clone().filter(|_| is_undoing)) {
            (RunStatus::Succeeded, _, None) => (Occasion::Succeeded, NextStep::Inspect { run }),
            (RunStatus::Failed, Some(StopCause::Refused(_)), _) => (Occasion::Refused, NextStep::Inspect { run }),
            (RunStatus::Failed, _, Some(run)) => (Occasion::Failed, NextStep::Compensate { run, task: None }),
            (RunStatus::Failed, ..) if let Some(step) = state.way_to_continue() => (Occasion::Failed, step),
            (RunStatus::Failed, ..) => (Occasion::Failed, NextStep::Repair { file: Some(file.clone()), run }),
            // Nobody is at the terminal of a scheduled run, so its signal is a shutdown's.
            (_, Some(StopCause::Cancel(by)), _)
                if slot.is_some() && by.reason.as_deref() == Some(Signed::BY_SIGNAL) =>
            {
                (Occasion::Interrupted, NextStep::Retry { run })
            }
            _ => return None,
        };
        let message = state.error.clone().unwrap_or_else(|| format!("{} tasks succeeded", state.counts.succeeded));
        Self::of(state, occasion, state.failed.iter().copied(), message, next)
    }

    /// One for each task and cause that needs a person now, and did not before these events.
    fn of_pauses(state: &RunState, events: &[Recorded]) -> Vec<Self> {
        let (mut new, mut alerts) = (BTreeMap::new(), Vec::new());
        for Recorded { seq, event, .. } in events.iter().filter(|_| state.plan.hooks.contains_key(&HookName::Paused)) {
            match event {
                Event::TaskBlocked { task, .. } => _ = new.insert(*task, *seq),
                Event::ApprovalRequested { approval, subject, .. } if state.open_approvals.contains(approval) => {
                    match subject.task() {
                        Some(task) => _ = new.insert(task, *seq),
                        None => {
                            alerts.push((*seq, Vec::new(), (state.question(subject), state.way_to_approve(*approval))))
                        }
                    }
                }
                _ => {}
            }
        }
        new.retain(|task, _| needs_a_person(state, *task));
        let mut groups = BTreeMap::<_, Vec<TaskIx>>::new();
        for task in state.waiting.iter().copied().filter(|task| !new.is_empty() && needs_a_person(state, *task)) {
            groups.entry((outermost(state, task), state.task(task).wait().map(|it| it as u8))).or_default().push(task);
        }
        for tasks in groups.into_values().filter(|tasks| tasks.iter().all(|task| new.contains_key(task))) {
            alerts.extend(
                tasks.first().and_then(|first| Some((new[first], tasks.clone(), what_it_needs(state, *first)?))),
            );
        }
        let alert = |(seq, tasks, (message, next))| {
            Some(Self {
                id: format!("{}-paused-{seq}", state.header.id),
                ..Self::of(state, Occasion::Paused, tasks, message, next)?
            })
        };
        alerts.into_iter().filter_map(alert).collect()
    }

    fn of(
        state: &RunState,
        occasion: Occasion,
        tasks: impl IntoIterator<Item = TaskIx>,
        message: String,
        next: NextStep,
    ) -> Option<Self> {
        let alert = Self::without_run(&state.plan, &state.header, occasion, message, TextOr::Other(next))?;
        let (all, tasks) = (&state.plan.tasks, Vec::from_iter(tasks));
        let groups = BTreeSet::from_iter(tasks.iter().map(|task| outermost(state, *task)));
        let items = tasks.iter().filter_map(|task| all.enclosing_item(*task)).map(|(_, item)| all[item].name());
        Some(Self {
            run: Some(state.header.id.clone()),
            tasks: groups.into_iter().map(|task| all[task].id.clone()).collect(),
            items: items.take(ITEMS_TOLD).collect(),
            ..alert
        })
    }

    /// The call that delivers it. `next` is its next step, as that is typed.
    pub fn order(&self, next: &str, blobs: BlobSource) -> Result<(RunState, Order), Failure> {
        let event = json!({
            "eventId": self.id, "event": self.occasion, "runId": self.run, "workflow": self.plan.name,
            "inputs": self.plan.inputs, "tasks": self.tasks, "next": next, "message": self.message, "items": self.items,
            "slot": self.header.slot.map(|slot| slot.to_string()),
        });
        let (name, mut plan) = (self.hook(), self.plan.clone());
        let unknown = || Failure::new(FailureKind::Validation, format!("there is no hook `{name}`"));
        let Hook { command, timeout_seconds } = plan.hooks.get(&name).cloned().ok_or_else(unknown)?;
        let (id, bindings) = (TaskId::from(&format!("hook-{name}")), Data::from_iter([("event".to_owned(), event)]));
        let vars = plan.vars.clone();
        let task = plan.tasks.push(Task { bindings: bindings.into(), vars, ..Task::new(id.clone(), Work::default()) });
        let state = RunState::new(self.header.clone(), plan.into(), blobs);
        let command = render_command(&command, &TaskScope::new(&state, task, &state.memory)?)?;
        let call = Call::Command(invocation(&state.plan, &command, Some(timeout_seconds)));
        policy::permit(&state.plan.policy, &call, None)?;
        let order = Order { effect: state.effect_id(EffectNo(0)), task: id, idempotency_key: self.id.clone(), call };
        Ok((state, order))
    }
}

/// A signal mostly comes from a machine, and a timeout tells when it has not. With none, only a person could notice.
fn needs_a_person(state: &RunState, task: TaskIx) -> bool {
    let run = state.task(task);
    match (&run.blocked, run.wait()) {
        (Some(Blocker::Effect(effect)), _) => state.uncertain.contains(effect),
        (Some(Blocker::Wait { due, .. }), Some(Wait::Signal)) => due.is_none(),
        (_, Some(Wait::Answer | Wait::Approval | Wait::Patch)) => {
            run.approval.is_some_and(|it| state.open_approvals.contains(&it))
        }
        (_, wait) => wait == Some(Wait::Effect),
    }
}

fn what_it_needs(state: &RunState, task: TaskIx) -> Option<(String, NextStep)> {
    let (name, run) = (state.plan.tasks[task].name(), state.task(task));
    let in_doubt = |effect| (format!("{name} may or may not have happened"), NextStep::InspectEffect { effect });
    Some(match &run.blocked {
        Some(Blocker::Effect(number)) => {
            let ((text, next), why) = (in_doubt(state.effect_id(*number)), state.effect(*number)?.failure());
            (why.map(|why| format!("{text}: {why}")).unwrap_or(text), next)
        }
        Some(Blocker::Key { effect, .. }) => in_doubt(effect.clone()),
        Some(Blocker::Wait { signal: Some(signal), .. }) => (
            format!("{name} waits for the signal {signal}"),
            NextStep::Signal { run: state.header.id.clone(), name: signal.clone() },
        ),
        _ => (state.question(&state.approval_of(task)?.subject), state.way_to_approve(run.approval?)),
    })
}

/// The task itself, or the outermost fan-out that it lies in.
fn outermost(state: &RunState, task: TaskIx) -> TaskIx {
    std::iter::successors(Some(task), |task| Some(state.plan.tasks.enclosing_item(*task)?.0)).last().unwrap_or(task)
}
