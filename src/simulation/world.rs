//! The outside world, which alone knows what really happened.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::{
    run::{Answer, Call, EffectId, Ending, Exited, Failure, Message, Order, Reply, Stop, ToolCall, Usage},
    workflow::{
        TaskId,
        schema::{FailureKind, Safety},
    },
};

pub const NOT_APPLIED_EXIT_CODE: i32 = 3;

#[derive(Clone, Default)]
pub struct World {
    /// The calls that are under way, each with its safety.
    pub running: Vec<(Order, Safety)>,
    pub applied: BTreeSet<EffectId>,
    /// The tasks whose mutation has happened, of those for which twice is too often.
    pub mutated: BTreeSet<TaskId>,
    keys: BTreeMap<TaskId, String>,
}

impl World {
    pub fn start(&mut self, order: Order, safety: Safety) -> Result<(), String> {
        if let Call::Command(_) = order.call
            && *self.keys.entry(order.task.clone()).or_insert_with(|| order.idempotency_key.clone())
                != order.idempotency_key
        {
            return Err(format!("the idempotency key of {} changed", order.task));
        }
        self.running.push((order, safety));
        Ok(())
    }

    /// Ends one call, in any way that a real one might.
    pub fn finish_one(&mut self, rng: &mut Rng) -> Result<(EffectId, Ending), String> {
        let (order, safety) = self.running.swap_remove(rng.usize(..self.running.len()));
        let exit = |exit_code| Ending::Answered(Answer::Exited(Exited { exit_code, ..Exited::default() }));
        let (applies, ending) = match (&order.call, rng.u8(..16)) {
            (Call::Model(_), 0..3) => (false, Ending::Failed(Failure::new(FailureKind::Server, "500"))),
            (Call::Model(call), _) => (false, reply(&call.messages)),
            (_, 0) => (rng.bool(), Ending::Unknown(Failure::new(FailureKind::Timeout, "timed out"))),
            (_, 1) => (rng.bool(), exit(137)),
            // Only an undeclared command is trusted to have done nothing much when it fails.
            (_, 2) => (safety != Safety::Undeclared && rng.bool(), exit(1)),
            (_, 3) => (false, exit(NOT_APPLIED_EXIT_CODE)),
            (_, 4) => (false, Ending::Failed(Failure::new(FailureKind::Spawn, "could not start"))),
            _ => (true, exit(0)),
        };
        if applies {
            self.apply(&order, safety)?;
        }
        Ok((order.effect, ending))
    }

    /// The owner is dead, and each of its commands has either got through or not.
    pub fn abandon(&mut self, rng: &mut Rng) -> Result<(), String> {
        let commands =
            std::mem::take(&mut self.running).into_iter().filter(|(order, _)| matches!(order.call, Call::Command(_)));
        commands.filter(|_| rng.bool()).try_for_each(|(order, safety)| self.apply(&order, safety))
    }

    fn apply(&mut self, order: &Order, safety: Safety) -> Result<(), String> {
        self.applied.insert(order.effect.clone());
        if matches!(safety, Safety::Once | Safety::Undeclared) && !self.mutated.insert(order.task.clone()) {
            return Err(format!("the mutation of {} happened twice", order.task));
        }
        Ok(())
    }
}

/// The model calls its tool once, and then answers.
fn reply(messages: &[Message]) -> Ending {
    let call = ToolCall { id: "call".to_owned(), name: "pay".to_owned(), arguments: "{}".to_owned() };
    let tool_calls = if messages.len() == 1 { vec![call] } else { Vec::new() };
    let reply =
        Reply { text: "{}".to_owned(), tool_calls, stop: Stop::Complete, usage: Usage::default(), continuation: None };
    Ending::Answered(Answer::Reply(Box::new(reply)))
}
