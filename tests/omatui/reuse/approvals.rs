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
    assert_eq!(answer(&sandbox, "approve")["taskId"], "deploy");
    sandbox.json("resume last").exits(0);
    assert_eq!(sandbox.count("drained"), 1);
}
