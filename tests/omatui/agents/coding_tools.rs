//! `bash` and the file tools, as a model that writes code needs them.

use serde_json::{Value, json};

use super::server::Server;
use super::team::{append, solo};
use super::tools::calling;
use crate::support::Sandbox;

const SECRETS: [(&str, &str); 2] = [("CLOUD_KEY", "cloud-0123456789"), ("OWN_KEY", "own-0123456789")];

fn coder(calls: &[(&str, Value)], keys: &str) -> (Server, Sandbox) {
    let server = calling(calls);
    let sandbox = solo(&server, &format!("toolPreset: full, {keys}"), "");
    (server, sandbox)
}

#[track_caller]
fn told((server, sandbox): &(Server, Sandbox)) -> Vec<String> {
    sandbox.json_with(&SECRETS, "run flow.yaml").exits(0);
    server.heard().split_off(1)
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({ "command": command }))
}

#[test]
fn bash_goes_on_after_a_failure_and_gives_both_streams_and_the_exit_code() {
    let calls =
        [bash("false; echo a; echo b >&2"), bash("[[ a ]] && printf a; echo b >&2; exit 3"), bash("false | true")];
    assert_eq!(
        told(&coder(&calls, "")),
        ["exited 0\na\n[standard error]\nb\n", "exited 3\na\n[standard error]\nb\n", "exited 0\n"]
    );
}

#[test]
fn a_long_result_is_cut_in_the_middle_and_says_how_to_read_the_rest() {
    for (keys, most) in [("", 30_000), ("maxToolOutputChars: 500", 500)] {
        let result = told(&coder(&[bash("seq 300000; echo last words")], keys)).remove(0);
        assert!(result.starts_with("exited 0\n1\n2\n") && result.contains("300000\nlast words"), "{result}");
        assert!(result.contains("To read it") && (most..most + 200).contains(&result.len()), "{}", result.len());
    }
}

#[test]
fn a_command_that_hangs_or_crashes_is_told_to_the_model_once_it_is_dead() {
    let calls = [
        bash("echo began; sleep 600 & echo $! > pid; wait"),
        bash("kill -0 $(cat pid) && ps -o stat= $(cat pid)"),
        bash("kill -SEGV $$"),
        bash("exit 137"),
        bash("exit 124"),
    ];
    let (server, sandbox) = coder(&calls, "");
    sandbox.json("run flow.yaml --detach").exits(0);
    sandbox.wait_for_file("pid");
    // Its timeout would take two minutes to do the same.
    crate::support::wait_until("the pid is written", || sandbox.read("pid").ends_with('\n'));
    sandbox.shell("kill -9 $(ps -o ppid= $(cat pid))").exits(0);
    sandbox.wait_for("last", "succeeded");
    let results = server.heard();
    assert!(results[1].contains("killed by SIGKILL") && results[1].contains("began"), "{results:?}");
    assert!(!results[2].contains("\nS"), "{results:?}");
    assert!(results[3].contains("SIGSEGV") && results[4].contains("137") && results[5].contains("124"), "{results:?}");
}

#[test]
fn a_command_that_runs_out_of_time_leaves_nothing_in_doubt() {
    let server = calling(&[bash("echo began; sleep 600")]);
    let sandbox = solo(&server, "tools: [bash]", "timeoutSeconds: 1");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.json("retry last --continue a").exits(0);
    assert!(server.heard()[1].contains("timed out") && server.heard()[1].contains("began"));
}

#[test]
fn bash_and_a_backend_get_a_small_environment_and_the_agents_own() {
    let shared = "env: { STAGE: test, SHARED: { env: CLOUD_KEY } }\nenvFile: .env";
    let own = "env: { OWN: { env: OWN_KEY } }";
    let [(server, tooled), (_, backed)] = [coder(&[bash("env > seen")], own), coder(&[], own)];
    backed.edit(
        "flow.yaml",
        "model: m, toolPreset: full,",
        "backend: { kind: process, command: sh, args: [-c, env > seen] },",
    );
    for sandbox in [tooled, backed] {
        append(&sandbox, shared);
        sandbox.write(".env", "FROM_FILE=file-0123456789");
        sandbox.json_with(&SECRETS, "run flow.yaml").exits(0);
        let seen = sandbox.read("seen");
        assert!(["STAGE=test", "OWN=own-0123456789", "PATH="].iter().all(|it| seen.contains(it)), "{seen}");
        assert!(["cloud-", "file-0", "OMATUI_DB", "XDG_STATE_HOME"].iter().all(|it| !seen.contains(it)), "{seen}");
    }
    drop(server);
}

#[test]
fn bash_shows_no_credential_of_an_env_file_that_nobody_declared() {
    let lines = "APP=My App\r\nexport STRIPE_KEY='{}'\r\nDB=mongodb://app:{}@h1:1,h2:2/app\nPGPASSWORD={} # old\n\
        PASS=postgres\nKEYCLOAK_HOST=login.example.com\nKEY_FILE=config/signing.pem\nSSH_KEY=./.env.example\n";
    let heard = |declaring: &str| {
        let coder = coder(&[bash("cat .env.local .env.example")], "");
        append(&coder.1, declaring);
        let text = if declaring.is_empty() { lines } else { "STRIPE_KEY={}\n" };
        coder.1.write(".env.local", text.replace("{}", "abc^0123456789=="));
        coder.1.write(".env.example", "STRIPE_KEY=put-yours-in-here");
        told(&coder).concat()
    };
    assert_eq!(heard(""), format!("exited 0\n{}STRIPE_KEY=put-yours-in-here", lines.replace("{}", "[REDACTED]")));
    assert!(heard("envFile: { path: .env.local, secret: false }").contains("abc^0123456789=="));
}

#[test]
fn a_file_is_read_by_ranges_of_lines() {
    let read = |range: Value| {
        let mut arguments = range;
        arguments["path"] = json!("numbers");
        ("file_read", arguments)
    };
    let calls = [
        read(json!({ "offset": 3, "limit": 2 })),
        read(json!({ "offset": 999 })),
        read(json!({})),
        read(json!({ "offset": 5000 })),
    ];
    let coder = coder(&calls, "maxToolOutputChars: 110");
    coder.1.shell("seq 1000 > numbers");
    let expected = [
        "3\n4\n[Lines 3 to 4 of 1000. To read on, give the offset 5.]",
        "999\n1000\n",
        "1\n2\n3\n4\n5\n[Lines 1 to 5 of 1000. To read on, give the offset 6.]",
        "the file has only 1000 lines",
    ];
    assert_eq!(told(&coder), expected);
}

#[test]
fn an_edit_says_why_it_did_not_match_and_keeps_a_files_line_ends() {
    let edit = |path: &str, old: &str| ("file_edit", json!({ "path": path, "old_string": old, "new_string": "x\ny" }));
    let calls = [
        edit("a.py", "pass"),
        edit("a.py", "def b():\n  pass"),
        edit("a.py", "def b():\n    return"),
        edit("a.py", "class"),
        edit("dos", "1\n2"),
    ];
    let coder = coder(&calls, "");
    coder.1.write("a.py", "def a():\n\tpass\ndef b():\n\tpass\n");
    coder.1.write("dos", "0\r\n1\r\n2\r\n");
    let says = [
        "at lines 2, 4",
        r#"line 4 differs in white space: it is "\tpass""#,
        "line 4 differs: ",
        "nothing in it is like that",
        "done",
    ];
    told(&coder).iter().zip(says).for_each(|(result, words)| assert!(result.contains(words), "{result}"));
    assert_eq!(coder.1.read("dos"), "0\r\nx\r\ny\r\n");
}

#[test]
fn searches_skip_what_git_ignores_unless_they_start_there() {
    let calls = [
        ("grep", json!({ "pattern": "needle" })),
        ("glob", json!({ "pattern": "*.js" })),
        ("grep", json!({ "pattern": "needle", "path": "deps" })),
    ];
    let coder = coder(&calls, "");
    coder.1.write(".gitignore", "deps/\n*.min.js\n");
    ["src/a.js", "src/a.min.js", "deps/b.js"].into_iter().for_each(|path| coder.1.write(path, "needle"));
    assert_eq!(told(&coder), ["src/a.js:1:needle\n", "src/a.js\n", "deps/b.js:1:needle\n"]);
}

#[test]
fn file_tools_are_kept_from_secrets_the_workflow_git_and_the_ledger_unless_the_policy_names_the_path() {
    let read = [".env", "app/.env.local", "link", "key", "state/runs.db", "state/runs.db-wal"]
        .map(|path| ("file_read", json!({ "path": path })));
    let write = ["flow.yaml", ".git/hooks/pre-commit", ".env", "state/runs.db.files/x"]
        .map(|path| ("file_write", json!({ "path": path, "content": "" })));
    let allowed = [
        ("grep", json!({ "pattern": "hidde[n]|sk-tes[t]" })),
        ("file_read", json!({ "path": ".env.example" })),
        ("file_read", json!({ "path": "named.env" })),
    ];
    let (server, sandbox) = coder(&[&read[..], &write, &allowed].concat(), "");
    append(&sandbox, "policy: { agentPaths: [named.env] }");
    sandbox.shell("mkdir app state; echo A=hidden | tee .env app/.env.local; ln -s .env link; echo A= | tee .env.example named.env");
    sandbox.json("run flow.yaml --db state/runs.db").exits(0);
    let results = server.heard().split_off(1);
    let (refused, answered) = results.split_at(read.len() + write.len());
    assert!(refused.iter().all(|it| it.contains("`policy.agentPaths` can allow it")), "{refused:#?}");
    assert_eq!(answered, ["nothing matches", "A=\n", "A=\n"]);
    assert!(sandbox.read("flow.yaml").contains("tasks") && !sandbox.path(".git").exists());
}

#[test]
fn no_part_of_a_long_secret_is_quoted_and_a_linked_env_file_is_not_read() {
    let calls = [
        ("file_edit", json!({ "path": "settings", "old_string": "first\ntoken = x", "new_string": "" })),
        ("grep", json!({ "pattern": "token" })),
        ("file_read", json!({ "path": ".env" })),
        ("file_read", json!({ "path": "dev.cfg" })),
    ];
    let (server, sandbox) = coder(&calls, "env: { TOKEN: { file: token } }");
    let secret = String::from_iter((0..200).map(|number| format!("{number}x")));
    sandbox.write("token", &secret);
    sandbox.write("settings", format!("first\ntoken = {secret}\n"));
    sandbox.shell("echo A=hidden > dev.cfg; ln -s dev.cfg .env");
    sandbox.json("run flow.yaml").exits(0);
    let heard = server.heard().join("\n");
    assert!(
        heard.matches("token = [REDACTED]").count() == 2 && !heard.contains("10x11x") && !heard.contains("hidden"),
        "{heard}"
    );
}
