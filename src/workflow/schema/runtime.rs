//! Settings that hold for a whole run.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use super::form::{choice, section};
use super::policy::Asking;

section! {
    #[derive(Default)]
    pub struct Runtime {
        /// How many tasks run at once. The default is 8.
        pub max_concurrency: Option<NonZeroU32>,
        /// The timeout of tasks that set none.
        pub default_timeout_seconds: Option<f64>,
        /// How many agents deep `delegate_to_agent` may go. The default is 3.
        pub max_delegation_depth: Option<u32>,
        #[serde(default)]
        pub budgets: Budgets,
        #[serde(default)]
        pub pricing: Pricing,
    }

    /// Ceilings for a whole run. Reaching one is allowed; passing it stops the run.
    #[derive(Default)]
    pub struct Budgets {
        pub max_provider_requests: Option<u64>,
        pub max_turns: Option<u64>,
        pub max_tool_calls: Option<u64>,
        pub max_input_tokens: Option<u64>,
        pub max_output_tokens: Option<u64>,
        pub max_total_tokens: Option<u64>,
        pub max_cost_microusd: Option<u64>,
        pub max_wall_time_seconds: Option<u64>,
        pub max_process_output_bytes: Option<u64>,
        pub max_artifact_bytes: Option<u64>,
        pub max_tasks: Option<u64>,
        pub max_expansion_items: Option<u64>,
        pub max_loop_iterations: Option<u64>,
    }

    #[derive(Default)]
    pub struct Pricing {
        /// A label for this price list.
        pub version: Option<String>,
        /// Prices by `provider/model`, or by `model` alone.
        pub models: BTreeMap<String, Price>,
    }

    /// Millionths of a dollar for a million tokens.
    pub struct Price {
        pub input_microusd_per_million_tokens: u64,
        pub output_microusd_per_million_tokens: u64,
        pub reasoning_microusd_per_million_tokens: Option<u64>,
        pub cache_read_microusd_per_million_tokens: Option<u64>,
        pub cache_write_microusd_per_million_tokens: Option<u64>,
    }

    #[derive(Default)]
    pub struct Scheduling {
        #[serde(default)]
        pub strategy: Strategy,
        #[serde(default)]
        pub weights: Weights,
        /// Whether `plan --goal` refuses a task given to an agent outside the team. The default is true.
        pub strict_assignees: Option<bool>,
    }

    /// How `composite` weighs an agent's fit against its load.
    #[serde(default)]
    pub struct Weights {
        pub fit: f64,
        pub load: f64,
    }

    #[derive(Default)]
    #[serde(default)]
    pub struct Compensation {
        pub on_failure: OnRunFailure,
        /// Whether undo steps wait for approval.
        pub approval: Asking,
    }
}

choice! {
    /// How ready tasks are ordered, and how a task that names no agent gets one.
    #[derive(Default)]
    pub enum Strategy in "kebab-case" {
        RoundRobin,
        LeastBusy,
        CapabilityMatch,
        #[default]
        DependencyFirst,
        Composite,
    }

    /// When to ask an operator: before every task, or between rounds of tasks.
    pub enum Gate in "snake_case" {
        Dispatch,
        Round,
    }

    /// Whether a failed run's mutations are undone without being asked.
    #[derive(Default)]
    pub enum OnRunFailure in "snake_case" {
        #[default]
        Manual,
        Automatic,
    }
}

impl Default for Weights {
    fn default() -> Self {
        Self { fit: 0.7, load: 0.3 }
    }
}

impl Runtime {
    pub fn concurrency(&self) -> usize {
        self.max_concurrency.map_or(8, |limit| limit.get() as usize)
    }

    pub fn price(&self, provider: &str, model: &str) -> Option<&Price> {
        let models = &self.pricing.models;
        models.get(&format!("{provider}/{model}")).or_else(|| models.get(model))
    }
}
