//! The `claims` table: who holds each lock, and who waits for it.

use indexmap::IndexSet;
use rusqlite::{Row, params};

use super::database::{Ledger, run_id};
use super::error::Result;
use super::writer::Writer;
use crate::run::{
    ClaimStanding, EffectId, EffectNo, EffectOutcome, Event, Header, LockHolder, Recorded, RunId, RunState,
};
use crate::workflow::TaskIx;

/// What stands in the `task` column for a run's own lock.
const OF_RUN: i64 = -1;

/// Another run's claim, which may no longer stand.
#[derive(Clone, Debug)]
pub struct StoredClaim {
    pub holder: LockHolder,
    pub is_waiting: bool,
    pub is_freed: bool,
    pub has_finished: bool,
    pub is_on_worker: bool,
    pub command: Option<EffectId>,
}

impl Ledger {
    /// The claims that come before that of a task, or with none that of the run: any that has been granted, and then
    /// the first waiter of each run.
    pub fn claims_ahead(&self, header: &Header, name: &str, task: Option<TaskIx>) -> Result<Vec<StoredClaim>> {
        const READ: &str = "SELECT id, label, standing, effect, on_worker, finished";
        const IS_OTHER: &str = "name = ?1 AND id != ?2 AND (task != -1 OR lineage != ?3)";
        let query = format!(
            "{READ}, -1 AS place FROM claims INDEXED BY claims_taken JOIN runs ON key = run
                 WHERE {IS_OTHER} AND standing != 'waiting'
             UNION ALL {READ}, min(ticket) FROM claims JOIN runs ON key = run
                 WHERE {IS_OTHER} AND standing = 'waiting' AND ticket < coalesce((
                     SELECT ticket FROM claims JOIN runs ON key = run WHERE id = ?2 AND task = ?4 AND standing = 'waiting'), ?5)
                 GROUP BY run
             ORDER BY place"
        );
        let read = |row: &Row<'_>| {
            let (run, standing) = (run_id(row)?, row.get::<_, String>(2)?);
            Ok(StoredClaim {
                command: row
                    .get::<_, Option<u32>>(3)?
                    .map(|number| EffectId { run: run.clone(), number: EffectNo(number) }),
                holder: LockHolder { run, task: row.get(1)?, is_stalled: false },
                is_waiting: standing == "waiting",
                is_freed: standing == "freed",
                is_on_worker: row.get(4)?,
                has_finished: row.get(5)?,
            })
        };
        self.rows(&query, params![name, header.id.as_str(), header.lineage.0, column(task), i64::MAX], read)
    }

    /// The run that holds this lock as its own, and the locks that its tasks wait for.
    pub fn awaited_by_holder(&self, name: &str) -> Result<Option<(RunId, Vec<String>)>> {
        let holder = "SELECT id, key FROM claims JOIN runs ON key = run
                      WHERE name = ? AND standing != 'waiting' AND task = -1 AND NOT finished";
        let Some((run, key)) = self.row(holder, [name], |row| Ok((run_id(row)?, row.get::<_, i64>(1)?)))? else {
            return Ok(None);
        };
        let awaited = "SELECT DISTINCT name FROM claims WHERE run = ? AND standing = 'waiting'";
        Ok(Some((run, self.rows(awaited, [key], |row| Ok(row.get(0)?))?)))
    }
}

impl Writer<'_> {
    /// A run that goes on with its lineage's work takes that lineage's place, if nobody has had the lock since.
    pub(super) fn claim_turn(&self, run: i64, header: &Header) -> Result<()> {
        let insert = "INSERT INTO claims (run, task, name, standing, ticket) VALUES (?1, -1, ?2, 'waiting', coalesce(
            (SELECT min(ticket) FROM claims JOIN runs ON key = run WHERE name = ?2 AND task = -1 AND lineage = ?3),
            (SELECT max(ticket) + 1 FROM claims WHERE name = ?2), 0))";
        header.lock.iter().try_for_each(|name| self.execute(insert, params![run, name, header.lineage.0]))
    }

    /// Brings the rows of the tasks that `events` concern up to `state`.
    pub(super) fn index_claims(&self, run: i64, state: &RunState, events: &[Recorded]) -> Result<()> {
        let mut concerned = IndexSet::new();
        for Recorded { event, .. } in events.iter().filter(|_| state.header.lock.is_some() || !state.locks.is_empty()) {
            match event {
                Event::LockTaken { task, name } => {
                    let outlived = "DELETE FROM claims INDEXED BY claims_taken WHERE name = ? AND standing != 'waiting'
                                    AND (task != -1 OR (SELECT finished FROM runs WHERE key = run))";
                    self.execute(outlived, params![name])?;
                    self.execute(
                        "UPDATE claims SET standing = 'held' WHERE run = ? AND task = ?",
                        params![run, column(*task)],
                    )?;
                    concerned.extend(*task);
                }
                Event::RunResumed { .. } => concerned.extend(state.locks.values().filter_map(|queue| queue.latest)),
                Event::RunFinished { .. } => {
                    self.execute("DELETE FROM claims WHERE run = ? AND standing = 'waiting'", params![run])?
                }
                Event::EffectStarted { effect } => concerned.extend(state.effect(*effect).map(|it| it.request.task)),
                other => concerned.extend(other.task()),
            }
        }
        // Those that came to wait in one commit are in line in the order in which they did.
        concerned.sort_by_cached_key(|task| match state.task(*task).lock.as_ref().map(|claim| claim.standing) {
            Some(ClaimStanding::Waiting(since)) => since,
            _ => 0,
        });
        concerned.into_iter().try_for_each(|task| self.index_claim(run, state, task))
    }

    fn index_claim(&self, run: i64, state: &RunState, task: TaskIx) -> Result<()> {
        let Some(claim) = &state.task(task).lock else { return Ok(()) };
        let command = state.latest_command(task);
        let may_live =
            command.is_some_and(|(_, it)| matches!(it.outcome(), EffectOutcome::Unknown | EffectOutcome::Failed));
        let standing = match claim.standing {
            ClaimStanding::Waiting(_) => "waiting",
            ClaimStanding::Held => "held",
            ClaimStanding::Freed if may_live => "freed",
            ClaimStanding::Freed => {
                return self.execute("DELETE FROM claims WHERE run = ? AND task = ?", params![run, column(Some(task))]);
            }
        };
        let upsert = "INSERT INTO claims VALUES (?, ?, ?, ?4, coalesce((SELECT max(ticket) + 1 FROM claims WHERE name = ?4), 0), ?, ?, ?)
                      ON CONFLICT DO UPDATE SET standing = excluded.standing, effect = excluded.effect, on_worker = excluded.on_worker,
                          ticket = iif(standing = 'waiting', ticket, excluded.ticket)";
        let (effect, is_on_worker) =
            (command.map(|(number, _)| number.0), command.is_some_and(|(_, it)| it.is_on_worker()));
        self.execute(
            upsert,
            params![run, column(Some(task)), state.plan.tasks[task].name(), claim.name, standing, effect, is_on_worker],
        )
    }
}

fn column(task: Option<TaskIx>) -> i64 {
    task.map_or(OF_RUN, |task| task.position() as i64)
}
