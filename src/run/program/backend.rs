//! An external agent, which is one process for each answer.

use super::conversation::{Conversation, Thread};
use super::journal::{Halt, Intent};
use crate::run::facts::{AcpTurn, ByAgent, Call, EffectOutcome, Exited, Failure, Flaw, Invocation, Message, Reply};
use crate::run::rules::job::{agents_invocation, invocation, render_command};
use crate::workflow::schema::{Backend, BackendKind, FailureKind, PromptInput};
use crate::workflow::{Command, TextOr, template};

impl<'a> Conversation<'a> {
    /// It is told the whole thread, unless it has a session that holds what came before.
    pub(super) fn run_backend(&mut self, thread: &mut Thread<'a>, backend: &Backend) -> Result<String, Halt> {
        let step = self.journal.step();
        let (remarks, later) = thread.remarks.split_at(thread.remarks.partition_point(|it| it.after <= step));
        let news = thread.messages.len() - 1;
        thread.messages.extend(remarks.iter().map(|remark| Message::User(remark.text.clone()).into()));
        thread.remarks = later;
        let said = |from: usize| Vec::from_iter(thread.messages[from..].iter().map(|it| it.text())).join("\n\n");
        let prompt = Vec::from_iter(self.instructions(thread)?.into_iter().chain([said(0)])).join("\n\n");
        self.masking_in(&prompt).map_or(Ok(()), |flaw| Err(flaw.failure("the backend's prompt")))?;
        let mut words: Vec<String> = [&backend.command].into_iter().chain(&backend.args).cloned().collect();
        words.extend((backend.input == PromptInput::Argument).then(|| template::escape(&prompt)));
        let command = Command {
            env: backend.env.clone(),
            cwd: backend.cwd.clone().or(thread.agent.cwd.clone()),
            ..Command::new(TextOr::Other(words), backend.effect.unwrap_or_default())
        };
        let command = if backend.input == PromptInput::Stdin { command.told(&prompt) } else { command };
        let (plan, timeout) = (&self.state().plan, self.time_left().into_iter().chain(thread.agent.timeout_seconds));
        let call = invocation(plan, &render_command(&command, &self.scope)?, timeout.reduce(f64::min));
        let mut call = agents_invocation(plan, thread.agent, call, &backend.env);
        if backend.kind == BackendKind::Acp {
            let turn = AcpTurn {
                permission: backend.permission.unwrap_or_default(),
                resumes: self.resumption(thread, &call, said(news)),
            };
            call.by_agent = Some(ByAgent::Acp(turn).into());
        }
        let intent = Intent { redoes: self.redoes, ..Intent::new(Call::Command(call), command.safety) };
        let Exited { stdout: said, is_unseen, .. } = self.journal.run(intent)?;
        if *is_unseen && said.text.is_empty() && backend.kind == BackendKind::Acp {
            return Err(Failure::new(FailureKind::Limit, "its turn was cut off before it gave an answer").into());
        }
        // A mask spoils only the parts of the answer that hold it.
        if let Some(flaw @ (Flaw::Cut(_) | Flaw::NotUtf8)) = said.flaw() {
            return Err(flaw.failure("the backend's answer").into());
        }
        let text = said.text.trim_end().to_owned();
        thread.messages.push(Message::Assistant(Reply { text: text.clone(), ..Reply::default() }).into());
        Ok(text)
    }

    /// The latest session of this thread, with what to tell it. Its prompts are those that this one begins with.
    fn resumption(&self, thread: &Thread<'a>, call: &Invocation, news: String) -> Option<(String, String)> {
        let is_of_thread = |past: &Invocation| {
            let prompts = call.stdin.as_deref().zip(past.stdin.as_deref());
            past.program == call.program && prompts.is_some_and(|(now, then)| now.starts_with(then.trim_end()))
        };
        self.state().effects_of(self.journal.task).rev().find_map(|(_, past)| {
            let is_done = past.outcome() == EffectOutcome::Applied;
            let is_own = matches!(&past.request.call, Call::Command(it) if is_of_thread(it));
            let session = past.session.clone().filter(|_| is_own && (!is_done || past.request.step > thread.began))?;
            let lead = if is_done { "" } else { AcpTurn::CUT_OFF };
            Some((session, format!("{lead}{news}")))
        })
    }
}
