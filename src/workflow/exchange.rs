//! Actions that are told JSON and answer with JSON: an extension, an MCP tool, an A2A peer, and long-term memory.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::schema::{A2aPeer, Env, LongTerm, McpServer, MemoryVerb, record};
use super::{contract, spelling};

record! {
    pub struct Exchange {
        /// Templates. Rendering moves them into the command's `stdin`.
        pub input: Option<Value>,
        pub peer: Peer,
    }

    /// What an extension's action declares.
    pub struct Extension {
        pub input_schema: Value,
        pub output_schema: Value,
        pub capabilities: Vec<String>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Peer {
    /// The command's program is started twice: for a handshake, and then for the call.
    Extension(Extension),
    /// The command's `program` is the server's name and the tool's. Its `env`, `shell` and `cwd` are its probe's.
    Mcp(McpServer),
    /// The command's `program` is the kind of its action.
    Memory(MemoryVerb, LongTerm),
    /// The command's `program` is the kind of its action, and the address of the peer's card.
    A2a(A2aPeer),
}

impl Peer {
    /// The name by which `policy.toolsAllow` and `toolsDeny` know a call to it.
    pub fn operation(&self) -> &'static str {
        match self {
            Self::Extension(_) => "extension.process",
            Self::Mcp(_) => "mcp.call",
            Self::A2a(_) => "a2a.delegate",
            Self::Memory(MemoryVerb::Read, _) => "memory.read",
            Self::Memory(MemoryVerb::Search, _) => "memory.search",
            Self::Memory(MemoryVerb::Write, _) => "memory.write",
        }
    }

    /// Whether a call is sent to it, and starts no process of its own.
    pub fn is_sent_to(&self) -> bool {
        self.extension().is_none()
    }

    /// The variables and the headers that reaching it takes.
    pub fn envs(&self) -> Vec<&Env> {
        match self {
            Self::Mcp(server) => vec![&server.env, &server.headers],
            Self::A2a(peer) => vec![&peer.headers],
            Self::Extension(_) | Self::Memory(..) => Vec::new(),
        }
    }

    pub fn server(&self) -> Option<&McpServer> {
        if let Self::Mcp(server) = self { Some(server) } else { None }
    }

    /// The output that is in what it printed, or in what a probe or an operator gives for that.
    pub fn output_in(&self, reply: Value) -> Result<Value, String> {
        match self {
            Self::Extension(extension) => extension.output_in(reply),
            Self::A2a(_) => task_in(reply),
            Self::Mcp(_) | Self::Memory(..) => Ok(reply),
        }
    }

    pub fn extension(&self) -> Option<&Extension> {
        if let Self::Extension(extension) = self { Some(extension) } else { None }
    }
}

/// An operator who asks an A2A peer about a task gets it inside a JSON-RPC reply.
fn task_in(mut reply: Value) -> Result<Value, String> {
    for key in ["result", "task", "message"] {
        reply = reply.get_mut(key).map(Value::take).unwrap_or(reply);
    }
    match task_state(&reply).as_str() {
        "completed" => Ok(reply),
        "" if reply.is_null() || reply["parts"].is_array() => Ok(reply),
        "" => Err("is not the peer's task, as `GetTask` gives it, nor a message, nor `null`".to_owned()),
        state => Err(format!("is a task that has not completed: its state is `{state}`")),
    }
}

/// The state of an A2A task, with `TASK_STATE_INPUT_REQUIRED` as `input_required`, which is how agentctl's peers say it.
pub fn task_state(task: &Value) -> String {
    let state = task["status"]["state"].as_str().unwrap_or_default();
    state.trim_start_matches("TASK_STATE_").replace('-', "_").to_lowercase()
}

impl Extension {
    pub const PROTOCOL: &str = "agentctl.dev/process-extension/v1";
    pub const HANDSHAKE: &str = "--agentctl-handshake";
    pub const INVOKE: &str = "--agentctl-invoke";

    /// Whether what the program printed for its handshake is what its action declares.
    pub fn check_handshake(&self, printed: &str) -> Result<(), String> {
        let said: Value = serde_json::from_str(printed).map_err(|error| format!("is not JSON: {error}"))?;
        let declared = [
            ("protocolVersion", &json!(Self::PROTOCOL)),
            ("inputSchema", &self.input_schema),
            ("outputSchema", &self.output_schema),
            ("capabilities", &json!(self.capabilities)),
        ];
        match declared.into_iter().find(|(key, value)| said[key] != *spelling::plain(value)) {
            Some((key, value)) => Err(format!("gives {} for `{key}`, where its action declares {value}", said[key])),
            None if said["name"].as_str().is_none_or(str::is_empty) => Err("gives no `name`".to_owned()),
            None => Ok(()),
        }
    }

    /// What the program reads for a call. `input` is JSON already.
    pub fn request(id: &str, input: &str) -> String {
        format!(r#"{{"protocolVersion":"{}","effectId":{},"input":{input}}}"#, Self::PROTOCOL, json!(id))
    }

    /// Whether what the program printed answers the call `id`, and keeps to its schema.
    pub fn check_reply(&self, id: &str, printed: &str) -> Result<(), String> {
        let said = spelling::parse(printed).map_err(|error| format!("is not JSON: {error}"))?;
        if said["protocolVersion"] != Self::PROTOCOL || said["effectId"] != id {
            return Err("does not repeat the call's `protocolVersion` and `effectId`".to_owned());
        }
        self.output_in(said).map(drop)
    }

    /// The output in a reply. What a probe or an operator gives for one is the output itself.
    pub fn output_in(&self, mut reply: Value) -> Result<Value, String> {
        let output = if reply["protocolVersion"] == Self::PROTOCOL { reply["output"].take() } else { reply };
        contract::satisfies(&self.output_schema, &output).map_err(|why| format!("breaks its `outputSchema`: {why}"))?;
        Ok(output)
    }
}
