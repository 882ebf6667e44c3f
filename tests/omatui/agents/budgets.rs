//! A run's budgets. Each call of the fake provider takes one input and one output token.

use super::team::{CHARGE, assert_failed, each, output, requests, scripted};
use crate::operator::HOLD;
use crate::support::{Reply, Sandbox, wait_until};

const PRICING: &str =
    "pricing: { models: { m: { inputMicrousdPerMillionTokens: 2000000, outputMicrousdPerMillionTokens: 3000000 } } }";

/// Three tasks in a row, of one model call each.
fn three_calls(budget: &str) -> Sandbox {
    scripted(&format!(
        "runtime: {{ budgets: {{ {budget} }}, {PRICING} }}
agents: {{ writer: {{ model: m }} }}
tasks:
  - {{ id: a, prompt: Go. }}
  - {{ id: b, needs: [a], prompt: Go. }}
  - {{ id: c, needs: [b], prompt: Go. }}"
    ))
}

#[test]
fn reaching_a_budget_is_allowed() {
    let sandbox = three_calls("maxTotalTokens: 6, maxCostMicrousd: 15, maxProviderRequests: 3, maxTurns: 3");
    output(&sandbox);
    sandbox.human("inspect last").says("maxCostMicrousd: 15 of 15").says("maxTotalTokens: 6 of 6");
}

#[test]
fn tokens_and_cost_are_charged_after_the_call_whose_answer_is_kept() {
    for budget in ["maxTotalTokens: 3", "maxInputTokens: 1", "maxOutputTokens: 1", "maxCostMicrousd: 9"] {
        let sandbox = three_calls(budget);
        sandbox.json("run flow.yaml").exits(4).says(budget.split_once(':').unwrap().0);
        assert_eq!(each(&sandbox, "state"), ["succeeded", "succeeded", "skipped"], "{budget}");
        assert_eq!(sandbox.task("last", "c")["skipCause"], "drained");
    }
}

#[test]
fn a_request_that_would_pass_a_count_is_not_sent_even_by_racing_tasks() {
    for key in ["maxProviderRequests", "maxTurns"] {
        let sandbox = three_calls(&format!("{key}: 2"));
        sandbox.edit("flow.yaml", "needs: [a], ", "");
        sandbox.edit("flow.yaml", "needs: [b], ", "");
        sandbox.json("run flow.yaml").exits(4);
        assert_failed(&sandbox, "c", "budget", key);
        assert_eq!(each(&sandbox, "state"), ["succeeded", "succeeded", "failed"]);
        assert_eq!(requests(&sandbox), 2);
    }
}

#[test]
fn a_budget_stops_an_agent_between_its_turns_and_is_not_retried() {
    let replies =
        [1, 2, 3].map(|n| format!("{{ toolCalls: [{{ name: charge, arguments: {{ n: {n} }} }}] }}")).join(", ");
    for (budget, charges) in [("maxToolCalls: 2", 2), ("maxTotalTokens: 3", 1)] {
        let sandbox = scripted(&format!(
            "{CHARGE}runtime: {{ budgets: {{ {budget} }} }}
agents: {{ payer: {{ model: m, tools: [charge], providerOptions: {{ replies: [{replies}] }} }} }}
tasks: [{{ id: a, prompt: Pay., retry: {{ maxAttempts: 3, backoffMs: 1 }} }}]"
        ));
        sandbox.json("run flow.yaml").exits(4);
        assert_failed(&sandbox, "a", "budget", "the budget");
        assert_eq!((sandbox.count("charges"), sandbox.task("last", "a")["attempt"].as_u64()), (charges, Some(1)));
    }
}

#[test]
fn wall_time_drains_the_run_and_kills_nothing() {
    let sandbox = Sandbox::with(&format!(
        "runtime: {{ budgets: {{ maxWallTimeSeconds: 2 }} }}
tasks: [{{ id: a, run: '{HOLD}' }}, {{ id: b, needs: [a], run: 'true' }}]"
    ));
    let owner = sandbox.run_until_held();
    wait_until("the budget is passed", || sandbox.human("events last").stdout.contains("maxWallTimeSeconds"));
    assert_eq!(each(&sandbox, "state"), ["running", "pending"]);
    sandbox.release();
    Reply::of(owner).exits(4);
    assert_eq!(each(&sandbox, "state"), ["succeeded", "skipped"]);
}

#[test]
fn a_cost_budget_needs_every_price() {
    let sandbox = three_calls("maxCostMicrousd: 9");
    sandbox.edit("flow.yaml", "model: m", "model: unpriced");
    sandbox.json("check flow.yaml").exits(2).says("fake/unpriced");
}

#[test]
fn a_repair_with_a_larger_budget_pays_only_for_what_is_left() {
    let sandbox = three_calls("maxTotalTokens: 3");
    sandbox.edit("flow.yaml", "model: m }", "model: m, structuredOutput: {}, providerOptions: { finalText: '1' } }");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.edit("flow.yaml", "maxTotalTokens: 3", "maxTotalTokens: 6");
    sandbox.json("repair flow.yaml last").exits(0);
    assert_eq!(requests(&sandbox), 1);
}
