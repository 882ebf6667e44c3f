//! Tokens, cost, and what is left of a run's budgets.

use crate::run::rules::budget::{Meter, meters};
use crate::run::{RunState, Time, Usage};

/// `1200 tokens (900 in, 300 out), $0.0042`
pub fn usage(usage: &Usage) -> String {
    let cost = usage.cost_microusd.map(|cost| format!(", {}", dollars(cost))).unwrap_or_default();
    format!("{} tokens ({} in, {} out){cost}", usage.total_tokens(), usage.input_tokens, usage.output_tokens)
}

fn dollars(microusd: u64) -> String {
    format!("${:.*}", if microusd < 1_000_000 { 4 } else { 2 }, microusd as f64 / 1e6)
}

/// What is left of each budget that the workflow sets: `4100 of 5000 total tokens`.
pub fn budget_left(run: &RunState, now: i64) -> Vec<String> {
    let left = |Meter { name, used, limit }| {
        let unit = name
            .trim_start_matches("max")
            .chars()
            .flat_map(|letter| letter.is_uppercase().then_some(' ').into_iter().chain(letter.to_lowercase()));
        match name {
            "maxCostMicrousd" => format!("{} of {}", dollars(limit.saturating_sub(used)), dollars(limit)),
            _ => format!("{} of {limit}{}", limit.saturating_sub(used), String::from_iter(unit)),
        }
    };
    meters(run, Time(now)).map(left).collect()
}
