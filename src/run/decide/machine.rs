//! A run as its owner drives it.

use super::admit::{admit, start};
use super::conclude::conclude;
use super::dispatch::order;
use super::doubt::Probed;
use super::locks::OtherClaims;
use super::queues::Queues;
use super::step::{Decided, Deciding, OwnerAction, ProbeOrder};
use super::work::work;
use super::{barrier, doubt, listing, locks, recover, waiting};
use crate::run::PermissionRequest;
use crate::run::facts::{
    Answer, Blocker, Call, EffectId, EffectNo, Ending, Event, Exited, Failure, Outcome, Phase, Recorded, Request,
    RunStatus, StopCause, Subject, Time,
};
use crate::run::guard::{History, Orphans, OtherRuns};
use crate::run::rules::budget;
use crate::run::rules::dependence::CurrentFiles;
use crate::run::rules::readiness::{Readiness, readiness};
use crate::run::state::{Misfit, RunState, Stage};
use crate::workflow::schema::Safety;
use crate::workflow::{Digest, TaskIx, Work};

/// A step ends at about this many events, so that no commit keeps other runs waiting for long.
const MOST_EVENTS: usize = 512;

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// This process now owns a run that another left paused or interrupted.
    Adopted { actor: String },
    /// A call that this owner made, or took over, has ended.
    Ended { effect: EffectNo, ending: Ending },
    /// The external agent that a call is to has something to say before it ends.
    Heard { effect: EffectNo, word: AgentWord },
    /// The probe that a task waited for has answered.
    Probed { task: TaskIx, effect: EffectId, finding: Probed },
    /// The commit that held a revision failed for this reason, and the same inputs are being decided again.
    RevisionUnsaved(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum AgentWord {
    Session(String),
    /// It waits for the answer, and asks nothing else meanwhile.
    Request(PermissionRequest),
}

/// What a decision may ask about, beside its own run.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub others: &'a dyn OtherRuns,
    pub files: &'a dyn CurrentFiles,
    pub claims: &'a dyn OtherClaims,
}

#[derive(Clone, Debug)]
pub struct Machine {
    state: RunState,
    queues: Queues,
    /// The mutations of the lineage's other runs.
    history: History,
    orphans: Orphans,
    slots: usize,
}

impl Machine {
    pub fn new(state: RunState, history: History) -> Self {
        let (orphans, slots) = (Orphans::of(&history, &state.plan), state.plan.runtime.concurrency());
        Self { queues: Queues::new(&state), orphans, slots, state, history }
    }

    /// Runs no more tasks at once than this, whatever the workflow allows.
    pub fn with_slots(self, most: usize) -> Self {
        Self { slots: self.slots.min(most), ..self }
    }

    /// Takes in the lineage's other runs as they are now, with any verdict that was corrected since.
    pub fn recall(&mut self, history: History) {
        self.orphans = Orphans::of(&history, &self.state.plan);
        self.history = history;
    }

    /// Forgets what was decided and could not be committed. Probes go on, but for those that were yet to be asked.
    pub fn rewind(&mut self, state: RunState, unasked: &[ProbeOrder]) {
        let Queues { probed, mut probing, .. } = std::mem::replace(&mut self.queues, Queues::new(&state));
        probing.retain(|task| unasked.iter().all(|probe| probe.task != *task));
        (self.queues.probed, self.queues.probing, self.state) = (probed, probing, state);
    }

    pub fn state(&self) -> &RunState {
        &self.state
    }

    pub fn into_state(self) -> RunState {
        self.state
    }

    /// Takes in an event that someone else committed: an operator's decision.
    pub fn absorb(&mut self, recorded: &Recorded) -> Result<(), Misfit> {
        self.state.apply(recorded)?;
        self.queues.note(&self.state, &recorded.event);
        Ok(())
    }

    /// When to step again even if nothing happens.
    pub fn alarm(&self, now: Time) -> Option<Time> {
        if self.state.awaits_turn() && self.state.stop.is_none() {
            return Some(now.after(locks::POLL_MS));
        }
        if self.queues.has_agenda() && self.state.status == RunStatus::Running {
            return Some(now);
        }
        let deadline = budget::deadline(&self.state, now).filter(|_| self.state.stop.is_none());
        self.queues.timers.next().into_iter().chain(deadline).chain(self.queues.deadlines.next()).min()
    }

    /// Moves the run on. Its state is then ahead of the ledger until the events are committed.
    pub fn step(
        &mut self,
        now: Time,
        Surroundings { others, files, claims }: Surroundings<'_>,
        inputs: impl IntoIterator<Item = Input>,
    ) -> Decided {
        let Self { state, queues, history, orphans, slots } = self;
        let (slots, decided) = (*slots, Decided::default());
        let mut step =
            Deciding { state, queues, history, orphans, others, files, claims, slots, now, unsaveable: None, decided };
        if step.state.status.is_finished() {
            return step.decided;
        }
        for input in inputs {
            take(&mut step, input);
        }
        if step.state.status != RunStatus::Running || !locks::take_turn(&mut step) {
            return step.decided;
        }
        step.queues.wake_those_due(now);
        // The run may be about to pause, which it must not do for a verdict that has been given.
        if step.state.in_flight.is_empty() {
            std::mem::take(&mut step.queues.awaiting_others).into_iter().for_each(|task| step.queues.look_at(task));
        }
        loop {
            while let Some(task) = step.queues.next_on_agenda() {
                advance(&mut step, task);
                if step.decided.events.len() >= MOST_EVENTS && step.queues.has_agenda() {
                    return step.decided;
                }
            }
            if let Some(overrun) = budget::exceeded(step.state, now) {
                step.stop(StopCause::Budget(overrun));
            }
            admit(&mut step);
            if !step.queues.has_agenda() {
                break;
            }
        }
        conclude(&mut step);
        step.decided
    }
}

fn take(step: &mut Deciding<'_>, input: Input) {
    match input {
        Input::Adopted { actor } => {
            step.emit(Event::RunResumed { actor });
            for effect in step.state.in_flight.clone() {
                match order(step.state, effect).filter(|order| order.call.queue().is_some()) {
                    Some(remote) => step.decided.actions.push(OwnerAction::Reattach(remote)),
                    None => step.emit(Event::EffectEnded { effect, ending: Box::new(Ending::lost()) }),
                }
            }
        }
        Input::Ended { effect, mut ending } => {
            let Some(started) = step.state.effect(effect).filter(|it| it.phase == Phase::Started) else { return };
            if let (Call::Model(call), Ending::Answered(Answer::Reply(reply))) = (&started.request.call, &mut ending) {
                let price = step.state.plan.runtime.price(&call.provider_name, &call.model);
                reply.usage.cost_microusd = price.map(|price| reply.usage.cost_at(price));
            }
            let ending = timed_out(&started.request, &ending).map_or(ending, Ending::Unknown);
            step.emit(Event::EffectEnded { effect, ending: Box::new(ending) });
        }
        Input::Heard { effect, word: AgentWord::Session(session) } => {
            step.emit(Event::SessionOpened { effect, session })
        }
        Input::Heard { effect, word: AgentWord::Request(request) } => {
            let Some(task) =
                step.state.effect(effect).filter(|it| it.phase == Phase::Started).map(|it| it.request.task)
            else {
                return;
            };
            let digest = Digest::of(&request);
            let approval = step.ask(Subject::Permission { task, effect, request: request.into() }, digest);
            step.block(task, Blocker::Approval(approval));
        }
        Input::Probed { task, effect, finding } => doubt::probed(step, task, effect, finding),
        Input::RevisionUnsaved(why) => step.unsaveable = Some(why),
    }
}

/// A mutation that `timeout` gave up on may have happened, as one may that omatui gave up on.
fn timed_out(request: &Request, ending: &Ending) -> Option<Failure> {
    let Ending::Answered(Answer::Exited(exited)) = ending else { return None };
    let code = exited.exit_code;
    let is_unknown = code == Exited::TIMED_OUT
        && request.safety != Safety::None
        && request.call.by_agent().is_none()
        && !request.not_applied_exit_codes.contains(&code);
    let failure = exited.failure().filter(|_| is_unknown)?;
    Some(Failure { message: format!("{failure} (as `timeout` does when it gives up)"), ..failure })
}

/// Takes one task as far as it can go without a slot. Looking at a task twice does no harm.
fn advance(step: &mut Deciding<'_>, task: TaskIx) {
    if waiting::is_own_wait(step.state, task) {
        return work(step, task);
    }
    if let Some(blocker) = step.state.task(task).blocked.clone() {
        match (doubt::is_cleared(step, task, &blocker), &step.state.task(task).stage) {
            (false, _) => {}
            (true, Stage::Held(_) | Stage::Backoff(_)) => step.emit(Event::TaskContinued { task }),
            (true, _) => step.queues.want_slot(step.state, task),
        }
        return;
    }
    let run = step.state.task(task);
    match (run.stage.clone(), run.ladder.clone()) {
        (Stage::Settled(_), _) => {}
        // What a cancel leaves undone is drained, whatever becomes of its needs.
        (Stage::Pending, _) if matches!(step.state.stop, Some(StopCause::Cancel(_))) && step.state.stops(task) => {}
        (Stage::Pending, _) => match readiness(step.state, task) {
            Readiness::Waiting => {}
            Readiness::Ready => make_ready(step, task),
            Readiness::Skip(skip) => step.settle(task, Outcome::Skipped(skip)),
            Readiness::Broken(failure) => step.conclude(task, failure.into()),
        },
        (Stage::Working, _) => work(step, task),
        (Stage::Backoff(due), _) if due <= step.now => step.queues.want_slot(step.state, task),
        (Stage::Backoff(due), _) => step.queues.timers.set(task, due),
        (Stage::Validating(success), Some(ladder)) => recover::validate(step, task, &ladder, *success),
        // A draining run starts no recovery and no replanner. Its end settles these tasks.
        _ if step.state.stop.is_some() => {}
        (Stage::Diagnosing, Some(ladder)) => recover::diagnose(step, task, &ladder),
        (Stage::Remedying, Some(ladder)) => recover::remedy(step, task, &ladder),
        (Stage::Held(outcome), _) => barrier::hold(step, task, outcome),
        _ => {}
    }
}

fn make_ready(step: &mut Deciding<'_>, task: TaskIx) {
    if listing::carry(step, task) {
        return;
    }
    let (state, work) = (&*step.state, &step.state.plan.tasks[task].work);
    match work {
        Work::List(_) => listing::list(step, task),
        // It gives its slot up at once, so it need not wait for one.
        _ if work.only_waits()
            && state.plan.gate.is_none()
            && !state.stops(task)
            && !step.queues.pacers.concern(state, task) =>
        {
            start(step, task);
        }
        _ => step.queues.want_slot(state, task),
    }
}
