//! An agent's turn loop. Delegates and judges speak within the task's own journal and slot, so nothing can deadlock.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::journal::{Halt, Intent, Journal};
use super::tools;
use crate::run::facts::{
    Answer, Call, Failure, Flaw, MASK, Message, ModelCall, Reply, Stop, ToolCall, ToolOffer, ToolResult, Usage,
};
use crate::run::guard::holder_of_tool;
use crate::run::rules::job::render_command;
use crate::run::rules::scope::{TaskScope, WithArguments, business_key};
use crate::run::state::RunState;
use crate::workflow::schema::{Agent, Backend, FailureKind, PromptInput, Requires, Safety};
use crate::workflow::template::Reading;
use crate::workflow::{Command, TextOr, ToolKind, contract, spelling, template};

const CALL_TIMEOUT_SECONDS: f64 = 120.0;
const DELEGATION_DEPTH: u32 = 3;

pub struct Conversation<'a> {
    journal: Journal<'a>,
    scope: TaskScope<'a>,
    /// For all of its calls together.
    timeout_seconds: Option<f64>,
    /// The agents that are waiting for a delegate's answer, outermost first.
    waiting: Vec<&'a str>,
    /// The last step of the answer that is being corrected or revised.
    redoes: Option<u32>,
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
}

/// One agent's side of a task.
pub struct Thread<'a> {
    name: &'a str,
    agent: &'a Agent,
    pub requires: Option<&'a Requires>,
    pub schema: Option<&'a Value>,
    messages: Vec<Arc<Message>>,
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
        Ok(Thread { name, agent, requires: None, schema: None, messages: Vec::new(), usage: Usage::default() })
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

    fn state(&self) -> &'a RunState {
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
        if let Some(bookmark) = self.bookmarks.borrow_mut().0.remove(&began) {
            self.journal.go_to(bookmark.step);
            (turns, calls, thread.messages, thread.usage) =
                (bookmark.turns, bookmark.calls, bookmark.messages, bookmark.usage);
        }
        for turns in turns..agent.turn_limit() {
            let (step, messages) = (self.journal.step(), thread.messages.clone());
            self.bookmarks.borrow_mut().0.insert(began, Bookmark { step, turns, calls, messages, usage: thread.usage });
            let reply = self.turn(thread, &offers)?;
            thread.messages.push(Message::Assistant(reply.clone()).into());
            if reply.tool_calls.is_empty() {
                return Ok(reply.text.clone());
            }
            for call in &reply.tool_calls {
                calls += 1;
                if calls > agent.tool_call_limit() {
                    return Err(limit(format!(
                        "`{name}` reached its limit of {} tool calls; raise `maxToolCalls`",
                        calls - 1
                    )));
                }
                let result = self.use_tool(thread, &offers, call)?;
                let (is_error, content) = (result.is_err(), result.unwrap_or_else(|error| error));
                let result = ToolResult { id: call.id.clone(), name: call.name.clone(), content, is_error };
                thread.messages.push(Message::Tool(result).into());
            }
        }
        Err(limit(format!(
            "`{name}` reached its turn limit of {} without an answer; raise `maxTurns`",
            agent.turn_limit()
        )))
    }

    fn turn(&mut self, thread: &mut Thread<'a>, offers: &[ToolOffer]) -> Result<&'a Reply, Halt> {
        let (plan, name, agent) = (&self.state().plan, thread.name, thread.agent);
        let routes = plan.routes(agent, thread.requires).into_iter();
        let routes: Vec<_> = routes.filter_map(|route| Some((plan.providers.get(&route.provider)?, route))).collect();
        if routes.is_empty() {
            return Err(Failure::new(FailureKind::Validation, format!("`{name}` has no provider for this task")).into());
        }
        let timeout = agent.timeout_seconds.unwrap_or(CALL_TIMEOUT_SECONDS);
        let timeout_seconds = self.time_left().map_or(timeout, |left| left.min(timeout));
        let instructions = self.instructions(thread)?;
        let answer = self.journal.first_of(routes.len(), |choice| {
            let (provider, route) = &routes[choice];
            let call = ModelCall {
                agent: name.to_owned(),
                provider_name: route.provider.clone(),
                provider: (*provider).clone(),
                network: plan.policy.network.clone(),
                model: route.model.clone(),
                instructions,
                messages: thread.messages.clone(),
                tools: offers.to_vec(),
                schema: thread.schema.cloned(),
                max_output_tokens: agent.output_token_limit(),
                reasoning: agent.reasoning.clone(),
                options: agent.provider_options.clone(),
                timeout_seconds,
            };
            Intent::new(Call::Model(Box::new(call)), Safety::None)
        })?;
        let Answer::Reply(reply) = answer else { return Err(Journal::mismatch()) };
        thread.usage += reply.usage;
        check_usage(thread)?;
        match reply.stop {
            Stop::Complete => Ok(reply),
            Stop::TokenLimit => Err(limit(format!(
                "the reply of `{name}` was cut at {} tokens; raise `maxOutputTokens`",
                agent.output_token_limit()
            ))),
            Stop::Refusal => {
                Err(Failure::new(FailureKind::Provider, format!("`{name}` declined: {}", reply.text)).into())
            }
        }
    }

    fn time_left(&self) -> Option<f64> {
        Some(self.timeout_seconds? - self.journal.elapsed_seconds())
    }

    fn instructions(&self, thread: &Thread<'a>) -> Result<Option<String>, Halt> {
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
        match self.journal.consult(intent)? {
            Ok(_) if tool.kind == ToolKind::Delegate => self.delegate(thread.name, &arguments),
            Ok(answer) => Ok(tools::result(thread.agent, tool, &arguments, answer)),
            Err(setback) => Ok(Err(tools::complaint(&setback))),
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

    /// An external agent is one process for each answer, and is told the whole thread.
    fn run_backend(&mut self, thread: &mut Thread<'a>, backend: &Backend) -> Result<String, Halt> {
        let said = thread.messages.iter().map(|message| message.text());
        let instructions = self.instructions(thread)?;
        let prompt = instructions.as_deref().into_iter().chain(said).collect::<Vec<_>>().join("\n\n");
        self.masking_in(&prompt).map_or(Ok(()), |flaw| Err(flaw.failure("the backend's prompt")))?;
        let mut words: Vec<String> = [&backend.command].into_iter().chain(&backend.args).cloned().collect();
        words.extend((backend.input == PromptInput::Argument).then(|| template::escape(&prompt)));
        let command = Command {
            env: backend.env.clone(),
            cwd: backend.cwd.clone().or(thread.agent.cwd.clone()),
            ..Command::new(TextOr::Other(words), backend.effect.unwrap_or_default())
        };
        let command = if backend.input == PromptInput::Stdin { command.told(&prompt) } else { command };
        let timeout = self.time_left().into_iter().chain(thread.agent.timeout_seconds).reduce(f64::min);
        let intent = Intent::command(self.state(), &render_command(&command, &self.scope)?, timeout);
        let said = &self.journal.run(Intent { redoes: self.redoes, ..intent })?.stdout;
        // A mask spoils only the parts of the answer that hold it.
        if let Some(flaw @ (Flaw::Cut(_) | Flaw::NotUtf8)) = said.flaw() {
            return Err(flaw.failure("the backend's answer").into());
        }
        let text = said.text.trim_end().to_owned();
        thread.messages.push(Message::Assistant(Reply { text: text.clone(), ..Reply::default() }).into());
        Ok(text)
    }
}

fn check_usage(thread: &Thread<'_>) -> Result<(), Halt> {
    let Some(most) = &thread.agent.usage_limit else { return Ok(()) };
    let meters = [
        ("maxInputTokens", most.max_input_tokens, thread.usage.input_tokens),
        ("maxOutputTokens", most.max_output_tokens, thread.usage.output_tokens),
        (
            "maxCostUsd",
            most.max_cost_usd.map(|dollars| (dollars * 1e6) as u64),
            thread.usage.cost_microusd.unwrap_or(0),
        ),
    ];
    match meters.into_iter().find(|(_, most, used)| most.is_some_and(|most| *used > most)) {
        Some((key, ..)) => Err(limit(format!("`{}` went past its `usageLimit.{key}`", thread.name))),
        None => Ok(()),
    }
}
