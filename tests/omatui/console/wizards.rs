//! Each wizard, from the key that opens it to what it does in the world.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::opening::{ENTER, ESC, SMALL, bare, command, demo, open, run_named, with_an_edited_source};
use super::terminal::Terminal;
use crate::support::{Sandbox, wait_until};

fn run_count(sandbox: &Sandbox) -> usize {
    sandbox.json("runs").data()["runs"].as_array().unwrap().len()
}

/// A console whose editor runs `script`, with the file as `$FILE` and all that it was given as `$*`.
fn with_editor(sandbox: &Sandbox, line: &str, script: &str) -> Terminal {
    sandbox.write("vi", format!("#!/bin/sh\nfor FILE; do :; done\n{script}\n"));
    fs::set_permissions(sandbox.path("vi"), fs::Permissions::from_mode(0o755)).unwrap();
    Terminal::run(command(sandbox, line).env("EDITOR", "./vi"), SMALL)
}

#[test]
fn r_enter_three_times_and_y_repair_the_demo_and_its_build_runs_once() {
    let sandbox = bare();
    let mut console = open(&sandbox, "demo .");
    console.sees("▸ ✗ release").press("r\r\r\ry");
    console.sees_task("build", "done · reused").sees_task("publish", "done · fresh").sees("✓ succeeded");
    assert_eq!(sandbox.count("release/out/builds.log"), 1);
    assert_eq!(sandbox.task("last", "build")["disposition"], "reused");
    console.press(ESC).until("an inbox without the release", |it| it.text().contains("Inbox (4)"));
}

#[test]
fn a_changed_source_is_one_key_either_way_and_enter_is_no_answer() {
    for (key, builds) in [("R", 2), ("U", 1)] {
        let sandbox = with_an_edited_source();
        let mut console = open(&sandbox, "");
        console.sees("r repair").press("r\r\r\r").sees("+ mended").press("\r\r").sees("the plan is blocked");
        console.press(key).sees("Nothing blocks").press("\ry").sees("✓ succeeded");
        assert_eq!(sandbox.count("builds"), builds);
    }
}

#[test]
fn leaning_on_enter_commits_nothing() {
    let sandbox = demo();
    let mut console = open(&sandbox, &format!("open {}", run_named(&sandbox, "release")));
    console.sees("r repair").press("r").press(&ENTER.repeat(12)).press("?").sees("Keys on this screen");
    console.press(ESC).sees("nothing changes until y").press("q").ends();
    assert_eq!(run_count(&sandbox), 5);
}

#[test]
fn a_crashed_run_goes_on_in_seven_keys_and_a_reason_and_charges_once() {
    let sandbox = demo();
    let mut console = open(&sandbox, "");
    console.sees("▸ ? billing").press("u\rp\r\r").press("the bank has it").press("\ry").sees("✓ succeeded");
    assert_eq!(sandbox.count("billing/out/bank.log"), 1);
    let effects = sandbox.json(&format!("effects list {}", run_named(&sandbox, "billing")));
    assert_eq!(effects.data()["reconciliations"][0]["reason"], "the bank has it");
}

#[test]
fn reconciling_suggests_no_verdict_without_a_probe_and_walks_through_every_effect() {
    let task = |id| format!("{{ id: {id}, effect: once, run: 'echo x >> {id}; [ -e calm ] || kill -9 $$' }}");
    let sandbox = Sandbox::with(&format!("tasks: [{}, {}]", task("a"), task("b")));
    sandbox.json("run flow.yaml").exits(3);
    sandbox.write("calm", "");
    let mut console = open(&sandbox, "");
    console.sees("u reconcile").press("u").sees("1 more after this").press("\r\r\r").sees("choose a verdict");
    console.press("j\rseen\ry").sees("this is the next").press("\r\rjj\rnot seen\ry").sees("✓ succeeded");
    let mut counts = ["a", "b"].map(|file| sandbox.count(file));
    counts.sort_unstable();
    assert_eq!(counts, [1, 2], "only the one that was not applied ran again");
}

#[test]
fn approving_the_demos_patch_lets_its_run_succeed() {
    let sandbox = demo();
    let mut console = open(&sandbox, "");
    console.sees("a review").press("ja").sees("the primary source answered 503");
    console.press(ENTER).sees("⊘ analyse superseded").press("\r\r\ry").sees("✓ succeeded").sees("failed→r1");
    assert_eq!(sandbox.task(&run_named(&sandbox, "research"), "analyse-mirror")["state"], "succeeded");
}

#[test]
fn a_proposal_that_is_edited_is_checked_again() {
    let sandbox = demo();
    let run = run_named(&sandbox, "research");
    let edits = r#"if [ -e once ]; then sed 's/nowhere/topic/; s/use the mirror/by hand/' "$FILE"
                   else touch once; sed 's/topic/nowhere/' "$FILE"; fi > edited; cat edited > "$FILE""#;
    let mut console = with_editor(&sandbox, &format!("open {run}"), edits);
    console.sees("a review").press("a").sees("e edit").press("e").sees("nowhere");
    console.press("e").sees("by hand").press(&ENTER.repeat(5)).press("y").sees("✓ succeeded");
    assert!(sandbox.inspect(&run)["planRevisions"].to_string().contains("by hand"));
}

#[test]
fn a_launch_takes_its_inputs_as_text() {
    let sandbox = Sandbox::with(
        "inputs: { who: world }\ntasks: [{ id: greet, run: 'echo \"$W\" > out', env: { W: '${{ inputs.who }}' } }]",
    );
    let mut console = open(&sandbox, "");
    console.sees("Nothing has run here yet").press("n\r").sees("who ›");
    console.press("\x1b[200~; $(touch pwned) q\x1b[201~\r").sees("--input").press("y").sees("✓ succeeded");
    assert_eq!(sandbox.read("out"), "world; $(touch pwned) q\n");
}

#[test]
fn a_file_that_is_corrected_elsewhere_can_be_launched() {
    let sandbox = Sandbox::with("tasks: [{ id: a, rnu: 'true' }]");
    let mut console = open(&sandbox, "open flow.yaml");
    console.sees("rnu");
    sandbox.edit("flow.yaml", "rnu", "run");
    console.sees("y start").press("y").sees("✓ succeeded");
}

#[test]
fn the_editor_opens_at_the_failing_task_and_the_diff_follows() {
    let sandbox = Sandbox::with("tasks:\n  - { id: a, run: 'true' }\n  - { id: b, needs: [a], run: exit 7 }\n");
    sandbox.json("run flow.yaml").exits(4);
    let script = r#"echo "$*" > given; sed 's/exit 7/exit 0/' "$FILE" > edited; cat edited > "$FILE""#;
    let mut console = with_editor(&sandbox, "", script);
    console.sees("r repair").press("r\r").sees("Nothing differs").press("e").sees("+ exit 0");
    assert!(sandbox.read("given").starts_with("+3 "), "{}", sandbox.read("given"));
    console.press("\r\ry").sees("✓ succeeded");
}

const MIGRATION: &str = "
inputs: { region: eu }
tasks:
  - { id: migrate, run: 'echo $R >> db', env: { R: '${{ inputs.region }}' } }
  - { id: roll, needs: [migrate], run: 'test $R = us', env: { R: '${{ inputs.region }}' }, effect: none }";

#[test]
fn a_blocked_repair_goes_on_by_the_remedy_on_its_key() {
    let sandbox = Sandbox::with(MIGRATION);
    sandbox.json("run flow.yaml").exits(4);
    let mut console = open(&sandbox, "");
    console.sees("r repair").press("r\ri\x7f\x7fus\r").sees(r#"+ "us""#).press("\r\r").sees("not safe as it stands");
    console.press("y").sees("only the last step commits");
    console.press("Ra").sees("Nothing blocks this repair").press("\r\r").sees("this needs a reason");
    console.press("it is an upsert\r").sees("--repeat migrate").press("y").sees("✓ succeeded");
    assert_eq!(sandbox.read("db"), "eu\nus\n");
}

#[test]
fn a_blocked_repair_reconciles_and_comes_back() {
    let sandbox = Sandbox::with(
        "tasks: [{ id: pay, effect: once, run: 'echo x >> paid; kill -9 $$' }, { id: thank, needs: pay, run: 'true' }]",
    );
    sandbox.json("run flow.yaml").exits(3);
    let mut console = open(&sandbox, "open last");
    console.sees("u reconcile").press("r").sees("The repair ends it");
    console.press("\r\r\r").sees("not safe as it stands").press("u").sees("Reconcile pay");
    console.press("\r\rj\rit is on the statement\r").sees("back to the repair").press("y");
    console.sees("Nothing blocks this repair").press("\ry").sees("✓ succeeded");
    assert_eq!(sandbox.count("paid"), 1);
}

#[test]
fn a_plan_that_has_changed_since_it_was_shown_is_not_committed() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: exit 1 }]");
    sandbox.json("run flow.yaml").exits(4);
    let mut console = open(&sandbox, "");
    console.sees("r repair").press("r\r\r\r").sees("nothing changes until y");
    sandbox.edit("flow.yaml", "exit 1", "touch unseen");
    console.press("y").sees("changed");
    assert_eq!(run_count(&sandbox), 1);
}

#[test]
fn a_task_under_review_shows_its_hidden_characters_and_starts_when_approved() {
    let sandbox = Sandbox::with(r#"tasks: [{ id: a, approval: always, run: "touch done # \u202Eelif \e[2K" }]"#);
    sandbox.json("run flow.yaml").exits(3);
    let mut console = open(&sandbox, "");
    console.sees("a review").press("a").sees("touch done # <U+202E>elif <U+001B>[2K");
    assert!(!sandbox.path("done").exists());
    console.press("\r\ry").sees("✓ succeeded");
    assert!(sandbox.path("done").exists());
}

#[test]
fn a_patch_is_composed_on_the_graph() {
    let sandbox = Sandbox::with(
        "recovery: { mode: repairable, replanner: { operator: true } }
tasks: [{ id: fetch, run: exit 1 }, { id: use, needs: fetch, run: 'true' }]",
    );
    sandbox.json("run flow.yaml").exits(3);
    let mut console = open(&sandbox, "");
    console.sees("a review").press("a").sees("Trigger").press(ENTER).sees("add task").press("js");
    console
        .sees_task("use", "superseded")
        .press("n")
        .sees("Command")
        .press("other\ttouch other\r")
        .sees_task("other", "added");
    console.press("\r\r\r").sees("Why does the plan change?").press("plan b\r").press("\ry").sees("✓ succeeded");
    assert!(sandbox.path("other").exists());
}

const RECOVERABLE: &str = "
tasks: [{ id: work, run: 'rm token', effect: idempotent }]
recovery:
  actions: { refill: { run: touch token, validate: 'true', effect: idempotent } }";

#[test]
fn an_escalation_is_recovered_by_the_action_that_the_operator_picks() {
    let sandbox = Sandbox::with(RECOVERABLE);
    sandbox.json("run flow.yaml").exits(4);
    let mut console = open(&sandbox, "");
    console.sees("T recover").press("T").sees("Escalated").press(ENTER).sees("▸ refill").press("\r\ry");
    console.sees("✓ succeeded").press("[").sees("refill: chosen by a person");
}

#[test]
fn a_policy_is_promoted_and_rolled_back_behind_a_confirmation() {
    let sandbox =
        Sandbox::with(&format!("{RECOVERABLE}\n  diagnostics: [{{ match: {{ task: work }}, action: refill }}]"));
    sandbox.json("run flow.yaml").exits(0);
    let mut console = open(&sandbox, "");
    console.press("4").sees("not ready");
    sandbox.json("run flow.yaml").exits(0);
    console.sees("P promote").press("P").sees("nothing changes until y");
    assert!(!sandbox.human("policy history").stdout.contains("v1"));
    console.press("y").sees("✓ promoted").press("B").sees("Reason").press("a mistake\ry").sees("Recovery policy v0");
    sandbox.human("policy history").says("v1").says("a mistake");
}

#[test]
fn replay_fork_and_compensate_are_on_their_keys() {
    let sandbox =
        Sandbox::with("tasks: [{ id: a, run: echo do >> log, effect: once, compensate: { run: echo undo >> log } }]");
    let run = sandbox.json("run flow.yaml").exits(0).run_id();
    let mut console = open(&sandbox, &format!("open {run}"));
    console.sees_task("a", "done").press("R").sees("y replay").press("y").sees_task("a", "done · replayed");
    console.press("o").sees_task("a", "done").press("C").press(&ENTER.repeat(3)).press("y");
    wait_until("it is undone", || sandbox.read("log") == "do\nundo\n");
    console.sees("compensation").sees("✓ succeeded").press("o").sees("› run").press("F").sees("Fork");
    console.press(&ENTER.repeat(3)).press("y").sees("› fork").sees("✓ succeeded");
    assert_eq!(sandbox.read("log"), "do\nundo\ndo\n");
}

const PAY_THEN_CHECK: &str =
    "tasks: [{ id: pay, effect: once, run: echo x >> paid }, { id: check, needs: pay, run: test -e mended }]";

#[test]
fn the_launch_form_refuses_a_job_that_is_open_and_its_key_leads_to_the_repair() {
    let sandbox = Sandbox::with(PAY_THEN_CHECK);
    let run = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.write("mended", "");
    let mut console = open(&sandbox, "open flow.yaml");
    console.sees(&format!("r  repair run {run}")).press("y").sees("it could repeat a mutation");
    console.press("r").sees("Repair flow").press("\r\r\ry").sees("✓ succeeded");
    assert_eq!((sandbox.count("paid"), run_count(&sandbox)), (1, 2));
}

#[test]
fn a_refused_commit_offers_its_next_step_on_a_key() {
    let sandbox = Sandbox::with("tasks: [{ id: a, approval: always, run: test -e mended, effect: none }]");
    let run = sandbox.json("run flow.yaml").exits(3).run_id();
    let mut console = open(&sandbox, &format!("open {run}"));
    console.sees("a review").press("s").sees("y resume");
    sandbox.json("cancel last");
    console.press("y").sees("has already ended").sees("t retry that run").press("t").sees("Retry flow");
}

#[test]
fn the_launch_form_takes_new_work_only_with_a_reason() {
    let sandbox = Sandbox::with(PAY_THEN_CHECK);
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("mended", "");
    let mut console = open(&sandbox, "open flow.yaml");
    console.sees("A new work").press("A").sees("Why is this new work?").press("\r").sees("this needs a reason");
    console.press("a second order\r").sees("--again").sees("y start").press("y").sees("✓ succeeded");
    assert_eq!(sandbox.count("paid"), 2);
}

#[test]
fn the_launch_form_lets_a_run_start_once_the_one_in_its_way_is_cancelled() {
    let sandbox = Sandbox::with("tasks: [{ id: a, approval: always, run: 'true' }]");
    sandbox.json("run flow.yaml").exits(3);
    let mut console = open(&sandbox, "open flow.yaml");
    console
        .sees("x cancel that run")
        .press("x")
        .sees("y cancel")
        .press("y")
        .sees("y start")
        .press("y")
        .sees("a review");
    assert_eq!(run_count(&sandbox), 2);
}

#[test]
fn the_repair_wizard_asks_the_probe_of_a_paused_run() {
    let sandbox = Sandbox::with("tasks: [{ id: pay, effect: once, run: exit 1, probe: test -e paid || exit 10 }]");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.edit("flow.yaml", "exit 1,", "echo x >> paid,");
    let mut console = open(&sandbox, "open last");
    console.sees("u reconcile").press("r").sees("may or may not").press("\r").sees("Going on asks the probe");
    console.press("\r").sees("not-applied").press("\r").sees("y repair").press("y").sees("✓ succeeded");
    assert_eq!(sandbox.count("paid"), 1);
}

#[test]
fn the_reconcile_wizard_offers_the_repair_when_the_file_has_changed() {
    let sandbox = Sandbox::with("tasks: [{ id: pay, effect: once, run: echo old >> sent; exit 1 }]");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.edit("flow.yaml", "echo old >> sent; exit 1", "echo new >> sent");
    let mut console = open(&sandbox, "");
    console.sees("u reconcile").press("u").sees("Reconcile pay").press("\r\rjj\rit bounced\r").sees("file has changed");
    console.press("y").sees("Repair flow").press("\r\r\ry").sees("✓ succeeded");
    assert_eq!(sandbox.read("sent"), "old\nnew\n");
}

#[test]
fn the_inbox_shows_a_run_that_a_later_one_has_overtaken() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: test -e mended }]");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("mended", "");
    let later = sandbox.json("run flow.yaml").exits(0).run_id();
    open(&sandbox, "")
        .sees(&format!("overtaken by run {later}"))
        .sees("d dismiss")
        .press("d")
        .sees("Nothing needs you");
}

#[test]
fn enter_does_not_send_again_what_could_still_land() {
    for (seconds, after_enter) in [(3600, "choose a verdict"), (0, "● Result and reason")] {
        let task = format!("id: pay, effect: once, run: kill -9 $$, probe: exit 10, settleSeconds: {seconds}");
        let sandbox = Sandbox::with(&format!("tasks: [{{ {task} }}]"));
        sandbox.json("run flow.yaml").exits(3);
        open(&sandbox, "").sees("u reconcile").press("up\r\r").sees(after_enter);
    }
}
