//! `delegate_to_agent`.

use serde_json::json;

use super::team::{fails, output, requests, scripted};
use crate::support::Sandbox;

/// An agent that delegates to `target`, and then says what came of it.
fn delegating(name: &str, target: &str) -> String {
    let cues = ["itself waiting", "no deeper", "no agent", "the answer"].map(|cue| json!({"when": cue, "text": cue}));
    let call = json!({"name": "delegate_to_agent", "arguments": {"target_agent": target, "prompt": "Help."}});
    let replies: Vec<_> = cues.into_iter().chain([json!({"toolCalls": [call]})]).collect();
    let agent = json!({"model": "m", "tools": ["delegate_to_agent"], "providerOptions": {"replies": replies}});
    format!("  {name}: {agent}\n")
}

/// Each of `links` delegates to the next; `expert` answers by itself. Task `a` goes to `lead`.
fn chain(links: &[&str], rest: &str) -> Sandbox {
    let agents: String = links.windows(2).map(|pair| delegating(pair[0], pair[1])).collect();
    scripted(&format!(
        "agents:\n{agents}  expert: {{ model: m, providerOptions: {{ finalText: the answer }} }}
tasks:\n  - {{ id: a, agent: lead, prompt: Find out. }}\n{rest}"
    ))
}

#[test]
fn delegates_need_no_slot_of_their_own() {
    let rest = "  - { id: b, agent: lead, prompt: Find out. }\nruntime: { maxConcurrency: 1 }";
    let output = output(&chain(&["lead", "middle", "expert"], rest));
    assert_eq!([&output["a"]["text"], &output["b"]["text"]], ["the answer"; 2]);
}

#[test]
fn a_circle_a_stranger_and_too_great_a_depth_are_refused_to_the_model() {
    for (links, rest, told) in [
        (&["lead", "lead"][..], "", "itself waiting"),
        (&["lead", "middle", "lead"], "", "itself waiting"),
        (&["lead", "stranger"], "", "no agent"),
        (&["lead", "middle", "expert"], "runtime: { maxDelegationDepth: 1 }", "no deeper"),
    ] {
        assert_eq!(output(&chain(links, rest))["a"]["text"], told);
    }
}

#[test]
fn a_delegates_tokens_count_once_under_its_own_name_and_its_callers_task() {
    let sandbox = chain(&["lead", "expert"], "");
    output(&sandbox);
    let receipt = &sandbox.inspect("last")["receipt"];
    let used = |index: &str, name: &str| receipt[index][name]["usage"]["inputTokens"].clone();
    assert_eq!([used("agentResults", "lead"), used("agentResults", "expert"), used("taskResults", "a")], [2, 1, 3]);
    assert_eq!(receipt["totalTokens"], 6);
}

#[test]
fn a_delegate_spends_the_runs_budget() {
    let sandbox = chain(&["lead", "expert"], "runtime: { budgets: { maxProviderRequests: 1 } }");
    fails(&sandbox, "budget", "maxProviderRequests");
    assert_eq!(requests(&sandbox), 1);
}
