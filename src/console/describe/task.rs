//! Where a task stands and why: the summary above its details, and the Why tab.

use super::{call, effects, graph, policy, spending};
use crate::console::keys::Action;
use crate::console::look::{Role, Words, format};
use crate::console::widget::Sheet;
use crate::run::{
    Blocker, ChoiceSource, Disposition, Ladder, Outcome, Provenance, Revision, RunState, RunStatus, SkipCause, Stage,
    TaskRun, TaskStatus, Wait,
};
use crate::workflow::TaskIx;

/// A few lines, the cause first.
pub fn write_summary(sheet: &mut Sheet, run: &RunState, status: RunStatus, ix: TaskIx, now: i64) {
    let (task, state) = (&run.plan.tasks[ix], run.task(ix));
    if let Some(failure) = state.failure() {
        sheet.error(&failure.message);
    }
    if let Some(reason) = run.header.reasons.get(&task.id).filter(|_| state.provenance.is_none()) {
        sheet.line(Role::Fresh.say("fresh: ") + reason.as_str());
    }
    sheet.line(standing(run, status, ix, now));
    if let Some(number) = state.recovered_by {
        sheet.line(format!("revision {number} of the plan replaced it"));
    }
    if state.ladder.as_ref().is_some_and(|ladder| ladder.escalation.is_some()) && state.is_unrecovered() {
        sheet.line(Role::Waiting.say("recovery gave up; ") + Words::hint(Action::Recover, "tries an action"));
    }
    if let Some((_, effect)) = run.effects_of(ix).next_back()
        && let Some(queue) = effect.request.call.queue()
    {
        let worker = effects::worker(effect).map(|worker| format!(", worker {worker}")).unwrap_or_default();
        sheet.note(format!("on queue {queue}{worker}"));
    }
    if let Some(agent) = run.assignee(ix) {
        let used = state.usage.as_ref().map(|usage| format!(": {}", spending::usage(usage))).unwrap_or_default();
        sheet.line(Role::Command.say(agent) + Role::Muted.say(used));
        let left = spending::budget_left(run, now);
        if !left.is_empty() {
            sheet.note(format!("left: {}", left.join(", ")));
        }
    }
}

fn standing(run: &RunState, status: RunStatus, ix: TaskIx, now: i64) -> Words {
    let state = run.task(ix);
    let elapsed =
        format::duration(state.started_at.map_or(0, |start| state.ended_at.map_or(now, |end| end.0) - start.0));
    let waits = |text: &str, action, hint| Role::Waiting.say(text) + Words::hint(action, hint);
    if let Some(provenance) = &state.provenance {
        return origin(provenance);
    }
    match (&state.stage, state.wait()) {
        (Stage::Backoff(due), Some(Wait::Retry)) => {
            Role::Waiting.say(format!("attempt {} in {}", state.attempt + 1, format::duration(due.0 - now)))
        }
        (_, Some(Wait::Approval)) => waits("waits for approval; ", Action::Review, "reviews it"),
        (_, Some(Wait::Key)) => Role::Waiting.say("waits for another effect with its business key to end"),
        (_, Some(Wait::Probe)) => Role::Waiting.say(match state.blocked {
            Some(Blocker::Probe { after: Some(_), .. }) => {
                "its probe finds nothing yet; it is asked again once the call can no longer land"
            }
            _ => "it may or may not have happened; its probe is being asked",
        }),
        (_, Some(Wait::Effect)) => waits("it may or may not have happened; ", Action::Reconcile, "reconciles it"),
        (_, Some(Wait::Patch)) if state.approval.is_some_and(|asked| run.open_approvals.contains(&asked)) => {
            waits("waits for a patch to the plan; ", Action::Review, "reviews it")
        }
        (_, Some(Wait::Patch)) => Role::Waiting.say("waits for the replanner"),
        (_, Some(_)) => Role::Waiting.say("a recovery is under way"),
        (Stage::Settled(Outcome::Skipped(skip)), _) => skip_reason(run, ix, skip.cause).into(),
        (Stage::Settled(Outcome::Cancelled), _) => "cancelled".into(),
        (Stage::Settled(_), _) => Role::Muted.say(format!("attempt {}, took {elapsed}", state.attempt)),
        (Stage::Pending, _) => Role::Muted.say(match needs_where(run, ix, |need| need.outcome().is_none()) {
            open if open.is_empty() => "ready to start".to_owned(),
            open => format!("starts after {open}"),
        }),
        _ if status == RunStatus::Interrupted => Role::Waiting.say("it was running when the run's process died"),
        _ => Role::Muted.say(format!("attempt {}, running for {elapsed}", state.attempt)),
    }
}

fn origin(Provenance { disposition, run, .. }: &Provenance) -> Words {
    match disposition {
        Disposition::Supplied => Role::Supplied.say("supplied: ") + "done by hand",
        Disposition::Replayed => Role::Supplied.say("replayed: ") + format!("as run {run} recorded it"),
        Disposition::Reused | Disposition::Executed => Role::Reused.say("reused: ") + format!("it ran in {run}"),
    }
}

fn skip_reason(run: &RunState, ix: TaskIx, cause: SkipCause) -> String {
    match cause {
        SkipCause::Condition => "skipped: its condition was false".to_owned(),
        SkipCause::Route => "skipped: the router chose another way".to_owned(),
        SkipCause::UpstreamSkipped => {
            format!("skipped with {}", needs_where(run, ix, |need| need.status() == TaskStatus::Skipped))
        }
        SkipCause::UpstreamFailed => {
            format!(
                "skipped: {} did not succeed",
                needs_where(run, ix, |need| need.outcome().is_some_and(Outcome::is_broken))
            )
        }
        SkipCause::Superseded => match run.task(ix).superseded_by {
            Some(number) => format!("superseded by revision {number} of the plan"),
            None => "superseded".to_owned(),
        },
        SkipCause::Drained => "skipped: the run was stopping".to_owned(),
    }
}

fn needs_where(run: &RunState, ix: TaskIx, holds: impl Fn(&TaskRun) -> bool) -> String {
    names(run, run.plan.tasks[ix].needs.iter().copied().filter(|need| holds(run.task(*need))))
}

/// `release 7f3k2q9d`
pub fn run_name(run: &RunState) -> Words {
    Words::from(run.plan.name.as_str()) + " " + Role::Muted.say(run.header.id.as_str())
}

pub fn names(run: &RunState, tasks: impl IntoIterator<Item = TaskIx>) -> String {
    format::some_of(tasks.into_iter().map(|task| graph::name(&run.plan.tasks[task])))
}

/// `changes` is the difference from the source run's definition of the task.
pub fn write_why(sheet: &mut Sheet, run: &RunState, ix: TaskIx, changes: Option<&Sheet>, now: i64) {
    let (task, state) = (&run.plan.tasks[ix], run.task(ix));
    if let Some(provenance) = &state.provenance {
        write_provenance(sheet, provenance);
    }
    if let Some(changes) = changes.filter(|changes| !changes.is_empty()) {
        sheet.heading("Changed since the source run");
        sheet.append(changes);
    }
    if let Some(ladder) = &state.ladder {
        write_ladder(sheet, ladder);
    }
    if !state.patch_problems.is_empty() {
        sheet.heading("A patch came to nothing");
        for problem in &state.patch_problems {
            sheet.warning(problem);
        }
    }
    let concerns_it = |revision: &Revision| {
        [state.added_by, state.superseded_by].contains(&Some(revision.number))
            || revision.trigger == Some(ix)
            || revision.retargeted.iter().any(|(task, _)| *task == ix)
    };
    for (at, revision) in run.revisions.iter().filter(|(_, revision)| concerns_it(revision)) {
        write_revision(sheet, run, revision, &format::moment(at.0, now));
    }
    sheet.heading("Definition");
    if let Some(title) = &task.title {
        sheet.fact("Title", title.as_str());
    }
    if task.origin.is_some() {
        sheet.fact("Id", task.id.as_str());
    }
    if let Some(role) = &task.role {
        sheet.fact("Role", role.as_str());
    }
    call::write_work(sheet, task);
    for (label, tasks) in [("Needs", task.needs.as_slice()), ("Needed by", run.plan.tasks.dependents(ix))] {
        if !tasks.is_empty() {
            sheet.fact(label, names(run, tasks.iter().copied()));
        }
    }
    for (name, value) in &task.metadata {
        sheet.fact(name, call::text(value));
    }
    if let Some(success) = state.success() {
        for (label, files) in [("Read", &success.proof.files), ("Artifacts", &success.proof.artifacts)] {
            if !files.is_empty() {
                sheet.fact(label, format::some_of(files.keys()));
            }
        }
    }
}

fn write_provenance(sheet: &mut Sheet, provenance: &Provenance) {
    sheet.text(
        Role::Text,
        match (provenance.disposition, &provenance.waiver) {
            (Disposition::Supplied, _) => "A person did this step by hand and gave its result.",
            (Disposition::Replayed, _) => "A replay runs nothing: this is the recorded outcome.",
            _ if provenance.taken.is_some() => "Its business key had been used, so it took the result on record.",
            (_, Some(_)) => "It changed, but a person waived that one change.",
            (_, None) => "Its definition, inputs and files are unchanged, and its stored result is intact.",
        },
    );
    if let Some(effect) = &provenance.reconciled {
        sheet.fact("Result", format!("from the verdict on {effect}"));
    }
    if let Some(signed) = &provenance.signed {
        sheet.fact("By", signed.actor.as_str());
        if let Some(reason) = &signed.reason {
            sheet.fact_text("Reason", Role::Text, reason);
        }
    }
}

pub fn write_revision(sheet: &mut Sheet, run: &RunState, revision: &Revision, when: &str) {
    sheet.heading(format!("Revision {}", revision.number));
    sheet.fact_text("Reason", Role::Text, &revision.patch.reason);
    if let Some(trigger) = revision.trigger {
        sheet.fact("Trigger", names(run, [trigger]));
    }
    sheet.fact("From", revision.proposer.to_string());
    sheet.fact("Approved", format!("by {}, {when}", revision.approver));
    if !revision.added.is_empty() {
        sheet.fact("Added", Role::Added.say(format::some_of(revision.added.iter().map(graph::name))));
    }
    if !revision.superseded.is_empty() {
        sheet.fact("Superseded", names(run, revision.superseded.iter().copied()));
    }
    for (task, agent) in &revision.retargeted {
        sheet.fact("Retargeted", format!("{} → {agent}", names(run, [*task])));
    }
}

pub fn write_ladder(sheet: &mut Sheet, ladder: &Ladder) {
    sheet.heading("Recovery");
    sheet.fact_text("Failure", Role::Text, &ladder.failure.message);
    policy::write_signature(sheet, &ladder.signature);
    for round in &ladder.rounds {
        let source = match round.source {
            ChoiceSource::Operator => "chosen by a person",
            ChoiceSource::Memory => "it worked the last time",
            ChoiceSource::Policy => "from the promoted policy",
            ChoiceSource::Diagnostic => "from the workflow's diagnostics",
        };
        sheet.fact("Action", Role::Command.say(&round.action) + Role::Muted.say(format!(": {source}")));
        match &round.report {
            Some(report) if report.passed => sheet.fact_text("Passed", Role::Succeeded, &report.detail),
            Some(report) => sheet.fact_text("Not passed", Role::Failed, &report.detail),
            None => {}
        }
    }
    if let Some(reason) = &ladder.escalation {
        sheet.fact_text("Escalated", Role::Waiting, reason);
    }
}
