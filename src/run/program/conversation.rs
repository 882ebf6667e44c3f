//! An agent's turn loop. Delegates and judges speak within the task's own journal and slot, so nothing can deadlock.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::journal::{Halt, Intent, Journal};
use super::preview::with_preview;
use super::{loops, results, tools, window};
use crate::run::Remark;
use crate::run::facts::{
    Answer, Call, Failure, Flaw, JournalPart, MASK, Message, ModelCall, Reply, Stop, ToolCall, ToolOffer, ToolResult,
    Usage,
};
use crate::run::guard::holder_of_tool;
use crate::run::rules::scope::{TaskScope, WithArguments, business_key};
use crate::run::state::RunState;
use crate::workflow::schema::{Agent, FailureKind, ModelRoute, Requires, Safety};
use crate::workflow::template::Reading;
use crate::workflow::{ToolKind, contract, spelling};

const CALL_TIMEOUT_SECONDS: f64 = 120.0;
const DELEGATION_DEPTH: u32 = 3;

pub struct Conversation<'a> {
    pub(super) journal: Journal<'a>,
    pub(super) scope: TaskScope<'a>,
    /// For all of its calls together.
    timeout_seconds: Option<f64>,
    /// The agents that are waiting for a delegate's answer, outermost first.
    waiting: Vec<&'a str>,
    /// The last step of the answer that is being corrected or revised.
    pub(super) redoes: Option<u32>,
    bookmarks: &'a RefCell<Bookmarks>,
}

/// How far each exchange of a task has got, by the step that it began at. With these, a turn does not replay the turns
/// before it. They follow from the journal, so losing them costs only time.
#[derive(Clone, Debug, Default)]
pub struct Bookmarks(BTreeMap<u32, Bookmark>);

/// An exchange just before one of its turns.
#[derive(Clone, Debug)]
struct Bookmark {
    step: u32,
    turns: u32,
    calls: u32,
    messages: Vec<Arc<Message>>,
    usage: Usage,
    unheard: usize,
}

/// One agent's side of a task.
pub struct Thread<'a> {
    pub(super) name: &'a str,
    pub(super) agent: &'a Agent,
    pub requires: Option<&'a Requires>,
    pub schema: Option<&'a Value>,
    /// What the operator has said that it is yet to hear.
    pub remarks: &'a [Remark],
    /// The last step before it began.
    pub(super) began: u32,
    pub(super) messages: Vec<Arc<Message>>,
    usage: Usage,
}

pub struct AgentAnswer {
    pub text: String,
    pub structured: Option<Value>,
}

/// The JSON in a reply, which models like to wrap in a code fence or a sentence.
pub fn json_in(text: &str) -> Result<Value, String> {
    let enclosed = text.find(['{', '[']).zip(text.rfind(['}', ']'])).and_then(|(start, end)| text.get(start..=end));
    let fenced = text.split("```").skip(1).step_by(2).map(|block| block.strip_prefix("json").unwrap_or(block));
    let found = [text].into_iter().chain(fenced).find_map(|text| spelling::parse(text).ok());
    found
        .map_or_else(|| spelling::parse(enclosed.unwrap_or(text)), Ok)
        .map_err(|error| format!("the reply is not JSON: {error}"))
}

fn shaped(schema: &Value, text: &str) -> Result<Value, String> {
    let value = json_in(text)?;
    contract::satisfies(schema, &value).map(|()| value)
}

impl ModelCall {
    /// Whether it asks again for a reply that broke the schema.
    pub fn is_correction(&self) -> bool {
        let [.., said, asked] = &self.messages[..] else { return false };
        matches!(
            (&self.schema, &**said, &**asked),
            (Some(schema), Message::Assistant(reply), Message::User(_)) if shaped(schema, &reply.text).is_err()
        )
    }
}

fn limit(message: String) -> Halt {
    Failure::new(FailureKind::Limit, message).into()
}

impl<'a> Conversation<'a> {
    pub fn new(
        journal: Journal<'a>,
        timeout_seconds: Option<f64>,
        bookmarks: &'a RefCell<Bookmarks>,
    ) -> Result<Self, Halt> {
        let scope = TaskScope::new(journal.state, journal.task, &journal.state.task(journal.task).memory)?;
        Ok(Self { journal, scope, timeout_seconds, waiting: Vec::new(), redoes: None, bookmarks })
    }

    pub fn journal(&self) -> &Journal<'a> {
        &self.journal
    }

    pub fn thread(&self, name: &str) -> Result<Thread<'a>, Halt> {
        let unknown = || Failure::new(FailureKind::Validation, format!("there is no agent `{name}`"));
        let (name, agent) = self.state().plan.agents.get_key_value(name).ok_or_else(unknown)?;
        Ok(Thread {
            name,
            agent,
            requires: None,
            schema: None,
            remarks: &[],
            began: self.journal.step(),
            messages: Vec::new(),
            usage: Usage::default(),
        })
    }

    /// Has an agent answer. A reply that breaks the thread's schema gets exactly one correction.
    pub fn ask(&mut self, thread: &mut Thread<'a>, prompt: String) -> Result<AgentAnswer, Halt> {
        let text = self.exchange(thread, prompt)?;
        let Some(schema) = thread.schema else { return Ok(AgentAnswer { text, structured: None }) };
        let parse = |text: String| shaped(schema, &text).map(|value| AgentAnswer { text, structured: Some(value) });
        parse(text).or_else(|why: String| {
            let correction =
                format!("That reply was refused: {why}. Reply again with only JSON that satisfies: {schema}");
            let outer = self.redoes.replace(self.journal.step());
            let corrected = self.exchange(thread, correction)?;
            self.redoes = outer;
            parse(corrected).map_err(|why| {
                let message =
                    format!("StructuredOutputValidationError: `{}` was corrected once, and still {why}", thread.name);
                Failure::new(FailureKind::Validation, message).into()
            })
        })
    }

    /// Set if the text holds a mask, and a secret was masked in one of the answers up to this step.
    pub fn masking_in(&self, text: &str) -> Option<Flaw> {
        text.contains(MASK).then(|| self.journal.answers().find_map(Answer::masking))?
    }

    /// From here on, whatever is done is for a revised answer.
    pub fn revise(&mut self) {
        self.redoes = Some(self.journal.step());
    }

    pub(super) fn state(&self) -> &'a RunState {
        self.journal.state
    }

    /// Calls that are on record are replayed whatever the time. Only a new one can be too late.
    fn exchange(&mut self, thread: &mut Thread<'a>, prompt: String) -> Result<String, Halt> {
        match self.converse(thread, prompt) {
            Err(Halt::Start(_)) if self.time_left().is_some_and(|left| left <= 0.0) => {
                Err(Failure::new(FailureKind::Timeout, "it ran past its `timeoutSeconds`").into())
            }
            other => other,
        }
    }

    /// From one message to the agent's answer, through as many tool calls as it takes.
    fn converse(&mut self, thread: &mut Thread<'a>, prompt: String) -> Result<String, Halt> {
        let (name, agent) = (thread.name, thread.agent);
        thread.messages.push(Message::User(prompt).into());
        if let Some(backend) = &agent.backend {
            return self.run_backend(thread, backend);
        }
        let granted = agent.grants().iter().filter_map(|name| self.journal.state.plan.tools.get_key_value(name));
        let granted: Vec<_> = granted.collect();
        let offers = granted.into_iter().map(|(name, tool)| tools::offer(&mut self.journal, name, tool));
        let offers = offers.collect::<Result<Vec<_>, _>>()?;
        let (began, mut turns, mut calls) = (self.journal.step(), 0, 0);
        let most = agent.limits(self.state().plan.agent_defaults);
        if let Some(bookmark) = self.bookmarks.borrow_mut().0.remove(&began) {
            self.journal.go_to(bookmark.step);
            (turns, calls, thread.messages, thread.usage) =
                (bookmark.turns, bookmark.calls, bookmark.messages, bookmark.usage);
            thread.remarks = &thread.remarks[thread.remarks.len() - bookmark.unheard..];
        }
        for turns in turns..most.turns {
            let (step, messages) = (self.journal.step(), thread.messages.clone());
            self.bookmarks.borrow_mut().0.insert(
                began,
                Bookmark { step, turns, calls, messages, usage: thread.usage, unheard: thread.remarks.len() },
            );
            while let Some((remark, later)) = thread.remarks.split_first().filter(|(it, _)| it.after <= step) {
                thread.messages.push(Message::User(remark.text.clone()).into());
                thread.remarks = later;
            }
            let reply = self.turn(thread, &offers)?;
            thread.messages.push(Message::Assistant(reply.clone()).into());
            if reply.tool_calls.is_empty() && reply.stop != Stop::Paused {
                return Ok(reply.text.clone());
            }
            for call in &reply.tool_calls {
                calls += 1;
                if calls > most.tool_calls {
                    return Err(limit(format!(
                        "`{name}` reached its limit of {} tool calls; raise `maxToolCalls`",
                        calls - 1
                    )));
                }
                let result = self.use_tool(thread, &offers, call)?;
                let (is_error, content) = (result.is_err(), result.unwrap_or_else(|error| error));
                let content = results::cut(content, agent.tool_output_limit());
                let result = ToolResult { id: call.id.clone(), name: call.name.clone(), content, is_error };
                thread.messages.push(Message::Tool(result).into());
            }
        }
        Err(limit(format!("`{name}` reached its turn limit of {} without an answer; raise `maxTurns`", most.turns)))
    }

    /// A turn that is on record is replayed. Only for a new one does it matter what the model is shown.
    fn turn(&mut self, thread: &mut Thread<'a>, offers: &[ToolOffer]) -> Result<&'a Reply, Halt> {
        let call = ModelCall {
            instructions: self.instructions(thread)?,
            tools: offers.to_vec(),
            schema: thread.schema.cloned(),
            ..self.blank_call(thread)?
        };
        let (routes, (most, key)) = (self.routes(thread), call.output_limit());
        let reply = match ask_model(&mut self.journal, &routes, call) {
            Err(Halt::Start(mut next)) => {
                if let Call::Model(call) = &mut next.intent.call {
                    let warning = loops::warning(thread.name, thread.agent.loop_detection.as_ref(), &thread.messages)?;
                    call.turn = thread.messages.iter().filter(|it| matches!(***it, Message::Assistant(_))).count();
                    call.messages =
                        window::without_old_results(self.window(thread, call)?, thread.agent.max_old_result_chars);
                    call.messages.extend(warning.map(|text| Message::User(text).into()));
                }
                return Err(Halt::Start(next));
            }
            reply => reply?,
        };
        thread.usage += reply.usage;
        self.check_usage(thread)?;
        let name = thread.name;
        match reply.stop {
            Stop::Complete | Stop::Paused => Ok(reply),
            Stop::TokenLimit => Err(limit(format!("the reply of `{name}` was cut at {most} tokens; raise `{key}`"))),
            Stop::WindowFull => Err(limit(format!(
                "the conversation of `{name}` has filled its model's window; lower `context.maxTokens`"
            ))),
            Stop::Refusal => {
                Err(Failure::new(FailureKind::Provider, format!("`{name}` declined: {}", reply.text)).into())
            }
        }
    }

    /// Its summaries count too, and so do the replies that a continuation asked for again.
    fn check_usage(&self, thread: &Thread<'_>) -> Result<(), Halt> {
        let Some(most) = &thread.agent.usage_limit else { return Ok(()) };
        let mut used = thread.usage;
        for (_, effect) in self.state().journal(self.journal.task) {
            let is_aside = match (effect.request.part, &effect.request.call) {
                (JournalPart::Summary { thread: began, .. }, _) => began == thread.began,
                (_, Call::Model(call)) => effect.request.step == 0 && call.agent == thread.name,
                _ => false,
            };
            if let (true, Some(Answer::Reply(reply))) = (is_aside, effect.answer()) {
                used += reply.usage;
            }
        }
        let meters = [
            ("maxInputTokens", most.max_input_tokens, used.input_tokens),
            ("maxOutputTokens", most.max_output_tokens, used.output_tokens),
            ("maxTotalTokens", most.max_total_tokens, used.total_tokens()),
            ("maxCostUsd", most.max_cost_usd.map(|dollars| (dollars * 1e6) as u64), used.cost_microusd.unwrap_or(0)),
        ];
        match meters.into_iter().find(|(_, most, used)| most.is_some_and(|most| *used > most)) {
            Some((key, ..)) => Err(limit(format!("`{}` went past its `usageLimit.{key}`", thread.name))),
            None => Ok(()),
        }
    }

    pub(super) fn routes(&self, thread: &Thread<'a>) -> Vec<ModelRoute> {
        self.state().plan.routes(thread.agent, thread.requires)
    }

    /// A call to the thread's first route, with nothing said in it.
    pub(super) fn blank_call(&self, thread: &Thread<'a>) -> Result<ModelCall, Halt> {
        let (plan, name, agent) = (&self.state().plan, thread.name, thread.agent);
        let first =
            self.routes(thread).into_iter().find_map(|route| Some((plan.providers.get(&route.provider)?, route)));
        let (provider, route) = first
            .ok_or_else(|| Failure::new(FailureKind::Validation, format!("`{name}` has no provider for this task")))?;
        let timeout = agent.timeout_seconds.unwrap_or(CALL_TIMEOUT_SECONDS);
        Ok(ModelCall {
            agent: name.to_owned(),
            provider_name: route.provider,
            provider: provider.clone(),
            network: plan.policy.network.clone(),
            model: route.model,
            instructions: None,
            messages: Vec::new(),
            tools: Vec::new(),
            schema: None,
            max_output_tokens: agent.limits(plan.agent_defaults).output_tokens,
            reasoning: agent.reasoning.clone(),
            options: agent.provider_options.clone(),
            timeout_seconds: self.time_left().map_or(timeout, |left| left.min(timeout)),
            turn: 0,
        })
    }

    pub(super) fn time_left(&self) -> Option<f64> {
        Some(self.timeout_seconds? - self.journal.elapsed_seconds())
    }

    pub(super) fn instructions(&self, thread: &Thread<'a>) -> Result<Option<String>, Halt> {
        let own = thread.agent.instructions.as_ref().map(|text| Reading::Exact.text(text, &self.scope)).transpose()?;
        // Not every server honours a schema in the request, so the model is told too.
        let shape =
            thread.schema.map(|schema| format!("Give your final reply as JSON that satisfies this schema: {schema}"));
        Ok(own.into_iter().chain(shape).reduce(|own, shape| format!("{own}\n\n{shape}")))
    }

    /// A tool's error is for the model to deal with, unless it is the policy's.
    fn use_tool(
        &mut self,
        thread: &Thread<'a>,
        offers: &[ToolOffer],
        call: &ToolCall,
    ) -> Result<Result<String, String>, Halt> {
        let offer = offers.iter().find(|offer| offer.name == call.name);
        let Some((offer, tool)) = offer.zip(self.state().plan.tools.get(&call.name)) else {
            return Ok(Err(format!("the tool `{}` was not granted to you", call.name)));
        };
        if self.masking_in(&call.arguments).is_some() {
            return Ok(Err(format!(
                "nothing was done, because {MASK} only stands for a secret; leave the text around it as it is, as an \
                 edit of another part of the file does"
            )));
        }
        let arguments = match tools::arguments(offer, tool, &call.arguments) {
            Ok(arguments) => arguments,
            Err(why) => return Ok(Err(why)),
        };
        let intent = tools::intent(self.state(), &self.scope, thread.agent, tool, &arguments, self.time_left())?;
        let scope = WithArguments { scope: &self.scope, arguments: &arguments };
        let key = |template: &String| business_key(&holder_of_tool(&call.name), template, &scope);
        let business_key = tool.once_per.as_ref().map(key).transpose()?;
        let intent = Intent { tool: Some(call.name.clone()), business_key, redoes: self.redoes, ..intent };
        let consulted = match self.journal.consult(intent) {
            Err(Halt::Start(next)) => return Err(with_preview(&self.journal, *next)),
            consulted => consulted?,
        };
        match consulted {
            Ok(_) if tool.kind == ToolKind::Delegate => self.delegate(thread.name, &arguments),
            Ok(answer) => Ok(results::of_answer(thread.agent, &call.name, tool, &arguments, answer)),
            Err(setback) => Ok(Err(results::of_setback(&setback))),
        }
    }

    fn delegate(&mut self, from: &'a str, arguments: &Value) -> Result<Result<String, String>, Halt> {
        let plan = &self.state().plan;
        let target = arguments["target_agent"].as_str().unwrap_or_default();
        if !plan.agents.contains_key(target) {
            let known: Vec<&str> = plan.agents.keys().map(String::as_str).collect();
            return Ok(Err(format!("there is no agent `{target}`; there are: {}", known.join(", "))));
        }
        if target == from || self.waiting.contains(&target) {
            return Ok(Err(format!("`{target}` is itself waiting for this answer")));
        }
        if self.waiting.len() as u32 >= plan.runtime.max_delegation_depth.unwrap_or(DELEGATION_DEPTH) {
            return Ok(Err("delegation may go no deeper".to_owned()));
        }
        let mut thread = self.thread(target)?;
        thread.schema = thread.agent.structured_output.as_ref();
        self.waiting.push(from);
        let said = self.ask(&mut thread, arguments["prompt"].as_str().unwrap_or_default().to_owned())?;
        self.waiting.pop();
        Ok(Ok(said.text))
    }
}

/// Goes on to the next of `routes` after each failure that may pass.
pub(super) fn ask_model<'a>(
    journal: &mut Journal<'a>,
    routes: &[ModelRoute],
    call: ModelCall,
) -> Result<&'a Reply, Halt> {
    let providers = &journal.state.plan.providers;
    let routes = Vec::from_iter(routes.iter().filter_map(|route| Some((providers.get(&route.provider)?, route))));
    let intent = |choice: usize| {
        let (provider, ModelRoute { provider: name, model }) = routes[choice];
        let call = ModelCall { provider_name: name.clone(), provider: provider.clone(), model: model.clone(), ..call };
        Intent::new(Call::Model(call.into()), Safety::None)
    };
    match journal.first_of(routes.len(), intent)? {
        Answer::Reply(reply) => Ok(reply),
        _ => Err(Journal::mismatch()),
    }
}
