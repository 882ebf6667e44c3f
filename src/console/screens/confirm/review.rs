//! What to confirm when a run waits for a person: an approval, a question or a signal. And for a hook that failed.

use std::collections::BTreeMap;

use super::choice::{Choice, Confirmation, Opening, Reason, as_inputs};
use crate::console::describe::sheets;
use crate::console::shell::{Destination, Done, Notice, SelectedTask};
use crate::console::widget::Form;
use crate::ops::{self, Store};
use crate::run::{Refusal, RunState, Subject, Wait};
use crate::view::{ApprovalView, RunView, describe_failed_hook};
use crate::workflow::declared::Declared;
use crate::workflow::schema::{InputSpec, InputType, OnRunFailure};
use crate::workflow::{TaskIx, as_typed, spelling};
const VALUES: &str = "Values";

/// What the selected task waits for, or else the oldest approval, or else the first signal.
pub fn review(store: &Store, selected: &SelectedTask) -> ops::Result<Opening> {
    let state = store.load(&selected.run)?;
    let own = selected.task.as_ref().and_then(|task| state.plan.tasks.find(task.as_str()));
    let signal_of =
        |task: TaskIx| state.task(task).signal.as_deref().filter(|_| state.task(task).wait() == Some(Wait::Signal));
    let asked = RunView::of(store, &state)?.approvals().min_by_key(|asked| asked.approval.subject.task() != own);
    match (own.and_then(signal_of), asked, state.waiting.iter().copied().find_map(signal_of)) {
        (Some(name), ..) | (_, None, Some(name)) => signal(store, &state, name.to_owned()),
        (_, Some(asked), _) if let Subject::Patch { .. } = asked.approval.subject => {
            Ok(Opening::Elsewhere(Destination::Patch(selected.run.clone(), Some(asked.id.number))))
        }
        (_, Some(asked), _) => Ok(approval(store, &asked)),
        _ => Err(Refusal::safety(
            "already_decided",
            "nothing in this run waits for approval any more",
            "go back to the run",
        )
        .into()),
    }
}

fn approval(store: &Store, asked: &ApprovalView<'_>) -> Opening {
    let line = |verb: &str| store.command("approvals").arg(verb).arg(&asked.id);
    let (approved, rejected) = (asked.id.clone(), asked.id.clone());
    let yes = match asked.fields() {
        Some(fields) => {
            let answer =
                Choice::new("approve", "The run goes on with your answer.", line("approve"), move |store, said| {
                    store
                        .answer(&approved, said.values, said.reason.as_deref())
                        .map(|_| Done::going_on(store, &approved.run, "answered"))
                });
            Choice { values: Form::of_fields(fields), reason: Reason::Optional, ..answer }
        }
        None => {
            let approve =
                Choice::new("approve", "It starts, exactly as it was shown.", line("approve"), move |store, said| {
                    store
                        .approve(&approved, said.reason.as_deref())
                        .map(|_| Done::going_on(store, &approved.run, "approved"))
                });
            Choice { reason: Reason::OnRequest, ..approve }
        }
    };
    let is_heard = asked.run.state.is_asked_by_agent(&asked.approval.subject);
    let meaning = match (asked.fields(), asked.run.state.plan.compensation.on_failure) {
        _ if is_heard => "It is not done. The agent is told so, and goes on.",
        (None, _) => "It never starts. Running tasks finish, and the run fails.",
        (_, OnRunFailure::Automatic) => "Running tasks finish, the run fails, and what it did is undone.",
        _ => "Running tasks finish, and the run fails.",
    };
    let no = Choice::new("reject", meaning, line("reject"), move |store, said| {
        store.reject(&rejected, said.reason.as_deref()).map(|_| Done::going_on(store, &rejected.run, "rejected"))
    });
    let mut choices = vec![Choice { allows_request: true, ..yes }, Choice { reason: Reason::Optional, ..no }];
    // Enter takes the first, which must not be one that repeats a mutation.
    choices.rotate_left(asked.repeats().into());
    let stopped = asked.id.clone();
    let stop = Choice::new(
        "stop",
        "It is not done. Running tasks finish, and the run fails.",
        line("reject").arg("--stop"),
        move |store, said| {
            store
                .reject_and_stop(&stopped, said.reason.as_deref())
                .map(|_| Done::going_on(store, &stopped.run, "rejected"))
        },
    );
    choices.extend(is_heard.then_some(Choice { reason: Reason::Optional, ..stop }));

    Opening::Here(Confirmation {
        subject: sheets::run_name(asked.run.state),
        request: asked.describe().into(),
        choices,
    })
}

fn signal(store: &Store, state: &RunState, name: String) -> ops::Result<Opening> {
    let signal = name.clone();
    let (run, meaning) = (state.header.id.clone(), format!("The run gets the signal {name}, and goes on."));
    let send = Choice::new("send", meaning, store.command("signal").arg(&run).arg(&name), move |store, said| {
        store
            .signal(&run, &name, pairs(said.values), said.reason.as_deref())
            .map(|_| Done::going_on(store, &run, "signalled"))
    });
    let about = Some(format!("What the signal {signal} carries. It may stay empty"));
    let values = InputSpec { kind: Some(InputType::Object), description: about, ..InputSpec::default() };
    let values = Form::of_fields(&Declared::from([(VALUES.to_owned(), values)]));
    Opening::choose(
        sheets::run_name(state),
        vec![Choice {
            values,
            typed: |line, values| as_inputs(line, pairs(values)),
            reason: Reason::OnRequest,
            ..send
        }],
    )
}

fn pairs(values: BTreeMap<String, String>) -> BTreeMap<String, String> {
    let object = values.get(VALUES).and_then(|text| spelling::parse(text).ok()?.as_object().cloned());
    object.into_iter().flatten().map(|(name, value)| (name, as_typed(&value, None))).collect()
}

pub fn hook(store: &Store, id: String) -> ops::Result<Opening> {
    let (failed, retried) = (store.failed_hook(&id)?, id.clone());
    let retry = Choice::new(
        "retry",
        "The hook is run again now, as it was recorded.",
        store.command("hooks retry").arg(&id),
        move |store, _| {
            Ok(store
                .retry_hook(&retried)?
                .map_or_else(|| Done::saying("delivered"), |why| Done { notice: Notice::Failed(why), next: None }))
        },
    );
    let dismiss = Choice::new(
        "dismiss",
        "The event is never delivered.",
        store.command("hooks dismiss").arg(&id),
        move |store, _| store.dismiss_hook(&id).map(|()| Done::saying("dismissed")),
    );
    let (subject, request) = (failed.alert.plan.name.as_str().into(), describe_failed_hook(&failed).into());
    Ok(Opening::Here(Confirmation {
        subject,
        request,
        choices: vec![Choice { allows_request: true, ..retry }, dismiss],
    }))
}
