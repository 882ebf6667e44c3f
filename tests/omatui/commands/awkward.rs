//! Sends awkward values along every path, from a seed.

use serde_json::{Value, json};

use crate::agents::server::Server;
use crate::agents::team::team_at;
use crate::agents::wire::Wire::Chat;
use crate::support::{Reply, Sandbox};

const NUMBERS: &[&str] = &[
    "123456789123456789123456789012",
    "-98765432109876543210987654321098765432109876543210",
    "18446744073709551616",
    "9007199254740993",
    "0.1000000000000000055511151231257827",
    "0.00000001",
    "1e-400",
    "1E+3",
    "1e3",
    "1.10",
    "100.00",
    "-0",
];
const PIECES: &[&str] = &[
    "'",
    "\"",
    "\\",
    "\n",
    "\r\n",
    "\t",
    " ",
    "${{ inputs.it }}",
    "${{",
    "}}",
    "{{ 7 * 7 }}",
    "{% x %}",
    "$(touch pwned)",
    "`id`",
    "$HOME",
    "*",
    "#",
    ": ",
    "-n",
    "%s",
    "é",
    "🦀",
    "\u{feff}",
    "\u{fffd}",
    "\u{1b}[31m",
    "[REDACTED]",
    "null",
    "1.10",
];
/// Linux refuses an argument or a variable past 128 KiB, and other systems a little later.
const TOO_LONG_FOR_A_WORD: usize = 1 << 20;

/// Where the commands of a trial run.
pub struct Place<'a> {
    pub sandbox: &'a Sandbox,
    pub queue: Option<&'a str>,
    pub run: &'a dyn Fn(&str) -> Reply,
}

/// The tasks by which the value that `from` reads goes on, and the expression that reads it at the end of each.
fn relays(from: &str) -> Vec<(&'static str, Value, String)> {
    let it = format!("${{{{ {from} }}}}");
    let relay = |name, task: Value, read: &str| (name, task, read.replace("IT", &format!("tasks.{name}.output")));
    vec![
        relay("direct", json!({ "uses": "builtin.assign" }), from),
        relay("var", json!({ "uses": "builtin.assign" }), "vars.it"),
        relay("assigned", json!({ "uses": "builtin.assign", "with": { "it": [it] } }), "IT.output.it[0]"),
        relay(
            "remembered",
            json!({ "uses": "builtin.memory.write", "with": { "key": "it", "value": it } }),
            "memory.it",
        ),
        relay("called", json!({ "uses": "workflow:pass", "with": { "it": it } }), "IT.it"),
        relay(
            "fanned",
            json!({ "uses": "builtin.assign", "foreach": [1], "with": { "it": it } }),
            "IT.items[0].output.output.it",
        ),
        relay(
            "quoted",
            json!({ "uses": "builtin.assign", "with": { "it": format!("${{{{ {from} | tojson }}}}") } }),
            "IT.output.it | fromjson",
        ),
    ]
}

/// The ways into a command or a file. Each leaves what it got in the file `ID`, and says whether it takes a word.
fn sinks(it: &str) -> [(&'static str, bool, Value); 4] {
    [
        ("env", true, json!({ "run": "printf %s \"$IT\" > $OMATUI_TASK_ID", "env": { "IT": it } })),
        ("argument", true, json!({ "run": ["sh", "-c", "printf %s \"$0\" > $OMATUI_TASK_ID", it] })),
        ("stdin", false, json!({ "run": "cat > $OMATUI_TASK_ID", "stdin": it })),
        ("file", false, json!({ "uses": "builtin.write", "with": { "content": format!("{it}${{{{ '' }}}}") } })),
    ]
}

fn trial(place: &Place<'_>, random: &mut fastrand::Rng, value: &str, is_number: bool) {
    let (sandbox, is_large) = (place.sandbox, value.len() >= TOO_LONG_FOR_A_WORD);
    let json = if is_number { value.to_owned() } else { json!(value).to_string() };
    sandbox.write("text", value);
    sandbox.write("json", format!("{{\"it\": {json}}}"));
    let sources = [
        ("tasks.from.output.stdout", json!({ "run": "cat text" })),
        ("tasks.from.output.stderr", json!({ "run": "cat text >&2" })),
        ("tasks.from.output.it", json!({ "run": "cat json", "output": "json" })),
        ("tasks.from.output.content", json!({ "uses": "builtin.read", "with": { "path": "text" } })),
        ("inputs.it", json!({ "uses": "builtin.assign" })),
    ];
    // A number is one only in JSON or in an input. A large value takes one way, since each step writes it to the ledger.
    let chosen = match is_number {
        true => vec![sources[2].clone(), sources[4].clone()],
        false => random.choose_multiple(sources, if is_large { 1 } else { 3 }),
    };
    for (from, mut source) in chosen {
        let is_printed = from.contains(".std");
        source["id"] = "from".into();
        let (mut tasks, mut expected) = (vec![source], Vec::new());
        for (relay, mut task, read) in random.choose_multiple(relays(from), if is_large { 1 } else { 2 }) {
            (task["id"], task["needs"]) = (relay.into(), json!(["from"]));
            tasks.push(task);
            for (sink, takes_word, mut task) in sinks(&format!("${{{{ {read} }}}}")) {
                let id = format!("{relay}-{sink}");
                (task["id"], task["needs"]) = (json!(id), json!(["from", relay]));
                task["vars"] = json!({ "it": format!("${{{{ {from} }}}}") });
                if sink == "file" {
                    task["with"]["path"] = json!(id);
                }
                tasks.push(task);
                sandbox.write(&id, "not written");
                // What is parsed anew is no longer what a command printed.
                expected.push((id, takes_word, is_printed && relay != "quoted"));
            }
        }
        for task in tasks.iter_mut().filter(|task| task.get("run").is_some()) {
            (task["effect"], task["runsOn"]) = ("none".into(), json!(place.queue));
        }
        let pass = json!({ "inputs": { "it": 0 }, "outputs": { "it": "${{ inputs.it }}" }, "tasks": [{ "id": "t", "uses": "builtin.assign" }] });
        let flow = json!({ "inputs": { "it": "IT" }, "outputs": {}, "subworkflows": { "pass": pass }, "tasks": tasks });
        let (default, typed) = match (from, is_large) {
            ("inputs.it", false) => (
                if is_number { "0" } else { "\"\"" },
                format!("--input {}", shlex::try_quote(&format!("it={json}")).unwrap()),
            ),
            ("inputs.it", true) => (json.as_str(), String::new()),
            _ => ("0", String::new()),
        };
        sandbox.write("flow.yaml", flow.to_string().replacen("\"IT\"}", &format!("{default}}}"), 1));
        let reply = (place.run)(&format!("run flow.yaml {typed}"));
        let ended = reply.data()["state"].as_str().filter(|_| reply.code != Some(0)).map(|_| sandbox.inspect("last"));
        for (id, takes_word, is_printed) in expected {
            let task = ended.iter().flat_map(|run| run["tasks"].as_array().unwrap()).find(|task| task["taskId"] == id);
            let context =
                format!("{id} from {from}, for {:?}: {}", &value[..value.floor_char_boundary(200)], reply.stdout);
            match task.and_then(|task| task["error"].as_str()) {
                Some(error) if is_large && error.contains("Temporal refused") => assert!(place.queue.is_some()),
                Some(error) => assert!(is_large && takes_word && error.contains("on `stdin`"), "{error}: {context}"),
                None => {
                    let wanted = if takes_word && is_printed { value.trim_end_matches('\n') } else { value };
                    let got = sandbox.read(&id);
                    assert!(got == wanted, "{:?} reached {context}", &got[..got.floor_char_boundary(200)]);
                }
            }
        }
    }
    assert!(!sandbox.path("pwned").exists());
}

pub fn every_awkward_value_arrives_or_names_its_cause(place: &Place<'_>, seed: u64, rounds: usize) {
    let mut random = fastrand::Rng::with_seed(seed);
    let text = |random: &mut fastrand::Rng| -> String {
        let pieces: String = (0..random.usize(..8)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
        pieces + &"\n".repeat(random.usize(..3))
    };
    for number in random.choose_multiple(NUMBERS, rounds) {
        trial(place, &mut random, number, true);
        let awkward = text(&mut random);
        trial(place, &mut random, &awkward, false);
    }
    let piece = text(&mut random) + "and so on\n";
    trial(place, &mut random, &piece.repeat((3 << 20) / piece.len()), false);
}

#[test]
fn every_awkward_value_arrives_as_it_is_or_its_task_names_the_cause() {
    let sandbox = Sandbox::new();
    let place = Place { sandbox: &sandbox, queue: None, run: &|line| sandbox.json(line) };
    let seed = std::env::var("OMATUI_FIRST_SEED").map_or(15, |seed| seed.parse().unwrap());
    every_awkward_value_arrives_or_names_its_cause(&place, seed, NUMBERS.len());
}

#[test]
fn an_awkward_value_goes_to_a_model_and_comes_back_as_it_is() {
    let text = PIECES.concat();
    let reply = format!("{{\"text\": {}, \"numbers\": [{}]}}", json!(text), NUMBERS.join(","));
    let long = format!("{{\"id\":{}}}", NUMBERS[0]);
    let server = Server::answering([Chat.calls("charge", &long), Chat.says(&reply)]);
    let sandbox = team_at(
        Chat,
        &server.url(),
        r#"tools: { charge: { run: cat > charged, effect: none } }
agents: { it: { model: m, tools: [charge], structuredOutput: { type: object } } }
tasks:
  - { id: from, run: cat value, output: json }
  - { id: a, needs: from, prompt: "${{ tasks.from.output.text }}|${{ tasks.from.output.numbers | join(',') }}" }
  - { id: b, needs: a, run: cat, stdin: "${{ tasks.a.output.text }}|${{ tasks.a.output.numbers | join(',') }}" }"#,
    );
    sandbox.write("value", &reply);
    let both = format!("{text}|{}", NUMBERS.join(","));
    assert_eq!(sandbox.json("run flow.yaml").exits(0).printed("b"), both);
    assert!(server.heard()[0].starts_with(&both) && server.heard()[0].contains(&format!("[{}]", NUMBERS.join(","))));
    assert_eq!(sandbox.read("charged"), long);
}
