//! What runs now, what runs next, and how each workflow has fared.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::error::{Error, Result};
use super::store::Store;
use crate::ledger::{SlotRecord, Summary};
use crate::run::slots::SlotState;
use crate::run::{RunId, RunKind, RunStatus, Time};
use crate::workflow::calendar::Timetable;
use crate::workflow::real_path;

/// How many of a workflow's runs its record is made from.
const RECENT_RUNS: usize = 20;
/// A scheduler that lives has decided about a slot by this long after it, even if cron starts it once a minute.
const OVERDUE_MILLIS: u64 = 120_000;
/// With fewer tasks than this behind it, a run's pace says nothing of the rest.
const TASKS_FOR_A_PACE: u32 = 10;

/// Two that are equal mean that nothing was committed in between, and that no owner died.
#[derive(Clone, Debug, PartialEq)]
pub struct Pulse(i64, Vec<(RunId, RunStatus)>);

/// A workflow's latest runs that began a lineage, newest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TrackRecord {
    pub runs: Vec<Summary>,
    /// Those that a repair or a retry has brought to a good end.
    pub repaired: BTreeSet<RunId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Underway {
    pub run: Summary,
    usual_millis: Option<u64>,
}

/// A schedule that a scheduler has seen.
#[derive(Clone, Debug, PartialEq)]
pub struct Upcoming {
    pub name: String,
    pub file: PathBuf,
    /// The first slot that no scheduler has decided about.
    pub slot: Time,
    pub record: TrackRecord,
    /// What became of the slot before.
    pub latest: Option<SlotRecord>,
}

impl TrackRecord {
    pub fn usual_millis(&self) -> Option<u64> {
        usual_millis(&self.runs)
    }
}

/// The median of the successes.
fn usual_millis(runs: &[Summary]) -> Option<u64> {
    let mut times = Vec::from_iter(runs.iter().filter(|run| run.status == RunStatus::Succeeded).map(|run| run.millis));
    times.sort_unstable();
    times.get(times.len() / 2).copied()
}

impl Underway {
    /// By how long the workflow usually takes, and past that by the run's own pace.
    pub fn millis_left(&self, now: Time) -> Option<u64> {
        let (counts, taken) = (&self.run.counts, self.run.millis_at(now));
        let (done, open) =
            (counts.settled().saturating_sub(counts.reused), counts.total.saturating_sub(counts.settled()));
        let by_pace = || (done >= TASKS_FOR_A_PACE).then(|| taken * u64::from(open) / u64::from(done));
        self.usual_millis.and_then(|usual| usual.checked_sub(taken)).or_else(by_pace)
    }

    pub fn is_late(&self, now: Time) -> bool {
        self.usual_millis.is_some_and(|usual| self.run.millis_at(now) > usual)
    }
}

impl Upcoming {
    /// Whether its slot has passed with no scheduler there to see it.
    pub fn is_overdue(&self, now: Time) -> bool {
        now.millis_since(self.slot) > OVERDUE_MILLIS
    }

    /// The slot that a person may want to run by hand.
    pub fn unrun_slot(&self, now: Time) -> Option<Time> {
        let latest = self.latest.as_ref().map(|it| it.slots);
        let passed_over = latest.filter(|slots| !matches!(slots.state, SlotState::Started | SlotState::Queued));
        let overdue = Some(self.slot).filter(|slot| self.is_overdue(now) && latest.is_none_or(|it| it.last < *slot));
        overdue.or(passed_over.map(|slots| slots.last))
    }
}

impl Store {
    pub fn pulse(&self) -> Result<Pulse> {
        Ok(Pulse(self.version()?, self.open_runs(0)?.into_iter().map(|run| (run.id, run.status)).collect()))
    }

    /// Newest first.
    pub fn underway(&self) -> Result<Vec<Underway>> {
        let underway = |run: Summary| {
            let does_it_all = matches!(run.kind, RunKind::Run | RunKind::Fork);
            let recent = does_it_all.then(|| self.ledger()?.recent_beside(&run.id, RECENT_RUNS).map_err(Error::from));
            Ok(Underway { usual_millis: recent.transpose()?.and_then(|runs| usual_millis(&runs)), run })
        };
        self.open_runs(0)?.into_iter().filter(|run| run.status == RunStatus::Running).map(underway).collect()
    }

    /// The soonest first.
    pub fn upcoming(&self) -> Result<Vec<Upcoming>> {
        let Some(ledger) = self.ledger_if_any()? else { return Ok(Vec::new()) };
        let mut upcoming = Vec::new();
        for (seen, through) in ledger.schedules()?.into_iter().filter(|(seen, _)| seen.file.exists()) {
            let slot = Timetable::of(&seen.schedule).ok().and_then(|timetable| timetable.after(through.into()).next());
            let Some((slot, workflow)) = slot.zip(ledger.workflow_in(&seen.file)?) else { continue };
            upcoming.push(Upcoming {
                name: seen.hooks.name,
                file: seen.file,
                slot: slot.into(),
                record: self.record_of(ledger.recent_of(&workflow, RECENT_RUNS)?)?,
                latest: ledger.slots(&workflow, 1)?.pop(),
            });
        }
        upcoming.sort_by_key(|it| it.slot);
        Ok(upcoming)
    }

    /// That of the workflow in a file, which is not read.
    pub fn track_record(&self, file: &Path) -> Result<TrackRecord> {
        let Some(ledger) = self.ledger_if_any()? else { return Ok(TrackRecord::default()) };
        let recent = ledger.workflow_in(&real_path(file))?.map(|workflow| ledger.recent_of(&workflow, RECENT_RUNS));
        self.record_of(recent.transpose()?.unwrap_or_default())
    }

    /// The latest repair or retry in the lineage of a run that did not succeed.
    pub fn latest_repair(&self, run: &Summary) -> Result<Option<Summary>> {
        if !matches!(run.status, RunStatus::Failed | RunStatus::Cancelled) {
            return Ok(None);
        }
        Ok(self.lineage_of(&run.id)?.into_iter().rfind(|it| matches!(it.kind, RunKind::Repair | RunKind::Retry)))
    }

    fn record_of(&self, runs: Vec<Summary>) -> Result<TrackRecord> {
        let (runs, mut repaired) = (self.as_seen(runs)?, BTreeSet::new());
        for run in &runs {
            if self.latest_repair(run)?.is_some_and(|it| it.status == RunStatus::Succeeded) {
                repaired.insert(run.id.clone());
            }
        }
        Ok(TrackRecord { runs, repaired })
    }
}
