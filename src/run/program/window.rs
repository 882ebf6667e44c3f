//! Keeps what a model is sent inside its window. The conversation itself loses nothing, so `context` may change between
//! one turn and the next.

use std::num::NonZeroU32;
use std::sync::Arc;

use super::conversation::{Conversation, Thread, ask_model};
use super::journal::Halt;
use super::results;
use crate::run::facts::{Answer, JournalPart, Message, ModelCall, Reply, Stop, ToolResult, Usage};
use crate::workflow::schema::{Context, ContextStrategy, ModelRoute};

const MAX_TOKENS: u32 = 100_000;

const SUMMING_UP: &str = "Sum up this part of an agent's work, for that agent to go on from. Keep what it has found \
    out, what it has changed, what has failed, and what is left to do. Be brief, and keep names and paths exact.";

type Messages = [Arc<Message>];

impl<'a> Conversation<'a> {
    /// The messages for a new call: the first one, whatever stands for those left out, and the latest.
    pub(super) fn window(&self, thread: &Thread<'a>, call: &ModelCall) -> Result<Vec<Arc<Message>>, Halt> {
        let (all, defaults) = (&thread.messages[..], self.state().plan.agent_defaults);
        let Some(context) = thread.agent.context(defaults) else { return Ok(all.to_vec()) };
        let most = context.max_tokens.map_or(MAX_TOKENS, NonZeroU32::get) as usize * Usage::BYTES_PER_TOKEN;
        let fixed = call.fixed_bytes() + size(&all[..1]);
        let room = most.saturating_sub(fixed);
        let later = match context.strategy {
            ContextStrategy::Summarize if self.journal.is_conversation() => self.summarized(thread, &context, room)?,
            ContextStrategy::Compact if size(&all[1..]) > room => {
                latest(&compacted(&all[1..], &context), room, usize::MAX)
            }
            _ => latest(&all[1..], room, context.max_turns.map_or(usize::MAX, |most| most.get() as usize)),
        };
        Ok([&all[..1], &later].concat())
    }

    /// Asks for a summary of the oldest turns, until the rest fit beside the latest summary.
    fn summarized(&self, thread: &Thread<'a>, context: &Context, room: usize) -> Result<Vec<Arc<Message>>, Halt> {
        let recorded =
            self.state().journal(self.journal.task).rev().find_map(|(_, it)| match (it.request.part, it.answer()) {
                (JournalPart::Summary { thread: began, covers }, Some(Answer::Reply(reply)))
                    if began == thread.began && is_whole(reply) =>
                {
                    Some((covers as usize, Some(&reply.text)))
                }
                _ => None,
            });
        let (mut covered, mut summary) = recorded.unwrap_or((1, None));
        loop {
            let told = summary.map(|text| Arc::new(Message::User(format!("[A summary of your work so far]\n{text}"))));
            // What a person has said stays word for word.
            let remarks = thread.messages[1..covered].iter().filter(|it| matches!(***it, Message::User(_))).cloned();
            let (told, rest) = (Vec::from_iter(remarks.chain(told)), &thread.messages[covered..]);
            // Half of the room is freed, so that the next turns need no summary.
            let kept = count_fitting(turns(rest).rev(), room / 2, usize::MAX);
            if size(&told) + size(rest) <= room || kept == rest.len() {
                return Ok([&told, rest].concat());
            }
            let count = count_fitting(turns(&rest[..rest.len() - kept]), room.saturating_sub(size(&told)), usize::MAX);
            let said = [&thread.messages[..1], &told, &rest[..count]].concat();
            let mut call = self.blank_call(thread)?;
            call.instructions = Some(SUMMING_UP.to_owned());
            call.messages = vec![Message::User(said.iter().map(|it| in_words(it)).collect()).into()];
            let mut routes = self.routes(thread);
            if let Some(model) = &context.summary_model {
                routes.insert(0, ModelRoute { provider: call.provider_name.clone(), model: model.clone() });
            }
            covered += count;
            let part = JournalPart::Summary { thread: thread.began, covers: covered as u32 };
            let reply = ask_model(&mut self.journal.beside(part), &routes, call)?;
            if !is_whole(reply) {
                let room = room.saturating_sub(size(&told));
                return Ok([told, latest(rest, room, usize::MAX)].concat());
            }
            summary = Some(&reply.text);
        }
    }
}

/// A summary that was cut, refused or left empty is not used, and the oldest turns are left out instead.
fn is_whole(summary: &Reply) -> bool {
    summary.stop == Stop::Complete && !summary.text.trim().is_empty()
}

/// A reply with the results of its calls, which no provider takes apart, or else one message.
fn turns(messages: &Messages) -> impl DoubleEndedIterator<Item = &Messages> {
    messages.chunk_by(|_, next| matches!(**next, Message::Tool(_)))
}

fn size(messages: &Messages) -> usize {
    messages.iter().map(|it| it.bytes()).sum()
}

/// How many messages those of `turns` have that fit. The first turn always does.
fn count_fitting<'m>(turns: impl Iterator<Item = &'m Messages>, room: usize, most_turns: usize) -> usize {
    let mut used = 0;
    let fits = |(index, turn): &(usize, &Messages)| {
        used += size(turn);
        *index == 0 || used <= room
    };
    turns.take(most_turns).enumerate().take_while(fits).map(|(_, turn)| turn.len()).sum()
}

/// The latest turns that fit. What a person has said is never left out.
fn latest(messages: &Messages, room: usize, most_turns: usize) -> Vec<Arc<Message>> {
    let (dropped, kept) = messages.split_at(messages.len() - count_fitting(turns(messages).rev(), room, most_turns));
    let count = dropped.iter().filter(|it| matches!(***it, Message::Assistant(_))).count();
    let notice = (count > 0).then(|| Arc::new(Message::User(format!("[{count} earlier turns of yours are left out]"))));
    let said = dropped.iter().filter(|it| matches!(***it, Message::User(_)));
    said.cloned().chain(notice).chain(kept.iter().cloned()).collect()
}

/// With the long results and replies of all but the latest turns shortened.
fn compacted(messages: &Messages, context: &Context) -> Vec<Arc<Message>> {
    let setting = |value: Option<u32>, default| value.unwrap_or(default) as usize;
    let recent = count_fitting(turns(messages).rev(), usize::MAX, setting(context.preserve_recent_turns, 4).max(1));
    let (old, recent) = messages.split_at(messages.len() - recent);
    let shortened = |message: &Arc<Message>| match &**message {
        Message::Tool(result) if result.content.len() > setting(context.min_tool_result_chars, 200) => left_out(result),
        Message::Assistant(reply) if reply.text.len() > setting(context.min_text_block_chars, 2000) => {
            let start = String::from_iter(reply.text.chars().take(setting(context.text_block_excerpt_chars, 200)));
            Message::Assistant(Reply { text: format!("{start}[…]"), continuation: None, ..reply.clone() }).into()
        }
        _ => Arc::clone(message),
    };
    old.iter().map(shortened).chain(recent.iter().cloned()).collect()
}

/// Leaves out each result of more than `most` characters that the model has replied to, unless it is an error.
pub fn without_old_results(mut messages: Vec<Arc<Message>>, most: Option<u32>) -> Vec<Arc<Message>> {
    let Some(most) = most else { return messages };
    let latest_reply = messages.iter().rposition(|it| matches!(**it, Message::Assistant(_))).unwrap_or(0);
    for message in &mut messages[..latest_reply] {
        if let Message::Tool(result) = &**message
            && !result.is_error
            && result.content.chars().count() > most as usize
        {
            *message = left_out(result);
        }
    }
    messages
}

fn left_out(result: &ToolResult) -> Arc<Message> {
    let content = format!("[this result of {} characters is left out]", result.content.chars().count());
    Message::Tool(ToolResult { content, ..result.clone() }).into()
}

fn in_words(message: &Message) -> String {
    const ARGUMENT_CHARS: usize = 2000;
    match message {
        Message::User(text) => format!("It was told: {text}\n"),
        Message::Tool(result) => format!("It got: {}\n", result.content),
        Message::Assistant(reply) => {
            let said = Some(&reply.text).filter(|text| !text.is_empty()).map(|text| format!("It said: {text}\n"));
            let calls = reply.tool_calls.iter();
            let calls = calls
                .map(|it| format!("It called {}: {}\n", it.name, results::cut(it.arguments.clone(), ARGUMENT_CHARS)));
            said.into_iter().chain(calls).collect()
        }
    }
}
