//! A secret reaches its command, and nothing else.

use std::fs;

use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox};

const SECRET: &str = "hunter2-\"8c1f\"";
/// The part that no way of quoting changes.
const CORE: &str = "hunter2";

fn with_secret(task: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!("tasks:\n  - id: a\n    env: {{ TOKEN: {{ file: token }} }}\n{task}"));
    sandbox.write("token", format!("{SECRET}\n"));
    sandbox
}

#[track_caller]
pub fn assert_nowhere(sandbox: &Sandbox, secret: &str) {
    for entry in walkdir::WalkDir::new(sandbox.path(".omatui")).into_iter().map(Result::unwrap) {
        let bytes = fs::read(entry.path()).unwrap_or_default();
        assert!(memchr::memmem::find(&bytes, secret.as_bytes()).is_none(), "in {}", entry.path().display());
    }
    let effects =
        sandbox.effects("last").into_iter().map(|it| format!("effects inspect {}", it["id"].as_str().unwrap()));
    for line in ["inspect last", "events last", "logs last a", "effects list last"]
        .map(str::to_owned)
        .into_iter()
        .chain(effects)
    {
        for reply in [sandbox.human(&line).exits(0), sandbox.json(&line).exits(0)] {
            assert!(!reply.stdout.contains(secret) && !reply.stderr.contains(secret), "in `{line}`");
        }
    }
}

#[test]
fn a_secret_is_in_no_ledger_log_or_output_however_it_is_printed() {
    let sandbox = with_secret(
        r#"    run: |
      printf %s "$TOKEN" > received
      echo "plain $TOKEN"
      printf 'split hun'; sleep 0.1; echo "${TOKEN#hun}"
      echo "json $TOKEN" | sed 's/"/\\"/g'
      echo "failed with $TOKEN" >&2; exit 1"#,
    );
    let reply = sandbox.human("run flow.yaml").exits(4).says("failed with [REDACTED]");
    assert!(!format!("{reply:?}").contains(CORE));
    assert_eq!(sandbox.read("received"), SECRET);
    sandbox.human("logs last a").says("plain [REDACTED]\nsplit [REDACTED]\njson [REDACTED]\n");
    assert_nowhere(&sandbox, CORE);
}

#[test]
fn redaction_outlives_the_owner() {
    let sandbox = with_secret(&format!("    run: printf hun; {HOLD}; echo \"${{TOKEN#hun}} and $TOKEN\""));
    crash(sandbox.run_until_held());
    let effect = sandbox.effect_of("last", "a");
    sandbox.release();
    sandbox.wait_until_dead(&effect);
    sandbox.reconcile(&effect, "applied").exits(0);
    assert_eq!(sandbox.json("resume last").exits(0).data()["output"]["a"]["stdout"], "[REDACTED] and [REDACTED]\n");
    assert_nowhere(&sandbox, CORE);
}

#[test]
fn the_last_words_of_a_killed_command_are_kept_and_redacted() {
    let sandbox = with_secret("    run: [sh, dying.sh]");
    sandbox.write("dying.sh", format!("trap 'echo \"bye $TOKEN\" >&2; exit 1' TERM; {HOLD}"));
    let owner = sandbox.run_until_held();
    sandbox.json("cancel last --kill");
    Reply::of(owner).exits(130);
    sandbox.human("logs last a").says("bye [REDACTED]");
    assert_nowhere(&sandbox, CORE);
}

#[test]
fn a_filter_passes_everything_else_on_unchanged() {
    let sandbox = with_secret("    run: seq 100000; printf hunter");
    let expected = (1..=100_000).map(|number| format!("{number}\n")).collect::<String>() + "hunter";
    assert!(sandbox.json("run flow.yaml").exits(0).data()["output"]["a"]["stdout"] == expected);
}

#[test]
fn a_probes_answer_is_redacted_too() {
    let sandbox = with_secret("    run: exit 1\n    effect: once\n    probe: echo \"found $TOKEN\"");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.json("effects probe last").exits(0).says("found [REDACTED]");
    sandbox.reconcile("last", "applied").exits(0);
    assert_nowhere(&sandbox, CORE);
}

#[test]
fn a_secret_shows_in_no_argument_list() {
    let sandbox = with_secret(&format!("    run: {HOLD}"));
    let owner = sandbox.run_until_held();
    let listing = std::process::Command::new("ps").args(["-Aww", "-o", "args"]).output().unwrap().stdout;
    let listing = String::from_utf8_lossy(&listing);
    assert!(
        listing.contains("log-keeper keep-logs") && !listing.contains("hunter2-\\\"8c1f") && !listing.contains(SECRET)
    );
    sandbox.release();
    Reply::of(owner).exits(0);
}

#[test]
fn a_missing_secret_fails_the_task_by_name_before_it_starts() {
    let sandbox =
        Sandbox::with("tasks: [{ id: a, run: touch ran, effect: once, env: { TOKEN: { env: ABSENT_TOKEN } } }]");
    sandbox.json("run flow.yaml").exits(4).says("ABSENT_TOKEN");
    assert!(!sandbox.path("ran").exists());
    assert!(sandbox.command("retry last").env("ABSENT_TOKEN", SECRET).output().unwrap().status.success());
    assert_nowhere(&sandbox, CORE);
}
