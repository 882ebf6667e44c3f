//! Records an operator's decisions on a run. The ledger is the only channel: a live owner finds them there.

use std::collections::BTreeMap;

use super::error::Result;
use super::masking::Masking;
use super::store::Store;
use crate::effects::EFFECT_VARIABLE;
use crate::engine::now;
use crate::run::rules::patch;
use crate::run::rules::signals::signal_for;
use crate::run::{
    ApprovalId, ApprovalNo, Decision, EffectId, History, JournalPart, NextStep, Proposer, Refusal, Revision, RunId,
    RunState, RunStatus, Subject, proposed_revision, record,
};
use crate::workflow::schema::Patch;
use crate::workflow::{self, TaskIx};

impl Store {
    /// The runs that have an approval waiting, newest first.
    pub fn runs_awaiting_approval(&self) -> Result<Vec<RunState>> {
        let open = self.ledger_if_any()?.map_or(Ok(Vec::new()), |ledger| ledger.open_runs(usize::MAX))?;
        let asking = open.iter().filter(|run| !run.status.is_finished() && run.attention.is_some());
        let states = asking.map(|run| self.load(&run.id)).collect::<Result<Vec<_>>>()?;
        Ok(states.into_iter().filter(|state| !state.open_approvals.is_empty()).collect())
    }

    /// An id names one question as it was shown, so approving what has since been replaced is refused as stale.
    pub fn approve(&self, id: &ApprovalId, reason: Option<&str>) -> Result<RunState> {
        self.decide_on(&id.run, &Decision::Approve(id.number), reason)
    }

    /// Approves a question, with the values of its fields as they were typed.
    pub fn answer(&self, id: &ApprovalId, typed: BTreeMap<String, String>, reason: Option<&str>) -> Result<RunState> {
        self.decide_on(&id.run, &Decision::Answer(id.number, typed), reason)
    }

    /// Records a signal, and says whether the run has paused and can go on because of it.
    pub fn signal(
        &self,
        run: &RunId,
        name: &str,
        typed: BTreeMap<String, String>,
        reason: Option<&str>,
    ) -> Result<bool> {
        let mut state = self.load(run)?;
        Masking::of(&state).refuse_secrets(&typed)?;
        let values = typed.into_iter().map(|(key, text)| (key, workflow::typed(&text, None))).collect();
        self.decide(&mut state, &Decision::Signal { name: name.to_owned(), values }, reason)?;
        let is_released = |task: &TaskIx| signal_for(&state, *task).is_some_and(|signal| signal.name == name);
        Ok(state.status == RunStatus::Paused && state.waiting.iter().any(is_released))
    }

    pub fn reject(&self, id: &ApprovalId, reason: Option<&str>) -> Result<RunState> {
        self.decide_on(&id.run, &Decision::Reject(id.number), reason)
    }

    /// As [`Self::reject`], and the run stops even where it could go on without.
    pub fn reject_and_stop(&self, id: &ApprovalId, reason: Option<&str>) -> Result<RunState> {
        self.decide_on(&id.run, &Decision::RejectAndStop(id.number), reason)
    }

    /// The revision that approving a waiting proposal would make now, or why it is stale.
    pub fn review_proposal(&self, state: &RunState, approval: ApprovalNo) -> Result<Revision> {
        Ok(proposed_revision(state, &self.others(state)?, approval)?)
    }

    /// The revision that an operator's patch would make now, or everything that is wrong with it.
    pub fn check_patch(
        &self,
        state: &RunState,
        trigger: Option<TaskIx>,
        patch: &Patch,
    ) -> Result<std::result::Result<Revision, Vec<String>>> {
        Ok(patch::prepare(state, &self.others(state)?, trigger, patch, Proposer::Operator))
    }

    /// Applies an operator's own patch. With a trigger it answers that task, in place of any proposal. With none it
    /// answers the task that is waiting for the operator to propose something, if there is one.
    pub fn patch(&self, run: &RunId, trigger: Option<TaskIx>, patch: Patch) -> Result<RunState> {
        let mut state = self.load(run)?;
        if let Some(why) = patch::unpatchable(&state) {
            return Err(Refusal::safety("not_patchable", why, NextStep::Inspect { run: run.clone() }).into());
        }
        let open = state.open_approvals.iter().filter_map(|number| state.approval(*number));
        let asking: Vec<TaskIx> = open
            .filter_map(|asked| match asked.subject {
                Subject::Patch { trigger, proposal: None } => Some(trigger),
                _ => None,
            })
            .collect();
        if trigger.is_none() && asking.len() > 1 {
            let names: Vec<&str> = asking.iter().map(|task| state.plan.tasks[*task].id.as_str()).collect();
            let message = format!("several tasks are waiting for a patch: {}", names.join(", "));
            return Err(Refusal::input("ambiguous_trigger", message, "say which, with --task").into());
        }
        self.decide(&mut state, &Decision::Patch { trigger: trigger.or(asking.first().copied()), patch }, None)?;
        Ok(state)
    }

    fn decide_on(&self, run: &RunId, decision: &Decision, reason: Option<&str>) -> Result<RunState> {
        let mut state = self.load(run)?;
        self.rule(&mut state, decision, reason).map(|()| state)
    }

    /// A decision on an approval of a run that has been read, which it brings up to date.
    pub fn rule(&self, state: &mut RunState, decision: &Decision, reason: Option<&str>) -> Result<()> {
        if let Decision::Answer(_, typed) = decision {
            Masking::of(state).refuse_secrets(typed)?;
        }
        if let Decision::Approve(number) = decision
            && let Some(Subject::Permission { effect, .. }) = state.approval(*number).map(|it| &it.subject)
            && self.status(&state.header.id, state.status)? == RunStatus::Interrupted
        {
            let message = format!(
                "{} is stale: the run's owner has died, so the agent would not hear the answer",
                state.approval_id(*number)
            );
            return Err(Refusal::safety(
                "stale",
                message,
                NextStep::InspectEffect { effect: state.effect_id(*effect) },
            )
            .into());
        }
        self.decide(state, decision, reason)
    }

    /// Checks a decision against the run as it stands in the recording transaction, and brings `state` up to date.
    pub(super) fn decide(&self, state: &mut RunState, decision: &Decision, reason: Option<&str>) -> Result<()> {
        let ledger = self.ledger()?;
        let history = if matches!(decision, Decision::Cancel | Decision::Kill) {
            History::default()
        } else {
            self.check_is_no_agent()?;
            self.others(state)?
        };
        let reason = reason.map(|reason| Masking::of(state).text(reason));
        let writer = ledger.write()?;
        ledger.catch_up(state)?;
        let events = record(state, &history, decision, &self.signed(reason.as_deref()), now())?;
        writer.record(state, now(), events)?;
        Ok(writer.commit()?)
    }

    /// An eager model must not answer for the person who is to check it. This is no sandbox: it goes by a variable.
    pub(super) fn check_is_no_agent(&self) -> Result<()> {
        let Some(id) = std::env::var(EFFECT_VARIABLE).ok().and_then(|id| id.parse::<EffectId>().ok()) else {
            return Ok(());
        };
        let state = self.ledger()?.summary(&id.run)?.map(|_| self.load(&id.run)).transpose()?;
        let request = state.as_ref().and_then(|state| Some(&state.effect(id.number)?.request));
        if request.is_some_and(|it| it.part == JournalPart::Conversation || it.tool.is_some()) {
            let message =
                format!("an agent started this process, as effect {id}, so it may not decide anything in this ledger");
            return Err(Refusal::safety("started_by_agent", message, "leave the decision to a person").into());
        }
        Ok(())
    }

    /// The mutations of the other runs of a run's lineage.
    pub(super) fn others(&self, state: &RunState) -> Result<History> {
        Ok(self.ledger()?.history(&state.header.lineage, &state.header.id)?)
    }

    /// The mutations of a run's whole lineage.
    pub(super) fn lineage(&self, state: &RunState) -> Result<History> {
        let mut history = self.others(state)?;
        history.add_run(state);
        Ok(history)
    }
}
