//! A call to a language model and its reply, in no vendor's words.

use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::flaw::Flaw;
use crate::workflow::schema::{Data, Network, Price, Provider, Reasoning, choice, record};

record! {
    pub struct ModelCall {
        pub agent: String,
        pub provider_name: String,
        pub provider: Provider,
        pub network: Network,
        pub model: String,
        pub instructions: Option<String>,
        /// The whole conversation. The ledger keeps only what is new; see [`ModelCall::recorded`].
        pub messages: Vec<Arc<Message>>,
        pub tools: Vec<ToolOffer>,
        /// The JSON Schema that the reply must satisfy.
        pub schema: Option<Value>,
        pub max_output_tokens: u32,
        pub reasoning: Option<Reasoning>,
        /// The agent's `providerOptions`.
        pub options: Data,
        pub timeout_seconds: f64,
        /// How often the agent has spoken in this conversation, which `messages` may no longer show.
        #[serde(skip)]
        pub turn: usize,
    }

    /// What an operator has to say to an agent, at its first turn after this step of its conversation.
    pub struct Remark {
        pub after: u32,
        pub text: String,
    }

    pub struct ToolOffer {
        pub name: String,
        pub description: String,
        pub input_schema: Value,
    }

    #[derive(Default)]
    pub struct Reply {
        pub text: String,
        pub tool_calls: Vec<ToolCall>,
        pub stop: Stop,
        pub usage: Usage,
        /// What the provider wants handed back on the next turn, such as signed or encrypted reasoning.
        pub continuation: Option<Continuation>,
        /// Set if the model said a secret.
        pub masked: Option<Flaw>,
        /// What the model said on the way, which is no part of its answer.
        pub commentary: Option<String>,
    }

    pub struct Continuation {
        /// Only this provider and model can read it.
        pub provider_name: String,
        pub model: String,
        pub items: Vec<Value>,
    }

    pub struct ToolCall {
        /// The provider's id, which is unique only within this reply.
        pub id: String,
        pub name: String,
        /// As the model wrote them, which may not be JSON.
        pub arguments: String,
    }

    pub struct ToolResult {
        pub id: String,
        pub name: String,
        pub content: String,
        pub is_error: bool,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(String),
    Assistant(Reply),
    Tool(ToolResult),
}

choice! {
    /// Why a reply ended.
    #[derive(Default)]
    pub enum Stop in "snake_case" {
        /// The model was done, with or without tool calls.
        #[default]
        Complete,
        TokenLimit,
        /// The conversation has filled the model's window.
        WindowFull,
        /// The provider broke a long turn off, and goes on when it is handed this reply.
        Paused,
        /// The model or a content filter declined.
        Refusal,
    }
}

/// Input tokens include those read from and written to a cache, and output tokens include reasoning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub reasoning_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// Unknown without a price.
    pub cost_microusd: Option<u64>,
}

/// What a provider puts around each message and each call of a tool.
const FRAME_BYTES: usize = 60;

impl Reply {
    fn bytes(&self) -> usize {
        self.text.len() + self.tool_calls.iter().map(|it| it.arguments.len() + FRAME_BYTES).sum::<usize>()
    }

    /// With an estimate for tokens that the server did not count, which would be beyond every budget's reach.
    pub fn counted(mut self, call: &ModelCall) -> Self {
        let tokens = |bytes: usize| bytes.div_ceil(Usage::BYTES_PER_TOKEN) as u64;
        if self.usage.input_tokens == 0 {
            self.usage.input_tokens =
                tokens(call.fixed_bytes() + call.messages.iter().map(|it| it.bytes()).sum::<usize>());
        }
        if self.usage.output_tokens == 0 {
            self.usage.output_tokens = tokens(self.bytes());
        }
        self
    }
}

impl Message {
    /// About how much room it takes in a request.
    pub fn bytes(&self) -> usize {
        FRAME_BYTES + if let Self::Assistant(reply) = self { reply.bytes() } else { self.text().len() }
    }

    pub fn text(&self) -> &str {
        let (Self::User(text) | Self::Assistant(Reply { text, .. }) | Self::Tool(ToolResult { content: text, .. })) =
            self;
        text
    }
}

impl Usage {
    /// Code has fewer to a token than prose does, and it is better to count too many tokens than too few.
    pub const BYTES_PER_TOKEN: usize = 3;

    pub fn total_tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// What these tokens cost, rounded up.
    pub fn cost_at(&self, price: &Price) -> u64 {
        let (input, output) = (price.input_microusd_per_million_tokens, price.output_microusd_per_million_tokens);
        let cached = self.cache_read_tokens.saturating_add(self.cache_write_tokens);
        let items = [
            (self.input_tokens.saturating_sub(cached), input),
            (self.cache_read_tokens, price.cache_read_microusd_per_million_tokens.unwrap_or(input)),
            (self.cache_write_tokens, price.cache_write_microusd_per_million_tokens.unwrap_or(input)),
            (self.output_tokens.saturating_sub(self.reasoning_tokens), output),
            (self.reasoning_tokens, price.reasoning_microusd_per_million_tokens.unwrap_or(output)),
        ];
        let costs = items.into_iter().map(|(tokens, rate)| u128::from(tokens) * u128::from(rate));
        costs.fold(0, u128::saturating_add).div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.reasoning_tokens = self.reasoning_tokens.saturating_add(more.reasoning_tokens);
        self.cache_read_tokens = self.cache_read_tokens.saturating_add(more.cache_read_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(more.cache_write_tokens);
        self.cost_microusd = self.cost_microusd.into_iter().chain(more.cost_microusd).reduce(u64::saturating_add);
    }
}

impl ModelCall {
    /// About how much room its instructions and its tools take.
    pub fn fixed_bytes(&self) -> usize {
        let offers = self.tools.iter().map(|it| it.description.len() + it.input_schema.to_string().len());
        offers.sum::<usize>() + self.instructions.as_deref().map_or(0, str::len)
    }

    /// The limit on the reply, and the key that sets it. `providerOptions` win over the agent's own.
    pub fn output_limit(&self) -> (u64, String) {
        let is_limit = |name: &str| {
            matches!(&*name.replace('_', "").to_lowercase(), "maxtokens" | "maxoutputtokens" | "maxcompletiontokens")
        };
        let mut options = self.options.iter().filter(|(name, _)| is_limit(name));
        let set = options.find_map(|(name, value)| Some((value.as_u64()?, format!("providerOptions.{name}"))));
        set.unwrap_or_else(|| (self.max_output_tokens.into(), "maxOutputTokens".to_owned()))
    }

    /// The call without what the plan and earlier effects already hold, so that a conversation is stored once.
    pub fn recorded(&self) -> Self {
        let said = self.messages.last().filter(|message| matches!(***message, Message::User(_)));
        Self {
            instructions: None,
            messages: said.cloned().into_iter().collect(),
            tools: Vec::new(),
            schema: None,
            turn: 0,
            ..self.clone()
        }
    }
}
