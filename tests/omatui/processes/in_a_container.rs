//! A ledger that is shared between PID namespaces, as between a container and its host.

use std::process::Command;

use crate::support::{BINARY, Reply, Sandbox};

/// Gives each low pid to a bystander that leads a group. Then a run dies in a namespace within, where its command
/// has one of those pids, and is killed from outside.
const HOST: &str = r#"
set -m
while sleep 600 & [ $! -lt 300 ]; do :; done
jobs -pr > before
unshare --pid --fork --mount-proc sh -c '"$0" run flow.yaml; exit' "$0"
"$0" cancel last --kill
jobs -pr > after"#;

#[test]
#[ignore = "needs PID namespaces: run .ci/container"]
fn a_pid_from_another_namespace_is_never_killed() {
    let noted = "until test -s .omatui/ledger.db.files/runs/$OMATUI_RUN_ID/processes; do sleep 0.02; done";
    let sandbox =
        Sandbox::with(&format!("tasks: [{{ id: a, run: 'echo $$ > pid; {noted}; kill -9 $PPID; sleep 600' }}]"));
    let mut host = Command::new("unshare");
    host.args(["--pid", "--fork", "--mount-proc", "bash", "-c", HOST, BINARY]).env_remove("OMATUI_DB");
    Reply::from(host.current_dir(sandbox.path(".")).output().unwrap()).says("cancelled");
    assert!(sandbox.read("before").lines().any(|bystander| bystander == sandbox.read("pid").trim()));
    assert_eq!(sandbox.read("after"), sandbox.read("before"));
}
