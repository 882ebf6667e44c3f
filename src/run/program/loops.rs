//! Notices an agent that does one thing over and over.

use std::sync::Arc;

use crate::run::facts::{Failure, Message, ToolCall};
use crate::workflow::schema::{FailureKind, LoopDetection, OnLoop};

const WARNED_AT: usize = 3;
const STOPPED_AT: usize = 5;

/// What to tell the agent before its next turn. Anything that a person has said begins the count anew.
pub fn warning(agent: &str, own: Option<&LoopDetection>, messages: &[Arc<Message>]) -> Result<Option<String>, Failure> {
    let since = messages.iter().rposition(|it| matches!(**it, Message::User(_))).map_or(0, |at| at + 1);
    let turns = || messages[since..].chunk_by(|_, next| matches!(**next, Message::Tool(_))).rev();
    let Some(tool) = turns().next().and_then(|turn| Some(&calls(turn).first()?.name)) else { return Ok(None) };
    let (times, said, warned_at, stopped_at) = match own {
        None => {
            let times = in_a_row(turns().map(|turn| {
                Vec::from_iter(
                    calls(turn).iter().zip(&turn[1..]).map(|(it, result)| (&it.name, &it.arguments, result.text())),
                )
            }));
            let said =
                format!("called `{tool}` {times} times in a row with the same arguments, and got the same result");
            (times, said, WARNED_AT, STOPPED_AT)
        }
        Some(own) => {
            let asked = turns().map(|turn| Vec::from_iter(calls(turn).iter().map(|it| (&it.name, &it.arguments))));
            let words = turns().map(|turn| turn[0].text().trim()).take_while(|text| !text.is_empty());
            let times = in_a_row(asked).max(in_a_row(words));
            let most = own.max_repetitions.map_or(WARNED_AT, |most| most.get() as usize);
            let said = format!("done or said the same thing {times} times in a row");
            (times, said, most, most + usize::from(own.on_loop_detected == OnLoop::Warn))
        }
    };
    if times >= stopped_at {
        let message = format!(
            "`{agent}` {}{said}; to continue it, tell it what to do instead with `--reason`",
            own.map_or("", |_| "has ")
        );
        return Err(Failure::new(FailureKind::Limit, message));
    }
    Ok((times >= warned_at).then(|| format!("You have {said}. Try something else, or give your answer.")))
}

fn calls(turn: &[Arc<Message>]) -> &[ToolCall] {
    if let Message::Assistant(reply) = &*turn[0] { &reply.tool_calls } else { &[] }
}

/// How many of the first items are the same.
fn in_a_row<T: PartialEq>(mut items: impl Iterator<Item = T>) -> usize {
    items.next().map_or(0, |first| 1 + items.take_while(|item| *item == first).count())
}
