//! What goes on with a run's work must have the variables that the run had, or it may act on another target.

use std::collections::{BTreeMap, BTreeSet};

use super::command_line::CommandLine;
use super::error::Result;
use super::owned::Owned;
use super::store::Store;
use crate::engine::{changed_variables, look_again};
use crate::ledger::{NoteParts, RunLock};
use crate::repair::CompensationPlan;
use crate::run::rules::dependence::{Excuses, commands_of};
use crate::run::rules::job::invocation;
use crate::run::rules::readiness::yet_to_execute;
use crate::run::{Call, Hint, Note, Refusal, RunId, RunState, Signed, Time};
use crate::workflow::schema::OnRunFailure;

impl Store {
    /// Each time that someone resumed the run and said that variables which had changed do not matter.
    pub fn excused_on_resume(&self, run: &RunId) -> Result<Vec<(Time, Signed, BTreeSet<String>)>> {
        let notes =
            self.ledger()?.notes(&[run], NoteParts::WithoutFiles)?.into_iter().filter(|it| !it.unrelated.is_empty());
        Ok(notes.filter_map(|it| Some((it.at, it.signed?, it.unrelated.into_values().flatten().collect()))).collect())
    }

    /// The variables that the tasks which are still to run depend on, and that are not as the run's last owner had them.
    pub fn changed_for_resume(&self, state: &RunState, excuses: &mut Excuses) -> Result<BTreeSet<String>> {
        let may_undo = state.plan.compensation.on_failure == OnRunFailure::Automatic;
        let undoable =
            state.tasks().filter(|(_, task, run)| may_undo && task.undo.is_some() && run.success().is_some());
        let tasks =
            yet_to_execute(state).into_iter().filter(|task| !state.stops(*task)).chain(undoable.map(|(task, ..)| task));
        let calls = tasks.flat_map(|task| commands_of(state, task)).map(|call| (call, Some(Time(i64::MAX))));
        Ok(changed_variables(self.ledger()?, state, calls, excuses)?)
    }

    /// The same for undo steps and the commands that they undo, against what each of those commands had.
    pub fn changed_for_undo(
        &self,
        source: &RunState,
        undo: &CompensationPlan,
        excuses: &mut Excuses,
    ) -> Result<BTreeSet<String>> {
        let mut steps = BTreeMap::<&RunId, Vec<_>>::new();
        for (step, command) in undo.plan.tasks.iter().filter_map(|(_, step)| Some((step, step.work.command()?))) {
            let Some(undone) = undo.undoes.get(&step.id).and_then(|effects| effects.last()) else { continue };
            steps
                .entry(&undone.run)
                .or_default()
                .push((undone.number, Call::Command(invocation(&undo.plan, command, None))));
        }
        let mut changed = BTreeSet::new();
        for (run, steps) in steps {
            // A run that has been deleted has no notes left, and the one that reused its work stands in.
            let maker = self.summary(run)?.map(|_| self.load(run)).transpose()?;
            let calls = steps.into_iter().flat_map(|(number, step)| {
                let undone = maker.as_ref().and_then(|maker| maker.effect(number));
                let both = undone.map(|effect| effect.request.call.clone()).into_iter().chain([step]);
                both.map(move |call| (call, undone.and_then(|effect| effect.started_at)))
            });
            changed.append(&mut changed_variables(self.ledger()?, maker.as_ref().unwrap_or(source), calls, excuses)?);
        }
        Ok(changed)
    }

    /// Makes this process the owner of a run that has had another, and notes what it finds.
    pub(super) fn adopt(&self, state: RunState, lock: RunLock, unrelated: &BTreeSet<String>) -> Result<Owned> {
        let (ledger, mut excuses) = (self.ledger()?, Excuses::new(unrelated));
        let asked = self.command("resume").arg(&state.header.id).each("--unrelated", unrelated);
        refuse_if_changed(&self.changed_for_resume(&state, &mut excuses)?, &state, asked)?;
        let signed = (!excuses.matched.is_empty()).then(|| self.signed(None));
        let note = Note { unrelated: excuses.matched, signed, ..look_again(ledger, &state)? };
        let writer = ledger.write()?;
        writer.add_note(&state.header, &note)?;
        writer.commit()?;
        Ok(Owned { state, lock })
    }
}

/// `asked` is the command that is refused.
pub(super) fn refuse_if_changed(changed: &BTreeSet<String>, run: &RunState, asked: CommandLine) -> Result<()> {
    let (verb, them) = match changed.len() {
        0 => return Ok(()),
        1 => ("is not as it was", "it"),
        _ => ("are not as they were", "them"),
    };
    let names = Vec::from_iter(changed.iter().map(String::as_str)).join(", ");
    let message = format!("{names} {verb} in run {}, so this could act on another target", run.header.id);
    let hint =
        format!("set {them} as before, or if the change does not matter, {}", asked.each("--unrelated", changed));
    Err(Refusal::safety("variable_changed", message, Hint::from(hint)).into())
}
