//! Keeps track of jobs: which tasks each workflow has had, and which runs still hold something against later ones.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::params;

use super::error::Result;
use super::writer::{RunKeys, Writer};
use crate::run::guard::{JobTerms, TaskJob, holder_of_tool};
use crate::run::{Event, Recorded, RunId, RunKind, RunState, RunStatus};
use crate::workflow::schema::Safety;
use crate::workflow::{Plan, Task, Work};

impl Writer<'_> {
    /// Brings what the guard looks up to `state`, which `events` have led to.
    pub(super) fn index(&self, place: RunKeys, state: &RunState, events: &[Recorded]) -> Result<()> {
        self.index_effects(place, state, events)?;
        for recorded in events.iter().filter(|_| does_a_job(state)) {
            match &recorded.event {
                Event::PlanRevised { revision } => self.index_tasks(place, state, Some(revision.number))?,
                Event::RunFinished { status: RunStatus::Succeeded, .. } => self.close_job(place, state)?,
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn index_plan(&self, place: RunKeys, state: &RunState) -> Result<()> {
        if does_a_job(state) { self.index_tasks(place, state, None) } else { Ok(()) }
    }

    /// Notes the tasks of a run's file, or those that a revision added.
    fn index_tasks(&self, place: RunKeys, state: &RunState, revision: Option<u32>) -> Result<()> {
        let plan = &*state.plan;
        let mut tasks: BTreeMap<(String, JobTerms), bool> = BTreeMap::new();
        for (task, definition, _) in
            state.tasks().filter(|(_, it, run)| run.added_by == revision && leaves_a_row(plan, it))
        {
            let (job, is_guarded) =
                (TaskJob::of(state, task), revision.is_none() && plan.safety_of(definition).is_guarded());
            let terms = job.terms();
            tasks.insert((job.written.name, terms), is_guarded);
        }
        for (name, tool) in plan.tools.iter().filter(|_| revision.is_none()) {
            let terms = JobTerms { once_per: tool.once_per.clone(), ..JobTerms::default() };
            tasks.insert((holder_of_tool(name), terms), tool.once_per.is_some());
        }
        let upsert = "INSERT INTO tasks VALUES (?1, ?2, ?3, ?4, iif(?5, ?4, NULL), NULL)
                      ON CONFLICT DO UPDATE SET last_run = ?4 WHERE ?5 OR (last_run IS NOT NULL AND ?6)";
        for ((name, terms), is_guarded) in tasks {
            let terms = serde_json::to_string(&terms)?;
            self.execute(upsert, params![place.workflow, name, terms, place.run, is_guarded, revision.is_none()])?;
        }
        for name in state.header.waived.iter().filter(|_| revision.is_none()) {
            let update = "UPDATE tasks SET waived = ?1
                          WHERE workflow IN (SELECT value FROM json_each(?2)) AND name = ?3 AND last_run < ?1";
            self.execute(update, params![place.run, self.ledger.kin_of(&state.header.id)?.as_json(), name])?;
        }
        Ok(())
    }

    /// A success closes the job for its whole lineage, and for whatever other runs left open of the same work.
    fn close_job(&self, place: RunKeys, state: &RunState) -> Result<()> {
        let lineage = &state.header.lineage.0;
        self.execute("UPDATE runs SET job = 'closed' WHERE lineage = ? AND key <= ?", params![lineage, place.run])?;
        let own = "UPDATE mutations SET released = 1
                   WHERE run IN (SELECT key FROM runs WHERE lineage = ?) AND safety = 'once' AND NOT released";
        if self.transaction.prepare_cached(own)?.execute([lineage])? == 0 {
            return Ok(());
        }
        self.is_marked.set(true);
        // What another run did after this lineage's own effect is still in the way.
        let others = "UPDATE mutations INDEXED BY holding_by_job SET released = 1
                      FROM (SELECT m.job AS done, max(m.run) AS done_in FROM runs JOIN mutations m ON run = key
                            WHERE lineage = ? AND kind = 1 GROUP BY m.job)
                      WHERE holds AND business_key IS NULL AND job = done AND run < done_in
                        AND workflow IN (SELECT value FROM json_each(?))";
        self.execute(others, params![lineage, self.ledger.kin_of(&state.header.id)?.as_json()])
    }

    /// After `--again`: the finished runs of these runs' lineages hold nothing more, but for what is in doubt.
    pub fn pass(&self, runs: &BTreeSet<RunId>) -> Result<()> {
        const FINISHED: &str =
            "SELECT key FROM runs WHERE lineage = (SELECT lineage FROM runs WHERE id = ?) AND finished";
        for run in runs {
            self.is_marked.set(true);
            self.execute(
                &format!("UPDATE runs SET job = 'passed' WHERE key IN ({FINISHED}) AND job = 'open'"),
                params![run.as_str()],
            )?;
            let release = format!("UPDATE mutations SET released = 1 WHERE run IN ({FINISHED}) AND kind = 1");
            self.execute(&release, params![run.as_str()])?;
        }
        Ok(())
    }
}

fn does_a_job(state: &RunState) -> bool {
    !matches!(state.header.kind, RunKind::Replay | RunKind::Compensation)
}

fn leaves_a_row(plan: &Plan, task: &Task) -> bool {
    matches!(task.work, Work::Command(_)) || plan.safety_of(task) != Safety::None
}
