//! What a task waits for, and who has answered or signalled.

use serde_json::{Value, json};

use super::description::{Description, Phrase, Role, duration, local_time};
use super::task::TaskView;
use crate::ops::now;
use crate::run::{Approval, Blocker, LockHolder, Signal, Signed, Subject, Time, Wait};

impl Description {
    pub(super) fn answer(&mut self, asked: &Approval) {
        let Some(((ruling, signed), at)) = asked.decision.as_ref().zip(asked.decided_at) else { return };
        self.signed_by(&format!("{ruling} by"), signed, at).values(&asked.answer);
    }

    pub(super) fn signal(&mut self, signal: &Signal) {
        self.signed_by("sent by", &signal.signed, signal.at).values(&signal.values);
    }

    fn signed_by(&mut self, verb: &str, signed: &Signed, at: Time) -> &mut Self {
        self.line(Role::Text, format!("{verb} {}, ", signed.actor)).and(Phrase::Moment(at));
        self.then(Role::Text, signed.stated_reason().map(|reason| format!(": {reason}")).unwrap_or_default())
    }
}

impl TaskView<'_> {
    /// What it waits for, if that is an answer, a signal, a time or a lock.
    pub fn awaited(self) -> Option<String> {
        let what = match (self.state.blocked.as_ref()?, self.lock_holder()) {
            (Blocker::Lock { name, .. }, Some(holder)) => format!("the lock {name}, which {holder} has"),
            (Blocker::Wait { signal: Some(name), .. }, _) => format!("the signal {name}"),
            (Blocker::Wait { until: Some(until), .. }, _) => {
                format!("{} more, until {}", duration(until.millis_since(now())), local_time(*until))
            }
            _ if self.state.wait() == Some(Wait::Answer) => "an answer".to_owned(),
            _ => return None,
        };
        Some(match self.run.state.deadline(self.index) {
            Some(due) if due <= now() => format!("{what}, and its time has run out"),
            Some(due) => format!("{what}, for another {}", duration(due.millis_since(now()))),
            None => what,
        })
    }

    /// When its wait for a time ends.
    pub(super) fn until(self) -> Option<Time> {
        if let Some(Blocker::Wait { until, .. }) = self.state.blocked { until } else { None }
    }

    /// Only the first of a run's waiters keeps looking, so the others go by what it has seen.
    pub(super) fn lock_holder(self) -> Option<LockHolder> {
        let (run, Some(Blocker::Lock { name, .. })) = (self.run.state, &self.state.blocked) else { return None };
        let own = |task| LockHolder {
            run: run.header.id.clone(),
            task: Some(run.plan.tasks[task].name()),
            is_stalled: false,
        };
        run.lock_holder(name).map(own).or_else(|| match &run.task(run.locks.get(name)?.first_waiter()?).blocked {
            Some(Blocker::Lock { holder, .. }) => Some(holder.clone()),
            _ => None,
        })
    }

    pub(super) fn question(&self) -> Option<&Approval> {
        self.run.state.approval_of(self.index).filter(|_| self.state.has_asked)
    }

    pub(super) fn question_json(self) -> Option<Value> {
        let asked @ Approval { subject: Subject::Question { message, .. }, .. } = self.question()? else { return None };
        let signed = asked.decision.as_ref().map(|(_, signed)| signed);
        Some(json!({
            "message": message, "decision": asked.ruling(), "actor": signed.map(|it| &it.actor),
            "reason": signed.map(|it| &it.reason), "at": asked.decided_at.map(|at| at.to_string()),
        }))
    }
}

pub(super) fn signal_json(Signal { name, values, signed, at }: &Signal) -> Value {
    json!({ "name": name, "values": values, "actor": signed.actor, "reason": signed.reason, "at": at.to_string() })
}
