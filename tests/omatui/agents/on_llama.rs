//! Against a real model, which `.ci/llama` serves. It is a small one, so these check shape and not wording.

use std::env;

use super::team::{fails, output, team_at};
use super::wire::{WIRES, Wire};
use crate::support::Sandbox;

const WEATHER: &str = "tools:
  get_weather:
    description: Get the current weather in a city.
    inputSchema: { type: object, required: [city], properties: { city: { type: string } } }
    run: cat >> asked; printf '17 degrees'
";

fn asking(wire: Wire, prompt: &str, agent: &str) -> Sandbox {
    let setting = |name| env::var(name).expect("run .ci/llama");
    let agent = format!("{{ model: smol, timeoutSeconds: 600, providerOptions: {{ temperature: 0 }}, {agent} }}");
    let workflow = format!("{WEATHER}agents: {{ helper: {agent} }}\ntasks: [{{ id: a, prompt: '{prompt}' }}]");
    let sandbox = team_at(wire, &setting("OMATUI_TEST_LLAMA"), &workflow);
    sandbox.write("key", setting("OMATUI_TEST_LLAMA_KEY"));
    sandbox
}

#[test]
#[ignore = "needs llama.cpp: run .ci/llama"]
fn text_streams_with_its_usage_in_every_format() {
    for wire in WIRES {
        let sandbox = asking(wire, "What is the capital of France? Answer in one word.", "maxOutputTokens: 100");
        let said = &output(&sandbox)["a"];
        let used = |key: &str| said["usage"][key].as_u64().unwrap();
        assert!(said["text"] != "" && used("inputTokens") > 10 && used("outputTokens") > 0, "{wire:?}: {said}");
        sandbox.human("logs last a").says(said["text"].as_str().unwrap());
    }
}

#[test]
#[ignore = "needs llama.cpp: run .ci/llama"]
fn a_tool_is_called_and_its_result_used_in_every_format() {
    for wire in WIRES {
        let sandbox = asking(wire, "What is the weather in Paris?", "tools: [get_weather], maxOutputTokens: 100");
        let said = output(&sandbox)["a"]["text"].to_string();
        assert!(sandbox.read("asked").contains("Paris") && said.contains("17"), "{wire:?}: {said}");
    }
}

#[test]
#[ignore = "needs llama.cpp: run .ci/llama"]
fn a_tool_call_ends_in_structured_output() {
    let schema = "{ type: object, required: [degrees], properties: { degrees: { type: integer } } }";
    let agent = format!("tools: [get_weather], maxOutputTokens: 200, structuredOutput: {schema}");
    let sandbox = asking(Wire::Chat, "What is the weather in Paris?", &agent);
    assert_eq!(output(&sandbox)["a"]["degrees"], 17);
    assert!(sandbox.read("asked").contains("Paris"));
}

#[test]
#[ignore = "needs llama.cpp: run .ci/llama"]
fn a_cut_reply_and_a_wrong_key_fail_in_every_format() {
    for wire in WIRES {
        let sandbox = asking(wire, "Tell a long story.", "maxOutputTokens: 4");
        fails(&sandbox, "limit", "maxOutputTokens");
        sandbox.write("key", "not-the-key");
        fails(&sandbox, "provider", "HTTP 401");
    }
}
