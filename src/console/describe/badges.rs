//! The glyph, word and role of every state.

use crate::console::keys::Action;
use crate::console::look::{Badge, Role};
use crate::run::{Disposition, EffectStatus, Need, Outcome, RunStatus, SkipCause, TaskStatus, Wait};
use crate::view::{EffectView, TaskView};

pub const PENDING: Badge = Badge::new("○", "pending", Role::Pending);
pub const RUNNING: Badge = Badge::new("●", "running", Role::Running);
pub const DONE: Badge = Badge::new("✓", "done", Role::Succeeded);
pub const REUSED: Badge = Badge::new("✓", "done · reused", Role::Reused);
pub const TO_REUSE: Badge = Badge { word: "reused", ..REUSED };
pub const FRESH: Badge = Badge::new("✓", "done · fresh", Role::Fresh);
const RUNNING_FRESH: Badge = Badge { word: "running · fresh", ..RUNNING };
const PENDING_FRESH: Badge = Badge { word: "pending · fresh", ..PENDING };
pub const TO_RUN: Badge = Badge::new("○", "to run", Role::Fresh);
pub const SUPPLIED: Badge = Badge::new("✓", "done · supplied", Role::Supplied);
pub const REPLAYED: Badge = Badge::new("✓", "done · replayed", Role::Supplied);
pub const FAILED: Badge = Badge::new("✗", "failed", Role::Failed);
pub const WAITING: Badge = Badge::new("◆", "waiting", Role::Waiting);
pub const UNCERTAIN: Badge = Badge::new("?", "in doubt", Role::Waiting);
pub const INTERRUPTED: Badge = Badge::new("▲", "cut off", Role::Waiting);
pub const SKIPPED: Badge = Badge::new("◌", "skipped", Role::Muted);
pub const CANCELLED: Badge = Badge::new("■", "cancelled", Role::Muted);
pub const SUPERSEDED: Badge = Badge::new("⊘", "superseded", Role::Superseded);
pub const ROOT: Badge = Badge::new("●", "root", Role::Fresh);
pub const BLOCKED: Badge = Badge::new("✗", "blocked", Role::Failed);
pub const ADDED: Badge = Badge::new("+", "added", Role::Added);
pub const RETARGETED: Badge = Badge::new("→", "retargeted", Role::Warning);

pub const LEGEND: &[(Badge, &str)] = &[
    (DONE, "it ran and succeeded"),
    (REUSED, "its result comes from an earlier run; nothing ran"),
    (FRESH, "a repair has run it anew"),
    (SUPPLIED, "a person did it by hand and gave the result"),
    (FAILED, "with →r1, a revision of the plan replaced it"),
    (WAITING, "for a person, a signal, a time, a lock, a probe or a retry"),
    (UNCERTAIN, "its effect may or may not have happened"),
    (INTERRUPTED, "it was running when the run's process died"),
    (SKIPPED, "it was not needed, or is blocked by a failure"),
    (SUPERSEDED, "a revision of the plan took it out"),
];

pub fn of_run(status: RunStatus) -> Badge {
    match status {
        RunStatus::Running => RUNNING,
        RunStatus::Paused => Badge { word: "paused", ..WAITING },
        RunStatus::Interrupted => Badge { word: "interrupted", ..INTERRUPTED },
        RunStatus::Succeeded => Badge { word: "succeeded", ..DONE },
        RunStatus::Failed => FAILED,
        RunStatus::Cancelled => CANCELLED,
    }
}

/// A run in its workflow's record, where what counts is whether its work got done.
pub fn in_record(status: RunStatus, is_repaired: bool) -> Badge {
    if is_repaired { REUSED } else { of_run(status) }
}

pub fn of_need(need: Need) -> Badge {
    match need {
        Need::Reconcile => UNCERTAIN,
        Need::Review | Need::Signal => WAITING,
        Need::Resume => INTERRUPTED,
        Need::Escalation | Need::Repair | Need::Hook => FAILED,
        Need::Overtaken => SUPERSEDED,
    }
}

pub fn of_task(TaskView { run, state: task, .. }: TaskView<'_>) -> Badge {
    let own = |plain, fresh| if run.state.header.kind.mends() { fresh } else { plain };
    match (task.status(), task.wait()) {
        (TaskStatus::Pending, _) => own(PENDING, PENDING_FRESH),
        (TaskStatus::Running, _) if run.status == RunStatus::Interrupted => INTERRUPTED,
        (TaskStatus::Running, _) => own(RUNNING, RUNNING_FRESH),
        (TaskStatus::Waiting, Some(Wait::Effect)) => UNCERTAIN,
        (TaskStatus::Waiting, _) => WAITING,
        (TaskStatus::Succeeded, _) => match task.disposition() {
            Disposition::Executed => own(DONE, FRESH),
            Disposition::Reused => REUSED,
            Disposition::Supplied => SUPPLIED,
            Disposition::Replayed => REPLAYED,
        },
        (TaskStatus::Failed, _) => FAILED,
        (TaskStatus::Skipped, _) if task.outcome().and_then(Outcome::skip_cause) == Some(SkipCause::Superseded) => {
            SUPERSEDED
        }
        (TaskStatus::Skipped, _) => SKIPPED,
        (TaskStatus::Cancelled, _) => CANCELLED,
    }
}

pub fn of_effect(effect: &EffectView<'_>) -> Badge {
    match effect.status {
        EffectStatus::Requested => Badge { word: "requested", ..WAITING },
        EffectStatus::Started => Badge { word: "started", ..RUNNING },
        EffectStatus::Succeeded => Badge { word: "succeeded", ..DONE },
        EffectStatus::Failed => FAILED,
        EffectStatus::Cancelled => CANCELLED,
        EffectStatus::Uncertain if effect.awaits_verdict() => UNCERTAIN,
        EffectStatus::Uncertain => Badge { word: "reconciled", role: Role::Supplied, ..UNCERTAIN },
    }
}

/// The command that deals with a need, and its name in a hint.
pub fn remedy(need: Need, status: RunStatus) -> (Action, &'static str) {
    match need {
        Need::Reconcile => (Action::Reconcile, "reconcile"),
        Need::Review => (Action::Review, "review"),
        Need::Signal => (Action::Review, "signal"),
        Need::Hook => (Action::Review, "review"),
        Need::Resume => (Action::Resume, "resume"),
        Need::Escalation => (Action::Recover, "recover"),
        Need::Repair => (Action::Repair, "repair"),
        Need::Overtaken if status.is_finished() => (Action::Dismiss, "dismiss"),
        Need::Overtaken => (Action::Cancel, "cancel"),
    }
}
