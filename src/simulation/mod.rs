//! The crash simulation: the promises of the pure core, held against random graphs that crash at every commit.
//!
//! Each seed gives a workflow and one way for it to run. At every commit of that run the whole simulation is copied,
//! the copy's owner dies, and an operator recovers it with truthful verdicts, through further crashes, cancels and
//! repairs. The outside world counts what really happens to it.

mod checks;
mod operator;
mod sim;
mod workflows;
mod world;

use sim::{Guard, Sim};

/// Crashes the run of one seed at every commit, and counts the crash points.
fn explore(seed: u64, guard: Guard) -> Result<usize, String> {
    let mut sim = Sim::new(seed, guard);
    let mut points = 0;
    let mut crash_here = |sim: &Sim| {
        points += 1;
        let mut copy = sim.fork(points as u64);
        copy.crash()
            .and_then(|()| operator::see_through(&mut copy))
            .map_err(|broken| format!("seed {seed}, crash {points}: {broken}"))
    };
    while !sim.state().status.is_finished() {
        if sim.is_running() {
            // A crash before a commit leaves the same ledger as one after the actions of the commit before.
            let actions = sim.commit()?;
            crash_here(&sim)?;
            sim.act(actions)?;
        } else {
            operator::attend(&mut sim)?;
        }
        crash_here(&sim)?;
    }
    checks::stored_form(&sim)?;
    Ok(points)
}

/// Two halves, so that they run side by side.
fn explore_half(first_seed: u64) {
    let (mut points, mut seeds) = (0, (first_seed..).step_by(2));
    while points < 5_000 {
        points += explore(seeds.next().unwrap(), Guard::On).unwrap();
    }
}

#[test]
fn no_crash_repeats_a_mutation_or_loses_a_result_on_even_seeds() {
    explore_half(0);
}

#[test]
fn no_crash_repeats_a_mutation_or_loses_a_result_on_odd_seeds() {
    explore_half(1);
}

#[test]
fn the_simulation_fails_when_the_guard_is_taken_out() {
    let broken = (0..100).find_map(|seed| explore(seed, Guard::TakenOut).err()).expect("no seed found the fault");
    assert!(broken.contains("happened twice"), "{broken}");
}

#[test]
fn the_simulation_fails_when_doubt_is_taken_for_not_applied() {
    let broken = (0..100).find_map(|seed| explore(seed, Guard::Guessing).err()).expect("no seed found the fault");
    assert!(broken.contains("happened twice"), "{broken}");
}
