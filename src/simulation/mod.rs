//! The crash simulation: two careless but truthful operators, a real ledger, and an outside world that counts.
//!
//! Each seed gives a project and a night's work on it. The operators run, edit, repair, undo and delete at random,
//! while owners die before and after their commits. Everything from the verbs down to SQLite is the real thing. Only
//! the calls are not made: [`world`] answers them, and it alone judges whether something has happened twice.

mod checks;
mod night;
mod operator;
mod project;
mod world;

use std::env;

use operator::Honesty;

use crate::run::guard::faults::{self, BrokenRule, Weighed};
use crate::run::guard::{Asker, JobState, Permit, RepeatRisk, Tie};

/// What went wrong.
type Checked<T = ()> = Result<T, String>;

/// Seeds from this one on give jobs: projects that also have lists, requests, questions, waits, locks and hooks.
const FIRST_JOB: u64 = 1 << 32;

/// Goes through every other seed from `base` until half of `OMATUI_CRASH_POINTS` owners have died.
fn explore_half(base: u64) {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (wanted, first) = (number("OMATUI_CRASH_POINTS", 1_000) / 2, number("OMATUI_FIRST_SEED", 0));
    let (mut crashes, mut seed) = (0, first + base);
    while crashes < wanted {
        crashes += night::live(seed, Honesty::Truthful).unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
        seed += 2;
    }
    println!("{crashes} crash points, up to seed {seed}");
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
fn no_crash_harms_a_job_on_even_seeds() {
    explore_half(FIRST_JOB);
}

#[test]
fn no_crash_harms_a_job_on_odd_seeds() {
    explore_half(FIRST_JOB + 1);
}

/// The search starts from a seed that is known to show the fault, and goes on if a change has shuffled the seeds.
#[track_caller]
fn assert_noticed(honesty: Honesty, first_seed: u64, symptom: &str) {
    let found = (first_seed..first_seed + 2_000).find_map(|seed| Some((seed, night::live(seed, honesty).err()?)));
    let (seed, fault) = found.expect("no seed shows the fault");
    println!("seed {seed}: {fault}");
    assert!(fault.contains(symptom), "seed {seed}: {fault}");
}

const TWICE: &str = "happened twice";
const NAGGED: &str = "nothing was at stake";

#[test]
fn it_notices_doubt_that_is_taken_for_not_applied() {
    assert_noticed(Honesty::Guessing, 2, TWICE);
}

#[test]
fn it_notices_a_renamed_task_that_is_taken_for_a_new_one() {
    assert_noticed(Honesty::Waiving, 9, TWICE);
}

/// One test for each rule of the guard, which gives the opposite answer wherever the pattern matches.
macro_rules! broken_rules {
    ($($name:ident, $seed:literal, $symptom:ident: $pattern:pat,)*) => {$(
        #[test]
        fn $name() {
            let fault: BrokenRule = |it: Weighed<'_>| matches!((it.tie, it.asker, it.risk, it.permit), $pattern);
            faults::set(fault);
            assert_noticed(Honesty::Truthful, $seed, $symptom);
        }
    )*};
}

mod it_notices_a_guard_that {
    use super::Asker::*;
    use super::JobState::*;
    use super::Permit::*;
    use super::RepeatRisk::*;
    use super::Tie::*;
    use super::*;

    broken_rules! {
        does_not_wait_for_a_key, 73, TWICE: (Some(Key), _, _, Wait(_)),
        does_not_reuse_a_key, 2, TWICE: (Some(Key), _, _, Reuse(_)),
        passes_a_key_in_doubt, 73, TWICE: (Some(Key), _, _, Blocked(_)),
        lets_an_agent_repeat_a_call, 17, TWICE: (Some(SameCall), ..),
        lets_a_correction_use_a_tool_unasked, 8, TWICE: (Some(Redone), _, _, Ask(_)),
        lets_a_correction_start_a_backend, 1, TWICE: (Some(Redone), _, _, Blocked(_)),
        lets_recovery_repeat, 2, TWICE: (Some(Lineage), Recovery, _, Blocked(_)),
        lets_an_undo_repeat, 5, TWICE: (Some(Lineage), Undo, _, Blocked(_)),
        repeats_a_once_task_in_its_lineage, 1, TWICE: (Some(Lineage), _, Some(Duplicate), Blocked(_)),
        repeats_an_undeclared_task_in_its_lineage, 0, TWICE: (Some(Lineage), _, Some(Repeat), Blocked(_)),
        passes_doubt_in_a_lineage, 135, TWICE: (Some(Lineage), _, Some(Unreconciled), Blocked(_)),
        passes_doubt_in_a_job, 19, TWICE: (Some(Job { is_later: false, .. }), _, Some(Unreconciled), Blocked(_)),
        lets_again_pass_doubt, 19, TWICE: (Some(Job { is_lifted: true, .. }), _, _, Blocked(_)),
        repeats_a_once_task_of_an_open_job, 1, TWICE: (Some(Job { is_later: false, .. }), _, Some(Duplicate), Blocked(_)),
        forgets_a_later_run, 1, TWICE: (Some(Job { is_later: true, .. }), _, _, Blocked(_)),
        starts_beside_an_unfinished_run, 0, TWICE: (None, ..),
        stops_a_job_that_succeeded, 0, NAGGED: (Some(Job { state: Closed, .. }), _, _, Run(_)),
        stops_a_job_that_was_passed, 1, NAGGED: (Some(Job { state: Passed, .. }), _, Some(Duplicate), Run(_)),
        stops_a_script_that_failed, 0, NAGGED: (Some(Job { state: Open, .. }), _, Some(Repeat | Partial), Run(_)),
        ignores_again, 1, NAGGED: (Some(Job { is_lifted: true, .. }), _, Some(Duplicate), Run(_)),
        stops_what_was_undone_or_never_happened, 5, NAGGED: (Some(Lineage | Key), _, None, Run(_)),
    }
}
