//! The outside world, which alone knows what really happened.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::{
    run::{
        Answer, Call, Chore, EffectId, Ending, Exited, Failure, Files, Message, Order, Recalled, Reply, Request, Stop,
        ToolCall, Usage,
    },
    workflow::{
        TaskId,
        schema::{FailureKind, Safety},
    },
};

pub const NOT_APPLIED_EXIT_CODE: i32 = 3;

#[derive(Clone, Default)]
pub struct SimulatedWorld {
    /// The calls that are under way, each with its record.
    pub running: Vec<(Order, Request)>,
    pub applied: BTreeSet<EffectId>,
    /// What has happened, of all for which twice is too often.
    pub mutated: BTreeSet<Deed>,
    keys: BTreeMap<TaskId, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Deed {
    Work(TaskId),
    Recovery(TaskId),
}

impl Deed {
    fn of(order: &Order, request: &Request) -> Self {
        (if request.lane.is_work() { Self::Work } else { Self::Recovery })(order.task.clone())
    }
}

impl SimulatedWorld {
    pub fn start(&mut self, order: Order, request: Request) -> Result<(), String> {
        if let (Call::Command(_), true) = (&order.call, request.lane.is_work())
            && *self.keys.entry(order.task.clone()).or_insert_with(|| order.idempotency_key.clone())
                != order.idempotency_key
        {
            return Err(format!("the idempotency key of {} changed", order.task));
        }
        self.running.push((order, request));
        Ok(())
    }

    /// Ends one call, in any way that a real one might.
    pub fn finish_one(&mut self, rng: &mut Rng) -> Result<(EffectId, Ending), String> {
        let (order, request) = self.running.swap_remove(rng.usize(..self.running.len()));
        let exit = |exit_code| Ending::Answered(Answer::Exited(Exited { exit_code, ..Exited::default() }));
        let (applies, ending) = match (&order.call, rng.u8(..16)) {
            (Call::Chore(chore), _) => (
                false,
                Ending::Answered(match **chore {
                    Chore::Recall { .. } => Answer::Recalled(Recalled::default()),
                    _ => Answer::Files(Files::new()),
                }),
            ),
            (Call::Model(_), 0..3) => (false, Ending::Failed(Failure::new(FailureKind::Server, "500"))),
            (Call::Model(call), _) => (false, reply(&call.messages)),
            (_, 0) => (rng.bool(), Ending::Unknown(Failure::new(FailureKind::Timeout, "timed out"))),
            (_, 1) => (rng.bool(), exit(137)),
            // Only an undeclared command is trusted to have done nothing much when it fails.
            (_, 2) => (request.safety != Safety::Undeclared && rng.bool(), exit(1)),
            (_, 3) => (false, exit(NOT_APPLIED_EXIT_CODE)),
            (_, 4) => (false, Ending::Failed(Failure::new(FailureKind::Spawn, "could not start"))),
            _ => (true, exit(0)),
        };
        if applies {
            self.apply(&order, &request)?;
        }
        Ok((order.effect, ending))
    }

    /// The owner is dead, and each of its commands has either got through or not.
    pub fn abandon(&mut self, rng: &mut Rng) -> Result<(), String> {
        let commands =
            std::mem::take(&mut self.running).into_iter().filter(|(order, _)| matches!(order.call, Call::Command(_)));
        commands.filter(|_| rng.bool()).try_for_each(|(order, request)| self.apply(&order, &request))
    }

    fn apply(&mut self, order: &Order, request: &Request) -> Result<(), String> {
        self.applied.insert(order.effect.clone());
        let deed = Deed::of(order, request);
        if matches!(request.safety, Safety::Once | Safety::Undeclared) && !self.mutated.insert(deed.clone()) {
            return Err(format!("{deed:?} happened twice"));
        }
        Ok(())
    }
}

/// The model calls its tool once, and then answers.
fn reply(messages: &[std::sync::Arc<Message>]) -> Ending {
    let call = ToolCall { id: "call".to_owned(), name: "pay".to_owned(), arguments: "{}".to_owned() };
    let tool_calls = if messages.len() == 1 { vec![call] } else { Vec::new() };
    let reply =
        Reply { text: "{}".to_owned(), tool_calls, stop: Stop::Complete, usage: Usage::default(), continuation: None };
    Ending::Answered(Answer::Reply(Box::new(reply)))
}
