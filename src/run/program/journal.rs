//! Replays one part of a task's recorded calls, and says which call is to come next.

use derive_more::From;

use crate::run::facts::{
    Answer, BusinessKey, Call, Chore, Effect, EffectNo, EffectOutcome, Ending, Exited, Failure, Invocation,
    JournalPart, Phase, Subject,
};
use crate::run::rules::job::invocation;
use crate::run::state::RunState;
use crate::workflow::schema::{Asking, FailureKind, Program, Risk, Safety};
use crate::workflow::template::TemplateError;
use crate::workflow::{Command, TaskIx, limits};

/// A call that a program wants made.
#[derive(Clone, Debug, Default)]
pub struct Intent {
    pub call: Call,
    pub safety: Safety,
    pub not_applied_exit_codes: Vec<i32>,
    pub probe: Option<Program>,
    pub tool: Option<String>,
    pub asking: Asking,
    pub risk: Risk,
    /// What a write replaces, for whoever approves it.
    pub before: Option<String>,
    pub business_key: Option<BusinessKey>,
    /// The last step of the answer that this call helps to correct or revise.
    pub redoes: Option<u32>,
}

impl Intent {
    pub fn new(call: Call, safety: Safety) -> Self {
        let risk = call.risk();
        Self { call, safety, risk, ..Self::default() }
    }

    /// Runs a task's own command, which has been rendered.
    pub fn command(state: &RunState, command: &Command, timeout_seconds: Option<f64>) -> Self {
        Self::of(command, invocation(&state.plan, command, timeout_seconds))
    }

    /// The same for any other command, of whose output less is recorded.
    pub fn aside(state: &RunState, command: &Command, timeout_seconds: Option<f64>) -> Self {
        let call = invocation(&state.plan, command, timeout_seconds);
        Self::of(command, Invocation { capture_bytes: Some(limits::CAPTURE_BYTES), ..call })
    }

    fn of(command: &Command, call: Invocation) -> Self {
        Self {
            not_applied_exit_codes: command.not_applied_exit_codes.clone(),
            probe: command.probe.clone(),
            ..Self::new(Call::Command(call), command.safety)
        }
    }
}

/// An intent, and its place in the journal.
#[derive(Clone, Debug)]
pub struct Next {
    pub intent: Intent,
    pub part: JournalPart,
    pub step: u32,
}

/// Why a program stopped short of its result.
#[derive(Clone, Debug, From)]
pub enum Halt {
    Start(Box<Next>),
    InFlight,
    Uncertain(EffectNo),
    /// This attempt's call is known to have come to nothing, so a fresh attempt is due.
    Again,
    #[from(Failure)]
    Failed(Box<Failure>),
}

impl From<TemplateError> for Halt {
    fn from(error: TemplateError) -> Self {
        Failure::from(error).into()
    }
}

/// How a call that was consulted went wrong.
pub enum Setback<'a> {
    Exited(&'a Exited),
    Failed(Failure),
}

/// Lets a program go on after a failure. A kill is not a failure to go on after.
pub fn caught<T>(result: Result<T, Halt>) -> Result<Result<T, Failure>, Halt> {
    match result {
        Err(Halt::Failed(failure)) if failure.kind != FailureKind::Cancelled => Ok(Err(*failure)),
        other => other.map(Ok),
    }
}

pub struct Journal<'a> {
    pub state: &'a RunState,
    pub task: TaskIx,
    part: JournalPart,
    step: u32,
}

impl<'a> Journal<'a> {
    pub fn new(state: &'a RunState, task: TaskIx, part: JournalPart) -> Self {
        Self { state, task, part, step: 0 }
    }

    /// Makes a call whose failure fails the attempt, and which the next attempt makes again.
    pub fn perform(&mut self, intent: Intent) -> Result<&'a Answer, Halt> {
        self.first_of(1, |_| intent)
    }

    /// As [`Self::perform`], going on to the next of `choices` after each failure that may pass.
    pub fn first_of(&mut self, choices: usize, intent: impl FnOnce(usize) -> Intent) -> Result<&'a Answer, Halt> {
        let step = self.next_step();
        let mut failures = 0;
        for (number, effect) in self.recorded(step) {
            match self.replay(number, effect) {
                Ok(None) => {}
                Ok(Some(answer)) => return Ok(answer),
                Err(Halt::Failed(_)) if self.is_past(effect) => {}
                Err(Halt::Failed(failure)) if failure.is_retryable() && failures + 1 < choices => failures += 1,
                Err(halt) => return Err(halt),
            }
        }
        Err(Halt::Start(Box::new(Next { intent: intent(failures), part: self.part, step })))
    }

    /// Makes a call whose failure is itself an answer, which stands for every later attempt: an agent's tool call.
    pub fn consult(&mut self, intent: Intent) -> Result<Result<&'a Answer, Setback<'a>>, Halt> {
        let step = self.next_step();
        for (number, effect) in self.recorded(step) {
            if matches!(effect.request.call, Call::Model(_)) {
                return Err(Self::mismatch());
            }
            if let Some(answer) = caught(self.replay(number, effect))?.transpose() {
                return Ok(answer.map_err(|failure| match &effect.phase {
                    Phase::Ended(Ending::Answered(Answer::Exited(exited))) => Setback::Exited(exited),
                    _ => Setback::Failed(failure),
                }));
            }
        }
        Err(Halt::Start(Box::new(Next { intent, part: self.part, step })))
    }

    pub fn chore(&mut self, chore: Chore) -> Result<&'a Answer, Halt> {
        self.perform(Intent::new(Call::Chore(Box::new(chore)), Safety::None))
    }

    pub fn run(&mut self, intent: Intent) -> Result<&'a Exited, Halt> {
        match self.perform(intent)? {
            Answer::Exited(exited) => Ok(exited),
            _ => Err(Self::mismatch()),
        }
    }

    /// The journal holds an answer to some other question.
    pub fn mismatch() -> Halt {
        let message = "this task's recorded calls are not the ones that it makes now; repair the run";
        Failure::new(FailureKind::Validation, message).into()
    }

    /// Seconds that this attempt's calls have taken so far, but for those in which one waited for permission.
    pub fn elapsed_seconds(&self) -> f64 {
        let is_own =
            |part| part == self.part || (self.is_conversation() && matches!(part, JournalPart::Summary { .. }));
        let current = self.state.journal(self.task).filter(|(_, it)| is_own(it.request.part) && !self.is_past(it));
        let millis = current.filter_map(|(number, effect)| {
            let waited = effect.session.as_ref().map_or(0, |_| self.millis_awaiting_permission(number));
            Some(effect.ended_at?.millis_since(effect.started_at?).saturating_sub(waited))
        });
        millis.sum::<u64>() as f64 / 1000.0
    }

    fn millis_awaiting_permission(&self, of: EffectNo) -> u64 {
        let asked = self.state.approvals().map(|(_, it)| it);
        let own = asked.filter(|it| matches!(it.subject, Subject::Permission { effect, .. } if effect == of));
        own.filter_map(|it| Some(it.decided_at?.millis_since(it.requested_at))).sum()
    }

    /// What the calls up to the latest step have answered.
    pub fn answers(&self) -> impl Iterator<Item = &'a Answer> + use<'a> {
        let (part, step) = (self.part, self.step);
        let so_far =
            self.state.journal(self.task).filter(move |(_, it)| it.request.part == part && it.request.step <= step);
        so_far.filter_map(|(_, effect)| effect.answer())
    }

    /// Whether a call is on record after the latest step.
    pub fn goes_on(&self) -> bool {
        self.recorded(self.step + 1).next().is_some()
    }

    /// Another part of the same task's journal, from its start.
    pub fn beside(&self, part: JournalPart) -> Self {
        Self::new(self.state, self.task, part)
    }

    /// Whether these are the task's own turns, as opposed to its replanner's.
    pub fn is_conversation(&self) -> bool {
        self.part == JournalPart::Conversation
    }

    /// The number of the latest step.
    pub fn step(&self) -> u32 {
        self.step
    }

    /// Skips the steps up to this one, whose answers the caller already has.
    pub fn go_to(&mut self, step: u32) {
        self.step = step;
    }

    fn next_step(&mut self) -> u32 {
        self.step += 1;
        self.step
    }

    fn recorded(&self, step: u32) -> impl Iterator<Item = (EffectNo, &'a Effect)> + use<'a> {
        let part = self.part;
        // A part's steps never go down, so the search can start from its end, where a program mostly is.
        let in_part = self.state.journal(self.task).rev().filter(|(_, effect)| effect.request.part == part);
        let found = in_part.take_while(|(_, it)| it.request.step >= step).filter(|(_, it)| it.request.step == step);
        found.collect::<Vec<_>>().into_iter().rev()
    }

    fn is_past(&self, effect: &Effect) -> bool {
        self.part.is_work() && effect.request.attempt < self.state.task(self.task).attempt
    }

    /// What a recorded call gave, or `None` if it has yet to be made.
    fn replay(&self, number: EffectNo, effect: &'a Effect) -> Result<Option<&'a Answer>, Halt> {
        let ending = match &effect.phase {
            Phase::Requested | Phase::Cancelled => return Ok(None),
            Phase::Started => return Err(Halt::InFlight),
            Phase::Ended(ending) => ending,
        };
        let lost = matches!(ending, Ending::Unknown(why) if why.kind == FailureKind::Lost);
        let came_to_nothing = match effect.outcome() {
            EffectOutcome::Applied | EffectOutcome::Compensated => {
                return effect.answer().map(Some).ok_or_else(Self::mismatch);
            }
            _ if effect.is_uncertain() => return Err(Halt::Uncertain(number)),
            // A lost worker is a failure like any other. Only the owner's own death is made good unasked.
            _ => {
                !effect.verdicts.is_empty() || (lost && !effect.is_mutation() && effect.request.call.queue().is_none())
            }
        };
        match came_to_nothing {
            // A chore is simply done again, since the attempt may already have made its mutation.
            true if self.part.is_work() && !self.is_past(effect) && !effect.is_chore() => Err(Halt::Again),
            true => Ok(None),
            false => Err(ending.failure().map_or_else(Self::mismatch, Halt::from)),
        }
    }
}
