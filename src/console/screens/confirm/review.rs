//! What to confirm for an approval for a task, an effect or a round: exactly what will run.

use super::outline::{Choice, Confirmation, Opening, Reason};
use crate::console::describe::{call, graph, task};
use crate::console::look::{Role, format};
use crate::console::shell::{self, Destination, Done};
use crate::console::widget::{Sheet, diff};
use crate::ops::{self, Store};
use crate::run::{ApprovalNo, Call, FileOperation, Refusal, RunState, Shown, Subject};
use crate::workflow::{TaskIx, Work};

/// The approval of the selected task, or else the oldest.
pub fn review(store: &Store, selected: &shell::SelectedTask) -> ops::Result<Opening> {
    let state = store.load(&selected.run)?;
    let own = selected.task.as_ref().and_then(|task| state.task(state.plan.tasks.find(task.as_str())?).approval);
    let number: Option<ApprovalNo> =
        own.filter(|own| state.open_approvals.contains(own)).or(state.open_approvals.first().copied());
    let nothing =
        || Refusal::safety("already_decided", "nothing in this run waits for approval any more", "go back to the run");
    let (number, asked) = number.and_then(|number| Some((number, state.approval(number)?))).ok_or_else(nothing)?;

    let mut request = Sheet::default();
    match &asked.subject {
        Subject::Patch { .. } => return Ok(Opening::Elsewhere(Destination::Patch(selected.run.clone(), Some(number)))),
        Subject::Task { task, shown } => write_task(&mut request, &state, *task, shown),
        Subject::Effect { task, effect, before, redoes } => {
            request.heading(format!("{} asks to go on with this", graph::name(&state.plan.tasks[*task])));
            if let Some(made) = redoes {
                request.warning(format!(
                    "This tool is `effect: once`, and effect {made} has already used it with other arguments."
                ));
            }
            if let Some(effect) = state.effect(*effect) {
                write_call(&mut request, &effect.request.call, before.as_deref());
            }
        }
        Subject::Round { tasks } => {
            request.heading(format!("The next round has {}", format::count(tasks.len(), "task")));
            for task in tasks.iter().map(|task| &state.plan.tasks[*task]) {
                request.heading(graph::name(task));
                call::write_work(&mut request, task);
            }
        }
    }

    let (id, question) = (state.approval_id(number), state.question(&asked.subject));
    let line = |verb: &str| store.command("approvals").arg(verb).arg(&id);
    let (approved, rejected) = (id.clone(), id.clone());
    let mut choices = vec![
        Choice::new("approve", "It starts, exactly as it was shown.", line("approve"), move |store, _| {
            store.approve(&approved, None).map(|_| Done::going_on(store, &approved.run, "approved"))
        }),
        Choice::new(
            "reject",
            "It never starts. Running tasks finish, and the run fails.",
            line("reject"),
            move |store, reason| {
                store.reject(&rejected, reason).map(|_| Done::going_on(store, &rejected.run, "rejected"))
            },
        ),
    ];
    choices[1].reason = Reason::Optional;
    for choice in &mut choices {
        choice.detail.fact_text("Question", Role::Text, &question);
    }
    Ok(Opening::Brief(Confirmation { subject: task::run_name(&state), request, choices }))
}

fn write_task(sheet: &mut Sheet, run: &RunState, task: TaskIx, shown: &Shown) {
    let task = &run.plan.tasks[task];
    sheet.heading(format!("{} asks to start", graph::name(task)));
    match shown {
        Shown::Call(call) => write_call(sheet, call, None),
        Shown::Prompt { agent, prompt } => {
            sheet.fact("Agent", agent.as_str());
            let tools =
                run.plan.agents.get(agent).map(|agent| agent.grants().join(", ")).filter(|tools| !tools.is_empty());
            if let Some(tools) = tools {
                sheet.fact("Tools", tools);
            }
            sheet.fact_text("Prompt", Role::Text, prompt);
        }
        Shown::Value(value) => sheet.fact_text("Output", Role::Text, &call::text(value)),
    }
    if let Work::Command(command) = &task.work {
        sheet.fact("Effect", call::safety(command.safety));
    }
}

/// A write is shown as its difference from what the file holds.
fn write_call(sheet: &mut Sheet, call: &Call, before: Option<&str>) {
    call::write_call(sheet, call);
    if let Call::File(file) = call
        && let FileOperation::Write { content } = &file.operation
    {
        sheet.gap();
        sheet.append(&diff(before.unwrap_or_default(), content));
    }
}
