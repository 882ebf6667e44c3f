//! A run's budgets. Reaching one is allowed: counts are checked before a call, and the rest is charged after it.

use crate::run::facts::{Call, Time};
use crate::run::state::RunState;

/// One ceiling, and how much of it is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Meter {
    /// Its key under `runtime.budgets`.
    pub name: &'static str,
    pub used: u64,
    pub limit: u64,
}

impl Meter {
    fn overrun(self) -> Option<String> {
        (self.used > self.limit)
            .then(|| format!("the budget `{}` is {}, and the run needs {}", self.name, self.limit, self.used))
    }
}

/// Every ceiling that the workflow sets.
pub fn meters(state: &RunState, now: Time) -> impl Iterator<Item = Meter> + use<> {
    let (budgets, spent) = (&state.plan.runtime.budgets, &state.spent);
    let all = [
        ("maxProviderRequests", budgets.max_provider_requests, spent.provider_requests),
        ("maxTurns", budgets.max_turns, spent.turns),
        ("maxToolCalls", budgets.max_tool_calls, spent.tool_calls),
        ("maxInputTokens", budgets.max_input_tokens, spent.usage.input_tokens),
        ("maxOutputTokens", budgets.max_output_tokens, spent.usage.output_tokens),
        ("maxTotalTokens", budgets.max_total_tokens, spent.usage.total_tokens()),
        ("maxCostMicrousd", budgets.max_cost_microusd, spent.usage.cost_microusd.unwrap_or(0)),
        ("maxWallTimeSeconds", budgets.max_wall_time_seconds, state.wall_millis(now).div_ceil(1000)),
        ("maxProcessOutputBytes", budgets.max_process_output_bytes, spent.process_output_bytes),
        ("maxArtifactBytes", budgets.max_artifact_bytes, spent.artifact_bytes),
    ];
    all.into_iter().filter_map(|(name, limit, used)| Some(Meter { name, used, limit: limit? }))
}

/// The budget that the run has passed.
pub fn exceeded(state: &RunState, now: Time) -> Option<String> {
    meters(state, now).find_map(Meter::overrun)
}

/// The budget that forbids an agent's next model or tool call.
pub fn forbids(state: &RunState, now: Time, call: &Call, tool: Option<&str>) -> Option<String> {
    let is_model = |call: &Call| matches!(call, Call::Model(_));
    if !is_model(call) && tool.is_none() {
        return None;
    }
    let asking =
        state.in_flight.iter().filter_map(|number| state.effect(*number)).filter(|it| is_model(&it.request.call));
    let asking = asking.count() as u64;
    meters(state, now).find_map(|meter| {
        let more = match meter.name {
            "maxProviderRequests" if is_model(call) => 1,
            "maxTurns" if is_model(call) => asking + 1,
            "maxToolCalls" if tool.is_some() => 1,
            _ => 0,
        };
        Meter { used: meter.used + more, ..meter }.overrun()
    })
}

/// The moment at which the run will have passed its wall-time budget.
pub fn deadline(state: &RunState, now: Time) -> Option<Time> {
    let limit = state.plan.runtime.budgets.max_wall_time_seconds?.saturating_mul(1000);
    Some(now.after(limit.saturating_sub(state.wall_millis(now)).saturating_add(1)))
}
