//! The `mutations` table: how events become its rows, and its rows the guard's facts.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::{Row, named_params, params};
use serde::de::value::Error as WordError;
use serde::de::{DeserializeOwned, IntoDeserializer};

use super::database::{Ledger, json};
use super::error::{LedgerError, Result};
use super::writer::{RunKeys, Writer};
use crate::run::guard::{TaskJob, holder_of_tool};
use crate::run::{
    EffectId, EffectNo, EffectOutcome, Event, History, Lineage, Mutation, Phase, Recorded, RunId, RunState,
};
use crate::workflow::schema::Safety;
use crate::workflow::{Digest, TaskId};

/// What [`mutation`] reads, from `mutations m` joined with `runs`.
pub const COLUMNS: &str = "runs.id, m.effect, m.task, m.identity, m.tool, m.action, m.safety, m.standing, m.under_way,
                           m.call, m.shape, m.business_key, m.idempotency_key, m.has_undo, m.has_probe, m.undoes";

impl Ledger {
    /// The mutations of a lineage's runs, deleted ones too, but for the run `except`.
    pub fn history(&self, lineage: &Lineage, except: &RunId) -> Result<History> {
        let mut history = History::default();
        let runs = "SELECT id, source FROM runs WHERE lineage = ?";
        for (run, source) in
            self.rows(runs, [&lineage.0], |row| Ok((row.get::<_, String>(0)?, row.get::<_, Option<String>>(1)?)))?
        {
            history.add_source(&run.as_str().into(), source.as_deref().map(RunId::from));
        }
        let query = format!(
            "SELECT {COLUMNS} FROM runs JOIN mutations m ON run = key WHERE lineage = ? AND id != ? ORDER BY key, effect"
        );
        self.rows(&query, [lineage.0.as_str(), except.as_str()], mutation)?.into_iter().for_each(|it| history.add(it));
        Ok(history)
    }

    /// Those of the effects whose results `state` took by a business key that have since been compensated.
    pub fn undone_since_taken(&self, state: &RunState) -> Result<BTreeSet<EffectId>> {
        let taken = state.tasks().filter_map(|(.., run)| run.provenance.as_ref()?.taken.as_ref());
        let found = taken.filter_map(|effect| self.mutation(effect).transpose()).collect::<Result<Vec<_>>>()?;
        Ok(found.into_iter().filter(|it| it.outcome == EffectOutcome::Compensated).map(|it| it.effect).collect())
    }

    pub fn mutation(&self, effect: &EffectId) -> Result<Option<Mutation>> {
        let query = format!("SELECT {COLUMNS} FROM runs JOIN mutations m ON run = key WHERE id = ? AND effect = ?");
        self.row(&query, params![effect.run.as_str(), effect.number.0], mutation)
    }
}

impl Writer<'_> {
    /// Brings the rows of the effects that `events` concern up to `state`.
    pub(super) fn index_effects(&self, place: RunKeys, state: &RunState, events: &[Recorded]) -> Result<()> {
        let mut answers: BTreeMap<EffectNo, Option<u64>> = BTreeMap::new();
        for Recorded { seq, event, .. } in events {
            match event {
                Event::EffectEnded { effect, .. } => drop(answers.insert(*effect, Some(*seq))),
                Event::EffectReconciled { effect, reconciliation } if reconciliation.answer.is_some() => {
                    answers.insert(*effect, Some(*seq));
                }
                Event::EffectStarted { effect }
                | Event::EffectOvertaken { effect }
                | Event::EffectReconciled { effect, .. } => {
                    answers.entry(*effect).or_default();
                }
                Event::RetryScheduled { task, .. } => {
                    for (effect, _) in state.effects_of(*task).filter(|(_, effect)| effect.overtaken) {
                        answers.entry(effect).or_default();
                    }
                }
                _ => {}
            }
        }
        answers.into_iter().try_for_each(|(number, answer)| self.index_effect(place, state, number, answer))
    }

    fn index_effect(&self, place: RunKeys, state: &RunState, number: EffectNo, answer: Option<u64>) -> Result<()> {
        let Some(effect) = state.effect(number).filter(|effect| effect.is_mutation() || Mutation::is_made_of(effect))
        else {
            return Ok(());
        };
        if !Mutation::is_made_of(effect) {
            return self.execute("DELETE FROM mutations WHERE run = ? AND effect = ?", params![place.run, number.0]);
        }
        let (request, outcome) = (&effect.request, effect.outcome());
        let answer = answer.filter(|_| request.business_key.is_some()).map(|seq| seq as i64);
        let update = "UPDATE mutations SET standing = ?, under_way = ?, answer = coalesce(?, answer) WHERE run = ? AND effect = ?";
        let changes = params![outcome.to_string(), effect.phase == Phase::Started, answer, place.run, number.0];
        if self.transaction.prepare_cached(update)?.execute(changes)? == 0 {
            self.insert_mutation(place, state, number, answer)?;
        }
        if request.safety == Safety::Once {
            self.is_marked.set(true);
        }
        let undone = state.header.undoes.get(&state.plan.tasks[request.task].id).into_iter().flatten();
        for undone in undone.filter(|_| request.tool.is_none()) {
            // An undo command that is confirmed only after its own run has ended leaves no verdict on what it undid.
            if outcome == EffectOutcome::Applied {
                self.set_outcome(undone, EffectOutcome::Compensated)?;
            }
            let undo = (outcome == EffectOutcome::Unknown).then(|| state.effect_id(number).to_string());
            let update = "UPDATE mutations SET undo = ? WHERE run = (SELECT key FROM runs WHERE id = ?) AND effect = ?";
            self.execute(update, params![undo, undone.run.as_str(), undone.number.0])?;
        }
        Ok(())
    }

    fn insert_mutation(&self, place: RunKeys, state: &RunState, number: EffectNo, answer: Option<i64>) -> Result<()> {
        let Some((effect, it)) = state.effect(number).zip(Mutation::of(state, number)) else { return Ok(()) };
        let job = TaskJob::of(state, effect.request.task);
        let is_work = effect.request.part.is_work() && it.undoes.is_empty();
        let holder = it.tool.as_deref().filter(|_| it.business_key.is_some()).map(holder_of_tool);
        let insert = "INSERT INTO mutations (run, effect, workflow, task, identity, name, tool, action, safety, standing,
                          under_way, call, shape, job, business_key, idempotency_key, has_undo, has_probe, undoes, answer)
                      VALUES (:run, :effect, :workflow, :task, :identity, :name, :tool, :action, :safety, :standing,
                          :under_way, :call, :shape, :job, :business_key, :idempotency_key, :has_undo, :has_probe, :undoes, :answer)";
        self.transaction.prepare_cached(insert)?.execute(named_params! {
            ":run": place.run,
            ":effect": number.0,
            ":workflow": place.workflow,
            ":task": it.task.as_str(),
            ":identity": (it.identity != it.task).then(|| it.identity.as_str()),
            ":name": holder.as_ref().unwrap_or(&job.written.name),
            ":tool": it.tool,
            ":action": it.action,
            ":safety": it.safety.to_string(),
            ":standing": it.outcome.to_string(),
            ":under_way": it.is_under_way,
            ":call": it.call.bytes(),
            ":shape": it.shape.map(Digest::bytes),
            ":job": job.digest(&job.terms(), state.header.slot).filter(|_| is_work).map(Digest::bytes),
            ":business_key": it.business_key.map(Digest::bytes),
            ":idempotency_key": it.idempotency_key,
            ":has_undo": it.has_undo,
            ":has_probe": it.has_probe,
            ":undoes": (!it.undoes.is_empty()).then(|| serde_json::to_string(&it.undoes)).transpose()?,
            ":answer": answer,
        })?;
        if it.safety == Safety::Once {
            self.execute("UPDATE ledger SET once = once + 1", params![])?;
        }
        Ok(())
    }

    pub(super) fn set_outcome(&self, effect: &EffectId, outcome: EffectOutcome) -> Result<()> {
        self.is_marked.set(true);
        let update = "UPDATE mutations SET standing = ? WHERE run = (SELECT key FROM runs WHERE id = ?) AND effect = ?";
        self.execute(update, params![outcome.to_string(), effect.run.as_str(), effect.number.0])
    }
}

/// Reads [`COLUMNS`] from the start of a row.
pub fn mutation(row: &Row<'_>) -> Result<Mutation> {
    let text = |column| row.get::<_, String>(column);
    let digest = |column| row.get::<_, Option<[u8; 32]>>(column).map(|bytes| bytes.map(Digest::from));
    let task = TaskId::from(&text(2)?);
    Ok(Mutation {
        effect: EffectId { run: text(0)?.as_str().into(), number: EffectNo(row.get(1)?) },
        identity: row.get::<_, Option<String>>(3)?.map_or_else(|| task.clone(), |identity| TaskId::from(&identity)),
        task,
        tool: row.get(4)?,
        action: row.get(5)?,
        safety: word(row, 6)?,
        outcome: word(row, 7)?,
        is_under_way: row.get(8)?,
        call: row.get::<_, [u8; 32]>(9)?.into(),
        shape: digest(10)?,
        business_key: digest(11)?,
        idempotency_key: text(12)?,
        has_undo: row.get(13)?,
        has_probe: row.get(14)?,
        undoes: if row.get_ref(15)?.as_str().is_ok() { json(row, 15)? } else { Vec::new() },
    })
}

/// One of an enum's variants, by its name.
pub fn word<T: DeserializeOwned>(row: &Row<'_>, column: impl rusqlite::RowIndex) -> Result<T> {
    T::deserialize(row.get::<_, String>(column)?.into_deserializer())
        .map_err(|error: WordError| LedgerError::Damaged(error.to_string()))
}
