//! Asks the guard about a run as a whole, and turns its no into a refusal with the commands that go on from there.

use serde_json::Value;

use super::command_line::CommandLine;
use super::error::Result;
use super::store::Store;
use crate::engine::left_of;
use crate::ledger::Loss;
use crate::run::guard::{Elsewhere, JobState, Stopped, Tie};
use crate::run::rules::readiness::yet_to_execute;
use crate::run::{EffectNo, Header, Refusal, Remedy, RunId, RunKind, RunState, Way};
use crate::workflow::{TaskIx, spelling};

impl Store {
    /// What the workflow's other lineages hold against these tasks, with the commands that outlived their runs.
    pub(super) fn elsewhere(&self, state: &RunState, tasks: impl IntoIterator<Item = TaskIx>) -> Result<Elsewhere> {
        let mut elsewhere = self.ledger()?.lookup(state).elsewhere(state, tasks)?;
        for precedent in elsewhere.precedents.values_mut().flatten() {
            let (past, is_open) = (&precedent.past, !matches!(precedent.tie, Tie::Job { state: JobState::Closed, .. }));
            precedent.is_running |=
                is_open && past.safety.is_guarded() && left_of(self.layout(), &past.effect, past.outcome).is_some();
        }
        Ok(elsewhere)
    }

    /// For the transaction that creates `state`. Gives what stood beside the run.
    pub(super) fn check_start(&self, state: &RunState, asked: &CommandLine) -> Result<Elsewhere> {
        let executing = yet_to_execute(state);
        let elsewhere = self.elsewhere(state, executing.iter().copied())?;
        match elsewhere.first_stopped(state, &executing) {
            Some(stopped) => Err(self.refusal(stopped, state, asked)?.into()),
            None => Ok(elsewhere),
        }
    }

    /// What came before a run was judged when it was created, so only later runs can stand in its way now.
    pub(super) fn check_resume(&self, state: &RunState) -> Result<()> {
        let (run, executing) = (&state.header.id, yet_to_execute(state));
        let mut precedents = self.elsewhere(state, executing.iter().copied())?.precedents;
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
        let (task, ledger) = (state.plan.tasks[task].id.clone(), self.layout().database().display());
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
    pub(super) fn run_command(&self, header: &Header) -> CommandLine {
        let line =
            header.team.iter().fold(self.command("run").path(&header.file), |line, team| line.arg("--team").path(team));
        line.each("--input", header.given.iter().map(typed_input)).each("--waive", &header.waived)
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
                    Some(self.command("repair").path(&header.file).arg(run).each("--input", changed.map(typed_input)))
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

/// `NAME=VALUE`, which is read as JSON if it can be.
fn typed_input((name, value): (&String, &Value)) -> String {
    match spelling::text_of(value).filter(|text| spelling::parse(text).is_err()) {
        Some(text) => format!("{name}={text}"),
        None => format!("{name}={}", spelling::json(value)),
    }
}
