//! One attempt at a task: note what it reads, do its work, check its output, keep its artifacts.

use std::cell::RefCell;

use serde_json::json;

use super::conversation::{Bookmarks, Conversation};
use super::journal::{Halt, Intent, Journal};
use super::preview::with_preview;
use super::verify::verified_answer;
use crate::run::facts::{
    Answer, Call, Chore, EffectId, Failure, FileCall, FileOperation, Files, JournalPart, Output, Reach, Snapshot,
    Success,
};
use crate::run::rules::compute::action_output;
use crate::run::rules::dependence::{reach, written_by};
use crate::run::rules::job::{RenderedWork, file_call, resolve};
use crate::run::rules::policy;
use crate::run::rules::result::{check_output, command_output};
use crate::run::state::RunState;
use crate::workflow::paths::from_workspace;
use crate::workflow::schema::{Data, FailureKind, Safety};
use crate::workflow::{TaskIx, Work};

pub fn attempt(state: &RunState, task: TaskIx, bookmarks: &RefCell<Bookmarks>) -> Result<Success, Halt> {
    let (definition, run) = (&state.plan.tasks[task], state.task(task));
    let (job, _) = resolve(state, task, &run.memory)?;
    checkpoint_at_start(state, task)?;
    let mut journal = Journal::new(state, task, JournalPart::Attempt(run.attempt));
    let read = job.survey(state, task, &run.memory)?.map(|survey| files(&mut journal, Chore::Survey(survey)));
    let read = read.transpose()?.unwrap_or_default();

    let (mut text, mut delta) = (None, Data::new());
    let output = match &job {
        RenderedWork::Command(command, key) => {
            let intent = Intent::command(state, command, definition.timeout_seconds);
            command_output(command, journal.run(Intent { business_key: key.clone(), ..intent })?, &*state.blobs)?
        }
        RenderedWork::Agent { prompt } => {
            let Work::Agent(ask) = &definition.work else { return Err(Journal::mismatch()) };
            let turns = Journal::new(state, task, JournalPart::Conversation);
            let of_agent = state.assignee(task).and_then(|name| state.plan.agents.get(name)?.task_timeout_seconds);
            let timeout = definition.timeout_seconds.into_iter().chain(of_agent).reduce(f64::min);
            let mut conversation = Conversation::new(turns, timeout, bookmarks)?;
            let said = verified_answer(&mut conversation, ask, prompt)?;
            text = said.structured.is_some().then(|| said.text.clone());
            let usage = run.usage.as_deref().copied().unwrap_or_default();
            let flaw = conversation.masking_in(&said.text);
            let output = said.structured.unwrap_or_else(|| json!({ "text": said.text, "usage": usage }));
            flaw.map_or_else(|| output.clone().into(), |flaw| Output::masked(&output, &flaw))
        }
        RenderedWork::Read { path } => {
            let call = Call::File(file_call(&state.plan, FileOperation::Read, path));
            let content = content(journal.perform(Intent::new(call, Safety::None))?)?;
            let missing = || Failure::new(FailureKind::Io, format!("there is no file {path}"));
            Output::with(action_output(false, json!({})), [("content", content.ok_or_else(missing)?)])
        }
        RenderedWork::Write { path, content } => write(&mut journal, path, content)?,
        RenderedWork::Manual(reason) => {
            journal.perform(Intent::new(Call::Note(reason.as_str().into()), Safety::None))?;
            json!({ "manual": true, "reason": reason }).into()
        }
        RenderedWork::Ask(_) | RenderedWork::Wait(_) => return Err(Journal::mismatch()),
        RenderedWork::Computed { output, delta: written } => {
            delta = written.clone();
            output.clone()
        }
    };
    check_output(definition, &output, &*state.blobs)?;

    let success = Success::new(output, job.input_digest(state, task), delta, &*state.blobs).map_err(Failure::from)?;
    let mut success = Success { text, ..success };
    success.proof.files = read;
    // A command that did not run here has left no files here.
    if !definition.artifacts.is_empty() && taken_by(state, task).is_none() {
        success.proof.artifacts = files(&mut journal, Chore::Collect { globs: definition.artifacts.clone() })?;
    }
    let paths = match &job {
        RenderedWork::Write { path, .. } => vec![from_workspace(&state.header.workspace, path)],
        RenderedWork::Agent { .. } => {
            success.proof.reach = Some(reach(state, task)).filter(|it| *it != Reach::default()).map(Box::new);
            Vec::from_iter(written_by(state, task))
        }
        _ => Vec::new(),
    };
    // An attempt of format 1 may have gone on to its next step without this one.
    if !paths.is_empty() && !state.plan.is_of_format_1() {
        success.proof.written = files(&mut journal, Chore::Keep { paths })?;
    }
    if run.ladder.is_some() {
        // Validation holds the checkpoint against this record of how the step left it.
        snapshot(&mut journal)?;
    }
    Ok(success)
}

/// The effect whose result a task's command took, in its current attempt, by having the same business key.
pub fn taken_by(state: &RunState, task: TaskIx) -> Option<&EffectId> {
    let part = JournalPart::Attempt(state.task(task).attempt);
    state.journal(task).filter(|(_, it)| it.request.part == part).find_map(|(_, it)| it.request.call.stands_in_for())
}

/// The task's checkpoint as it was before its first attempt, if any recovery action could want it back.
pub fn checkpoint_at_start(state: &RunState, task: TaskIx) -> Result<Option<&Snapshot>, Halt> {
    snapshot(&mut Journal::new(state, task, JournalPart::Prologue))
}

/// The task's checkpoint as it is at this step of the journal.
pub fn snapshot<'a>(journal: &mut Journal<'a>) -> Result<Option<&'a Snapshot>, Halt> {
    let plan = &journal.state.plan;
    let wanted = plan.recovery.actions.values().any(|action| action.uses.is_some());
    let Some(checkpoint) = plan.tasks[journal.task].checkpoint.as_deref().filter(|_| wanted) else { return Ok(None) };
    match journal.chore(Chore::Snapshot(checkpoint.clone()))? {
        Answer::Snapshot(snapshot) => Ok(Some(snapshot)),
        _ => Err(Journal::mismatch()),
    }
}

fn files(journal: &mut Journal<'_>, chore: Chore) -> Result<Files, Halt> {
    match journal.chore(chore)? {
        Answer::Files(files) => Ok(files.clone()),
        _ => Err(Journal::mismatch()),
    }
}

/// `None` if there is no such file.
fn content(read: &Answer) -> Result<Option<Output>, Halt> {
    match read {
        Answer::Text(text) => Ok(text.as_ref().map(|text| json!(text).into())),
        Answer::MaskedText(text) => Ok(Some(text.as_output())),
        _ => Err(Journal::mismatch()),
    }
}

/// Writing what a file already holds is no effect, and needs no approval.
fn write(journal: &mut Journal<'_>, path: &str, text: &str) -> Result<Output, Halt> {
    let plan = &journal.state.plan;
    let call = file_call(plan, FileOperation::Write { content: text.to_owned() }, path);
    // Looking first is part of writing: it is fenced like the write, and the policy judges the write alone.
    let look = Chore::Look(FileCall { operation: FileOperation::Read, ..call.clone() });
    let call = Call::File(call);
    policy::permit(&plan.policy, &call, None)?;
    let looked = journal.chore(look)?;
    let before = content(looked)?.unwrap_or_default();
    let changed = before.as_plain().is_none_or(|before| before != text);
    if changed {
        let intent = Intent { before: looked.text().map(str::to_owned), ..Intent::new(call, Safety::Idempotent) };
        match journal.perform(intent) {
            Err(Halt::Start(next)) => Err(with_preview(journal, *next)),
            written => written,
        }?;
    }
    let fields = json!({ "after": text, "diff": null, "path": path, "predictability": "fully_predictable" });
    Ok(Output::with(action_output(changed, fields), [("before", before)]))
}
