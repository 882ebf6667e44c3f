//! Decides what a run does next, and commits that. Deciding may take long, so it holds no lock: the short transaction
//! that follows checks that nothing which the decision rested on has changed.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::Duration;

use super::claims::LockLookup;
use super::clock;
use super::notes::files_of;
use crate::effects;
use crate::effects::FilesIn;
use crate::ledger::{Fence, Ledger, LedgerError, RunLock, Stamp, Writer};
use crate::repair::{CompensationPlan, Undoing, plan_compensation};
use crate::run::{
    Decided, Decision, Event, Header, History, Input, Machine, Recorded, Refusal, RunKind, RunState, Signed,
    Surroundings, Time, record,
};

/// A commit that fails is tried this often, at this interval, since a full disk is often full only for a moment.
const TRIES: u32 = 20;
const BETWEEN_TRIES: Duration = Duration::from_millis(100);
/// After being overtaken this often, the owner takes the lock before it decides, so that it cannot starve.
const MOST_CONFLICTS: u32 = 2;
/// A decision that has waited longer for the lock is made again, with the signals and the time of that moment.
const STALE_MILLIS: u64 = 250;

/// Something for the owner to decide about.
#[derive(Clone)]
pub enum Occurrence {
    Input(Input),
    Signal { is_repeated: bool },
}

pub struct Committer<'a> {
    ledger: &'a Ledger,
    actor: String,
    pub machine: Machine,
    /// The number of the last event that has been handed out.
    told: u64,
    /// The lineage's other runs, as the machine knows them.
    others: Stamp,
    fence: Fence,
    files: FilesIn,
    pub duty: Option<AutomaticCompensation>,
}

impl<'a> Committer<'a> {
    pub fn new(ledger: &'a Ledger, state: RunState, actor: &str) -> Result<Self, LedgerError> {
        let (Header { id, lineage, .. }, plan) = (&state.header, &state.plan);
        let (others, history) = (ledger.stamp_of_others(lineage, Some(id))?, ledger.history(lineage, id)?);
        let may_grow = plan.tasks.iter().any(|(_, task)| task.is_scaffold());
        let slots =
            effects::room_for(plan.runtime.concurrency().min(if may_grow { usize::MAX } else { plan.tasks.len() }));
        let (told, fence, files) = (state.seq, ledger.fence(id), files_of(ledger.layout(), &state));
        let machine = Machine::new(state, history).with_slots(slots);
        Ok(Self { ledger, actor: actor.to_owned(), machine, told, others, fence, files, duty: None })
    }

    /// Gives what was committed, after any events that others have added to the run.
    pub fn commit(
        &mut self,
        mut occurrences: Vec<Occurrence>,
        later: &Receiver<Occurrence>,
    ) -> Result<Decided, LedgerError> {
        let (mut failures, mut conflicts) = (0, 0);
        loop {
            let mut decided = Decided::default();
            let lock = (conflicts >= MOST_CONFLICTS).then(|| self.lock()).transpose()?;
            occurrences.extend(later.try_iter());
            match self.try_commit(&occurrences, &mut decided, lock) {
                Ok(true) => return Ok(decided),
                Ok(false) => conflicts += 1,
                Err(error) if failures == TRIES || matches!(error, LedgerError::Replaced(_)) => return Err(error),
                Err(error) => {
                    tracing::warn!(%error, "the commit failed");
                    failures += 1;
                    if decided.events.iter().any(|it| matches!(it.event, Event::PlanRevised { .. })) {
                        occurrences.push(Occurrence::Input(Input::RevisionUnsaved(error.to_string())));
                    }
                    thread::sleep(BETWEEN_TRIES);
                }
            }
            // What was decided never happened, so the state goes back to what the ledger holds.
            self.machine.rewind(self.ledger.load(&self.machine.state().header.id)?, &decided.probes);
        }
    }

    /// Outcomes are worth waiting for, however long someone holds the lock.
    fn lock(&self) -> Result<Writer<'a>, LedgerError> {
        loop {
            match self.ledger.write() {
                Err(LedgerError::Busy) => tracing::warn!("another program holds the ledger's write lock"),
                other => return other,
            }
        }
    }

    /// Says `false` if someone else's commit has overtaken the decision.
    fn try_commit(
        &mut self,
        occurrences: &[Occurrence],
        decided: &mut Decided,
        lock: Option<Writer<'a>>,
    ) -> Result<bool, LedgerError> {
        let (ledger, id) = (self.ledger, self.machine.state().header.id.clone());
        let version = ledger.data_version()?;
        self.catch_up_on_lineage()?;
        let (foreign, known) = (ledger.events_after(&id, self.told)?, self.machine.state().seq);
        foreign.iter().filter(|it| it.seq > known).try_for_each(|recorded| self.machine.absorb(recorded))?;
        let (seen, now, mut inputs) = (self.machine.state().seq, clock::now(), Vec::new());
        for occurrence in occurrences {
            match occurrence {
                Occurrence::Input(input) => inputs.push(input.clone()),
                Occurrence::Signal { is_repeated } => {
                    decided.events.append(&mut self.cancel_by_signal(*is_repeated, now)?)
                }
            }
        }
        let others = ledger.lookup_for_owner(&self.machine.state().header);
        let locks = LockLookup::new(ledger, &self.machine.state().header);
        let mut stepped =
            self.machine.step(now, Surroundings { others: &others, files: &self.files, claims: &locks }, inputs);
        decided.events.append(&mut stepped.events);
        (decided.actions, decided.probes) = (stepped.actions, stepped.probes);
        let (claims, rests_on_locks) = (others.finish()?, locks.finish()?);

        if !decided.events.is_empty() {
            let (asked, writer) = (clock::now(), lock.map_or_else(|| self.lock(), Ok)?);
            let latest = ledger.check_fence(&self.fence, seen)?;
            // So an operator's decision can never slip in between the owner's last look and its pause.
            let is_overtaken = ledger.data_version()? != version
                && (latest != seen
                    || rests_on_locks
                    || self.catch_up_on_lineage()?
                    || !claims.still_hold(ledger, self.machine.state())?);
            if is_overtaken || clock::now().millis_since(asked) > STALE_MILLIS {
                tracing::debug!("another commit came first, so the owner decides again");
                return Ok(false);
            }
            let state = self.machine.state();
            writer.append(state, &decided.events)?;
            stepped.verdicts.iter().try_for_each(|(effect, verdict)| writer.append_verdict(effect, verdict, now))?;
            let duty = take_up(ledger, &writer, state, &self.actor)?;
            writer.commit()?;
            self.duty = duty;
            tracing::debug!(events = decided.events.len(), seq = state.seq, "committed");
        }
        self.told = self.machine.state().seq;
        decided.events.splice(..0, foreign);
        Ok(true)
    }

    /// A verdict on an earlier run may be corrected to `applied` while its repair is under way. Says if there was news.
    fn catch_up_on_lineage(&mut self) -> Result<bool, LedgerError> {
        let Header { id, lineage, kind, .. } = &self.machine.state().header;
        let others = if kind.mends() { self.ledger.stamp_of_others(lineage, Some(id))? } else { self.others };
        let is_news = others != self.others;
        if is_news {
            self.machine.recall(self.ledger.history(lineage, id)?);
            self.others = others;
        }
        Ok(is_news)
    }

    fn cancel_by_signal(&mut self, is_repeated: bool, at: Time) -> Result<Vec<Recorded>, LedgerError> {
        let state = self.machine.state();
        let decision = if is_repeated { Decision::Kill } else { Decision::Cancel };
        let signed = Signed { actor: self.actor.clone(), reason: Some(Signed::BY_SIGNAL.to_owned()) };
        let events = record(state, &History::default(), &decision, &signed, at).unwrap_or_default();
        let recorded: Vec<_> = (state.seq + 1..).zip(events).map(|(seq, event)| Recorded { seq, at, event }).collect();
        recorded.iter().try_for_each(|recorded| self.machine.absorb(recorded))?;
        Ok(recorded)
    }
}

pub const AUTOMATIC_REASON: &str = "the run failed, and its workflow compensates automatically";

/// What became of a failed run's duty to undo its work.
#[derive(Debug)]
pub enum AutomaticCompensation {
    Started(Box<RunState>, RunLock),
    /// It is owed still, and `resume` takes it up once this is out of the way.
    Refused(Refusal),
}

/// `None` if nothing is to be undone.
fn take_up(
    ledger: &Ledger,
    writer: &Writer<'_>,
    failed: &RunState,
    actor: &str,
) -> Result<Option<AutomaticCompensation>, LedgerError> {
    if !failed.owes_compensation() {
        return Ok(None);
    }
    let mut history = ledger.history(&failed.header.lineage, &failed.header.id)?;
    history.add_run(failed);
    let (plan, undoes) = match plan_compensation(failed, &history, None, &Undoing::Declared) {
        Ok(CompensationPlan { plan, .. }) if plan.tasks.is_empty() => return Ok(None),
        Ok(CompensationPlan { plan, undoes, .. }) => (Arc::new(plan), undoes),
        Err(refusal) => return Ok(Some(AutomaticCompensation::Refused(refusal))),
    };
    let signed = Signed { actor: actor.to_owned(), reason: Some(AUTOMATIC_REASON.to_owned()) };
    let header =
        Header { undoes, ..failed.header.child(RunKind::Compensation, fastrand::u128(..), clock::now(), signed) };
    let header = failed.hand_secrets_to(header, &plan);
    let lock = RunLock::take(ledger.layout(), &header.id)?.ok_or(LedgerError::Busy)?;
    let mut undo = RunState::new(header, Arc::clone(&plan), failed.blobs.clone());
    let started = undo.advance(clock::now(), Event::RunStarted {});
    writer.create(&plan, &undo, &[started])?;
    Ok(Some(AutomaticCompensation::Started(Box::new(undo), lock)))
}
