//! What to confirm for one verb on several runs. Each keeps its own record and guard, and one refusal stops no other.

use std::sync::Arc;

use super::choice::{Choice, Confirmation, Opening, Reason, Said};
use super::{lifecycle, review};
use crate::console::look::{Role, Words};
use crate::console::shell::{Afterwards, Done, Notice, SelectedTask};
use crate::console::widget::Sheet;
use crate::ledger::Summary;
use crate::ops::{self, Store};
use crate::run::{ApprovalId, ApprovalNo, Decision, Need, Refusal, RunId, RunState, RunStatus, Subject};
use crate::view::{ApprovalView, Phrase, RunView, Statement, count, fold_alike, in_a_line, names, telling_inputs};
use crate::workflow::declared::Declared;

pub fn resume(store: &Store, runs: &[RunId]) -> ops::Result<Opening> {
    let is_idle = |status| matches!(status, RunStatus::Paused | RunStatus::Interrupted);
    each_run(store, runs, "resumed", |run| is_idle(run.status).then(|| lifecycle::resume(store, run.id.clone())))
}

pub fn cancel(store: &Store, runs: &[RunId]) -> ops::Result<Opening> {
    each_run(store, runs, "stopping", |run| {
        (!run.status.is_finished()).then(|| lifecycle::cancel(store, &run.id, Afterwards::Return))
    })
}

pub fn dismiss(store: &Store, runs: &[RunId]) -> ops::Result<Opening> {
    each_run(store, runs, "dismissed", |run| {
        let (id, attention) = (run.id.clone(), run.attention.as_ref().filter(|it| it.need >= Need::Escalation)?);
        let meaning = "They leave the inbox as they are, and stay among the runs.";
        let mut choice = Choice::new("dismiss", meaning, None, move |store, said| {
            store.dismiss(&id, said.reason.as_deref()).map(|()| Done::saying("dismissed"))
        });
        choice.detail.fact("Failure", in_a_line(attention, 0));
        Some(Opening::choose(Words::default(), vec![Choice { reason: Reason::Optional, ..choice }]))
    })
}

pub fn hooks(store: &Store, mut ids: Vec<String>) -> ops::Result<Opening> {
    if ids.len() == 1 {
        return review::hook(store, ids.remove(0));
    }
    let parts = ids.iter().map(|id| Ok((store.failed_hook(id)?.alert.message, review::hook(store, id.clone())?)));
    together(count(ids.len(), "event").into(), "dealt with", parts.collect::<ops::Result<_>>()?, &[])
}

/// Every approval of these runs that needs only a yes or a no. A patch, or a question with fields, takes its own review.
pub fn review(store: &Store, runs: &[RunId]) -> ops::Result<Opening> {
    let states = runs.iter().map(|run| store.load(run)).collect::<ops::Result<Vec<_>>>()?;
    let views = states.iter().map(|state| RunView::of(store, state)).collect::<ops::Result<Vec<_>>>()?;
    let is_plain = |it: &ApprovalView<'_>| {
        !matches!(it.approval.subject, Subject::Patch { .. })
            && it.fields().is_none_or(Declared::is_empty)
            && !it.repeats()
    };
    let (plain, others): (Vec<_>, Vec<_>) = views.iter().flat_map(|run| run.approvals()).partition(is_plain);
    if plain.is_empty() {
        let run = others.first().map(|it| &it.id.run).or(runs.first()).cloned().unwrap_or_default();
        return review::review(store, &SelectedTask { run, task: None });
    }
    let mut request = Sheet::default();
    for (asked, rest) in plain.chunk_by(|one, other| one.id.run == other.id.run).filter_map(<[_]>::split_first) {
        request.heading(label(&Summary::of(asked.run.state)));
        [asked].into_iter().chain(rest).for_each(|asked| request.append(&in_brief(asked)));
    }
    let ids = Arc::<[ApprovalId]>::from_iter(plain.iter().map(|it| it.id.clone()));
    let choice = |verb: &'static str, meaning: &str, done: &'static str, decision: fn(ApprovalNo) -> Decision| {
        let (line, ids) = (store.command("approvals").arg(verb).args(&*ids), Arc::clone(&ids));
        let mut choice =
            Choice::new(verb, meaning, line, move |store, said| Ok(rule_on(store, &ids, decision, done, &said)));
        if !others.is_empty() {
            choice.detail.note(format!("{} more take a review of their own, and go on waiting.", others.len()));
        }
        Choice { name: format!("{verb} all {}", plain.len()), reason: Reason::Optional, ..choice }
    };
    let approve = choice("approve", "Each starts, exactly as it was shown.", "approved", Decision::Approve);
    let reject =
        choice("reject", "None starts. An agent is told so; any other run fails.", "rejected", Decision::Reject);
    let choices = vec![Choice { allows_request: true, ..approve }, reject];
    Ok(Opening::Here(Confirmation { subject: count(ids.len(), "approval").into(), request, choices }))
}

/// A command with nothing else to it takes one line, so that many can be read at a glance.
fn in_brief(asked: &ApprovalView<'_>) -> Sheet {
    let (mut sheet, description) = (Sheet::default(), asked.describe());
    let is_brief = |it: &Statement| matches!(it, Statement::Heading(_) | Statement::Fact(Some(_), _));
    let (Some(task), true) = (asked.approval.subject.task(), description.0.iter().all(is_brief)) else {
        return description.into();
    };
    let fact = |statement: &Statement| {
        let Statement::Fact(Some(label), phrases) = statement else { return None };
        let shown = phrases.iter().take(if label == "Effect" { 1 } else { usize::MAX });
        let text = Words::join(
            shown.filter_map(|it| if let Phrase::Text(role, text) = it { Some(role.say(text)) } else { None }),
            "",
        );
        Some(if matches!(label.as_str(), "" | "Command" | "Request") {
            text
        } else {
            Role::Muted.say(format!("{}: ", label.to_lowercase())) + text
        })
    };
    sheet.item(
        Words::from(names(asked.run.state, [task])) + "  ",
        Words::join(description.0.iter().filter_map(fact), " · "),
    );
    sheet
}

/// A run goes on only once all of its approvals are decided.
fn rule_on(store: &Store, ids: &[ApprovalId], decision: fn(ApprovalNo) -> Decision, done: &str, said: &Said) -> Done {
    let (mut refusals, mut stalled) = (Vec::new(), Vec::new());
    for of_a_run in ids.chunk_by(|one, other| one.run == other.run) {
        let mut state = store.load(&of_a_run[0].run).map_err(|error| error.to_string());
        for id in of_a_run {
            let rule = |state: &mut RunState| store.rule(state, &decision(id.number), said.reason.as_deref());
            let ruled =
                state.as_mut().map_err(|why| why.clone()).and_then(|state| rule(state).map_err(|it| it.to_string()));
            refusals.extend(ruled.err());
        }
        if let Notice::Failed(why) = Done::going_on(store, &of_a_run[0].run, done).notice {
            stalled.push(why);
        }
    }
    match Done::of_each(done, ids.len(), refusals) {
        Done { notice: Notice::Done(told) | Notice::Failed(told), .. } if !stalled.is_empty() => {
            Done { notice: Notice::Failed(format!("{told}\n{}", stalled.join("\n"))), next: None }
        }
        done => done,
    }
}

fn label(run: &Summary) -> String {
    format!("{} {}  {}", run.name, run.id, telling_inputs(run, [].iter())).trim_end().to_owned()
}

/// `open` gives nothing for a run that the verb does not apply to.
fn each_run(
    store: &Store,
    runs: &[RunId],
    done: &'static str,
    open: impl Fn(&Summary) -> Option<ops::Result<Opening>>,
) -> ops::Result<Opening> {
    let (mut parts, mut left_out) = (Vec::new(), Vec::new());
    for run in runs.iter().filter_map(|run| store.summary(run).transpose()).collect::<ops::Result<Vec<_>>>()? {
        match open(&run) {
            Some(Ok(opening)) => parts.push((label(&run), opening)),
            Some(Err(error)) => left_out.push(format!("run {} is left out: {error}", run.id)),
            None => left_out.push(format!("run {} is left out, being {}", run.id, run.status)),
        }
    }
    together(count(parts.len(), "run").into(), done, parts, &fold_alike(left_out))
}

/// Makes one confirmation of several, with the choices that all of them have.
fn together(
    subject: Words,
    done: &'static str,
    parts: Vec<(String, Opening)>,
    left_out: &[String],
) -> ops::Result<Opening> {
    let here = |(label, opening)| {
        let Opening::Here(Confirmation { request, mut choices, .. }) = opening else { return None };
        choices.iter_mut().filter(|it| it.allows_request).for_each(|it| it.detail.append(&request));
        Some((label, choices))
    };
    let parts = Vec::from_iter(parts.into_iter().filter_map(here));
    let Some((_, firsts)) = parts.first() else {
        return Err(Refusal::input("nothing_to_do", left_out.join("\n"), "mark other runs").into());
    };
    let merged = |first: &Choice| {
        let own = parts.iter().map(|(label, choices)| Some((label, choices.iter().find(|it| it.name == first.name)?)));
        let own = own.collect::<Option<Vec<_>>>()?;
        let deeds = Vec::from_iter(own.iter().map(|(label, choice)| ((*label).clone(), Arc::clone(&choice.deed))));
        let mut choice = Choice::new(first.verb, &first.meaning, None, move |store, said| {
            let refusals = deeds.iter().filter_map(|(label, deed)| match deed(store, said.clone()) {
                Ok(Done { notice: Notice::Failed(why), .. }) => Some(format!("{label}: {why}")),
                done => done.err().map(|error| format!("{label}: {error}")),
            });
            Ok(Done::of_each(done, deeds.len(), refusals.collect()))
        });
        for alike in own.chunk_by(|(_, one), (_, other)| one.detail == other.detail) {
            choice.detail.gap();
            alike.iter().for_each(|(label, _)| choice.detail.line(Role::Strong.say(label)));
            choice.detail.append(&alike[0].1.detail);
        }
        choice.detail.gap();
        left_out.iter().for_each(|why| choice.detail.note(why));
        Some(Choice { reason: first.reason, ..choice })
    };
    Opening::choose(subject, firsts.iter().filter_map(merged).collect())
}
