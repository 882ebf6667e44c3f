//! Notices an agent that makes one call over and over, with one result.

use std::sync::Arc;

use crate::run::facts::{Failure, Message};
use crate::workflow::schema::FailureKind;

const WARNED_AT: usize = 3;
const STOPPED_AT: usize = 5;

/// What to tell the agent before its next turn. Anything that a person has said begins the count anew.
pub fn warning(agent: &str, messages: &[Arc<Message>]) -> Result<Option<String>, Failure> {
    let since = messages.iter().rposition(|it| matches!(**it, Message::User(_))).map_or(0, |at| at + 1);
    let turns = messages[since..].chunk_by(|_, next| matches!(**next, Message::Tool(_))).rev();
    let mut exchanges = turns.map(|turn| {
        let calls = if let Message::Assistant(reply) = &*turn[0] { &reply.tool_calls[..] } else { &[] };
        Vec::from_iter(calls.iter().zip(&turn[1..]).map(|(call, result)| (&call.name, &call.arguments, result.text())))
    });
    let Some(latest) = exchanges.next().filter(|calls| !calls.is_empty()) else { return Ok(None) };
    let (times, tool) = (1 + exchanges.take_while(|calls| *calls == latest).count(), latest[0].0);
    let said = format!("called `{tool}` {times} times in a row with the same arguments, and got the same result");
    match times {
        STOPPED_AT.. => {
            let message = format!("`{agent}` {said}; to continue it, tell it what to do instead with `--reason`");
            Err(Failure::new(FailureKind::Limit, message))
        }
        WARNED_AT.. => Ok(Some(format!("You have {said}. Try something else, or give your answer."))),
        _ => Ok(None),
    }
}
