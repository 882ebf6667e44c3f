//! The engine: its speed beside its peers, how it scales, what it stores, and how fast it plans.

use std::process::Command;

use crate::graph::{AT_ONCE, Graph, Shape};
use crate::measure::{Cost, OMATUI, Scratch, cost_of, quantile};

const ROUNDS: usize = 5;
const RUN: &str = "run flow.yaml --output json";

/// What a run on a new ledger costs, and the bytes that it stores.
fn run(workflow: &str) -> (Cost, u64) {
    let scratch = Scratch::with("flow.yaml", workflow);
    (scratch.cost(OMATUI, RUN), scratch.stored(".omatui"))
}

fn make(graph: &Graph) -> f64 {
    Scratch::with("Makefile", &graph.makefile()).cost("make", &format!("-r -j{AT_ONCE}")).seconds
}

/// `None` if it is not on the PATH.
fn ninja(graph: &Graph) -> Option<f64> {
    Command::new("ninja").arg("--version").output().ok()?;
    Some(Scratch::with("build.ninja", &graph.ninja()).cost("ninja", &format!("-j{AT_ONCE}")).seconds)
}

/// Medians of rounds in which the contenders take turns, so that all meet the same machine.
pub fn beside_make() {
    let medians = [1_000, 10_000].map(|tasks| {
        let graph = Graph::new(Shape::Layers, tasks);
        let rounds: Vec<_> =
            (0..ROUNDS).map(|_| (run(&graph.omatui()).0.seconds, make(&graph), ninja(&graph))).collect();
        let (ours, theirs) = (quantile(rounds.iter().map(|it| it.0), 0.5), quantile(rounds.iter().map(|it| it.1), 0.5));
        println!("  {tasks:>6} tasks: omatui {ours:.2} s, make {theirs:.2} s, {:.2} times make", ours / theirs);
        if let Some(ninja) = rounds.iter().map(|it| it.2).collect::<Option<Vec<_>>>().map(|all| quantile(all, 0.5)) {
            println!("  {tasks:>6} tasks: ninja {ninja:.2} s, {:.2} times make", ninja / theirs);
        }
        ours
    });
    println!("  ten times the tasks take {:.1} times as long", medians[1] / medians[0]);
    for (what, program) in [("print nothing", "[/bin/true]"), ("print a line", "[/bin/echo, done]")] {
        let (_, stored) = run(&Graph::new(Shape::Layers, 1_000).running(program));
        println!("  tasks that {what} store {} bytes each", stored / 1_000);
    }
}

/// Its time grows by the square, so it is measured on 400 tasks.
pub fn beside_agentctl() {
    if Command::new("agentctl").arg("version").output().is_err() {
        return println!("  not measured: `cargo install agentctl-cli` puts it on the PATH");
    }
    let graph = Graph::new(Shape::Layers, 400);
    let (ours, stored) = run(&graph.omatui());
    let scratch = Scratch::with("flow.yaml", &graph.agentctl());
    let theirs = scratch.cost("agentctl", RUN).seconds;
    println!("  400 tasks: omatui {:.2} s, agentctl {theirs:.2} s, make {:.2} s", ours.seconds, make(&graph));
    println!(
        "  agentctl takes {:.0} times as long, and stores {:.1} MB to omatui's {:.1} MB",
        theirs / ours.seconds,
        scratch.stored(".agentctl") as f64 / 1e6,
        stored as f64 / 1e6
    );
}

/// Every task is a candidate for reuse, so every check is made on every task.
pub fn planning() {
    let scratch = Scratch::with("flow.yaml", &Graph::new(Shape::Layers, 10_000).omatui());
    let running = scratch.cost(OMATUI, RUN).seconds;
    let plan = "repair flow.yaml last --plan --output json";
    let planning = quantile((0..ROUNDS).map(|_| scratch.cost(OMATUI, plan).seconds), 0.5);
    println!(
        "  10,000 tasks: running {running:.2} s, planning a repair {planning:.2} s, 1/{:.1} of it",
        running / planning
    );
    let elsewhere = |_| cost_of(scratch.command(OMATUI, plan).env("ANOTHER_TERMINAL", "1")).seconds;
    let planning = quantile((0..ROUNDS).map(elsewhere), 0.5);
    println!("  with a variable that the run did not have: {planning:.2} s, 1/{:.1} of it", running / planning);
}

pub fn scaling() {
    for shape in [Shape::Layers, Shape::Fan, Shape::Chain] {
        let mut before: Option<Cost> = None;
        for tasks in [1_000, 10_000, 100_000] {
            let (cost, stored) = run(&Graph::new(shape, tasks).omatui());
            print!(
                "  {shape:?} of {tasks}: {:.2} s, {:.0} MB, {} bytes a task",
                cost.seconds,
                cost.peak_megabytes,
                stored / tasks as u64
            );
            if let Some(before) = before.replace(cost) {
                print!(
                    "; {:.1} times the time, {:.1} times the memory",
                    cost.seconds / before.seconds,
                    cost.peak_megabytes / before.peak_megabytes
                );
            }
            println!();
        }
    }
}
