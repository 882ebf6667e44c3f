//! Providers and agents, and what a task may ask of them.

use std::num::NonZeroU32;

use serde_json::Value;

use super::command::{Env, Safety, Secret};
use super::form::{Data, choice, section};
use crate::workflow::document::TextOr;

section! {
    pub struct Provider {
        pub kind: ProviderKind,
        /// The API's base URL, such as `http://127.0.0.1:8080/v1`.
        pub endpoint: Option<String>,
        /// The API key. All kinds but `openai_compatible` default to their usual variables.
        pub credential: Option<Secret>,
        pub api_version: Option<String>,
        pub headers: Env,
    }

    #[derive(Default)]
    pub struct Agent {
        pub description: Option<String>,
        pub provider: Option<String>,
        pub model: Option<String>,
        /// Routes to try in turn when the provider fails in a way that may pass.
        pub fallbacks: Vec<Route>,
        /// An external program that does the work instead of a model.
        pub backend: Option<Backend>,
        pub instructions: Option<String>,
        pub instructions_file: Option<String>,
        pub vars: Data,
        /// YAML or JSON files of variables, which lie beneath `vars`.
        pub vars_files: Vec<String>,
        /// The tools granted. With a preset, the part of the preset that is kept, and any declared tools.
        pub tools: Option<Vec<String>>,
        pub tool_preset: Option<ToolPreset>,
        pub disallowed_tools: Vec<String>,
        /// The folder inside the workspace that its tools work in.
        pub cwd: Option<String>,
        /// Variables for its `bash` or its backend, which inherit only a few.
        pub env: Env,
        pub capabilities: Vec<String>,
        pub cost_tier: Option<String>,
        pub latency_class: Option<String>,
        /// Model calls for one answer. The default is 50.
        pub max_turns: Option<NonZeroU32>,
        /// The default is 200.
        pub max_tool_calls: Option<u32>,
        /// The default is 8192.
        pub max_output_tokens: Option<NonZeroU32>,
        /// A longer result of a tool is cut in the middle. The default is 30000.
        pub max_tool_output_chars: Option<NonZeroU32>,
        /// A longer result is left out once the model has replied to it.
        pub max_old_result_chars: Option<u32>,
        /// Replaces the usual watch for an agent that repeats itself.
        pub loop_detection: Option<LoopDetection>,
        /// How a long conversation is kept inside the model's window. The default is `compact`.
        pub context: Option<TextOr<Context>>,
        /// For each model call. The default is 120.
        pub timeout_seconds: Option<f64>,
        /// For all the calls of one of its tasks together.
        pub task_timeout_seconds: Option<f64>,
        /// It takes no task that does not name it.
        pub only_by_name: Option<bool>,
        /// Accepted for agentctl's sake: replies always stream.
        pub stream: Option<bool>,
        /// A JSON Schema that the reply must satisfy. The parsed reply is then the task's output.
        pub structured_output: Option<Value>,
        pub reasoning: Option<Reasoning>,
        pub usage_limit: Option<UsageLimit>,
        /// Extra fields for the provider's request, or the script of the `fake` provider.
        pub provider_options: Data,
        /// Accepted for agentctl's sake, where it has no effect: set `retry` on the task.
        pub retry: Option<Value>,
    }

    pub struct Route {
        pub provider: String,
        pub model: String,
    }

    pub struct Backend {
        pub kind: BackendKind,
        pub command: String,
        pub args: Vec<String>,
        pub env: Env,
        pub cwd: Option<String>,
        #[serde(default)]
        pub input: PromptInput,
        pub effect: Option<Safety>,
        /// How an `acp` agent's requests for permission are answered. The default is `ask`.
        pub permission: Option<Permission>,
    }

    /// Tokens are estimated from the length of the text.
    #[derive(Default)]
    pub struct Context {
        #[serde(rename = "type")]
        pub strategy: ContextStrategy,
        /// The size to stay under. The default is 100000.
        pub max_tokens: Option<NonZeroU32>,
        /// For `sliding-window`: the most turns to keep.
        pub max_turns: Option<NonZeroU32>,
        /// For `summarize`: another model of the same provider.
        pub summary_model: Option<String>,
        /// For `compact`: the turns that are left whole. The default is 4.
        pub preserve_recent_turns: Option<u32>,
        /// For `compact`: an older result that is longer is left out. The default is 200.
        pub min_tool_result_chars: Option<u32>,
        /// For `compact`: an older reply that is longer is cut. The default is 2000.
        pub min_text_block_chars: Option<u32>,
        /// For `compact`: how much of such a reply is kept. The default is 200.
        pub text_block_excerpt_chars: Option<u32>,
    }

    /// Counts turns in a row that make the same calls or say the same thing, whatever comes of them.
    pub struct LoopDetection {
        /// The default is 3.
        pub max_repetitions: Option<NonZeroU32>,
        #[serde(default)]
        pub on_loop_detected: OnLoop,
    }

    pub struct Reasoning {
        pub effort: String,
        pub mode: Option<String>,
    }

    /// Ceilings for one task of this agent.
    pub struct UsageLimit {
        pub max_input_tokens: Option<u64>,
        pub max_output_tokens: Option<u64>,
        pub max_total_tokens: Option<u64>,
        pub max_cost_usd: Option<f64>,
    }

    /// What an agent must have to be given this task.
    #[derive(Default)]
    pub struct Requires {
        pub required_tools: Vec<String>,
        pub required_capabilities: Vec<String>,
        pub required_backend: Option<BackendKind>,
        /// A provider's name or kind.
        pub required_provider: Option<String>,
    }

    /// Has other agents judge the answer.
    pub struct Verify {
        pub judges: Vec<String>,
        #[serde(default)]
        pub mode: VerifyMode,
        /// How many judges must accept. The default is half, rounded up.
        pub quorum: Option<NonZeroU32>,
        /// The default is 2.
        pub max_rounds: Option<NonZeroU32>,
        #[serde(default)]
        pub on_dissent: Dissent,
        /// What each judge is told to do, in place of the words of `mode`.
        pub judge_prompt: Option<String>,
    }
}

choice! {
    pub enum ProviderKind in "snake_case" {
        /// Scripted replies, with no network.
        Fake,
        /// OpenAI's Responses API.
        Openai,
        /// Chat completions: llama.cpp, Ollama, vLLM, OpenRouter.
        OpenaiCompatible,
        Anthropic,
        /// The Gemini API.
        Google,
        /// The Responses API on Azure.
        AzureOpenai,
    }

    #[derive(Default)]
    pub enum OnLoop in "snake_case" {
        /// The agent is told, and stopped if it does the same again.
        #[default]
        Warn,
        Terminate,
    }

    pub enum BackendKind in "snake_case" {
        Process,
        /// A program that speaks the Agent Client Protocol.
        Acp,
        Llm,
    }

    #[derive(Default)]
    pub enum Permission in "snake_case" {
        /// An operator is asked.
        #[default]
        Ask,
        Allow,
        Reject,
    }

    #[derive(Default)]
    pub enum ContextStrategy in "kebab-case" {
        /// The oldest turns are left out.
        SlidingWindow,
        /// Old results and long replies are shortened first.
        #[default]
        Compact,
        /// The model sums the oldest turns up.
        Summarize,
    }

    /// How an external agent is given its prompt.
    #[derive(Default)]
    pub enum PromptInput in "snake_case" {
        #[default]
        Stdin,
        Argument,
        None,
    }

    pub enum ToolPreset in "snake_case" {
        Readonly,
        Readwrite,
        Full,
    }

    /// What of its dependencies is added to a task's prompt.
    pub enum Payload in "snake_case" {
        Output,
        Structured,
        Both,
        None,
    }

    /// Whose results are added to a task's prompt: its direct dependencies', or everything upstream.
    #[derive(Default)]
    pub enum MemoryScope in "snake_case" {
        #[default]
        Dependencies,
        All,
    }

    #[derive(Default)]
    pub enum VerifyMode in "snake_case" {
        /// Every judge is a sceptic.
        #[default]
        Refute,
        /// Each judge takes its own angle.
        Lens,
    }

    #[derive(Default)]
    pub enum Dissent in "snake_case" {
        #[default]
        Revise,
        Reject,
        Keep,
    }
}

/// What holds for an agent where its file says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentDefaults {
    /// Those of other tools' files, and of a plan of format 1: low limits, and no retry or compaction unasked.
    #[default]
    Tight,
    Roomy,
}

#[derive(Clone, Copy, Debug)]
pub struct AgentLimits {
    pub turns: u32,
    pub tool_calls: u32,
    pub output_tokens: u32,
}

impl AgentDefaults {
    pub fn is_tight(&self) -> bool {
        *self == Self::Tight
    }
}

impl Provider {
    pub fn endpoint(&self) -> Option<&str> {
        self.endpoint.as_deref().or(match self.kind {
            ProviderKind::Openai => Some("https://api.openai.com/v1"),
            ProviderKind::Anthropic => Some("https://api.anthropic.com/v1"),
            ProviderKind::Google => Some("https://generativelanguage.googleapis.com/v1beta/models"),
            ProviderKind::AzureOpenai | ProviderKind::Fake | ProviderKind::OpenaiCompatible => None,
        })
    }

    pub fn credential(&self) -> Option<Secret> {
        self.credential.clone().or_else(|| match self.kind {
            ProviderKind::Openai => Some(Secret::Env("OPENAI_API_KEY".to_owned())),
            ProviderKind::Anthropic => Some(Secret::Env("ANTHROPIC_API_KEY".to_owned())),
            ProviderKind::Google => Some(Secret::Env("GEMINI_API_KEY".to_owned())),
            ProviderKind::AzureOpenai => Some(Secret::Env("AZURE_OPENAI_API_KEY".to_owned())),
            ProviderKind::Fake | ProviderKind::OpenaiCompatible => None,
        })
    }
}

impl Agent {
    /// The agent's own route, then its fallbacks.
    pub fn routes(&self) -> impl Iterator<Item = Route> {
        let own = self.provider.clone().zip(self.model.clone()).map(|(provider, model)| Route { provider, model });
        own.into_iter().chain(self.fallbacks.iter().cloned())
    }

    /// The tools that it may call. Compiling resolves presets and deny lists into this.
    pub fn grants(&self) -> &[String] {
        self.tools.as_deref().unwrap_or_default()
    }

    pub fn limits(&self, defaults: AgentDefaults) -> AgentLimits {
        let (turns, tool_calls, output_tokens) = match defaults {
            AgentDefaults::Roomy => (50, 200, 8192),
            AgentDefaults::Tight => (8, 16, 2048),
        };
        AgentLimits {
            turns: self.max_turns.map_or(turns, NonZeroU32::get),
            tool_calls: self.max_tool_calls.unwrap_or(tool_calls),
            output_tokens: self.max_output_tokens.map_or(output_tokens, NonZeroU32::get),
        }
    }

    pub fn tool_output_limit(&self) -> usize {
        self.max_tool_output_chars.map_or(30_000, NonZeroU32::get) as usize
    }

    /// `None` if the model is always sent the whole conversation.
    pub fn context(&self, defaults: AgentDefaults) -> Option<Context> {
        match &self.context {
            Some(TextOr::Other(context)) => Some(context.clone()),
            _ => (defaults == AgentDefaults::Roomy).then(Context::default),
        }
    }
}

impl Verify {
    pub fn quorum(&self) -> usize {
        self.quorum.map_or(self.judges.len().div_ceil(2), |quorum| quorum.get() as usize)
    }

    pub fn rounds(&self) -> u32 {
        self.max_rounds.map_or(2, NonZeroU32::get)
    }
}
