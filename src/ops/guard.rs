//! Asks the guard about a run as a whole, and turns its no into a refusal with the commands that go on from there.

use serde_json::Value;

use super::command_line::CommandLine;
use super::error::{Error, Result};
use super::store::Store;
use crate::engine::{elsewhere, first_in_line};
use crate::ledger::{Identity, Loss};
use crate::run::guard::{Elsewhere, Stopped, Tie};
use crate::run::rules::readiness::yet_to_execute;
use crate::run::{EffectNo, Header, Refusal, Remedy, RunId, RunKind, RunState, RunStatus, Way};
use crate::workflow::{Plan, TaskId, TaskIx, as_typed};

impl Store {
    /// For the transaction that creates `state`. Gives what stood beside the run.
    pub(super) fn check_start(&self, state: &RunState, asked: &CommandLine) -> Result<Elsewhere> {
        let executing = yet_to_execute(state);
        let elsewhere = elsewhere(self.ledger()?, state, executing.iter().copied())?;
        // A run that must wait for its lock is judged when its turn comes.
        let ahead = state
            .header
            .lock
            .as_ref()
            .map(|name| first_in_line(self.ledger()?, &state.header, name, None).map_err(Error::from));
        let must_wait = ahead.transpose()?.flatten().is_some();
        match elsewhere.first_stopped(state, &executing).filter(|_| !must_wait) {
            Some(stopped) => Err(self.refusal(stopped, state, asked)?.into()),
            None => Ok(elsewhere),
        }
    }

    /// A slot runs once, whoever starts it.
    pub(super) fn check_slot(&self, state: &RunState, asked: &CommandLine) -> Result<()> {
        let Some(slot) = state.header.slot.filter(|_| state.header.kind == RunKind::Run && !state.header.again) else {
            return Ok(());
        };
        let Some(run) = self.ledger()?.run_of_slot(&Identity::of(state), slot)? else { return Ok(()) };
        let latest = self.ledger()?.latest_in_lineage_of(&run)?.map(|run| self.summary(&run)).transpose()?.flatten();
        let go_on =
            latest.filter(|it| it.status != RunStatus::Succeeded).map(|it| Remedy::RepairInstead { run: it.id });
        let (cause, remedies) =
            (format!("the slot {slot} has had its run, {run}"), go_on.into_iter().chain([Remedy::Again]).collect());
        Err(self
            .refusal(Stopped { task: TaskId::default(), code: "slot_has_run", cause, remedies }, state, asked)?
            .into())
    }

    /// What came before a run was judged when it was created, so only later runs can stand in its way now.
    pub(super) fn check_resume(&self, state: &RunState) -> Result<()> {
        let (run, executing) = (&state.header.id, yet_to_execute(state));
        let mut precedents = elsewhere(self.ledger()?, state, executing.iter().copied())?.precedents;
        precedents.values_mut().for_each(|all| all.retain(|it| matches!(it.tie, Tie::Job { is_later: true, .. })));
        let Some(mut stopped) = Elsewhere { precedents, ..Elsewhere::default() }.first_stopped(state, &executing)
        else {
            return Ok(());
        };
        stopped.remedies.insert(0, Remedy::Cancel { run: run.clone() });
        Err(self.refusal(stopped, state, &self.command("retry").arg(run))?.into())
    }

    /// Refuses to let a run make a mutation while the ledger may have forgotten that very one.
    pub(super) fn check_records(&self, state: &RunState, again: &CommandLine) -> Result<()> {
        let is_accepted = state.header.again && !self.remembers(&state.header.id)?;
        let Some(loss) = self.loss()?.filter(|_| !is_accepted) else { return Ok(()) };
        let mutates = |task: &TaskIx| state.plan.safety_of(&state.plan.tasks[*task]).is_guarded();
        let Some(task) = yet_to_execute(state).into_iter().find(mutates) else { return Ok(()) };
        let (task, ledger) = (state.plan.tasks.id_to_show(&state.plan.tasks[task]), self.layout().database().display());
        let cause = format!("the ledger {ledger} {loss}, so nobody can tell whether `{task}` has already happened");
        let refusal = self.refusal(
            Stopped { task, code: "ledger_lost_records", cause, remedies: vec![Remedy::Again] },
            state,
            again,
        )?;
        let hint = format!(
            "put the ledger back; or check what each of its workflows has done, and accept the loss for all of them with `{}`",
            self.spell(&refusal.hint)
        );
        Err(Refusal { hint: hint.into(), ..refusal }.into())
    }

    fn remembers(&self, run: &RunId) -> Result<bool> {
        Ok(self.layout().has_database() && self.ledger()?.remembers(run)?)
    }

    pub(super) fn loss(&self) -> Result<Option<Loss>> {
        let ledger = self.layout().has_database().then(|| self.ledger()).transpose()?;
        Ok(Loss::of(self.layout(), ledger)?)
    }

    /// The `run` that would start this, less any flag that the guard could ask for.
    pub(super) fn run_command(&self, header: &Header, plan: &Plan) -> CommandLine {
        let line =
            header.team.iter().fold(self.command("run").path(&header.file), |line, team| line.arg("--team").path(team));
        line.each("--slot", header.slot)
            .each("--input", header.given.iter().map(|it| typed_input(plan, it)))
            .vars(&header.vars)
            .each("--waive", &header.waived)
    }

    /// `asked` is the command that was refused.
    fn refusal(&self, stopped: Stopped, state: &RunState, asked: &CommandLine) -> Result<Refusal> {
        let (header, mut ways) = (&state.header, Vec::new());
        for remedy in self.practicable(stopped.remedies)? {
            let command = match &remedy {
                Remedy::Again if header.kind == RunKind::Fork => Some(asked.clone().args(["--reason", "TEXT"])),
                Remedy::Again => Some(asked.clone().args(["--again", "--reason", "TEXT"])),
                Remedy::Forget { name } => Some(asked.clone().each("--waive", [name])),
                Remedy::Repeat { task } => Some(asked.clone().each("--repeat", [task])),
                Remedy::RepairInstead { run } => {
                    let theirs = self.header(run)?.given;
                    // Another list would make the repair drop the items that it has yet to do.
                    let is_list = |name: &String| state.plan.listed_from.values().any(|names| names.contains(name));
                    let changed =
                        header.given.iter().filter(|(name, it)| theirs.get(*name) != Some(it) && !is_list(name));
                    Some(
                        self.command("repair")
                            .path(&header.file)
                            .arg(run)
                            .each("--input", changed.map(|it| typed_input(&state.plan, it))),
                    )
                }
                other => other.step().map(|step| self.command_for(&step)),
            };
            ways.push(Way { command: command.map(|command| command.to_string()), remedy });
        }
        let hint = ways.first().map(|way| way.command.clone().unwrap_or_else(|| way.remedy.to_string()));
        Ok(Refusal { ways, ..Refusal::safety(stopped.code, stopped.cause, hint.unwrap_or_default()) })
    }

    /// The remedies as the ledger stands. A repair is of its lineage's latest run, and what settles an effect in doubt
    /// comes before a resume that would only pause again.
    fn practicable(&self, remedies: Vec<Remedy>) -> Result<Vec<Remedy>> {
        let mut practicable = Vec::new();
        for remedy in remedies {
            let Remedy::RepairInstead { run } = remedy else {
                practicable.extend((!practicable.contains(&remedy)).then_some(remedy));
                continue;
            };
            let is_undoing = self.summary(&run)?.is_some_and(|it| it.kind == RunKind::Compensation);
            let Some(run) = self.ledger()?.latest_in_lineage_of(&run)?.filter(|_| !is_undoing) else { continue };
            let (state, repair) = (self.load(&run)?, Remedy::RepairInstead { run: run.clone() });
            let resume = Remedy::Resume { run };
            practicable.extend((!state.status.is_finished() && !practicable.contains(&resume)).then_some(resume));
            let has_probe = |effect: &EffectNo| state.effect(*effect).is_some_and(|it| it.request.probe.is_some());
            match self.uncertain_effects(&state)?.into_iter().min_by_key(has_probe) {
                Some(effect) if has_probe(&effect) => practicable.insert(0, repair),
                Some(effect) => {
                    drop(practicable.splice(..0, [Remedy::Reconcile { effect: state.effect_id(effect) }, repair]))
                }
                None => practicable.push(repair),
            }
        }
        Ok(practicable)
    }
}

fn typed_input(plan: &Plan, (name, value): (&String, &Value)) -> String {
    format!("{name}={}", as_typed(value, plan.declared.get(name)))
}
