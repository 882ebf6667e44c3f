//! Whole nights in a moment, on a real ledger, by a clock that is handed in.

use std::path::PathBuf;
use std::{fs, thread};

use tempfile::TempDir;

use super::*;
use crate::engine::Signals;
use crate::ops::{News, Scheduler, Stopping};

const ENDS: &str = "{ id: a, uses: builtin.assign }";
const PAUSES: &str = "{ id: a, uses: ask, with: { message: Go? } }";

struct Site {
    folder: TempDir,
    store: Store,
}

fn at(time: &str) -> Time {
    time.parse::<jiff::Timestamp>().unwrap().into()
}

impl Site {
    /// A scheduler first sees the schedule at `since`.
    fn new(schedule: &str, task: &str, since: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let site = Self { store: Self::store_in(folder.path()), folder };
        site.write(schedule, task);
        assert_eq!(site.look(since), [""; 0]);
        site
    }

    fn store_in(folder: &Path) -> Store {
        Store::locate(Some(folder.join("ledger.db")), None, Some("tester".to_owned())).without_state_folder()
    }

    fn file(&self) -> PathBuf {
        self.folder.path().join("flow.yaml")
    }

    fn write(&self, schedule: &str, task: &str) {
        let text = format!("schedule: {{ {schedule} }}\nhooks: {{ failed: {{ run: page }} }}\ntasks: [{task}]");
        fs::write(self.file(), text).unwrap();
    }

    fn look(&self, now: &str) -> Vec<String> {
        look(&self.store, &self.file(), at(now))
    }

    /// Looks every quarter of an hour, for some days.
    fn watch(&self, from: &str, days: u64) -> Vec<String> {
        (0..days * 96).flat_map(|quarter| look(&self.store, &self.file(), at(from).after(quarter * 900_000))).collect()
    }

    /// What the `failed` hook is owed.
    fn alerts(&self) -> Vec<Occasion> {
        let ledger = self.store.ledger().unwrap();
        let due = ledger.alerts_due(Time(i64::MAX as _)).unwrap();
        due.iter().map(|id| ledger.undelivered(id).unwrap().unwrap().alert.occasion).collect()
    }

    fn cancel_last(&self) {
        let run = self.store.cancel(&self.store.find_run("last").unwrap(), Stopping::Drain, None).unwrap();
        drive(&self.store, run.unwrap());
    }
}

/// Runs all that may run, and says what became of each slot.
fn look(store: &Store, file: &Path, now: Time) -> Vec<String> {
    let Looked { passed_over, started, .. } = store.look_at_schedule(file, now).unwrap();
    let passed =
        passed_over.iter().map(|SlotRecord { slots, .. }| format!("{} {} x{}", slots.state, slots.first, slots.count));
    let mut news = Vec::from_iter(passed);
    if let Some(run) = started {
        news.push(format!("ran {}", run.state().header.slot.unwrap()));
        drive(store, run);
        news.extend(look(store, file, now));
    }
    news
}

/// With no hooks, which a test of the library cannot start.
fn drive(store: &Store, run: Owned) {
    let (state, _lock) = run.into_parts();
    let adopted = state.has_had_owner().then(|| crate::run::Input::Adopted { actor: "tester".to_owned() });
    let owner = crate::engine::Owner::new(store.ledger().unwrap(), state, store.registry(), "tester", Signals::Ignore);
    owner.unwrap().drive(adopted, &mut |_, _| {}).unwrap();
}

const NIGHTLY: &str = "cron: 30 2 * * *, timezone: Europe/Berlin";
const HOURLY: &str = "cron: 0 * * * *, timezone: UTC";

#[test]
fn a_time_that_the_clocks_skip_runs_at_the_end_of_the_gap() {
    let site = Site::new(NIGHTLY, ENDS, "2026-03-28T00:00Z");
    let nights = ["ran 2026-03-28T01:30:00Z", "ran 2026-03-29T01:00:00Z", "ran 2026-03-30T00:30:00Z"];
    assert_eq!(site.watch("2026-03-28T00:00Z", 3), nights);
}

#[test]
fn a_time_that_the_clocks_repeat_runs_once() {
    let site = Site::new(NIGHTLY, ENDS, "2026-10-24T00:00Z");
    let nights = ["ran 2026-10-24T00:30:00Z", "ran 2026-10-25T00:30:00Z", "ran 2026-10-26T01:30:00Z"];
    assert_eq!(site.watch("2026-10-24T00:00Z", 3), nights);
}

#[test]
fn an_hourly_schedule_runs_each_hour_of_both_nights() {
    for midnight in ["2026-03-28T23:00Z", "2026-10-24T22:00Z"] {
        let site = Site::new("cron: 15 * * * *, timezone: Europe/Berlin", ENDS, midnight);
        let hours = (0..24).map(|hour| format!("ran {}", at(midnight).after(hour * 3_600_000 + 900_000)));
        assert_eq!(site.watch(midnight, 1), Vec::from_iter(hours));
    }
}

#[test]
fn after_downtime_the_slots_that_catch_up_are_those_asked_for_and_the_rest_are_told_as_missed() {
    let ran = |hour| format!("ran 2026-05-01T0{hour}:00:00Z");
    let missed = |count| format!("missed 2026-05-01T01:00:00Z x{count}");
    for (keys, news) in [
        ("", vec![missed(2), ran(3)]),
        (", catchUp: none", vec![missed(3)]),
        (", catchUp: all", vec![ran(1), ran(2), ran(3)]),
        (", catchUp: none, graceSeconds: 1800", vec![missed(2), ran(3)]),
    ] {
        let site = Site::new(&format!("{HOURLY}{keys}"), ENDS, "2026-05-01T00:30Z");
        assert_eq!(site.look("2026-05-01T03:20Z"), news);
        assert_eq!(site.alerts(), Vec::from_iter(news[0].starts_with("missed").then_some(Occasion::Missed)));
        assert_eq!(site.look("2026-05-01T04:00Z"), [ran(4)]);
    }
}

#[test]
fn a_slot_is_skipped_and_told_while_an_earlier_one_is_unfinished() {
    let site = Site::new(HOURLY, PAUSES, "2026-05-01T00:30Z");
    assert_eq!(site.look("2026-05-01T01:00Z"), ["ran 2026-05-01T01:00:00Z"]);
    assert_eq!(site.look("2026-05-01T02:00Z"), ["skipped 2026-05-01T02:00:00Z x1"]);
    assert_eq!(site.alerts(), [Occasion::Skipped]);
    site.cancel_last();
    assert_eq!(site.look("2026-05-01T02:01Z"), [""; 0]);
    assert_eq!(site.look("2026-05-01T03:00Z"), ["ran 2026-05-01T03:00:00Z"]);
}

#[test]
fn a_queued_slot_runs_when_the_earlier_one_has_finished_however_late() {
    let site = Site::new(&format!("{HOURLY}, overlap: queue"), PAUSES, "2026-05-01T00:30Z");
    assert_eq!(site.watch("2026-05-01T01:00Z", 1), ["ran 2026-05-01T01:00:00Z"]);
    site.cancel_last();
    assert_eq!(site.look("2026-05-02T00:50Z"), ["ran 2026-05-01T02:00:00Z"]);
}

#[test]
fn a_scheduler_that_dies_as_it_starts_a_run_does_not_start_the_slot_again() {
    let site = Site::new(HOURLY, ENDS, "2026-05-01T00:30Z");
    assert!(site.store.look_at_schedule(&site.file(), at("2026-05-01T01:00Z")).unwrap().started.is_some());
    assert_eq!(site.look("2026-05-01T01:01Z"), [""; 0]);
}

#[test]
fn a_clock_that_is_set_back_runs_nothing_twice() {
    let site = Site::new(HOURLY, ENDS, "2026-05-01T00:30Z");
    assert_eq!(site.look("2026-05-01T01:00Z").len(), 1);
    assert_eq!([site.look("2026-05-01T00:40Z"), site.look("2026-05-01T01:00Z")].concat(), [""; 0]);
}

#[test]
fn a_clock_that_was_ahead_holds_up_no_slot_once_it_is_right_again() {
    let site = Site::new(HOURLY, ENDS, "2026-05-01T00:30Z");
    assert_eq!(site.look("2026-05-01T01:00Z"), ["ran 2026-05-01T01:00:00Z"]);
    assert_eq!(site.look("2026-05-01T05:30Z"), ["missed 2026-05-01T02:00:00Z x3", "ran 2026-05-01T05:00:00Z"]);
    assert_eq!(site.look("2026-05-01T08:30Z"), ["missed 2026-05-01T06:00:00Z x2", "ran 2026-05-01T08:00:00Z"]);
    let next = site.store.look_at_schedule(&site.file(), at("2026-05-01T00:40Z")).unwrap().next;
    assert_eq!(next, Some(at("2026-05-01T02:00Z")));
    assert_eq!(site.look("2026-05-01T02:00Z"), ["ran 2026-05-01T02:00:00Z"]);
    assert_eq!(site.look("2026-05-01T06:30Z"), ["missed 2026-05-01T03:00:00Z x2", "ran 2026-05-01T06:00:00Z"]);
}

#[test]
fn a_running_scheduler_looks_again_when_the_clock_goes_back() {
    let site = Site::new(&format!("{HOURLY}, catchUp: none"), ENDS, "2026-05-01T00:30Z");
    // A test of the library can start no hook.
    let text = format!("schedule: {{ {HOURLY}, catchUp: none }}\ntasks: [{ENDS}]");
    fs::write(site.file(), text).unwrap();
    let mut scheduler = Scheduler::new(&site.store, vec![site.file()]);
    let mut missed = |now: &str| {
        let news = scheduler.tick(at(now)).into_iter();
        news.map(|it| if let News::PassedOver { record, .. } = it { record.slots.count } else { 0 }).sum::<u64>()
    };
    assert_eq!(["05:30", "00:40", "02:30"].map(|time| missed(&format!("2026-05-01T{time}Z"))), [5, 0, 2]);
}

#[test]
fn two_schedulers_run_each_slot_once_between_them() {
    let site = Site::new(&format!("{HOURLY}, overlap: queue, catchUp: all"), ENDS, "2026-05-01T00:30Z");
    let (folder, file) = (site.folder.path(), &site.file());
    let hours = || (0..24).map(|hour| at("2026-05-01T01:00Z").after(hour * 3_600_000));
    let scheduler = || {
        let store = Site::store_in(folder);
        Vec::from_iter(hours().flat_map(|now| look(&store, file, now)))
    };
    let mut news =
        thread::scope(|scope| [scope.spawn(scheduler), scope.spawn(scheduler)].map(|it| it.join().unwrap())).concat();
    news.extend(site.look("2026-05-02T00:01Z"));
    news.sort();
    assert_eq!(news, Vec::from_iter(hours().map(|slot| format!("ran {slot}"))));
}

#[test]
fn new_times_begin_when_they_are_seen() {
    let site = Site::new("cron: 0 23 * * *, timezone: UTC", ENDS, "2026-05-01T00:30Z");
    site.write(HOURLY, ENDS);
    assert_eq!(site.look("2026-05-01T09:30Z"), [""; 0]);
    assert_eq!(site.look("2026-05-01T10:00Z"), ["ran 2026-05-01T10:00:00Z"]);
}

#[test]
fn the_slots_of_a_file_that_has_been_broken_are_told_as_refused() {
    let site = Site::new(HOURLY, ENDS, "2026-05-01T00:30Z");
    site.write(HOURLY, "{ id: a");
    assert_eq!(site.look("2026-05-01T01:00Z"), ["refused 2026-05-01T01:00:00Z x1"]);
    assert_eq!(site.alerts(), [Occasion::Refused]);
    site.write(HOURLY, ENDS);
    assert_eq!(site.look("2026-05-01T02:00Z"), ["ran 2026-05-01T02:00:00Z"]);
}

#[test]
fn the_queue_of_a_schedule_that_is_taken_away_is_told_as_refused() {
    let site = Site::new(&format!("{HOURLY}, overlap: queue"), PAUSES, "2026-05-01T00:30Z");
    assert_eq!([site.look("2026-05-01T01:00Z"), site.look("2026-05-01T02:00Z")].concat(), ["ran 2026-05-01T01:00:00Z"]);
    fs::write(site.file(), format!("hooks: {{ failed: {{ run: page }} }}\ntasks: [{PAUSES}]")).unwrap();
    assert_eq!(site.look("2026-05-01T02:01Z"), ["refused 2026-05-01T02:00:00Z x1"]);
    assert_eq!(site.alerts(), [Occasion::Refused]);
}
