//! The guard: what its check costs on a ledger with a long history, beside one with none.

use std::fs;

use crate::measure::{OMATUI, Scratch, quantile};

const TASKS: usize = 1_000;
const EARLIER_RUNS: usize = 100;
const ROUNDS: usize = 31;

/// Every task is `once`. One in five has a business key, which is new each day; the rest are the same job in every run.
fn workflow(first: &str) -> String {
    let task = |n: usize| {
        let guard = if n.is_multiple_of(5) { "oncePer: '${{ inputs.day }}'" } else { "effect: once" };
        format!("  - {{ id: t{n}, needs: [first], run: [/bin/true], {guard} }}\n")
    };
    let tasks: String = (0..TASKS).map(task).collect();
    format!(
        "inputs: {{ day: 0 }}\noutputs: {{}}\ntasks:\n  - {{ id: first, run: [/bin/true], effect: none, {first} }}\n{tasks}"
    )
}

fn run(scratch: &Scratch, day: usize) -> f64 {
    scratch.cost(OMATUI, &format!("run flow.yaml --input day={day}")).seconds
}

pub fn long_history() {
    let new = || Scratch::with("flow.yaml", &workflow(""));
    let (empty, full) = (new(), new());
    (0..EARLIER_RUNS).for_each(|day| _ = run(&full, day));
    let rounds: Vec<_> = (0..5).map(|round| (run(&new(), 0), run(&full, EARLIER_RUNS + round))).collect();
    report("a whole run, which asks again for each effect", &rounds);

    // With a paused run in the way, `run` asks the guard about every task, and then exits.
    for scratch in [&empty, &full] {
        fs::write(scratch.path().join("flow.yaml"), workflow("approval: always")).unwrap();
        scratch.seconds_to_exit("run flow.yaml", 3);
    }
    let refusal = |scratch: &Scratch| scratch.seconds_to_exit("run flow.yaml", 3);
    let rounds: Vec<_> =
        (0..ROUNDS).map(|_| (refusal(&empty), refusal(&full), empty.seconds_to_exit("check flow.yaml", 0))).collect();
    report("a refused run", &rounds.iter().map(|it| (it.0, it.1)).collect::<Vec<_>>());
    report(
        "the same, less reading the workflow",
        &rounds.iter().map(|it| (it.0 - it.2, it.1 - it.2)).collect::<Vec<_>>(),
    );
}

fn report(what: &str, rounds: &[(f64, f64)]) {
    let (empty, full) = (quantile(rounds.iter().map(|it| it.0), 0.5), quantile(rounds.iter().map(|it| it.1), 0.5));
    let (millis, earlier) = ([empty * 1e3, full * 1e3], TASKS * EARLIER_RUNS);
    println!(
        "  {what}: {:.1} ms after no mutation, {:.1} ms after {earlier}, {:.2} times as long",
        millis[0],
        millis[1],
        full / empty
    );
}
