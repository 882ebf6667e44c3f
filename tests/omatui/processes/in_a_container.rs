//! A ledger that is shared between PID namespaces, as between a container and its host, and one on a full disk.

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

/// Fills a small disk that has a ledger on it, to the last block, and then deletes the runs.
const FULL_DISK: &str = r#"
mkdir disk; mount -t tmpfs -o size=24m none disk; cp flow.yaml disk; cd disk
"$0" run flow.yaml; "$0" run flow.yaml
cat /dev/zero > filler || true
"$0" gc --older-than 0s --plan
cat /dev/zero >> filler || true
"$0" gc --older-than 0s
df -k --output=avail . | tail -1 > ../free
"$0" doctor; "$0" runs"#;

#[test]
#[ignore = "needs mount namespaces: run .ci/container"]
fn gc_frees_room_on_a_full_disk_whether_logs_blobs_or_the_database_have_taken_it() {
    let in_the_database = "{ id: a, foreach: { items: '${{ inputs.n }}' }, run: yes $RANDOM | head -c 8000 }";
    for task in ["{ id: a, run: yes $RANDOM | head -c 3000000 }", in_the_database] {
        let sandbox = Sandbox::with(&format!("inputs: {{ n: {:?} }}\ntasks: [{task}]", Vec::from_iter(0..80)));
        let mut host = Command::new("unshare");
        host.args(["--mount", "bash", "-ec", FULL_DISK, BINARY]).env_remove("OMATUI_DB");
        host.current_dir(sandbox.path(".")).env("XDG_STATE_HOME", sandbox.path(".state"));
        Reply::from(host.output().unwrap()).exits(0).says("Deleted 2 runs").says("No runs yet");
        assert!(sandbox.read("free").trim().parse::<u32>().unwrap() > 3000, "{task}: {}", sandbox.read("free"));
    }
}
