//! What the workflow's other runs hold against one run. No lookup grows with the ledger's history.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeSet, HashMap},
};

use rusqlite::{Row, params};

use super::{
    database::{Ledger, json, run_id},
    error::{LedgerError, Result},
    lock::RunLock,
    mutations::{COLUMNS, mutation, word},
    workflows::Identity,
};
use crate::{
    run::{
        Answer, EffectId, Ending, Event, Header, Lineage, Mutation, RunId, RunState, RunStatus, Standing,
        guard::{Elsewhere, GoneTask, JobState, OpenRun, OtherRuns, Precedent, TaskJob, Tie, holder_of_tool},
    },
    workflow::{Digest, InputNames, TaskIx},
};

/// The ledger as one run sees it, whether or not that run is in it yet.
pub struct Lookup<'a> {
    ledger: &'a Ledger,
    run: RunId,
    lineage: Lineage,
    workflow: Identity,
    is_again: bool,
    standpoint: OnceCell<Standpoint>,
    /// The pure core knows nothing of storage, so what goes wrong while it asks waits here for [`Self::finish`].
    failure: RefCell<Option<LedgerError>>,
}

struct Standpoint {
    kin: String,
    /// The keys of the lineage's first run, and of its latest with `--again`.
    first: i64,
    again: i64,
}

impl Ledger {
    pub fn lookup(&self, state: &RunState) -> Lookup<'_> {
        let Header { id, lineage, again, .. } = &state.header;
        Lookup {
            ledger: self,
            run: id.clone(),
            lineage: lineage.clone(),
            workflow: Identity::of(state),
            is_again: *again,
            standpoint: OnceCell::new(),
            failure: RefCell::default(),
        }
    }
}

impl Lookup<'_> {
    /// Whether every answer that it gave as [`OtherRuns`] was whole. If not, nothing decided from them may be kept.
    pub fn finish(self) -> Result<()> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    /// All that bears on executing these tasks.
    pub fn elsewhere(&self, state: &RunState, tasks: impl IntoIterator<Item = TaskIx>) -> Result<Elsewhere> {
        let (mut precedents, mut readings) = (HashMap::new(), HashMap::new());
        for task in tasks.into_iter().filter(|task| state.plan.safety_of(&state.plan.tasks[*task]).is_guarded()) {
            let job = TaskJob::of(state, task);
            if !readings.contains_key(&job.written.name) {
                readings.insert(job.written.name.clone(), self.readings(&job.written.name)?);
            }
            let found = self.job(&job, &readings[&job.written.name])?;
            precedents.extend((!found.is_empty()).then(|| (state.plan.tasks[task].identity().clone(), found)));
        }
        Ok(Elsewhere { precedents, unfinished: self.unfinished()?, gone: self.gone(state)?, undone: BTreeSet::new() })
    }

    /// Those of the effects whose results `state` took by a business key that have since been compensated.
    pub fn undone(&self, state: &RunState) -> Result<BTreeSet<EffectId>> {
        let taken = state.tasks().filter_map(|(.., run)| run.provenance.as_ref()?.taken.as_ref());
        let found = taken.filter_map(|effect| self.ledger.mutation(effect).transpose()).collect::<Result<Vec<_>>>()?;
        Ok(found.into_iter().filter(|it| it.standing == Standing::Compensated).map(|it| it.effect).collect())
    }

    fn standpoint(&self) -> Result<&Standpoint> {
        if let Some(standpoint) = self.standpoint.get() {
            return Ok(standpoint);
        }
        let query = "SELECT min(key), max(iif(again, key, 0)), max(id = ?2) FROM runs WHERE lineage = ?1";
        let read = |row: &Row<'_>| Ok((row.get(0)?, row.get(1)?, row.get(2)?));
        let (first, again, is_recorded): (Option<i64>, Option<i64>, Option<bool>) = self
            .ledger
            .connection
            .prepare_cached(query)?
            .query_row([self.lineage.0.as_str(), self.run.as_str()], read)?;
        let again = if self.is_again && is_recorded != Some(true) { i64::MAX } else { again.unwrap_or(0) };
        let kin = self.ledger.kin(&self.workflow)?.as_json();
        Ok(self.standpoint.get_or_init(|| Standpoint { kin, first: first.unwrap_or(i64::MAX), again }))
    }

    /// Each set of inputs that a task of this name has read.
    fn readings(&self, name: &str) -> Result<Vec<InputNames>> {
        let query = "SELECT DISTINCT reads FROM json_each(?) CROSS JOIN tasks ON workflow = value AND name = ?";
        self.ledger.rows(query, params![self.standpoint()?.kin, name], |row| json(row, 0))
    }

    fn job(&self, job: &TaskJob<'_>, readings: &[InputNames]) -> Result<Vec<Precedent>> {
        let Standpoint { kin, first, again } = self.standpoint()?;
        let read = |row: &Row<'_>| Ok((mutation(row)?, row.get::<_, i64>("run")?, word::<JobState>(row, "state")?));
        let by_job = format!(
            "WITH kinds (kind) AS (VALUES (0), (1), (2), (3), (4))
             SELECT {COLUMNS}, m.run, runs.job AS state FROM json_each(?1) kin CROSS JOIN kinds
             CROSS JOIN mutations m ON (m.run, m.effect) = (
                 SELECT run, effect FROM mutations it
                 WHERE it.job = ?2 AND it.workflow = kin.value AND it.kind = kinds.kind AND it.kind IS NOT NULL
                   AND (SELECT lineage FROM runs WHERE key = it.run) != ?3
                 ORDER BY run DESC, effect DESC LIMIT 1)
             CROSS JOIN runs ON runs.key = m.run"
        );
        let mut found = Vec::new();
        for reads in readings {
            found.append(&mut match job.digest(reads) {
                Some(digest) => self.ledger.rows(&by_job, params![kin, digest.bytes(), self.lineage.0], read)?,
                // An input that it read then is gone, so any effect that still holds may be of this job.
                None => {
                    let holding = format!("{} AND business_key IS NULL AND lineage != ?4 {NEWEST}", holding());
                    self.ledger.rows(&holding, params![kin, job.written.name, 0, self.lineage.0], read)?
                }
            });
        }
        let closed = found.iter().filter(|(.., state)| *state == JobState::Closed).map(|(_, run, _)| *run).max();
        let tied = found.into_iter().map(|(past, run, state)| {
            let state = if Some(run) < closed { JobState::Closed } else { state };
            self.precedent(past, Tie::Job { state, is_later: run > *first, is_lifted: run < *again })
        });
        Ok(tied.collect())
    }

    fn key(&self, key: Digest) -> Result<Vec<Precedent>> {
        let query = format!(
            "SELECT {COLUMNS}, m.undo FROM json_each(?) kin
             CROSS JOIN mutations m ON m.business_key = ? AND m.workflow = kin.value
             CROSS JOIN runs ON runs.key = m.run WHERE runs.id != ? ORDER BY m.run, m.effect"
        );
        let read = |row: &Row<'_>| Ok((mutation(row)?, row.get::<_, Option<String>>("undo")?));
        let mut found = Vec::new();
        for (past, undo) in
            self.ledger.rows(&query, params![self.standpoint()?.kin, key.bytes(), self.run.as_str()], read)?
        {
            // While nobody knows whether it has been undone, its result is nothing to build on.
            let undo = undo.and_then(|undo| undo.parse().ok()).map(|undo| self.ledger.mutation(&undo)).transpose()?;
            found.extend([past].into_iter().chain(undo.flatten()).map(|past| self.precedent(past, Tie::Key)));
        }
        Ok(found)
    }

    fn recorded_answer(&self, effect: &EffectId) -> Result<Option<Answer>> {
        let query = "SELECT body FROM runs JOIN mutations m ON m.run = key JOIN events ON events.run = key AND events.seq = answer
                     WHERE id = ? AND effect = ?";
        Ok(match self.ledger.rows(query, params![effect.run.as_str(), effect.number.0], |row| json(row, 0))?.pop() {
            Some(Event::EffectReconciled { reconciliation, .. }) => reconciliation.answer,
            Some(Event::EffectEnded { ending, .. }) => match *ending {
                Ending::Answered(answer) => Some(answer),
                Ending::Failed(_) | Ending::Unknown(_) => None,
            },
            _ => None,
        })
    }

    fn unfinished(&self) -> Result<Vec<OpenRun>> {
        let Standpoint { kin, again, .. } = self.standpoint()?;
        let query = "SELECT runs.id, summary ->> '$.status', inputs FROM json_each(?) kin
                     CROSS JOIN runs INDEXED BY unfinished_runs ON workflow = kin.value AND NOT finished
                     WHERE lineage != ? AND runs.key >= ? ORDER BY runs.key DESC";
        self.ledger.rows(query, params![kin, self.lineage.0, again], |row| {
            let (id, recorded) = (run_id(row)?, word(row, 1)?);
            let is_interrupted = recorded == RunStatus::Running && !RunLock::is_held(self.ledger.layout(), &id);
            Ok(OpenRun {
                id,
                status: if is_interrupted { RunStatus::Interrupted } else { recorded },
                inputs: json(row, 2)?,
            })
        })
    }

    fn gone(&self, state: &RunState) -> Result<Vec<GoneTask>> {
        let (kin, plan) = (&self.standpoint()?.kin, &state.plan);
        let once = "SELECT name, max(last_run), coalesce(max(waived), 0) FROM json_each(?) CROSS JOIN tasks ON workflow = value
                    GROUP BY name HAVING max(last_run) IS NOT NULL";
        let mut once = self
            .ledger
            .rows(once, [kin], |row| Ok((row.get::<_, String>(0)?, row.get::<_, i64>(1)?, row.get::<_, i64>(2)?)))?;
        if !once.is_empty() {
            let tools = plan.tools.keys().map(|tool| holder_of_tool(tool));
            let present: BTreeSet<_> =
                plan.tasks.iter().map(|(_, task)| plan.tasks.written(task).name).chain(tools).collect();
            once.retain(|(name, ..)| !present.contains(name));
        }
        let beside = "SELECT name FROM json_each(?1) CROSS JOIN tasks ON workflow = value
                      GROUP BY name HAVING min(first_run) <= ?2 AND coalesce(max(last_run), ?2) >= ?2";
        let mut gone = Vec::new();
        for (name, last_run, waived) in once {
            let Some(past) =
                self.ledger.rows(&format!("{} {NEWEST}", holding()), params![kin, name, waived], mutation)?.pop()
            else {
                continue;
            };
            let contemporaries = self.ledger.rows(beside, params![kin, last_run], |row| Ok(row.get(0)?))?;
            gone.push(GoneTask { name, past, contemporaries: contemporaries.into_iter().collect() });
        }
        Ok(gone)
    }

    fn precedent(&self, past: Mutation, tie: Tie) -> Precedent {
        let is_running = past.is_under_way && RunLock::is_held(self.ledger.layout(), &past.effect.run);
        Precedent { past, tie, is_running }
    }

    fn or_failed<T: Default>(&self, result: Result<T>) -> T {
        result.map_err(|error| self.failure.replace(Some(error))).unwrap_or_default()
    }
}

const NEWEST: &str = "ORDER BY m.run DESC LIMIT 1";

/// The effects of the name `?2` that still hold, in the workflows `?1` and the runs after `?3`.
fn holding() -> String {
    format!(
        "SELECT {COLUMNS}, m.run, runs.job AS state FROM mutations m INDEXED BY holding_by_name CROSS JOIN runs ON key = m.run
         WHERE holds AND m.workflow IN (SELECT value FROM json_each(?1)) AND name = ?2 AND m.run > ?3"
    )
}

impl OtherRuns for Lookup<'_> {
    fn of_job(&self, job: &TaskJob<'_>) -> Vec<Precedent> {
        self.or_failed(self.readings(&job.written.name).and_then(|readings| self.job(job, &readings)))
    }

    fn of_key(&self, key: Digest) -> Vec<Precedent> {
        self.or_failed(self.key(key))
    }

    fn answer(&self, effect: &EffectId) -> Option<Answer> {
        self.or_failed(self.recorded_answer(effect))
    }
}
