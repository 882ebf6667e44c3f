//! What the workflow's other runs hold against one run. No lookup grows with the history before its lineage.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;

use rusqlite::{Row, params};

use super::database::{Ledger, json, run_id};
use super::error::{LedgerError, Result};
use super::lock::RunLock;
use super::mutations::{COLUMNS, mutation, word};
use super::workflows::Identity;
use crate::run::guard::{
    Disappearance, Elsewhere, JobState, JobTerms, OpenRun, OtherRuns, Precedent, TaskJob, TaskVersion, TaskVersions,
    Tie,
};
use crate::run::{Answer, EffectId, Ending, Event, Header, Lineage, Mutation, RunId, RunState, RunStatus, Time};
use crate::workflow::schema::Safety;
use crate::workflow::{Digest, Plan, TaskIx};

/// The ledger as one run sees it, whether or not that run is in it yet.
pub struct Lookup<'a> {
    ledger: &'a Ledger,
    run: RunId,
    lineage: Lineage,
    /// `None` is the workflow that the run is recorded under.
    workflow: Option<Identity>,
    is_again: bool,
    slot: Option<Time>,
    standpoint: OnceCell<Standpoint>,
    /// The pure core knows nothing of storage, so what goes wrong while it asks waits here for [`Self::finish`].
    failure: RefCell<Option<LedgerError>>,
    claims: RefCell<Claims>,
}

/// The answers that a decision rests on.
#[derive(Default)]
pub struct Claims {
    jobs: Vec<(TaskIx, Vec<Precedent>)>,
    keys: HashMap<Digest, Vec<Precedent>>,
}

impl Claims {
    /// For the transaction that commits the decision.
    pub fn still_hold(&self, ledger: &Ledger, state: &RunState) -> Result<bool> {
        let now = ledger.lookup_for_owner(&state.header);
        let holds = self.jobs.iter().all(|(task, then)| now.of_job(&TaskJob::of(state, *task)) == *then)
            && self.keys.iter().all(|(key, then)| now.of_key(*key) == *then);
        now.finish().map(|_| holds)
    }
}

struct Standpoint {
    kin: String,
    /// The keys of the lineage's first run, and of its latest with `--again`.
    first: i64,
    again: i64,
    /// No other lineage has run the workflow.
    is_alone: bool,
    /// The runs that can be of the same job, as far as slots go.
    peers: Vec<Peers>,
}

/// The runs of one slot, or of none, that were created between a time and another run.
#[derive(Clone, Copy)]
struct Peers {
    slot: Option<Time>,
    since: Time,
    before: i64,
}

impl Peers {
    fn of(slot: Option<Time>) -> Self {
        Self { slot, since: Time(0), before: i64::MAX }
    }
}

impl Ledger {
    /// For a run that may be yet to be created.
    pub fn lookup(&self, state: &RunState) -> Lookup<'_> {
        Lookup { workflow: Some(Identity::of(state)), ..self.lookup_for_owner(&state.header) }
    }

    /// Reads nothing until it is asked something.
    pub fn lookup_for_owner(&self, Header { id, lineage, again, slot, .. }: &Header) -> Lookup<'_> {
        Lookup {
            ledger: self,
            run: id.clone(),
            lineage: lineage.clone(),
            workflow: None,
            is_again: *again,
            slot: *slot,
            standpoint: OnceCell::new(),
            failure: RefCell::default(),
            claims: RefCell::default(),
        }
    }
}

impl Lookup<'_> {
    /// Whether every answer that it gave as [`OtherRuns`] was whole. If not, nothing decided from them may be kept.
    pub fn finish(self) -> Result<Claims> {
        self.failure.into_inner().map_or(Ok(self.claims.into_inner()), Err)
    }

    /// All that bears on executing these tasks.
    pub fn elsewhere(&self, state: &RunState, tasks: impl IntoIterator<Item = TaskIx>) -> Result<Elsewhere> {
        let (versions, mut precedents) = (self.versions("", "\u{10ffff}")?, HashMap::new());
        let is_guarded = |task: &TaskIx| state.plan.safety_of(&state.plan.tasks[*task]).is_guarded();
        for task in tasks.into_iter().filter(is_guarded) {
            let found = self.job(&TaskJob::of(state, task), &versions)?;
            precedents.extend((!found.is_empty()).then(|| (state.plan.tasks[task].identity().clone(), found)));
        }
        let (mut gone, changes) = (Vec::new(), Disappearance::all(&versions, &state.plan));
        let unfinished = self.unfinished(&state.plan, &changes)?;
        for change in changes {
            let is_keyed = change.former_key.as_ref().map(|_| true);
            let holding = self.holding(&change.name, &change.runs, is_keyed, None)?.map(|(past, ..)| past);
            let past =
                if holding.is_some() || is_keyed.is_some() { holding } else { self.since_first(&change, state)? };
            let Some(past) = past else { continue };
            let query = "SELECT plans.body FROM plans JOIN headers ON plan = digest WHERE run = ?";
            let then: Option<Plan> = self.ledger.row(query, [change.runs.end()], |row| json(row, 0))?;
            gone.push(change.hiding(past, &versions, then.as_ref()));
        }
        Ok(Elsewhere { precedents, unfinished, gone, undone: BTreeSet::new() })
    }

    fn standpoint(&self) -> Result<&Standpoint> {
        if let Some(standpoint) = self.standpoint.get() {
            return Ok(standpoint);
        }
        let query = "SELECT min(key), max(iif(again, key, 0)), max(id = ?2) FROM runs WHERE lineage = ?1";
        let read = |row: &Row<'_>| Ok((row.get(0)?, row.get(1)?, row.get(2)?));
        let (first, again, is_recorded): (Option<i64>, Option<i64>, Option<bool>) =
            self.ledger.row(query, [self.lineage.0.as_str(), self.run.as_str()], read)?.unwrap_or_default();
        let again = if self.is_again && is_recorded != Some(true) { i64::MAX } else { again.unwrap_or(0) };
        let kin =
            self.workflow.as_ref().map_or_else(|| self.ledger.kin_of(&self.run), |it| self.ledger.kin(it))?.as_json();
        let others = "SELECT 1 FROM json_each(?) CROSS JOIN runs ON workflow = value WHERE lineage != ? LIMIT 1";
        let is_alone = !self.ledger.has_row(others, [&kin, &self.lineage.0])?;
        let first = first.unwrap_or(i64::MAX);
        let peers = if is_alone { Vec::new() } else { self.peers(&kin, first)? };
        Ok(self.standpoint.get_or_init(|| Standpoint { kin, first, again, is_alone, peers }))
    }

    /// A run with no slot is the same job as others with none, and as that of the slot which was then the newest.
    fn peers(&self, kin: &str, first: i64) -> Result<Vec<Peers>> {
        let one = |query, bound: i64| {
            self.ledger.row(query, params![bound, kin], |row| Ok(row.get::<_, Option<i64>>(0)?)).map(Option::flatten)
        };
        let Some(slot) = self.slot else {
            let newest = "SELECT max((SELECT max(slot) FROM runs WHERE workflow = value AND slot IS NOT NULL AND key < ?)) FROM json_each(?)";
            let newest = one(newest, first)?.map(|slot| Peers::of(Some(Time(slot))));
            return Ok([Peers::of(None)].into_iter().chain(newest).collect());
        };
        let next = "SELECT min((SELECT key FROM runs WHERE workflow = value AND slot > ? ORDER BY slot LIMIT 1)) FROM json_each(?)";
        Ok(vec![
            Peers::of(Some(slot)),
            Peers { slot: None, since: slot, before: one(next, slot.0)?.unwrap_or(i64::MAX) },
        ])
    }

    /// Of the tasks whose names lie between these two.
    fn versions(&self, first: &str, last: &str) -> Result<TaskVersions> {
        let query = "SELECT name, terms, first_run, last_run, waived
                     FROM json_each(?) CROSS JOIN tasks ON workflow = value AND name BETWEEN ? AND ?";
        let read = |row: &Row<'_>| {
            let version = TaskVersion {
                terms: json(row, 1)?,
                first_run: row.get(2)?,
                last_run: row.get(3)?,
                waived: row.get(4)?,
            };
            Ok((row.get(0)?, version))
        };
        let mut versions = TaskVersions::new();
        for (name, version) in self.ledger.rows(query, [&self.standpoint()?.kin, first, last], read)? {
            versions.entry(name).or_default().push(version);
        }
        Ok(versions)
    }

    /// The newest mutation of each kind that another lineage has made for the job, unless a success has since closed that.
    fn job(&self, job: &TaskJob<'_>, versions: &TaskVersions) -> Result<Vec<Precedent>> {
        let Standpoint { kin, first, again, is_alone, peers } = self.standpoint()?;
        let tie = |run: i64, state| Tie::Job { state, is_later: run > *first, is_lifted: run < *again };
        // Only the index is read, since nearly all that it finds is closed.
        let newest = "WITH kinds (kind) AS (VALUES (0), (1), (2), (3), (4))
                      SELECT runs.key, runs.job, kinds.kind FROM json_each(?1) kin CROSS JOIN kinds CROSS JOIN runs ON runs.key = (
                          SELECT run FROM mutations m INDEXED BY mutations_by_job
                          WHERE m.workflow = kin.value AND name = ?4 AND m.job = ?2 AND m.kind = kinds.kind AND m.kind IS NOT NULL
                            AND run < ?5 AND (SELECT lineage FROM runs own WHERE own.key = run) != ?3
                ORDER BY run DESC LIMIT 1)
            WHERE ?6 = 0 OR summary ->> '$.createdAt' >= ?6";
        let (mut found, mut precedents) = (Vec::new(), Vec::new());
        for version in versions.get(&job.written.name).into_iter().flatten().filter(|_| !is_alone) {
            match (job.digest(&version.terms, None), version.last_run) {
                (Some(_), _) if job.is_any_item() => {
                    let found = self.of_any_item(job, &version.terms)?;
                    precedents
                        .extend(found.into_iter().map(|(past, run, state)| self.precedent(past, tie(run, state))));
                }
                (Some(_), _) => {
                    for (digest, peers) in
                        peers.iter().filter_map(|it| Some((job.digest(&version.terms, it.slot)?, it)))
                    {
                        let read =
                            |row: &Row<'_>| Ok((row.get::<_, i64>(0)?, word(row, 1)?, row.get::<_, u8>(2)?, digest));
                        let params =
                            params![kin, digest.bytes(), self.lineage.0, job.written.name, peers.before, peers.since.0];
                        found.append(&mut self.ledger.rows(newest, params, read)?);
                    }
                }
                // Nothing tells the jobs of then from this one, so any of them that is still open may be it.
                (None, Some(last_run)) => {
                    let holding =
                        self.holding(&job.written.name, &(version.first_run..=last_run), Some(false), self.slot)?;
                    let elsewhere = holding.filter(|(.., lineage)| *lineage != self.lineage);
                    precedents.extend(elsewhere.map(|(past, run, _)| self.precedent(past, tie(run, JobState::Open))));
                }
                (None, None) => {}
            }
        }
        let closed = found.iter().filter(|(_, state, ..)| *state == JobState::Closed).map(|(run, ..)| *run).max();
        #[cfg(test)]
        let closed = closed.map(|run| run - i64::from(crate::run::guard::faults::is_set()));
        for (run, state, kind, digest) in found.into_iter().filter(|(run, ..)| Some(*run) > closed || run > first) {
            let whole = format!(
                "SELECT {COLUMNS} FROM runs CROSS JOIN mutations m INDEXED BY mutations_by_job
                 WHERE key = ? AND name = ? AND m.job = ? AND m.workflow = runs.workflow AND kind = ? AND kind IS NOT NULL AND run = key
                 ORDER BY effect DESC LIMIT 1"
            );
            let pasts = self.ledger.rows(&whole, params![run, job.written.name, digest.bytes(), kind], mutation)?;
            precedents.extend(pasts.into_iter().map(|past| self.precedent(past, tie(run, state))));
        }
        Ok(precedents)
    }

    /// For a list that is not yet known: a mutation of each kind that any item has made in a recent run of the job. Those
    /// that this misses are found when each item is about to make its own.
    fn of_any_item(&self, job: &TaskJob<'_>, terms: &JobTerms) -> Result<Vec<(Mutation, i64, JobState)>> {
        let Standpoint { kin, first, peers, .. } = self.standpoint()?;
        let recent = "SELECT key, job, slot, summary ->> '$.createdAt' FROM (
                SELECT * FROM runs WHERE workflow IN (SELECT value FROM json_each(?)) ORDER BY key DESC LIMIT 200)
            WHERE lineage != ? AND summary ->> '$.kind' NOT IN ('replay', 'compensation') AND NOT EXISTS (
                SELECT 1 FROM json_each(?) ours JOIN json_each(inputs) theirs USING (key) WHERE ours.value != theirs.value)
            ORDER BY key DESC";
        let read = |row: &Row<'_>| {
            Ok((row.get::<_, i64>(0)?, word(row, 1)?, row.get::<_, Option<i64>>(2)?.map(Time), Time(row.get(3)?)))
        };
        let mut runs =
            self.ledger.rows(recent, params![kin, self.lineage.0, serde_json::to_string(&job.inputs(terms))?], read)?;
        runs.retain(|(run, _, slot, at)| {
            peers.iter().any(|it| it.slot == *slot && it.since <= *at && *run < it.before)
        });
        let kinds = format!(
            "SELECT {COLUMNS} FROM runs JOIN mutations m ON run = key WHERE key = ? AND name = ? AND kind IS NOT NULL
             GROUP BY kind, business_key IS NULL"
        );
        let mut found = Vec::new();
        for (run, state, ..) in
            runs.into_iter().take_while(|(run, state, ..)| run > first || *state != JobState::Closed)
        {
            found.extend(
                self.ledger
                    .rows(&kinds, params![run, job.written.name], mutation)?
                    .into_iter()
                    .map(|past| (past, run, state)),
            );
        }
        Ok(found)
    }

    /// The newest effect of this name in these runs that stands in an open job or holds a business key, with its run.
    fn holding(
        &self,
        name: &str,
        runs: &RangeInclusive<i64>,
        is_keyed: Option<bool>,
        slot: Option<Time>,
    ) -> Result<Option<(Mutation, i64, Lineage)>> {
        let query = format!(
            "SELECT {COLUMNS}, run, lineage FROM mutations m INDEXED BY holding_by_name CROSS JOIN runs ON key = run
             WHERE holds AND m.workflow IN (SELECT value FROM json_each(?)) AND name = ? AND run BETWEEN ? AND ?
               AND coalesce(? = (business_key IS NOT NULL), 1) AND (?6 IS NULL OR slot = ?6)
             ORDER BY run DESC LIMIT 1"
        );
        let params = params![self.standpoint()?.kin, name, runs.start(), runs.end(), is_keyed, slot.map(|slot| slot.0)];
        self.ledger.row(&query, params, |row| Ok((mutation(row)?, row.get("run")?, Lineage(row.get("lineage")?))))
    }

    /// An effect of the task in this lineage or in a later run of its job, which stands in the way whatever became of
    /// that job. An undeclared one does not if the task is still there, and has since been declared harmless.
    fn since_first(&self, change: &Disappearance, state: &RunState) -> Result<Option<Mutation>> {
        let query = format!(
            "SELECT {COLUMNS} FROM mutations m NOT INDEXED CROSS JOIN runs ON key = run WHERE run BETWEEN ? AND ?
             AND m.workflow IN (SELECT value FROM json_each(?)) AND name = ?
             AND (kind IN (1, 3) OR (kind = 0 AND safety = 'undeclared'))
             AND (lineage = ? OR NOT EXISTS (
               SELECT 1 FROM json_each(?) ours JOIN json_each(inputs) theirs USING (key) WHERE ours.value != theirs.value))
             ORDER BY kind DESC LIMIT 1"
        );
        let (Standpoint { kin, first, .. }, Disappearance { name, runs, terms, .. }) = (self.standpoint()?, change);
        let read = terms.reads.iter().filter_map(|input| state.inputs_read.values.get_key_value(input));
        let read = serde_json::to_string(&BTreeMap::from_iter(read))?;
        let params = params![first.max(runs.start()), runs.end(), kin, name, self.lineage.0, read];
        let is_gone = || state.tasks().all(|(_, task, _)| state.plan.tasks.written(task).name != *name);
        Ok(self.ledger.row(&query, params, mutation)?.filter(|past| past.safety == Safety::Once || is_gone()))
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
        Ok(match self.ledger.row(query, params![effect.run.as_str(), effect.number.0], |row| json(row, 0))? {
            Some(Event::EffectReconciled { reconciliation, .. }) => reconciliation.answer,
            Some(Event::EffectEnded { ending, .. }) => match *ending {
                Ending::Answered(answer) => Some(answer),
                Ending::Failed(_) | Ending::Unknown(_) => None,
            },
            _ => None,
        })
    }

    fn unfinished(&self, ours: &Plan, changes: &[Disappearance]) -> Result<Vec<OpenRun>> {
        let Standpoint { kin, again, peers, .. } = self.standpoint()?;
        // A run that waits for its lock has done nothing, and is judged when its turn comes.
        let query = "SELECT runs.id, summary ->> '$.status', inputs, runs.key FROM json_each(?) kin
                     CROSS JOIN runs INDEXED BY unfinished_runs ON workflow = kin.value AND NOT finished
                     WHERE lineage != ? AND runs.key >= ? AND (slot IS NULL OR slot = ?)
                 AND NOT EXISTS (SELECT 1 FROM claims WHERE run = runs.key AND task = -1 AND standing = 'waiting')
             ORDER BY runs.key DESC";
        let slot = peers.iter().find_map(|peers| peers.slot).map(|slot| slot.0);
        self.ledger.rows(query, params![kin, self.lineage.0, again, slot], |row| {
            let (id, recorded, key) = (run_id(row)?, word(row, 1)?, row.get(3)?);
            let is_interrupted = recorded == RunStatus::Running && !RunLock::is_held(self.ledger.layout(), &id);
            let theirs = (!ours.listed_from.is_empty()).then(|| self.ledger.plan(&id)).transpose()?;
            let tasks = theirs.iter().flat_map(|plan| plan.tasks.iter().map(|(_, task)| plan.tasks.written(task)));
            Ok(OpenRun {
                has_other_keys: changes.iter().any(|it| it.terms.once_per.is_some() && it.runs.contains(&key)),
                items: tasks.map(|task| task.item).collect(),
                id,
                status: if is_interrupted { RunStatus::Interrupted } else { recorded },
                inputs: json(row, 2)?,
            })
        })
    }

    fn precedent(&self, past: Mutation, tie: Tie) -> Precedent {
        let is_running = past.is_under_way && RunLock::is_held(self.ledger.layout(), &past.effect.run);
        Precedent { past, tie, is_running }
    }

    fn or_failed<T: Default>(&self, result: Result<T>) -> T {
        result.map_err(|error| self.failure.replace(Some(error))).unwrap_or_default()
    }
}

impl OtherRuns for Lookup<'_> {
    fn of_job(&self, job: &TaskJob<'_>) -> Vec<Precedent> {
        let name = &job.written.name;
        let found = self.or_failed(self.versions(name, name).and_then(|versions| self.job(job, &versions)));
        self.claims.borrow_mut().jobs.push((job.task, found.clone()));
        found
    }

    fn of_key(&self, key: Digest) -> Vec<Precedent> {
        self.claims.borrow_mut().keys.entry(key).or_insert_with(|| self.or_failed(self.key(key))).clone()
    }

    fn answer(&self, effect: &EffectId) -> Option<Answer> {
        self.or_failed(self.recorded_answer(effect))
    }
}
