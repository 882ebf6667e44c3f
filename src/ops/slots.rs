//! One look at one workflow's schedule: decides about the slots that have come due, and starts the next that may run.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::ZonedDateTime;

use super::command_line::shown_path;
use super::error::{Error, Result};
use super::lifecycle::Starting;
use super::owned::Owned;
use super::store::Store;
use crate::engine::now;
use crate::ledger::{Identity, Ledger, SeenSchedule};
use crate::ops::SlotRecord;
use crate::run::slots::{SlotState, Slots, come_due};
use crate::run::{Alert, NextStep, Occasion, Refusal, RunId, Time};
use crate::workflow;
use crate::workflow::calendar::Timetable;
use crate::workflow::schema::Schedule;
use crate::workflow::{Given, Problem, Task, TextOr, Workflow, calendar};

/// What came of a look.
#[derive(Debug, Default)]
pub struct Looked {
    pub name: String,

    /// The slots that will not run.
    pub passed_over: Vec<SlotRecord>,
    pub started: Option<Owned>,
    pub has_queue: bool,
    pub next: Option<Time>,
    /// Why the file does not load. Its slots are refused until it does.
    pub fault: Option<Error>,
}

impl Store {
    /// `now` is handed in, so that any night can be tried in a moment.
    pub fn look_at_schedule(&self, file: &Path, now: Time) -> Result<Looked> {
        let loaded = workflow::load(file, &Given { is_scheduled: true, ..Given::default() }).map_err(Error::from);
        let identity = match &loaded {
            Ok(workflow) if workflow.plan.schedule.is_none() => return self.end_schedule(workflow),
            Ok(workflow) => self.create().map(|()| Some(Identity::from(workflow)))?,
            Err(_) => {
                self.ledger_once_made()?.map(|it| it.workflow_in(&workflow::real_path(file))).transpose()?.flatten()
            }
        };
        let decided = identity.as_ref().map(|it| self.decide_slots(it, file, loaded.as_ref().ok(), now)).transpose()?;
        let Some((identity, (seen, mut looked))) = identity.zip(decided.flatten()) else {
            return loaded.map(|_| Looked::default());
        };
        let ledger = self.ledger()?;
        // The queue is read first, so that a run which another scheduler has just started from it is seen.
        while let Some(slot) = ledger.first_queued_slot(&identity)? {
            looked.has_queue = ledger.unfinished_slot_run(&identity)?.is_some();
            if looked.has_queue || looked.started.is_some() {
                break;
            }
            let starting = Starting { slot: Some(slot), ..Starting::default() };
            let refuse = |error: &Error| self.refuse_slot(&identity, file, &seen, slot, error);
            match loaded.as_ref().map(|workflow| self.start(workflow.clone(), starting)) {
                Ok(Ok(run)) => looked.started = Some(run),
                Ok(Err(error)) if error.ground().is_none() => return Err(error),
                Ok(Err(error)) => looked.passed_over.extend(refuse(&error)?),
                Err(error) => looked.passed_over.extend(refuse(error)?),
            }
        }
        Ok(Looked { fault: loaded.err(), ..looked })
    }

    /// Slots that came due before an edit to the times are those of the schedule as it was. `None` if there is no
    /// schedule to go by.
    fn decide_slots(
        &self,
        identity: &Identity,
        file: &Path,
        loaded: Option<&Workflow>,
        now: Time,
    ) -> Result<Option<(SeenSchedule, Looked)>> {
        let ledger = self.ledger()?;
        let writer = ledger.write()?;
        let stored = ledger.schedule(identity)?;
        let read = |it: &Workflow| {
            Some(SeenSchedule {
                schedule: it.plan.schedule.clone()?,
                file: it.file.clone(),
                workspace: it.workspace.clone(),
                hooks: it.plan.for_hooks(),
            })
        };
        let Some(seen) = loaded.and_then(read).or_else(|| Some(stored.clone()?.0)) else { return Ok(None) };
        if let Some((other, _)) = stored.as_ref().filter(|(it, _)| it.file != seen.file && it.file.exists()) {
            let message = format!(
                "{} has the `name` of {}, which is scheduled already, so its slots would never run",
                shown_path(file),
                shown_path(&other.file)
            );
            return Err(Refusal::input("shared_schedule", message, "give one of the two another `name`").into());
        }
        let times = |it: &SeenSchedule| (it.schedule.cron.clone(), it.schedule.timezone.clone());
        let has_begun = stored.as_ref().is_none_or(|(before, _)| times(before) != times(&seen));
        let (mut through, mut passed_over) = (stored.as_ref().map_or(now, |(_, through)| *through), Vec::new());
        let in_force = stored.as_ref().filter(|_| has_begun).map_or(&seen.schedule, |(before, _)| &before.schedule);
        // A clock that was once ahead has written off slots that are still to come.
        if through > now
            && let Some(first) = writer.take_back_missed(identity, now)?
        {
            through = Time(first.0 - 1);
        }
        let unfinished = ledger.unfinished_slot_run(identity)?;
        let is_busy = unfinished.is_some() || ledger.first_queued_slot(identity)?.is_some();
        let started = BTreeSet::from_iter(ledger.started_slots(identity, through, now)?);
        for slots in come_due(in_force, &timetable(in_force)?, through, now, is_busy, &started) {
            through = slots.last;
            let record = SlotRecord { slots, run: None, reason: why_not(slots.state, unfinished.as_ref()) };
            writer.record_slots(identity, &record)?;
            if slots.state != SlotState::Queued {
                self.alert_of_slots(file, &seen, &record, unfinished.as_ref())
                    .iter()
                    .try_for_each(|it| writer.add_alert(it))?;
                passed_over.push(record);
            }
        }
        let through = if has_begun { now } else { started.last().map_or(through, |last| through.max(*last)) };
        if stored.as_ref().is_none_or(|stored| (&stored.0, stored.1) != (&seen, through)) {
            writer.set_schedule(identity, Some((&seen, through)))?;
        }
        writer.commit()?;
        let next = timetable(&seen.schedule)?.after(through.into()).next().map(Time::from);
        let looked = Looked { name: seen.hooks.name.clone(), passed_over, next, ..Looked::default() };
        Ok(Some((seen, looked)))
    }

    fn alert_of_slots(
        &self,
        file: &Path,
        seen: &SeenSchedule,
        record: &SlotRecord,
        unfinished: Option<&RunId>,
    ) -> Option<Alert> {
        let header =
            self.header_for(&workflow::real_path(file), &seen.workspace, Some(&seen.schedule), Some(record.slots.last));
        let (occasion, next) = match (record.slots.state, unfinished) {
            (SlotState::Skipped, Some(run)) => (Occasion::Skipped, NextStep::Inspect { run: run.clone() }),
            (state, _) => {
                let by_hand = NextStep::RunSlot { file: header.file.clone(), slot: record.slots.last.to_string() };
                (if state == SlotState::Skipped { Occasion::Skipped } else { Occasion::Missed }, by_hand)
            }
        };
        Alert::without_run(&seen.hooks, &header, occasion, record.to_string(), TextOr::Other(next))
    }

    /// `None` if another scheduler has seen to the slot meanwhile.
    fn refuse_slot(
        &self,
        identity: &Identity,
        file: &Path,
        seen: &SeenSchedule,
        slot: Time,
        error: &Error,
    ) -> Result<Option<SlotRecord>> {
        let writer = self.ledger()?.write()?;
        if self.ledger()?.first_queued_slot(identity)? != Some(slot) {
            return Ok(None);
        }
        let record =
            SlotRecord { slots: Slots::one(slot, SlotState::Refused), run: None, reason: Some(error.to_string()) };
        writer.record_slots(identity, &record)?;
        let header = self.header_for(&workflow::real_path(file), &seen.workspace, Some(&seen.schedule), Some(slot));
        self.alert_of_refusal(&seen.hooks, &header, error).iter().try_for_each(|alert| writer.add_alert(alert))?;
        writer.commit()?;
        Ok(Some(record))
    }

    /// A workflow with no schedule may still have deadlines and hooks to be seen to.
    fn end_schedule(&self, workflow: &Workflow) -> Result<Looked> {
        let (identity, gone, mut passed_over) =
            (Identity::from(workflow), Error::from(no_schedule(workflow)), Vec::new());
        if let Some(ledger) = self.ledger_once_made()?
            && let Some((seen, _)) = ledger.schedule(&identity)?.filter(|(it, _)| it.file == workflow.file)
        {
            while let Some(slot) = ledger.first_queued_slot(&identity)? {
                passed_over.extend(self.refuse_slot(&identity, &workflow.file, &seen, slot, &gone)?);
            }
            let writer = ledger.write()?;
            writer.set_schedule(&identity, None).and_then(|()| writer.commit())?;
        }
        let has_deadline = |(_, task): (_, &Task)| task.work.only_waits() && task.timeout_seconds.is_some();
        let is_tended = !workflow.plan.hooks.is_empty() || workflow.plan.tasks.iter().any(has_deadline);
        if is_tended {
            Ok(Looked { name: workflow.plan.name.clone(), passed_over, ..Looked::default() })
        } else {
            Err(gone)
        }
    }

    /// What has become of the workflow's latest slots, newest first.
    pub fn past_slots(&self, workflow: &Workflow, limit: usize) -> Result<Vec<SlotRecord>> {
        Ok(self.ledger_once_made()?.map_or(Ok(Vec::new()), |ledger| ledger.slots(&workflow.into(), limit))?)
    }

    /// A scheduler makes its ledger, so even one that was named may not be there yet.
    fn ledger_once_made(&self) -> Result<Option<&Ledger>> {
        self.layout().has_database().then(|| self.ledger()).transpose()
    }
}

/// The workflow's slots after a time as it was typed, or else after the present.
pub fn coming_slots(workflow: &Workflow, from: Option<&str>, count: usize) -> Result<Vec<ZonedDateTime>> {
    let timetable = timetable(workflow.plan.schedule.as_ref().ok_or_else(|| no_schedule(workflow))?)?;
    let from = from.map(|text| calendar::moment(text, &timetable.zone)).transpose().map_err(bad_time)?;
    Ok(timetable
        .after(from.unwrap_or_else(|| now().into()))
        .take(count)
        .map(|it| it.to_zoned_datetime(timetable.zone.clone()))
        .collect())
}

/// The slot that was typed. A time that is no slot is refused, since a slip in its zone would let a night run twice.
pub fn named_slot(workflow: &Workflow, typed: &str) -> Result<Time> {
    let Some(schedule) = &workflow.plan.schedule else {
        return Ok(calendar::zone(None).and_then(|zone| calendar::moment(typed, &zone)).map_err(bad_time)?.into());
    };
    let timetable = timetable(schedule)?;
    let time = calendar::moment(typed, &timetable.zone).map_err(bad_time)?;
    match timetable.from(time).next() {
        Some(slot) if slot == time => Ok(slot.into()),
        next => {
            let (file, message) = (workflow.file.clone(), format!("{time} is no slot of `{}`", schedule.cron));
            let hint = match next {
                Some(slot) => NextStep::RunSlot { file, slot: slot.to_string() }.within("the first after it is {}"),
                None => "give an earlier time".into(),
            };
            Err(Refusal::input("no_such_slot", message, hint).into())
        }
    }
}

fn timetable(schedule: &Schedule) -> Result<Timetable> {
    Ok(Timetable::of(schedule).map_err(|it| Refusal::input("invalid_schedule", it.message, it.hint))?)
}

fn why_not(state: SlotState, unfinished: Option<&RunId>) -> Option<String> {
    match (state, unfinished) {
        (SlotState::Skipped, Some(run)) => Some(format!("run {run} had not finished")),
        (SlotState::Skipped, None) => Some("an earlier slot had yet to run".to_owned()),
        (SlotState::Missed, _) => Some("no scheduler was there in time".to_owned()),
        _ => None,
    }
}

fn bad_time(problem: Problem) -> Refusal {
    Refusal::input("invalid_time", problem.message, problem.hint)
}

fn no_schedule(workflow: &Workflow) -> Refusal {
    let message = format!("{} has no `schedule`", shown_path(&workflow.file));
    Refusal::input("no_schedule", message, r#"add one, as in `schedule: { cron: "30 2 * * *" }`"#)
}

#[cfg(test)]
mod tests;
