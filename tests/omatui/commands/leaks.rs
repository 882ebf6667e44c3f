//! A secret is planted in every place that takes one, printed in every form, and looked for everywhere.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use wiremock::ResponseTemplate;

use crate::agents::server::Server;
use crate::agents::wire::Wire::Chat;
use crate::console::opening::{ENTER, LARGE, command};
use crate::console::terminal::Terminal;
use crate::support::{Reply, Sandbox};

/// Each is a file under `s/`, but for the last three.
const PLACES: [&str; 18] = [
    "workflow",
    "task",
    "undo",
    "tool",
    "unused",
    "mcp-env",
    "mcp-header",
    "credential",
    "header",
    "backend",
    "action",
    "recovery",
    "inner",
    "patched",
    "dropped",
    "field",
    "variable",
    "dotenv",
];

fn secret(place: &str) -> String {
    format!("{place}/Zq7 +x@{place}{}", "K9".repeat(30))
}

/// Prints every secret, whoever it belongs to, to both streams and to a file.
const SPILL: &str = r#"
import base64, json, sys, urllib.parse
text = ""
for secret in open("all").read().splitlines():
    forms = [secret, json.dumps(secret), urllib.parse.quote(secret), urllib.parse.quote_plus(secret)]
    forms += [base64.encodebytes((pad + secret).encode()).decode() for pad in ("", "a", "u:")]
    text += "\n".join(forms)
for stream in [sys.stdout, sys.stderr] + [open(name, "w") for name in sys.argv[1:]]:
    print(text, file=stream)
"#;

const FLOW: &str = r#"
envFile: .env
env: { A: { file: s/workflow }, B: { env: VARIABLE }, C: { field: { file: s/field.json, pointer: /key } } }
providers: { main: { kind: openai_compatible, endpoint: "URL", credential: { file: s/credential }, headers: { X-Key: { file: s/header } } } }
mcpServers:
  local: { command: cat, env: { A: { file: s/mcp-env } } }
  far: { url: "URL", headers: { X-Key: { file: s/mcp-header } } }
tools:
  spill: { run: python3 spill.py, effect: none, env: { A: { file: s/tool } } }
  unused: { run: "true", env: { A: { file: s/unused } } }
agents:
  asker: { model: m, tools: [spill] }
  outside: { backend: { kind: process, command: python3, args: [spill.py], env: { A: { file: s/backend } }, effect: none } }
actions: { act: { kind: builtin.shell.exec, command: "true", env: { A: { file: s/action } } } }
subworkflows: { uncalled: { tasks: [{ id: t, run: "true", env: { A: { file: s/inner } } }] } }
recovery:
  mode: repairable
  approval: auto
  actions: { mend: { run: python3 spill.py, validate: python3 spill.py, effect: none, env: { A: { file: s/recovery } } } }
  diagnostics: [{ match: { task: broken }, action: mend }]
  replanner: { rules: [{ task: never, patch: { reason: r, addTasks: [{ key: p, run: "true", env: { A: { file: s/patched } } }] } }] }
tasks:
  - { id: a, run: python3 spill.py spilled, artifacts: [spilled], env: { A: { file: s/task } }, compensate: { run: python3 spill.py, env: { A: { file: s/undo } } } }
  - { id: never, run: "true", effect: none, env: { A: { file: s/dropped } } }
  - { id: read, needs: a, uses: builtin.read, with: { path: spilled } }
  - { id: ask, agent: asker, prompt: Go. }
  - { id: backend, agent: outside, prompt: Go. }
  - { id: broken, run: python3 spill.py; false, effect: none }
  - { id: pay, run: python3 spill.py; false, effect: once, probe: python3 spill.py; false }
"#;

/// Says which secret shows in the bytes, as it is or in base64. A stretch from its middle is enough.
fn leak_in(bytes: &[u8]) -> Option<&'static str> {
    let bytes: Vec<u8> = bytes.iter().copied().filter(|byte| !b"\r\n".contains(byte)).collect();
    PLACES.into_iter().find(|place| {
        let encoded = (0..3).map(|skipped| STANDARD_NO_PAD.encode(&secret(place)[skipped..skipped + 12]));
        let forms = encoded.chain([format!("{place}K9K9"), "SzlLOUs5".to_owned()]);
        forms.into_iter().any(|form| memchr::memmem::find(&bytes, form.as_bytes()).is_some())
    })
}

#[test]
fn no_secret_is_in_any_byte_of_the_ledger_its_files_the_json_the_traces_or_the_screen() {
    let all = PLACES.map(secret).join("\n");
    let model = Server::answering([Chat.calls("spill", serde_json::json!({})), Chat.says(&all)]);
    let collector = Server::answering([ResponseTemplate::new(200)]);
    let sandbox = Sandbox::with(&FLOW.replace("URL", &model.url()));
    PLACES.iter().for_each(|place| sandbox.write(&format!("s/{place}"), secret(place)));
    sandbox.write("s/field.json", serde_json::json!({ "key": secret("field") }).to_string());
    sandbox.write(".env", format!("KEY='{}'", secret("dotenv")));
    sandbox.write("all", &all);
    sandbox.write("spill.py", SPILL);

    let variables = [("VARIABLE", secret("variable")), ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url())];
    let mut seen = Vec::new();
    let mut omatui = |line: &str, code: i32| {
        let reply = Reply::from(sandbox.command(line).envs(variables.clone()).output().unwrap()).exits(code);
        seen.push((line.to_owned(), format!("{}{}", reply.stdout, reply.stderr).into_bytes()));
    };
    omatui("run flow.yaml", 3);
    let pay = sandbox.effect_of("last", "pay");
    omatui(&format!("effects probe {pay}"), 3);
    let reason = format!("--reason '{}'", secret("task"));
    omatui(
        &format!("effects reconcile {pay} --status applied --result-file spilled --evidence-file spilled {reason}"),
        0,
    );
    omatui("resume last --output json", 4);
    // The repair and its compensation no longer name one of the secrets, and still print it.
    sandbox.edit("flow.yaml", ", env: { A: { file: s/dropped } }", "");
    omatui("repair flow.yaml last --restart-successful --from never --from broken", 4);
    omatui("compensate last --task a", 0);
    omatui("backup copy", 0);

    for run in sandbox.json("runs").data()["runs"].as_array().unwrap().iter().map(|run| run["runId"].as_str().unwrap())
    {
        let effects = sandbox.effects(run);
        let of_effects = effects.iter().flat_map(|it| {
            let [id, task] = ["id", "taskId"].map(|key| it[key].as_str().unwrap());
            [format!("effects inspect {id}"), format!("logs {run} {task}")]
        });
        for line in
            ["inspect", "events", "effects list"].map(|verb| format!("{verb} {run}")).into_iter().chain(of_effects)
        {
            omatui(&line, 0);
            omatui(&format!("{line} --output json"), 0);
        }
        let mut console = Terminal::run(&command(&sandbox, &format!("open {run}")), LARGE);
        console.sees("? help").press(ENTER).sees("[REDACTED]").press("q").ends();
        assert_eq!(leak_in(&console.shown().written), None);
    }
    for file in [".omatui", "copy", ".state"].into_iter().flat_map(|folder| walkdir::WalkDir::new(sandbox.path(folder)))
    {
        let path = file.unwrap().into_path();
        seen.push((path.display().to_string(), std::fs::read(path).unwrap_or_default()));
    }
    seen.extend(collector.requests().into_iter().map(|request| ("a trace".to_owned(), request.body)));
    seen.extend(model.requests().into_iter().map(|request| ("a prompt".to_owned(), request.body)));
    assert!(!collector.requests().is_empty() && leak_in(sandbox.read("spilled").as_bytes()).is_some());
    for (place, bytes) in seen {
        assert_eq!(leak_in(&bytes), None, "in {place}");
    }
}
