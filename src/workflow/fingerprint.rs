//! The named parts of a task's definition. Repair reuses a task only while every part is the same.
//!
//! A part is whatever can change what a task produces. Titles, timeouts, `retry`, `effect`, `probe`, `compensate`,
//! `undoes` and `approval` cannot, and needs and the output contract are compared by themselves.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::document::TextOr;
use super::exchange::Peer;
use super::plan::Plan;
use super::schema::{
    A2aPeer, Agent, BackendKind, Env, McpServer, MemoryScope, OutputFormat, Payload, Policy, Program, Trigger,
};
use super::shell::Shell;
use super::spelling;
use super::task::Task;
use super::template::{self, OPEN, Root};
use super::work::{Ask, Builtin, Command, Http, Tool, ToolKind, Work};
use crate::workflow::schema::{AgentDefaults, AgentLimits};

/// One aspect of a definition, as text that a person can compare line by line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub text: String,
}

/// The parts that `task` has, to be held against a task of `earlier`. `assignee` is the agent that took it, where the
/// task names none.
pub fn parts(plan: &Plan, task: &Task, assignee: Option<&str>, earlier: &Plan) -> Vec<Part> {
    let is_exact = !earlier.is_of_format_1();
    let mut parts = Parts {
        plan,
        is_exact,
        agent_defaults: earlier.agent_defaults,
        list: Vec::new(),
        policy: BTreeSet::new(),
        templates: Vec::new(),
    };
    match &task.work {
        Work::Command(command) if let Some(http) = &command.http => parts.request(command, http),
        Work::Command(command) => parts.command(command),
        Work::List(listing) => parts.data("items", &(&listing.items, &listing.name, &listing.key)),
        Work::Ask(ask) => {
            parts.text("message", &ask.message);
            parts.data("fields", &ask.fields);
        }
        Work::Wait(wait) => parts.text("wait", wait),
        Work::Agent(ask) => {
            parts.ask(ask, assignee);
            parts.read_by_agents(task);
        }
        Work::Builtin(builtin, with) => {
            parts.text("action", builtin);
            parts.data("with", with);
            parts.builtin_policy(*builtin, with.get("path").and_then(Value::as_str));
        }
        Work::Route(router) => parts.data("route", router),
        Work::Gather => parts.text("action", "gather"),
        Work::Loop(condition) => parts.text("while", &condition.template),
        Work::Bind(values) => parts.data("with", values),
        Work::Manual(reason) => parts.text("manual", reason),
    }
    parts.data("vars", &task.vars);
    // An item's place counts only if it is read, which shows in what the task renders to.
    parts.data("item", &task.item());
    parts.text("when", task.when.as_ref().map_or("", |when| &when.template));
    if let Some(trigger) = task.trigger.filter(|trigger| *trigger != Trigger::default()) {
        parts.text("trigger", trigger);
    }
    parts.lines("routers", task.routed_by.iter().map(|by| plan.tasks[by.router].identity().to_string()));
    parts.lines("memoryWrites", task.memory_writes.iter().cloned());
    parts.lines("reads", task.reads.iter().flatten().map(|read| read.pattern().to_owned()));
    parts.lines("artifacts", task.artifacts.iter().cloned());
    parts.data("checkpoint", &task.checkpoint);
    let policy = std::mem::take(&mut parts.policy);
    parts.lines("policy", policy);
    parts.list
}

impl Part {
    /// Whether a conversation can go on though a part of this name has changed, since nothing said so far rests on it.
    pub fn leaves_conversation_intact(name: &str) -> bool {
        matches!(
            name.rsplit(": ").next(),
            Some("model" | "limits" | "limit on results" | "context" | "older results" | "policy")
        )
    }
}

/// The one schema that a task's output must satisfy: its own, its agent's, or both.
pub fn output_contract(plan: &Plan, task: &Task, assignee: Option<&str>) -> Option<Value> {
    let agent = if let Work::Agent(ask) = &task.work { agent_of(plan, ask, assignee) } else { None };
    match (task.output_schema.as_deref(), agent.and_then(|(_, agent)| agent.structured_output.as_ref())) {
        (Some(own), Some(agents)) if own != agents => {
            Some(json!({ "allOf": [rooted(own, "task"), rooted(agents, "agent")] }))
        }
        (own, agents) => own.or(agents).cloned(),
    }
}

/// With an `$id`, a schema's `#/…` references still start from itself when it stands inside another.
fn rooted(schema: &Value, name: &str) -> Value {
    let mut schema = schema.clone();
    if let Some(keywords) = schema.as_object_mut() {
        keywords.entry("$id").or_insert_with(|| format!("urn:omatui:{name}").into());
    }
    schema
}

fn agent_of<'a>(plan: &'a Plan, ask: &Ask, assignee: Option<&str>) -> Option<(&'a String, &'a Agent)> {
    plan.agents.get_key_value(assignee.or(ask.agent.as_deref())?)
}

struct Parts<'a> {
    plan: &'a Plan,
    /// Whether `shell: sh`, and how a number is spelled, count.
    is_exact: bool,
    agent_defaults: AgentDefaults,
    list: Vec<Part>,
    /// The lines of the policy that bear on the task.
    policy: BTreeSet<String>,
    /// Those of the task's agents and their tools.
    templates: Vec<Value>,
}

impl Parts<'_> {
    /// An empty part is left out, so that a key at its default is the same as no key.
    fn text(&mut self, name: &str, text: impl ToString) {
        let text = text.to_string();
        if !text.is_empty() {
            self.list.push(Part { name: name.to_owned(), text });
        }
    }

    /// Lines whose order does not count.
    fn lines(&mut self, name: &str, lines: impl IntoIterator<Item = String>) {
        self.text(name, Vec::from_iter(BTreeSet::from_iter(lines)).join("\n"));
    }

    fn data(&mut self, name: &str, data: &impl Serialize) {
        let mut value = serde_json::to_value(data).unwrap_or_default();
        if let Value::Object(map) = &mut value
            && map.is_empty()
        {
            value = Value::Null;
        }
        if !value.is_null() {
            self.text(name, spelling::pretty(&self.as_compared(&value)));
        }
    }

    fn as_compared(&self, value: &Value) -> Value {
        if self.is_exact { value.clone() } else { spelling::respelled(value).into_owned() }
    }

    fn command(&mut self, command: &Command) {
        self.text("command", program(&command.program));
        let shell = command.shell.as_ref().or(self.plan.shell.as_ref());
        match shell.filter(|_| matches!(command.program, TextOr::Text(_))) {
            Some(Shell::Sh) if self.is_exact => self.text("shell", "sh"),
            Some(Shell::Other(words)) => self.text("shell", json!(words)),
            _ => {}
        }
        self.lines("env", env(&self.plan.env_under(&command.env)));
        self.text("stdin", command.stdin.as_deref().unwrap_or_default());
        self.text("cwd", command.cwd.as_deref().unwrap_or_default());
        self.text("output", if command.output == Some(OutputFormat::Json) { "json" } else { "" });
        self.data("limits", &command.action);
        self.data("with", &command.exchange.as_ref().map(|exchange| &exchange.input));
        match command.peer() {
            Some(Peer::Extension(extension)) => self.data("contract", extension),
            Some(Peer::Mcp(server)) => return self.server(server),
            Some(Peer::A2a(peer)) => return self.a2a_peer(peer),
            Some(Peer::Memory(_, settings)) => self.data("long-term memory", settings),
            None => {}
        }
        self.text("runsOn", command.runs_on.as_deref().unwrap_or_default());
        self.process_policy(&command.program);
    }

    fn server(&mut self, server: &McpServer) {
        self.data("server", &json!({ "command": server.command, "args": server.args, "url": server.url }));
        self.lines("server's env", env(&server.env).chain(env(&server.headers)));
        self.capability("mcp.call");
        self.network_policy(server.url.as_deref());
    }

    fn a2a_peer(&mut self, peer: &A2aPeer) {
        self.lines("headers", env(&peer.headers));
        self.capability("a2a.delegate");
        self.network_policy(Some(&peer.card_url));
    }

    fn request(&mut self, command: &Command, http: &Http) {
        self.text("request", program(&command.program));
        self.data("query", &http.query);
        self.lines("headers", env(&http.headers));
        self.data("json", &http.json);
        self.text("body", command.stdin.as_deref().unwrap_or_default());
        self.capability("http.request");
    }

    fn ask(&mut self, ask: &Ask, assignee: Option<&str>) {
        match &ask.prompt {
            Value::String(prompt) => self.text("prompt", prompt),
            with => self.data("with", with),
        }
        if ask.payload != Payload::None {
            let scope = if ask.memory_scope == MemoryScope::All { "everything upstream" } else { "its needs" };
            self.text("payload", format!("{} of {scope}", ask.payload));
        }
        self.text("reply", if ask.is_plain { "text" } else { "" });
        self.data("requires", &ask.requires);
        self.data("verify", &ask.verify);
        let own = agent_of(self.plan, ask, assignee);
        self.text("agent", ask.agent.as_deref().or(assignee).unwrap_or_default());
        if let Some((_, agent)) = own {
            self.agent("", agent);
        }
        // Judges, and the agents that it can delegate to, shape the answer too.
        let delegates =
            own.is_some_and(|(_, agent)| self.tools(agent).any(|(_, tool)| tool.kind == ToolKind::Delegate));
        let judges = ask.verify.as_ref().map_or(&[][..], |verify| &verify.judges);
        let others = self
            .plan
            .agents
            .iter()
            .filter(|(name, _)| judges.contains(name) || (delegates && own.is_some_and(|(own, _)| own != *name)));
        for (name, agent) in others {
            self.agent(&format!("{name}: "), agent);
        }
    }

    /// Agents' templates are rendered turn by turn, so what they would read is compared in place of how they render.
    fn read_by_agents(&mut self, task: &Task) {
        // A sub-workflow has its own inputs and memory, which reach the task through its needs.
        if task.namespace.is_some() {
            return;
        }
        let mut read = Vec::new();
        for value in self.templates.iter().chain(task.vars.values()) {
            template::each_text(value, &mut |text| read.extend(template::references(text).unwrap_or_default()));
        }
        let sources =
            [("inputs", Root::Inputs, &self.plan.inputs), ("initial memory", Root::Memory, &self.plan.memory)];
        for (part, root, values) in sources {
            let is_read = |name: &str| read.iter().any(|it| it.root == root && it.name().is_none_or(|it| it == name));
            let line = |(name, value)| format!("{name}={}", spelling::json(&self.as_compared(value)));
            self.lines(part, Vec::from_iter(values.iter().filter(|(name, _)| is_read(name)).map(line)));
        }
    }

    fn tools<'a>(&self, agent: &'a Agent) -> impl Iterator<Item = (&'a String, &Tool)> {
        agent.grants().iter().filter_map(|name| Some((name, self.plan.tools.get(name)?)))
    }

    fn agent(&mut self, prefix: &str, agent: &Agent) {
        let plan = self.plan;
        let file = agent.instructions_file.as_deref().map(Path::new);
        let file = file.and_then(|file| if file.is_absolute() { file.file_name()?.to_str() } else { file.to_str() });
        let name =
            file.map_or_else(|| format!("{prefix}instructions"), |file| format!("{prefix}instructions ({file})"));
        self.text(&name, agent.instructions.as_deref().unwrap_or_default());
        self.data(&format!("{prefix}agent vars"), &agent.vars);
        self.templates.push(json!([agent.instructions, agent.vars, agent.backend]));
        if agent.backend.is_some() || !agent.grants().is_empty() {
            self.lines(&format!("{prefix}env"), env(&plan.env_under(&agent.env)));
            self.templates.push(json!(plan.env));
        }
        if let Some(backend) = &agent.backend {
            let words = TextOr::Other([&backend.command].into_iter().chain(&backend.args).cloned().collect());
            let cwd = backend.cwd.as_ref().or(agent.cwd.as_ref()).map(|cwd| format!("cwd: {cwd}"));
            let lines = [
                program(&words),
                format!(
                    "input: {}",
                    if backend.kind == BackendKind::Acp { "acp".to_owned() } else { backend.input.to_string() }
                ),
            ]
            .into_iter()
            .chain(cwd)
            .chain(env(&backend.env));
            self.text(&format!("{prefix}backend"), Vec::from_iter(lines).join("\n"));
            return self.process_policy(&words);
        }
        let mut model = Vec::new();
        for route in agent.routes() {
            let Some(provider) = plan.providers.get(&route.provider) else { continue };
            model.push(format!("{} from {} {}", route.model, provider.kind, provider.endpoint().unwrap_or_default()));
            self.used("providers", Some(&plan.policy.providers), |name| name == route.provider);
            self.network_policy(provider.endpoint());
        }
        model.extend(agent.reasoning.iter().map(|reasoning| format!("reasoning: {}", json!(reasoning))));
        model.extend(agent.provider_options.iter().map(|(key, value)| format!("{key}: {value}")));
        self.text(&format!("{prefix}model"), model.join("\n"));
        let AgentLimits { turns, tool_calls, output_tokens } = agent.limits(self.agent_defaults);
        let limits = json!({ "maxTurns": turns, "maxToolCalls": tool_calls, "maxOutputTokens": output_tokens, "usageLimit": agent.usage_limit });
        self.data(&format!("{prefix}limits"), &limits);
        self.data(&format!("{prefix}limit on results"), &agent.max_tool_output_chars);
        self.data(&format!("{prefix}context"), &agent.context);
        self.data(&format!("{prefix}older results"), &agent.max_old_result_chars);
        let mut tools = serde_json::Map::new();
        for (name, tool) in agent.grants().iter().filter_map(|name| plan.tools.get_key_value(name)) {
            tools.insert(name.clone(), self.tool(name, tool));
        }
        if !tools.is_empty() {
            self.text(&format!("{prefix}cwd"), agent.cwd.as_deref().unwrap_or_default());
        }
        self.data(&format!("{prefix}tools"), &tools);
    }

    fn tool(&mut self, name: &str, tool: &Tool) -> Value {
        self.capability(name);
        let does = match &tool.kind {
            ToolKind::Command(command) => {
                self.process_policy(&command.program);
                self.templates.push(json!([command.program, command.env]));
                json!({ "run": command.program, "env": Vec::from_iter(env(&command.env)) })
            }
            ToolKind::Mcp { server, name, .. } => {
                self.network_policy(server.url.as_deref());
                json!({ "mcp": name, "command": server.command, "args": server.args, "url": server.url })
            }
            kind => {
                match kind {
                    ToolKind::Write | ToolKind::Edit => self.builtin_policy(Builtin::Write, None),
                    ToolKind::Read | ToolKind::Grep | ToolKind::Glob => self.builtin_policy(Builtin::Read, None),
                    ToolKind::Bash => self.process_policy(&TextOr::Text(String::new())),
                    _ => {}
                }
                json!(kind)
            }
        };
        if tool.is_built_in(name) {
            return json!({ "does": does });
        }
        json!({ "does": does, "description": tool.description, "input": tool.input_schema, "output": tool.output_schema })
    }

    /// Notes the entries of one of the policy's lists that bear on the task.
    fn used(&mut self, name: &str, list: Option<&Vec<String>>, bears: impl Fn(&str) -> bool) {
        let entries = list.into_iter().flatten().filter(|entry| bears(entry));
        self.policy.extend(entries.map(|entry| format!("{name}: {entry}")));
    }

    fn capability(&mut self, name: &str) {
        let Policy { tools_allow, tools_deny, .. } = &self.plan.policy;
        self.used("toolsAllow", Some(tools_allow), |entry| entry == name);
        self.used("toolsDeny", Some(tools_deny), |entry| entry == name);
    }

    fn workspace_policy(&mut self) {
        let root =
            self.plan.policy.workspace_root.as_deref().filter(|root| *root != "." && Path::new(root).is_relative());
        self.policy.extend(root.map(|root| format!("workspaceRoot: {root}")));
    }

    fn process_policy(&mut self, program: &Program) {
        let Policy { process_allowlist, environment_allowlist, .. } = &self.plan.policy;
        let first = match program {
            TextOr::Text(_) => "sh",
            TextOr::Other(words) => words.first().map_or("", String::as_str),
        };
        self.used("processAllowlist", process_allowlist.as_ref(), |name| {
            first.contains(OPEN) || first.rsplit('/').next() == Some(name)
        });
        self.used("environmentAllowlist", environment_allowlist.as_ref(), |_| true);
        self.capability("process.exec");
        self.workspace_policy();
    }

    fn builtin_policy(&mut self, builtin: Builtin, path: Option<&str>) {
        match builtin {
            Builtin::Read => self.capability("filesystem.read"),
            Builtin::Write => {
                let path = path.filter(|path| !path.contains(OPEN)).map(|path| Path::new(".").join(path));
                let holds = |root: &str| path.as_ref().is_none_or(|path| path.starts_with(Path::new(".").join(root)));
                self.used("writableRoots", self.plan.policy.writable_roots.as_ref(), holds);
                self.capability("filesystem.write");
            }
            Builtin::MemoryWrite => return self.capability("memory.write"),
            Builtin::Assign | Builtin::Assert | Builtin::MemoryRead => return,
        }
        self.workspace_policy();
    }

    fn network_policy(&mut self, endpoint: Option<&str>) {
        let Some(url) = endpoint.and_then(|endpoint| url::Url::parse(endpoint).ok()) else { return };
        let host = url.host_str().unwrap_or_default();
        self.used("networkAllowlist", self.plan.policy.network_allowlist.as_ref(), |entry| {
            let entry = entry.rsplit_once(':').map_or(entry, |(name, _port)| name).to_lowercase();
            entry.strip_prefix('*').map_or(entry == host, |domain| host.ends_with(domain))
        });
    }
}

/// An argument list is marked, because the same words mean something else to a shell.
fn program(program: &Program) -> String {
    match program {
        TextOr::Text(_) => program.to_string(),
        TextOr::Other(words) => json!(words).to_string(),
    }
}

/// Text is quoted, so that no value can pass for another variable or for a secret.
fn env(env: &Env) -> impl Iterator<Item = String> {
    env.iter().map(|(name, value)| match value {
        TextOr::Text(text) => format!("{name}={}", json!(text)),
        TextOr::Other(secret) => format!("{name} from {secret}"),
    })
}
