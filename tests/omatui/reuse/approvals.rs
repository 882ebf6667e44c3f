//! A yes stands only for what was there when it was asked for.

use super::helpers::REPAIR;
use crate::agents::team::{answer, waiting};
use crate::repair::helpers::mend;
use crate::support::Sandbox;

#[test]
fn an_approval_is_asked_for_again_when_a_file_that_the_command_names_changes() {
    for (head, keys) in [("", "approval: always"), ("policy: { approval: always }", "effect: once")] {
        for (file, text) in [("go.sh", "echo edited > ran"), ("plan/steps", "edited")] {
            let sandbox = Sandbox::with(&format!("{head}\ntasks: [{{ id: go, run: sh go.sh plan, {keys} }}]"));
            sandbox.shell("echo 'cat plan/* > ran' > go.sh; mkdir plan; echo first > plan/steps").exits(0);
            sandbox.json("run flow.yaml").exits(3);
            answer(&sandbox, "approve");
            sandbox.write(file, text);
            sandbox.json("resume last").exits(3);
            sandbox.human("approvals list last").says("It was approved before");
            assert!(!sandbox.path("ran").exists());
            answer(&sandbox, "approve");
            sandbox.write("unnamed", "");
            sandbox.json("resume last").exits(0);
            assert_eq!(sandbox.read("ran").trim(), "edited");
        }
    }
}

#[test]
fn a_retry_asks_again_only_if_the_script_has_changed() {
    let sandbox =
        Sandbox::with("tasks: [{ id: go, run: sh go.sh state, approval: always, retry: { maxAttempts: 3 } }]");
    sandbox.write("go.sh", "echo >> $1; [ $(wc -l < $1) = 1 ] || echo true > go.sh; exit 1");
    sandbox.write("state", "");
    sandbox.json("run flow.yaml").exits(3);
    answer(&sandbox, "approve");
    sandbox.json("resume last").exits(3);
    assert_eq!(sandbox.count("state"), 2);
    answer(&sandbox, "approve");
    sandbox.json("resume last").exits(0);
}

fn past_the_gate(between: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!(
        "inputs: {{ to: eu }}
tasks:
  - {{ id: go, run: 'true', effect: none, approval: always }}
  - {{ id: drain, needs: go, run: {between} }}
  - {{ id: deploy, needs: go, run: true && sh deploy.sh, env: {{ TO: '${{{{ inputs.to }}}}' }} }}"
    ));
    sandbox.write("deploy.sh", "test -e mended");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.shell("omatui approvals approve last; omatui resume last").exits(4);
    mend(&sandbox);
    sandbox
}

#[test]
fn a_go_ahead_is_asked_for_again_when_a_task_behind_it_has_changed() {
    past_the_gate("test -e mended").json(REPAIR).exits(0);
    for (edit, flags) in
        [("sed -i 's/deploy.sh/& --force/' flow.yaml", ""), ("echo true > deploy.sh", ""), ("true", "--input to=us")]
    {
        let sandbox = past_the_gate("test -e mended");
        sandbox.shell(edit).exits(0);
        assert_eq!(sandbox.json(&format!("{REPAIR} {flags}")).exits(3).data()["state"], "paused");
        assert_eq!(waiting(&sandbox)[0]["taskId"], "go");
    }
}

#[test]
fn the_changed_task_asks_itself_where_other_work_behind_the_go_ahead_is_done() {
    let sandbox = past_the_gate("echo >> drained");
    sandbox.write("deploy.sh", "true");
    assert_eq!(sandbox.json(REPAIR).exits(3).data()["state"], "paused");
    sandbox.shell("omatui approvals reject last; omatui resume last").exits(4);
    assert_eq!(sandbox.json("retry last").exits(3).data()["state"], "paused");
    assert_eq!(answer(&sandbox, "approve")["taskId"], "deploy");
    sandbox.json("resume last").exits(0);
    assert_eq!(sandbox.count("drained"), 1);
}

#[test]
fn a_change_that_reaches_a_task_through_a_computed_value_counts_for_its_go_ahead() {
    let sandbox = Sandbox::with(
        "tasks:
  - { id: go, run: 'true', effect: none, approval: always }
  - { id: to, uses: builtin.assign, with: { it: staging } }
  - { id: deploy, needs: [go, to], run: [test, '${{ tasks.to.output.output.it }}', '=', prod] }",
    );
    sandbox.shell("omatui run flow.yaml || omatui approvals approve last; omatui resume last").exits(4);
    sandbox.edit("flow.yaml", "staging", "prod");
    assert_eq!(sandbox.json(&format!("{REPAIR} --restart-successful")).exits(3).data()["state"], "paused");
}

#[test]
fn a_yes_covers_the_scripts_behind_a_go_ahead_and_the_whole_folder_that_a_command_names() {
    for tasks in [
        "{ id: go, run: 'true', effect: none, approval: always }, { id: deploy, needs: go, run: sh deploy.sh }",
        "{ id: go, run: ls ., approval: always }",
    ] {
        let sandbox = Sandbox::with(&format!("tasks: [{tasks}]"));
        sandbox.write("deploy.sh", "true");
        sandbox
            .shell("omatui run flow.yaml || omatui approvals approve last; echo : > deploy.sh; omatui resume last")
            .exits(3);
        sandbox.shell("omatui approvals approve last-a2; omatui resume last > out.log").exits(0);
    }
}

#[test]
fn a_file_that_the_script_names_is_covered_too_but_one_that_keeps_changing_asks_only_once_more() {
    let sandbox = Sandbox::with("tasks: [{ id: go, run: sh go.sh, approval: always }]");
    sandbox.shell("echo '. ./.env' > go.sh; echo TO=staging > .env; omatui run flow.yaml").exits(3);
    let again = "omatui approvals approve last; echo TO=prod >> .env; omatui resume last";
    sandbox.shell(again).exits(3).says("though .env has changed");
    sandbox.shell(&again.replace("approve last", "approve last-a2")).exits(0);
}
