//! Against a real server with two workers: whoever dies, no command runs twice.

use std::fs;
use std::process::Child;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::cluster::Cluster;
use crate::agents::team::assert_failed;
use crate::commands::awkward::{Place, every_awkward_value_arrives_or_names_its_cause};
use crate::manual::reader::Reader;
use crate::operator::{HOLD, crash, signal};
use crate::processes::secrets::assert_nowhere;
use crate::support::{Reply, wait_until};

/// A payment that notes its worker's pid and its own, and waits to be released.
fn payment(keys: &str) -> String {
    format!(
        "tasks:
  - {{ id: pay, runsOn: q, run: 'echo $PPID >> runs; echo $$ > pid; {HOLD}; echo receipt', {keys} }}
  - {{ id: mail, runsOn: q, needs: [pay], run: cat, stdin: '${{{{ tasks.pay.output.stdout }}}}' }}"
    )
}

fn held(cluster: &Cluster) -> Child {
    let owner = cluster.spawn("run flow.yaml");
    cluster.sandbox.wait_for_file("held");
    owner
}

#[track_caller]
fn assert_paid_once(cluster: &Cluster, reply: Reply) {
    assert_eq!(reply.exits(0).data()["output"]["mail"]["stdout"], "receipt\n");
    assert_eq!(cluster.sandbox.count("runs"), 1);
}

/// The position of the worker that took the payment.
fn busy_worker(cluster: &Cluster) -> usize {
    cluster.workers.iter().position(|worker| cluster.sandbox.read("runs").trim() == worker.0.id().to_string()).unwrap()
}

#[test]
#[ignore = "needs Temporal"]
fn a_secret_is_resolved_on_the_worker_and_never_travels() {
    let cluster = Cluster::with_two_workers(
        r#"tasks: [{ id: a, runsOn: q, run: 'echo "$T" | tee received; echo why >&2; exit 7', env: { T: { env: WORKER_TOKEN } } }]"#,
    );
    cluster.json("run flow.yaml").exits(4).says("exited 7: why");
    let sandbox = &cluster.sandbox;
    assert_eq!(sandbox.read("received"), "only-on-the-worker\n");
    sandbox.human("logs last a").says("[REDACTED]\nwhy\n");
    let effect = sandbox.json("effects inspect last").exits(0).data().clone();
    let worker = effect["worker"].as_str().unwrap();
    assert!(effect["queue"] == "q" && cluster.workers.iter().any(|it| worker.starts_with(&format!("{}@", it.0.id()))));
    assert_nowhere(sandbox, "only-on-the-worker");
    let history =
        ["temporal.db", "temporal.db-wal"].map(|name| fs::read(sandbox.path(name)).unwrap_or_default()).concat();
    let holds = |text: &str| memchr::memmem::find(&history, text.as_bytes()).is_some();
    assert!(holds("WORKER_TOKEN") && !holds("only-on-the-worker"));
}

#[test]
#[ignore = "needs Temporal"]
fn after_the_owners_death_resume_learns_the_true_outcome() {
    let cluster = Cluster::with_two_workers(&payment("effect: once"));
    crash(held(&cluster));
    cluster.sandbox.reconcile("last", "not-applied").refused("effect_remote");
    // A second owner dies too, while the command is still running.
    let second = cluster.spawn("resume last");
    cluster.sandbox.wait_for("last", "running");
    crash(second);
    cluster.sandbox.release();
    cluster.sandbox.wait_until_gone("pid");
    assert_paid_once(&cluster, cluster.json("resume last"));
}

#[test]
#[ignore = "needs Temporal"]
fn a_lost_workers_command_is_uncertain_and_goes_to_no_other() {
    let mut cluster = Cluster::with_two_workers(&payment("effect: idempotent, retry: { maxAttempts: 3 }"));
    let owner = cluster.command("run flow.yaml").env("OMATUI_WORKER_LOST_SECONDS", "8").spawn().unwrap();
    cluster.sandbox.wait_for_file("held");
    let lost = cluster.workers.remove(busy_worker(&cluster)).0.id();
    Reply::of(owner).exits(3);
    cluster.json("effects inspect last").says(&format!("lost contact with {lost}@"));
    cluster.json("resume last").exits(3);

    cluster.sandbox.release();
    cluster.sandbox.write("result.json", r#"{"exitCode": 0, "stdout": "receipt\n", "stderr": ""}"#);
    cluster.sandbox.reconcile("last", "applied --result-file result.json").exits(0);
    assert_paid_once(&cluster, cluster.json("resume last"));
}

#[test]
#[ignore = "needs Temporal"]
fn a_command_that_ends_while_the_server_is_dead_is_not_lost() {
    let mut cluster = Cluster::with_two_workers(&payment("effect: once"));
    let owner = held(&cluster);
    cluster.server = None;
    cluster.sandbox.release();
    wait_until("the owner notices", || cluster.sandbox.human("logs last pay").stdout.contains("waiting for Temporal"));
    cluster.start_server();
    assert_paid_once(&cluster, Reply::of(owner));
}

#[test]
#[ignore = "needs Temporal"]
fn an_outage_that_outlasts_the_heartbeats_does_not_kill_the_command() {
    let mut cluster = Cluster::with_two_workers(&payment("effect: once"));
    let owner = cluster.command("run flow.yaml").env("OMATUI_WORKER_LOST_SECONDS", "3").spawn().unwrap();
    cluster.sandbox.wait_for_file("held");
    let since = Instant::now();
    cluster.server = None;
    wait_until("the heartbeats are overdue", || since.elapsed() > Duration::from_secs(10));
    cluster.start_server();
    Reply::of(owner).exits(3);
    cluster.sandbox.release();
    wait_until("the worker has seen it to its end", || {
        (0..2).any(|it| cluster.sandbox.read(&format!("worker-{it}.log")).contains("pay succeeded"))
    });
}

#[test]
#[ignore = "needs Temporal"]
fn an_id_that_the_server_has_forgotten_is_uncertain() {
    let mut cluster = Cluster::with_two_workers(&payment("effect: once"));
    crash(held(&cluster));
    cluster.server = None;
    for name in ["temporal.db", "temporal.db-wal", "temporal.db-shm", "temporal.db-journal"] {
        let _ = fs::remove_file(cluster.sandbox.path(name));
    }
    let owner = cluster.spawn("resume last");
    cluster.start_server();
    Reply::of(owner).exits(3);
    cluster.json("effects inspect last").says("forgotten");
    assert_eq!(cluster.sandbox.count("runs"), 1);
}

#[test]
#[ignore = "needs Temporal"]
fn a_kill_reaches_the_command_with_or_without_an_owner() {
    let cluster = Cluster::with_two_workers(&payment("effect: once"));
    let owner = held(&cluster);
    cluster.json("cancel last --kill");
    Reply::of(owner).exits(130);
    cluster.sandbox.wait_until_gone("pid");
    cluster.json("effects inspect last").says("killed while it was running").says("uncertain");

    cluster.sandbox.release();
    cluster.json("run flow.yaml").refused("unreconciled_effect");
    cluster.sandbox.reconcile("last", "not-applied").exits(0);
    crash(held(&cluster));
    cluster.json("cancel last --kill");
    cluster.sandbox.wait_until_gone("pid");
}

#[test]
#[ignore = "needs Temporal"]
fn a_command_that_is_killed_in_its_queue_never_starts() {
    let mut cluster = Cluster::idle("tasks: [{ id: pay, runsOn: q, run: echo >> runs, effect: once }]");
    cluster.start_server();
    let owner = cluster.spawn("run flow.yaml");
    wait_until("it says why it waits", || cluster.sandbox.human("logs last pay").stdout.contains("free worker"));
    cluster.json("cancel last --kill");
    Reply::of(owner).exits(130);
    cluster.start_worker(1);
    cluster.json("retry last").exits(0);
    assert_eq!(cluster.sandbox.count("runs"), 1);
}

#[test]
#[ignore = "needs Temporal"]
fn a_worker_that_is_told_to_stop_first_finishes_its_command() {
    let mut cluster = Cluster::with_two_workers(&payment("effect: once"));
    let owner = held(&cluster);
    let busy = busy_worker(&cluster);
    signal(&cluster.workers[busy].0, Signal::TERM);
    wait_until("it has heard", || cluster.sandbox.read(&format!("worker-{busy}.log")).contains("finishing"));
    cluster.sandbox.release();
    assert_paid_once(&cluster, Reply::of(owner));
    assert!(cluster.workers[busy].0.wait().unwrap().success());
}

#[test]
#[ignore = "needs Temporal"]
fn output_is_whole_up_to_its_limit_and_a_timeout_is_kept_by_the_worker() {
    let cluster = Cluster::with_two_workers(
        r#"tasks:
  - { id: long, runsOn: q, run: seq 400000; seq 100000 >&2 }
  - { id: keep, needs: long, uses: builtin.write, with: { path: out, content: "${{ tasks.long.output.stdout }}" } }
  - { id: loud, runsOn: q, run: yes | head -c 33554433 }
  - { id: latin, runsOn: q, run: printf 'caf\351' }
  - { id: a, needs: loud, run: [echo, "${{ tasks.loud.output.stdout }}"] }
  - { id: b, needs: latin, run: [echo, "${{ tasks.latin.output.stdout }}"] }
  - { id: slow, runsOn: q, run: sleep 60, effect: none, timeoutSeconds: 0.2 }"#,
    );
    let sandbox = &cluster.sandbox;
    cluster.json("run flow.yaml").exits(4);
    assert_eq!(sandbox.count("out"), 400_000);
    assert_eq!(sandbox.task("last", "long")["output"]["stderr"].as_str().unwrap().lines().count(), 100_000);
    assert_eq!(sandbox.command("logs last latin").output().unwrap().stdout, b"caf\xe9");
    sandbox.human("logs last loud").says("only 131072 of 33554433 bytes");
    assert_failed(sandbox, "a", "template", "33554433 bytes");
    assert_failed(sandbox, "b", "template", "not UTF-8");
    assert_failed(sandbox, "slow", "timeout", "timed out after 0.2 s");
}

#[test]
#[ignore = "needs Temporal"]
fn a_worker_runs_a_command_as_its_owner_would() {
    let cluster = Cluster::with_two_workers(
        r##"env: { WHO: all }
envFile: .env
tasks:
  - { id: pipe, runsOn: q, run: yes | head -1; sh -c 'exit 2' | gzip > dump.gz }
  - { id: python, runsOn: q, run: "#!/usr/bin/env python3\nimport os\nprint(os.environ['WHO'], input())", stdin: fed }
  - { id: sh, runsOn: q, shell: sh, run: echo $0 $SHORT > /dev/stdout; printenv PWD }
  - { id: tty, runsOn: q, run: read x < /dev/tty }
  - { id: a, runsOn: q, run: echo $LONG | base64 }
  - { id: b, needs: a, run: [echo, "${{ tasks.a.output.stdout }}"] }
  - { id: ours, runsOn: q, run: cat ours }
  - { id: local, run: "true", env: { KEY: { env: OWNER_KEY } } }"##,
    );
    let sandbox = &cluster.sandbox;
    sandbox.write(".env", "SHORT=eu\nLONG=from-the-env-file");
    sandbox.write("ours", "only-the-owner-knows");
    Reply::from(cluster.command("run flow.yaml").env("OWNER_KEY", "only-the-owner-knows").output().unwrap()).exits(4);
    let printed = ["python", "sh"].map(|task| sandbox.task("last", task)["output"]["stdout"].clone());
    assert_eq!(
        printed,
        ["all fed\n".to_owned(), format!("sh eu\n{}\n", sandbox.path(".").canonicalize().unwrap().display())]
    );
    assert_failed(sandbox, "pipe", "exit", "exited 2");
    assert_failed(sandbox, "tty", "exit", "asked for a terminal");
    assert_failed(sandbox, "b", "template", "held a secret from LONG in .env");
    assert_nowhere(sandbox, "ZnJvbS10aGUtZW52");
    assert_nowhere(sandbox, "only-the-owner-knows");
}

#[test]
#[ignore = "needs Temporal"]
fn every_awkward_value_arrives_on_a_worker_and_comes_back() {
    let cluster = Cluster::with_two_workers("");
    let place = Place { sandbox: &cluster.sandbox, queue: Some("q"), run: &|line| cluster.json(line) };
    every_awkward_value_arrives_or_names_its_cause(&place, 1, 2);
}

#[test]
#[ignore = "needs Temporal"]
fn term_reaches_a_remote_command_that_changes_nothing_and_a_remote_clean_up_runs() {
    let cluster = Cluster::with_two_workers(&format!(
        "tasks:
  - {{ id: look, runsOn: q, run: '{HOLD}', effect: none }}
  - {{ id: down, needs: look, trigger: always, runsOn: q, run: touch down }}"
    ));
    let owner = held(&cluster);
    signal(&owner, Signal::TERM);
    Reply::of(owner).exits(130);
    assert!(cluster.sandbox.path("down").exists());
}

#[test]
#[ignore = "needs Temporal"]
fn a_server_that_is_absent_or_refuses_is_a_plain_failure() {
    let mut cluster = Cluster::idle(&payment("effect: once"));
    cluster.json("run flow.yaml").exits(4).says("cannot reach Temporal");
    cluster.json("worker --queue q").says("cannot reach Temporal");
    cluster.start_server();
    let refused = cluster.command("retry last").env("TEMPORAL_NAMESPACE", "absent").output().unwrap();
    Reply::from(refused).exits(4).says("Temporal refused");
}

#[test]
#[ignore = "needs Temporal: run .ci/temporal"]
fn the_manuals_page_goes_as_it_says() {
    let mut cluster = Cluster::idle("");
    cluster.start_server();
    let reader =
        Reader::follow("remote", &[("TEMPORAL_ADDRESS", &cluster.address()), ("DATASET_TOKEN", "not-a-real-token")]);
    reader.run("omatui logs last train").exits(0).says("trained");
}
