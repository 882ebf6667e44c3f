//! A task's effects, and the verdicts on them.

use super::{badges, call};
use crate::console::keys::Action;
use crate::console::look::{Badge, Role, Words, format};
use crate::console::widget::Sheet;
use crate::run::{Answer, Effect, EffectStatus, Ending, RunState};
use crate::workflow::TaskIx;

pub fn all(run: &RunState, task: TaskIx, now: i64) -> Sheet {
    let mut sheet = Sheet::default();
    for (number, effect) in run.effects_of(task) {
        sheet.gap();
        let tool = effect.request.tool.as_ref().map(|tool| format!(", tool {tool}")).unwrap_or_default();
        let about = format!("  {}, attempt {}{tool}", run.effect_id(number), effect.request.attempt);
        sheet.line(badge(effect).full() + Role::Muted.say(about));
        write(&mut sheet, effect, now);
        if effect.is_uncertain() {
            sheet.fact("Verdict", Words::from("none yet; ") + Words::hint(Action::Reconcile, "reconciles it"));
        }
    }
    if sheet.is_empty() {
        sheet.note(match &run.task(task).provenance {
            Some(provenance) => format!("None in this run: its result comes from run {}.", provenance.run),
            None => "None.".to_owned(),
        });
    }
    sheet
}

/// What was sent, when, how it ended and what was decided about it.
pub fn write(sheet: &mut Sheet, effect: &Effect, now: i64) {
    call::write_call(sheet, &effect.request.call);
    if let Some(worker) = worker(effect) {
        sheet.fact("Worker", worker);
    }
    sheet.fact("Effect", call::safety(effect.request.safety));
    if let Some(key) = &effect.request.business_key {
        sheet.fact("Once per", key.text.as_str());
    }
    if let Some(start) = effect.started_at {
        sheet.fact("Sent", format::moment(start.0, now));
    }
    if let Some(failure) = effect.ending().and_then(Ending::failure) {
        sheet.fact_text("Ended", Role::Text, &failure.message);
    }
    if effect.is_mutation() {
        sheet.fact("Key", Role::Muted.say(&effect.request.idempotency_key));
    }
    for (at, verdict) in &effect.verdicts {
        let by = format!(" by {}, {}", verdict.actor, format::moment(at.0, now));
        sheet.fact("Verdict", Role::Strong.say(verdict.verdict.to_string()) + by);
        sheet.fact_text("Reason", Role::Text, &verdict.reason);
        if let Some(evidence) = &verdict.evidence {
            sheet.fact_text("Evidence", Role::Muted, evidence);
        }
        if let Some(undo) = &verdict.compensation {
            sheet.fact("Undone by", undo.to_string());
        }
    }
}

/// The remote worker that ran it.
pub fn worker(effect: &Effect) -> Option<&str> {
    match effect.answer()? {
        Answer::Exited(exited) => exited.worker.as_deref(),
        _ => None,
    }
}

fn badge(effect: &Effect) -> Badge {
    match effect.status() {
        EffectStatus::Requested => Badge { word: "requested", ..badges::WAITING },
        EffectStatus::Started => Badge { word: "started", ..badges::RUNNING },
        EffectStatus::Succeeded => Badge { word: "succeeded", ..badges::DONE },
        EffectStatus::Failed => badges::FAILED,
        EffectStatus::Cancelled => badges::CANCELLED,
        EffectStatus::Uncertain if effect.is_uncertain() => badges::UNCERTAIN,
        EffectStatus::Uncertain => Badge { word: "reconciled", role: Role::Supplied, ..badges::UNCERTAIN },
    }
}
