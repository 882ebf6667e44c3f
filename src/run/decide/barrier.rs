//! The outcome barrier: outcome, proposal, validation, approval, validation again, commit, and only then settling.

use serde_json::{Value, json};

use super::dispatch::{Progress, drive};
use super::step::Deciding;
use crate::run::facts::{Captured, Event, Failure, JournalPart, Outcome, Proposal, Proposer, Revision, Subject};
use crate::run::guard::History;
use crate::run::program::{Conversation, Halt, Intent, Journal, json_in};
use crate::run::rules::job::render_command;
use crate::run::rules::patch;
use crate::run::rules::scope::TaskScope;
use crate::run::state::{RunState, TaskStatus};
use crate::workflow::schema::{FailureKind, Patch, PatchApproval, Program, Replanner, Safety};
use crate::workflow::{Command, Digest, Source, TaskIx, Work, spelling};

const TIMEOUT_SECONDS: f64 = 60.0;
/// The most tasks that a replanner is told of: those nearest to the trigger in plan order.
const TASKS_TOLD: usize = 500;

pub fn hold(step: &mut Deciding<'_>, task: TaskIx, outcome: Outcome) {
    let (state, run) = (&*step.state, step.state.task(task));
    let asked = state.approval_of(task).filter(|it| matches!(it.subject, Subject::Patch { .. }));
    let revised = state.revisions.iter().any(|(_, revision)| revision.trigger == Some(task));
    if revised || !run.patch_problems.is_empty() || asked.is_some_and(|asked| asked.decision.is_some()) {
        return step.settle(task, outcome);
    }
    let plan = state.plan.clone();
    let Some(replanner) = plan.recovery.replanner.as_ref().filter(|_| asked.is_none()) else { return };
    if replanner.operator == Some(true) {
        step.ask(Subject::Patch { trigger: task, proposal: None }, Digest::of(&outcome));
        return;
    }
    let history = step.history;
    match drive(step, task, |state| propose(state, history, task, &outcome, replanner)) {
        Progress::Done(Some((patch, proposer))) => consider(step, task, &outcome, patch, proposer),
        Progress::Done(None) => step.settle(task, outcome),
        Progress::Failed(why) => drop_patch(step, task, vec![format!("the replanner failed: {why}")]),
        Progress::Uncertain(_) => {
            drop_patch(step, task, vec!["the outcome of a tool that the replanner used is unknown".to_owned()])
        }
        Progress::Again | Progress::Pending => {}
    }
}

fn drop_patch(step: &mut Deciding<'_>, trigger: TaskIx, problems: Vec<String>) {
    step.emit(Event::PatchDropped { trigger, problems });
}

fn propose(
    state: &RunState,
    history: &History,
    task: TaskIx,
    outcome: &Outcome,
    replanner: &Replanner,
) -> Result<Option<(Patch, Proposer)>, Halt> {
    let mut journal = Journal::new(state, task, JournalPart::Replan);
    match (&replanner.run, &replanner.agent) {
        (Some(program), _) => {
            let printed = run(&mut journal, program, &situation(state, task, outcome))?;
            Ok(patch_in(printed.exact("what it printed")?.to_owned())?.map(|patch| (patch, Proposer::Command)))
        }
        (_, Some(agent)) => Ok(ask_agent(journal, history, agent, outcome)?.map(|patch| (patch, Proposer::Agent))),
        _ => {
            let rule = outcome.kind().and_then(|kind| patch::by_rule(replanner, &state.plan.tasks[task], kind));
            Ok(rule.map(|patch| (patch.clone(), Proposer::Rules)))
        }
    }
}

/// An invalid patch gets one correction.
fn ask_agent(journal: Journal<'_>, history: &History, agent: &str, outcome: &Outcome) -> Result<Option<Patch>, Halt> {
    let (state, task, bookmarks) = (journal.state, journal.task, Default::default());
    let mut conversation = Conversation::new(journal, Some(timeout_seconds(state)), &bookmarks)?;
    let mut thread = conversation.thread(agent)?;
    let mut ask = |prompt: String| {
        let said = conversation.ask(&mut thread, prompt)?;
        conversation.masking_in(&said.text).map_or(Ok(()), |flaw| Err(flaw.failure("its reply")))?;
        let patch = patch_in(json_in(&said.text).map_or(said.text, |json| spelling::json(&json)));
        Ok::<_, Halt>((patch, conversation.journal().goes_on()))
    };
    let (first, is_being_corrected) =
        ask(format!("{REQUEST}\n\n{}", spelling::json(&situation(state, task, outcome))))?;
    let problem = match &first {
        Ok(Some(patch)) => {
            patch::prepare(state, history, Some(task), patch, Proposer::Agent).err().map(|all| all.join("; "))
        }
        Ok(None) => None,
        Err(why) => Some(why.to_string()),
    };
    // Other branches may have made the first patch valid since its correction was asked for.
    match problem.or(is_being_corrected.then(String::new)) {
        Some(why) => Ok(ask(format!("That patch was refused: {why}. Reply with a corrected one, or with null."))?.0?),
        None => Ok(first?),
    }
}

fn patch_in(text: String) -> Result<Option<Patch>, Failure> {
    if ["", "null", "{}"].contains(&text.trim()) {
        return Ok(None);
    }
    Source::named("its reply", text).value().map(Some).map_err(|found| {
        let reasons: Vec<&str> = found.errors().map(|error| error.message.as_str()).collect();
        Failure::new(FailureKind::Validation, format!("what it gave is not a patch: {}", reasons.join("; ")))
    })
}

const REQUEST: &str = r#"A task of a running workflow has ended, as described below. If the rest of the plan should stay as it is, reply with null. Otherwise reply with only a JSON patch: {"reason": "why", "supersedePending": ["id"], "retargetPending": [{"taskId": "id", "assignee": "agent"}], "addTasks": [{"key": "new-id", "prompt": "what to do", "agent": "agent", "needs": ["id"]}]}"#;

/// What a replanner is told.
fn situation(state: &RunState, task: TaskIx, outcome: &Outcome) -> Value {
    let tasks = &state.plan.tasks;
    let trigger = task;
    let describe = |task: TaskIx| {
        let status = if task == trigger { TaskStatus::of(outcome) } else { state.task(task).status() };
        let needs: Vec<_> = tasks[task].needs.iter().map(|need| &tasks[*need].id).collect();
        let (id, title) = (&tasks[task].id, &tasks[task].title);
        json!({ "id": id, "title": title, "state": status, "needs": needs, "assignee": state.assignee(task) })
    };
    let nearby = tasks.iter().skip(task.position().saturating_sub(TASKS_TOLD / 2)).take(TASKS_TOLD);
    json!({
        "runId": state.header.id,
        "kind": outcome.kind(),
        "task": describe(task),
        "output": outcome.output().map(|output| state.shown(&output.without_flawed())),
        "error": outcome.failure(),
        "tasks": nearby.map(|(task, _)| describe(task)).collect::<Value>(),
        "agents": state.plan.agents.keys().collect::<Vec<_>>(),
        "revisions": state.revisions.len(),
    })
}

fn run<'a>(journal: &mut Journal<'a>, program: &Program, told: &Value) -> Result<&'a Captured, Halt> {
    let state = journal.state;
    let command = Command::new(program.clone(), Safety::None).told(&spelling::json(told));
    let command = render_command(&command, &TaskScope::of_run(state))?;
    Ok(&journal.run(Intent::aside(state, &command, Some(timeout_seconds(state))))?.stdout)
}

fn timeout_seconds(state: &RunState) -> f64 {
    state.plan.recovery.replanner.as_ref().and_then(|it| it.timeout_seconds).unwrap_or(TIMEOUT_SECONDS)
}

/// Validates a proposal, and takes it as far as its approver allows. With an approval command this runs twice.
fn consider(step: &mut Deciding<'_>, task: TaskIx, outcome: &Outcome, patch: Patch, proposer: Proposer) {
    let trigger = Some(task);
    let is_new = step.state.journal(task).all(|(_, effect)| effect.request.part != JournalPart::PatchGate);
    if is_new {
        step.emit(Event::PatchProposed { trigger, proposer, patch: Box::new(patch.clone()) });
    }
    let revision = match patch::prepare(step.state, step.history, trigger, &patch, proposer) {
        Ok(revision) => revision,
        Err(problems) => return drop_patch(step, task, problems),
    };
    let proposal = patch::proposal(step.state, &revision);
    if is_new {
        step.emit(Event::PatchValidated { trigger, proposal: Box::new(proposal.clone()) });
    }
    let plan = step.state.plan.clone();
    let adds_command = revision.added.iter().any(|task| matches!(task.work, Work::Command(_)) || task.undo.is_some());
    match plan.recovery.approver() {
        _ if proposer == Proposer::Agent && adds_command => ask_operator(step, task, proposal),
        PatchApproval::Operator => ask_operator(step, task, proposal),
        PatchApproval::Auto => commit(step, task, revision, "auto"),
        PatchApproval::Command(program) => {
            let told = json!({
                "taskId": plan.tasks[task].id, "kind": revision.outcome, "error": outcome.failure(),
                "output": outcome.output().map(|output| step.state.shown(&output.without_flawed())),
                "patch": patch, "superseded": proposal.superseded,
            });
            match drive(step, task, |state| {
                run(&mut Journal::new(state, task, JournalPart::PatchGate), program, &told).map(drop)
            }) {
                Progress::Done(_) => commit(step, task, revision, "command"),
                Progress::Failed(why) => {
                    drop_patch(step, task, vec![format!("the approval command refused it: {why}")])
                }
                _ => {}
            }
        }
    }
}

fn ask_operator(step: &mut Deciding<'_>, trigger: TaskIx, proposal: Proposal) {
    let digest = Digest::of(&proposal);
    step.ask(Subject::Patch { trigger, proposal: Some(Box::new(proposal)) }, digest);
}

fn commit(step: &mut Deciding<'_>, task: TaskIx, revision: Revision, approver: &str) {
    match step.unsaveable.clone() {
        Some(why) => drop_patch(step, task, vec![format!("the patch could not be saved: {why}")]),
        None => {
            for event in patch::commit(step.state, revision, approver) {
                step.emit(event);
            }
        }
    }
}
