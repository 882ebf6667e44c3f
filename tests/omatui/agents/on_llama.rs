//! Against a real model, which `.ci/llama` serves. It is a small one, so these check shape and not wording.

use std::env;
use std::net::TcpListener;
use std::process::{Command, Stdio};

use super::team::{answer, fails, output, team_at};
use super::wire::{WIRES, Wire};
use crate::support::{Running, Sandbox, wait_until};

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

/// A server of the test's own, which it can stop. It dies when this is dropped.
fn own_server(sandbox: &Sandbox, port: u16) -> Running {
    let line = format!("exec {} --port {port}", env::var("OMATUI_TEST_LLAMA_COMMAND").unwrap());
    let server =
        Running(Command::new("sh").args(["-c", &line]).stderr(Stdio::null()).stdout(Stdio::null()).spawn().unwrap());
    let health = format!("curl --silent --fail --noproxy '*' http://127.0.0.1:{port}/health");
    wait_until("the model is loaded", || sandbox.shell(&health).code == Some(0));
    server
}

#[test]
#[ignore = "needs llama.cpp: run .ci/llama"]
fn a_model_uses_a_tool_and_is_continued_after_its_server_was_stopped() {
    for (tool, prompt) in [("file_read", "Read the file code.txt."), ("bash", "Use bash to run ''cat code.txt''.")] {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let sandbox = asking(Wire::Chat, prompt, &format!("tools: [{tool}], maxOutputTokens: 100"));
        sandbox.edit("flow.yaml", &env::var("OMATUI_TEST_LLAMA").unwrap(), &format!("http://127.0.0.1:{port}"));
        sandbox.edit("flow.yaml", "tools:\n", "policy: { approval: always }\ntools:\n");
        sandbox.write("code.txt", "The door code is 4711.");
        let server = own_server(&sandbox, port);
        let go_on = |code| {
            answer(&sandbox, "approve");
            sandbox.human("resume last").exits(code)
        };
        sandbox.json("run flow.yaml").exits(3);
        go_on(3);
        drop(server);
        // The tool, and then three tries of the model.
        (0..3).for_each(|_| drop(go_on(3)));
        go_on(4).says("cannot connect").says("--continue a");

        let _server = own_server(&sandbox, port);
        sandbox.edit("flow.yaml", "approval: always", "approval: never");
        sandbox.json("repair flow.yaml last --continue a").exits(0);
        sandbox.human("logs last a").says("4711");
        let effects = sandbox.effects("last");
        assert!(effects.iter().any(|it| it["tool"] == tool && it["continues"].is_string()), "{effects:?}");
        println!("{tool}: {}", sandbox.task("last", "a")["output"]["text"]);
    }
}
