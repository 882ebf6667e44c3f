//! A task's work with its templates rendered: exactly what it will do.

use std::convert::Infallible;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::payload::payload;
use super::scope::{TaskScope, business_key};
use super::{compute, listing, policy, request};
use crate::run::SMALL_ENVIRONMENT;
use crate::run::facts::{
    BusinessKey, Call, Failure, FileCall, FileOperation, Invocation, Output, Shown, Survey, Whole,
};
use crate::run::state::RunState;
use crate::workflow::paths::{from_workspace, lies_in};
use crate::workflow::schema::{Agent, Data, Env, EnvValue, FailureKind, Program, Read};
use crate::workflow::shell::first_script;
use crate::workflow::template::{self, Reading, TemplateError};
use crate::workflow::{
    Builtin, Command, Digest, Exchange, Http, Plan, Task, TaskIx, TextOr, WaitFor, Work, contract, spelling,
};

#[derive(Clone, Debug, PartialEq)]
pub enum RenderedWork {
    /// Nothing in it is a template any more.
    Command(Box<Command>, Option<BusinessKey>),
    /// The prompt has the results of its needs appended.
    Agent {
        prompt: String,
    },
    /// The built-in action that reads a file.
    Read {
        path: String,
    },
    /// The built-in action that replaces a file.
    Write {
        path: String,
        content: String,
    },
    /// An operator did it by hand, for this reason.
    Manual(String),
    /// The message of a question.
    Ask(String),
    Wait(WaitFor),
    /// It needs no call. `delta` is what it writes to working memory.
    Computed {
        output: Output,
        delta: Data,
    },
}

/// Renders a task against `memory`, and says which entries of it counted.
pub fn resolve(state: &RunState, task: TaskIx, memory: &Data) -> Result<(RenderedWork, Data), Failure> {
    let definition = &state.plan.tasks[task];
    fn computed(output: impl Into<Output>) -> RenderedWork {
        RenderedWork::Computed { output: output.into(), delta: Data::new() }
    }
    // A loop that ended early has no last output for its variables to read.
    if matches!(definition.work, Work::Loop(_))
        && definition.previous.and_then(|last| state.task(last).success()).is_none()
    {
        return Ok((computed(compute::gather_loop(state, &definition.needs)), Data::new()));
    }
    let scope = TaskScope::new(state, task, memory)?;
    let job = match &definition.work {
        Work::Command(command) => {
            let key = |template: &String| business_key(&state.plan.tasks.written(definition).name, template, &scope);
            RenderedWork::Command(
                render_command(command, &scope)?.into(),
                definition.once_per.as_ref().map(key).transpose()?,
            )
        }
        Work::Agent(ask) => RenderedWork::Agent {
            prompt: template::as_text(&Reading::Exact.value(&ask.prompt, &scope)?) + &payload(state, task, ask)?,
        },
        Work::Builtin(action, with) => {
            let with = render_arguments(*action, with, &scope)?;
            let text = |key| compute::text_argument(&with, key).map(str::to_owned);
            match action {
                Builtin::Assign => computed(compute::assign(&with)),
                Builtin::Assert => computed(compute::assert(&with)?),
                Builtin::Read => RenderedWork::Read { path: text("path")? },
                Builtin::Write => RenderedWork::Write { path: text("path")?, content: text("content")? },
                Builtin::MemoryRead => computed(compute::memory_read(&with, &scope)?),
                Builtin::MemoryWrite => {
                    policy::permit_memory_write(&state.plan.policy)?;
                    let (output, delta) = compute::memory_write(definition, &with, &scope)?;
                    RenderedWork::Computed { output: output.into(), delta }
                }
            }
        }
        Work::Route(router) => computed(compute::route(router, &scope)?),
        Work::List(it) => computed(listing::output(&listing::items(state, task, it, &scope)?)),
        Work::Ask(ask) => RenderedWork::Ask(Reading::Word.text(&ask.message, &scope)?),
        Work::Wait(wait) => {
            RenderedWork::Wait(wait.with_text(Reading::Word.text(wait.text(), &scope)?.trim().to_owned()))
        }
        Work::Gather => computed(compute::gather(state, &state.plan.tasks.items_of(task))),
        Work::Loop(condition) => {
            compute::check_loop_ended(&definition.needs, condition, &scope)?;
            computed(compute::gather_loop(state, &definition.needs))
        }
        Work::Bind(values) => computed(Value::from(Reading::Exact.map(values, &scope)?)),
        Work::Manual(reason) => RenderedWork::Manual(reason.clone()),
    };
    Ok((job, scope.into_memory_read()))
}

pub fn render_arguments(action: Builtin, with: &Data, scope: &TaskScope<'_>) -> Result<Data, TemplateError> {
    let reading = |key: &str| match (action, key) {
        (Builtin::Assert, "that") => Reading::Condition,
        (Builtin::Read | Builtin::Write, "path") => Reading::Word,
        _ => Reading::Exact,
    };
    with.iter().map(|(key, value)| Ok((key.clone(), reading(key).value(value, scope)?))).collect()
}

/// The command over the workflow's `env`, with nothing in it a template any more.
pub fn render_command(command: &Command, scope: &TaskScope<'_>) -> Result<Command, TemplateError> {
    if let Some(http) = &command.http {
        let probe = render_command(&Command { program: Program::default(), http: None, ..command.clone() }, scope)?;
        return request::render(command, http, probe, scope);
    }
    let render = |reading: Reading| {
        let mut rendered =
            map_templates(&Command { stdin: None, ..command.clone() }, |text| reading.text(text, scope))?;
        for (name, value) in scope.state.plan.env.iter().filter(|(name, _)| !command.env.contains_key(*name)) {
            let of_run = |text: &str| reading.text(text, &TaskScope::of_run(scope.state));
            rendered.env.insert(name.clone(), map_text(value, of_run)?);
        }
        Ok::<_, TemplateError>(rendered)
    };
    let stdin = command.stdin.as_deref().map(|text| Reading::Exact.text(text, scope)).transpose()?;
    let stdin = command.exchange.as_deref().map(|it| told(it, scope)).transpose()?.flatten().or(stdin);
    let mut sent = Command { stdin, ..render(Reading::Word)? };
    sent.exchange.iter_mut().for_each(|exchange| exchange.input = None);
    // With its line ends, a value may take another branch of a template. Such a call is known by what is sent.
    let differs = |it: &Command| (&it.program, &it.env) != (&sent.program, &sent.env);
    let stored = render(Reading::Digest).ok().filter(|it| differs(it) && evened(it) == evened(&sent));
    let digest = stored.map(|it| Invocation::digest_of(&it.program, &it.env, it.cwd.as_deref(), sent.stdin.as_deref()));
    sent.digest = sent.digest.or(digest);
    Ok(sent)
}

/// The JSON that a peer is told, unless that has been rendered already.
fn told(exchange: &Exchange, scope: &TaskScope<'_>) -> Result<Option<String>, TemplateError> {
    let Some(input) = &exchange.input else { return Ok(None) };
    let input = Reading::Exact.value(input, scope)?;
    if let Some(Err(why)) = exchange.peer.extension().map(|it| contract::satisfies(&it.input_schema, &input)) {
        let message = format!("`with` breaks the extension's `inputSchema`: {why}");
        return Err(TemplateError { message, hint: "correct `with`".to_owned(), bare_name: None });
    }
    Ok(Some(spelling::json(&input)))
}

/// Its arguments and variables with no line ends, and with one spelling of each number.
fn evened(command: &Command) -> (Program, Env) {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"0[xo]\w+|\+?\d*\.?\d+([eE][-+]?\d+)?").expect("it is valid"));
    let respelled = |number: &Captures<'_>| {
        spelling::nearest(&number[0])
            .and_then(|it| it.as_f64())
            .map_or_else(|| number[0].to_owned(), |it| it.to_string())
    };
    let even = |text: &str| {
        Ok::<_, Infallible>(NUMBER.replace_all(&text.replace('\n', "").replace("\\n", ""), respelled).into_owned())
    };
    let Ok(Command { program, env, .. }) = map_templates(command, even);
    (program, env)
}

pub(super) fn map_text<E>(value: &EnvValue, change: impl Fn(&str) -> Result<String, E>) -> Result<EnvValue, E> {
    match value {
        TextOr::Text(text) => change(text).map(TextOr::Text),
        TextOr::Other(_) => Ok(value.clone()),
    }
}

/// The command with `change` applied to each of its templates. A shell string is never one.
pub fn map_templates<E>(command: &Command, change: impl Fn(&str) -> Result<String, E>) -> Result<Command, E> {
    let program = |program: &Program| match program {
        TextOr::Text(_) => Ok(program.clone()),
        TextOr::Other(words) => words.iter().map(|word| change(word)).collect::<Result<_, _>>().map(TextOr::Other),
    };
    let env = |env: &Env| {
        env.iter().map(|(name, value)| Ok((name.clone(), map_text(value, &change)?))).collect::<Result<Env, E>>()
    };
    let http = |http: &Http| Ok(Http { headers: env(&http.headers)?, ..http.clone() }.into());
    Ok(Command {
        program: program(&command.program)?,
        probe: command.probe.as_ref().map(program).transpose()?,
        env: env(&command.env)?,
        http: command.http.as_deref().map(http).transpose()?,
        stdin: command.stdin.as_deref().map(&change).transpose()?,
        ..command.clone()
    })
}

/// What a `lock` names, for a task or for the run itself.
pub fn lock_name(template: &str, scope: &TaskScope<'_>) -> Result<String, Failure> {
    let name = Reading::Word.text(template, scope)?.trim().to_owned();
    let nameless = || Failure::new(FailureKind::Validation, format!("the lock `{template}` has no name"));
    Some(name).filter(|name| !name.is_empty()).ok_or_else(nameless)
}

/// The patterns of a task's `reads`, rendered.
pub fn reads_of(state: &RunState, task: TaskIx, memory: &Data) -> Result<Vec<String>, Failure> {
    let Some(reads) = &state.plan.tasks[task].reads else { return Ok(Vec::new()) };
    let scope = TaskScope::new(state, task, memory)?;
    let render = |read: &TextOr<Read>| {
        let glob = Reading::Word.text(read.pattern(), &scope)?;
        if glob.trim().is_empty() || !lies_in(&(from_workspace(&state.header.workspace, &glob) + "/"), "") {
            let message = format!("`reads` has `{glob}`, which is not a path inside the workspace");
            return Err(Failure::new(FailureKind::Validation, message));
        }
        Ok(glob)
    };
    reads.iter().map(render).collect()
}

/// The call that a rendered command makes.
pub fn invocation(plan: &Plan, command: &Command, timeout_seconds: Option<f64>) -> Invocation {
    let has_string = matches!(command.program, TextOr::Text(_));
    // As in agentctl, a `builtin.shell.exec` under an allow list has only the variables that it declares.
    let inherit = plan.policy.environment_allowlist.as_ref();
    let inherit = inherit.map(|names| if command.action.is_some() { Vec::new() } else { names.clone() });
    Invocation {
        shell: command.shell.clone().or_else(|| plan.shell.clone().filter(|_| has_string)),
        env: command.env.clone(),
        stdin: command.stdin.clone(),
        digest: command.digest,
        cwd: command.cwd.clone(),
        inherit,
        timeout_seconds,
        capture_bytes: command.action.map(|most| most.stdout.max(most.stderr)),
        runs_on: command.runs_on.clone(),
        headers: command.http.as_ref().map(|http| http.headers.clone()),
        peer: command.peer().cloned().map(Box::new),
        ..Invocation::new(command.program.clone())
    }
}

/// The same call as an agent's own program makes it: with a small environment, the agent's `env` and then `own`, and no
/// secret that the workflow gives its other commands.
pub fn agents_invocation(plan: &Plan, agent: &Agent, mut call: Invocation, own: &Env) -> Invocation {
    let is_allowed = |name: &String| plan.policy.environment_allowlist.as_ref().is_none_or(|list| list.contains(name));
    call.inherit = Some(SMALL_ENVIRONMENT.into_iter().map(str::to_owned).filter(is_allowed).collect());
    call.env.retain(|name, value| matches!(value, TextOr::Text(_)) || own.contains_key(name));
    call.env.extend(agent.env.clone().into_iter().filter(|(name, _)| !own.contains_key(name)));
    call
}

/// A built-in action's call. It stays in the workspace, or for a write in `writableRoots` if the policy has them.
pub fn file_call(plan: &Plan, operation: FileOperation, path: &str) -> FileCall {
    let writable = plan.policy.writable_roots.clone().filter(|_| operation.writes());
    FileCall {
        operation,
        path: path.to_owned(),
        fences: vec![writable.unwrap_or_else(|| vec![".".to_owned()])],
        by_agent: false,
    }
}

impl RenderedWork {
    /// The one call that this job amounts to, if it is that simple.
    pub fn call(&self, plan: &Plan, task: &Task) -> Option<Call> {
        match self {
            Self::Command(command, _) => Some(Call::Command(invocation(plan, command, task.timeout_seconds))),
            Self::Read { path } => Some(Call::File(file_call(plan, FileOperation::Read, path))),
            Self::Write { path, content } => {
                Some(Call::File(file_call(plan, FileOperation::Write { content: content.clone() }, path)))
            }
            Self::Manual(reason) => Some(Call::Note(reason.as_str().into())),
            Self::Ask(_) | Self::Wait(_) | Self::Agent { .. } | Self::Computed { .. } => None,
        }
    }

    /// What an operator is shown before approving it.
    pub fn shown(&self, state: &RunState, task: TaskIx) -> Shown {
        match (self, self.call(&state.plan, &state.plan.tasks[task])) {
            (_, Some(call)) => Shown::Call(Box::new(call)),
            (Self::Agent { prompt }, _) => {
                Shown::Prompt { agent: state.assignee(task).unwrap_or_default().to_owned(), prompt: prompt.clone() }
            }
            (Self::Computed { output, .. }, _) => Shown::Value(Value::clone(&state.shown(output))),
            (Self::Ask(message), _) => Shown::Value(message.as_str().into()),
            (Self::Wait(wait), _) => Shown::Value(format!("waits for {wait}").into()),
            _ => Shown::Value(Value::Null),
        }
    }

    /// Everything that the task is given: this job, and what its needs produced.
    pub fn input_digest(&self, state: &RunState, task: TaskIx) -> Digest {
        let definition = &state.plan.tasks[task];
        let work = match self {
            Self::Agent { prompt: text } | Self::Ask(text) => Some(Digest::of(text)),
            Self::Wait(wait) => Some(Digest::of(wait)),
            Self::Computed { output, delta } => Digest::try_of(&(Whole(output, &*state.blobs), delta)).ok(),
            _ => self.call(&state.plan, definition).map(|call| call.digest()),
        };
        let produced =
            |need: &TaskIx| (state.plan.tasks[*need].identity(), state.task(*need).success().map(|it| it.proof.output));
        // A list counts for what it holds, wherever that came from.
        let grounds =
            if matches!(definition.work, Work::List(_)) { Vec::new() } else { state.plan.tasks.grounds(task) };
        let mut needs: Vec<_> = grounds.iter().map(produced).collect();
        let is_listed = !definition.bindings.is_empty() && state.plan.tasks.lister_of(task).is_some();
        let work = if is_listed { Some(Digest::of(&(work, spelling::json(&definition.item().into())))) } else { work };
        needs.sort_unstable();
        match self {
            Self::Command(_, Some(key)) => Digest::of(&(work, needs, &key.text)),
            _ => Digest::of(&(work, needs)),
        }
    }

    /// The files that are digested as the task starts: its `reads`, and its first script.
    pub fn survey(&self, state: &RunState, task: TaskIx, memory: &Data) -> Result<Option<Survey>, Failure> {
        let (globs, workspace) = (reads_of(state, task, memory)?, &state.header.workspace);
        let written = state.plan.tasks[task].reads.iter().flatten().filter(|_| !state.plan.is_of_format_1());
        let required =
            written.zip(&globs).filter(|(read, _)| !read.is_optional()).map(|(_, glob)| glob.clone()).collect();
        let mut survey = Survey { globs, required, scripts: Vec::new() };
        match self {
            Self::Command(command, _) if command.is_local_process() => {
                let folder = Path::new(command.cwd.as_deref().unwrap_or_default());
                let inside = |path: &Path| path.is_relative() || path.starts_with(workspace);
                let script =
                    first_script(&command.program).map(|script| folder.join(script)).filter(|path| inside(path));
                survey.scripts.extend(script.map(|path| path.to_string_lossy().into_owned()));
            }
            Self::Read { path } => survey.scripts.push(path.clone()),
            _ => {}
        }
        Ok((survey != Survey::default()).then_some(survey))
    }
}
