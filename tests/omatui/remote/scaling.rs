//! A benchmark, kept here because it needs the tests' cluster: how throughput grows with the number of workers.
//!
//! `.ci/temporal scaling` prints it. It asserts only that every step ran once.

use std::time::Instant;

use super::cluster::Cluster;

const SLOTS: usize = 4;

fn workflow(steps: usize, script: &str) -> String {
    let step = |number| format!("  - {{ id: t{number}, runsOn: q, run: '{script}; echo >> runs' }}\n");
    format!("runtime: {{ maxConcurrency: 32 }}\noutputs: {{}}\ntasks:\n{}", (0..steps).map(step).collect::<String>())
}

/// Steps a second.
fn throughput(cluster: &Cluster, steps: usize, workflow: &str) -> f64 {
    cluster.sandbox.write("flow.yaml", workflow);
    cluster.sandbox.write("runs", "");
    let start = Instant::now();
    cluster.json("run flow.yaml").exits(0);
    let seconds = start.elapsed().as_secs_f64();
    assert_eq!(cluster.sandbox.count("runs"), steps);
    steps as f64 / seconds
}

#[test]
#[ignore = "a benchmark, which needs Temporal"]
fn throughput_from_one_worker_to_four() {
    let mut cluster = Cluster::idle("");
    cluster.start_server();
    let mut alone = None;
    for workers in 1..=4 {
        cluster.start_worker(SLOTS);
        let rate = throughput(&cluster, 96, &workflow(96, "sleep 1"));
        println!("{workers} workers of {SLOTS} slots: {rate:.1} steps/s, {:.2}x", rate / *alone.get_or_insert(rate));
    }
    let empty = workflow(500, "true");
    println!("empty steps on those workers: {:.0} steps/s", throughput(&cluster, 500, &empty));
    println!("the same with no `runsOn`: {:.0} steps/s", throughput(&cluster, 500, &empty.replace("runsOn: q, ", "")));
}
