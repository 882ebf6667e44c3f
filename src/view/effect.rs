//! An effect: what was sent, when, how it ended and what was decided about it.

use serde_json::{Value, json};

use super::description::*;
use super::run::RunView;
use crate::run::{Effect, EffectId, EffectStatus};
use crate::workflow::TaskId;

pub struct EffectView<'a> {
    pub run: RunView<'a>,
    pub id: EffectId,
    pub effect: &'a Effect,
    pub status: EffectStatus,
}

impl EffectView<'_> {
    pub fn task(&self) -> &TaskId {
        &self.run.state.plan.tasks[self.effect.request.task].id
    }

    pub fn task_name(&self) -> String {
        self.run.state.plan.tasks[self.effect.request.task].name()
    }

    pub fn awaits_verdict(&self) -> bool {
        self.status == EffectStatus::Uncertain && self.effect.verdicts.is_empty()
    }

    pub fn describe(&self) -> Description {
        let (mut it, effect, request) = (Description::default(), self.effect, &self.effect.request);
        it.call(&request.call, None);
        it.detail("Worker", Role::Text, effect.worker());
        if let Some(made) = &request.continues {
            it.fact("Made as", Role::Text, format!("effect {made}, whose conversation this run goes on with"));
            return it;
        }
        it.safety(request.safety).detail("Once per", Role::Text, request.business_key.as_ref().map(|key| &key.text));
        if let Some(start) = effect.started_at {
            it.fact("Sent", Role::Text, "").and(Phrase::Moment(start));
        }
        it.detail("Ended", Role::Text, effect.failure());
        it.detail("Key", Role::Muted, effect.is_mutation().then_some(&request.idempotency_key));
        for (at, said) in &effect.verdicts {
            it.fact("Verdict", Role::Strong, said.verdict).then(Role::Text, format!(" by {}, ", said.actor));
            it.and(Phrase::Moment(*at)).fact("Reason", Role::Text, &said.reason);
            it.detail("Evidence", Role::Muted, said.evidence.as_ref());
            it.detail("Undone by", Role::Text, said.compensation.as_ref());
        }
        it
    }

    pub fn verdicts(&self) -> impl Iterator<Item = Value> {
        self.effect.verdicts.iter().map(|(at, it)| {
            json!({
                "effectId": self.id, "status": it.verdict, "actor": it.actor, "reason": it.reason, "at": at.to_string(),
                "evidence": it.evidence, "result": it.answer, "compensationEffectId": it.compensation,
            })
        })
    }

    pub fn json(&self) -> Value {
        let (effect, request, failure) = (self.effect, &self.effect.request, self.effect.failure());
        json!({
            "id": self.id, "runId": self.id.run, "taskId": self.task(), "status": self.status, "standing": effect.outcome(),
            "attempt": request.attempt, "operation": request.call.operation(), "summary": request.call.to_string(), "tool": request.tool,
            "effect": request.safety, "idempotencyKey": request.idempotency_key, "inputDigest": request.call.digest(),
            "businessKey": request.business_key.as_ref().map(|key| &key.text),
            "queue": request.call.queue(), "worker": effect.worker(), "continues": request.continues,
            "error": failure.as_ref().map(|it| &it.message), "exitCode": failure.and_then(|it| it.exit_code),
            "startedAt": effect.started_at.map(|at| at.to_string()), "endedAt": effect.ended_at.map(|at| at.to_string()),
        })
    }
}
