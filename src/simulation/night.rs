//! One seed's story: the owners of the runs, their commits, and their deaths.

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use fastrand::Rng;

use super::operator::{Honesty, Operator};
use super::project::{Project, pick};
use super::world::SimulatedWorld;
use super::{Checked, checks};
use crate::engine::{AutomaticCompensation, Committer, Occurrence, now};
use crate::ledger::{Layout, Ledger, RunLock};
use crate::ops::Store;
use crate::run::{Answer, Ending, Event, Input, RunId, RunKind, RunState, RunStatus};

/// How often the operators do something other than see to a run that has stalled.
const TURNS: usize = 40;
const MOST_OWNERS: usize = 3;
/// A run that needs more commits than this does not end.
const MOST_COMMITS: usize = 5_000;

pub struct Night<'a> {
    pub rng: Rng,
    pub world: SimulatedWorld,
    pub project: Project,
    pub file: PathBuf,
    /// Every run that has not been deleted, oldest first.
    pub runs: Vec<RunId>,
    owners: Vec<SimulatedOwner<'a>>,
    /// The connections that no owner is using.
    idle: Vec<&'a Ledger>,
    /// The chance that an owner's step is its last.
    frailty: f32,
    crashes: u64,
}

struct SimulatedOwner<'a> {
    ledger: &'a Ledger,
    committer: Committer<'a>,
    lock: RunLock,
    /// What it will be told at its next commit.
    inputs: Vec<Input>,
    /// The run as it found it.
    adopted: RunState,
}

impl SimulatedOwner<'_> {
    fn is_idle(&self) -> bool {
        self.inputs.is_empty() && self.committer.machine.state().in_flight.is_empty() && !self.awaits_turn()
    }

    fn awaits_turn(&self) -> bool {
        let state = self.committer.machine.state();
        self.inputs.is_empty() && state.awaits_turn() && state.turn_of.is_some() && state.stop.is_none()
    }
}

/// Gives the number of crashes.
pub fn live(seed: u64, honesty: Honesty) -> Checked<u64> {
    // Run ids come from the thread's generator.
    fastrand::seed(seed);
    let mut folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    if std::env::var_os("OMATUI_KEEP_LEDGERS").is_some() {
        folder.disable_cleanup(true);
        println!("seed {seed} is in {}", folder.path().display());
    }
    let database = folder.path().join("ledger.db");
    let store = |name: &str| Store::locate(Some(database.clone()), None, Some(name.to_owned())).without_state_folder();
    let mut operators = ["first", "second"].map(|name| Operator::new(store(name), honesty));
    let ledgers = [(); MOST_OWNERS].map(|()| Ledger::create(&Layout::new(&database)).unwrap());
    let mut rng = Rng::with_seed(seed);
    let project = Project::random(&mut rng, seed >= super::FIRST_JOB);
    let frailties: &[f32] = if project.is_small() { &[0.05, 0.4, 0.8, 0.9, 0.9, 0.95] } else { &[0.05, 0.3, 0.6] };
    let mut night = Night {
        frailty: pick(&mut rng, frailties),
        project,
        rng,
        world: SimulatedWorld::default(),
        file: folder.path().join("flow.yaml"),
        runs: Vec::new(),
        owners: Vec::new(),
        idle: ledgers.iter().collect(),
        crashes: 0,
    };
    night.save();
    let mut turns = 0;
    while turns < TURNS {
        let operator = &mut operators[night.rng.usize(..2)];
        let (stalled, has_room) = (night.stalled().pop(), !night.idle.is_empty());
        match (stalled, night.rng.u8(..32)) {
            (_, 0) | (None, 1..4) if has_room => turns += operator.act(&mut night).map(|()| 1)?,
            (Some(run), _) if has_room => operator.attend(&mut night, &run)?,
            _ if night.owners.is_empty() => turns += operator.act(&mut night).map(|()| 1)?,
            _ => night.step_any_owner()?,
        }
    }
    night.world.is_kind = true;
    night.drive_all()?;
    operators[0].clear_up(&mut night)?;
    Ok(night.crashes)
}

impl<'a> Night<'a> {
    pub fn save(&self) {
        fs::write(&self.file, self.project.text()).unwrap();
    }

    pub fn has_owner(&self, run: &RunId) -> bool {
        self.owners.iter().any(|owner| owner.adopted.header.id == *run)
    }

    /// The runs that are paused or interrupted. One that holds up the others comes last.
    pub fn stalled(&self) -> Vec<RunId> {
        let mut stalled =
            Vec::from_iter(self.runs.iter().filter(|run| !self.world.has_ended(run) && !self.has_owner(run)).cloned());
        stalled.sort_by_key(|run| self.world.turn.as_ref() == Some(run));
        stalled
    }

    /// Gives an owner to a run that is new, or that has been resumed.
    pub fn own(&mut self, (state, lock): (RunState, RunLock)) {
        let header = &state.header;
        if !self.runs.contains(&header.id) {
            let follows = header.source.as_ref().filter(|_| header.kind != RunKind::Fork);
            // A repair ends the run that it takes the place of.
            follows.iter().filter(|_| header.kind.mends()).for_each(|source| self.world.run_ended(source, false));
            let renames = state.tasks().filter(|(_, task, _)| task.renamed_from.is_some()).count();
            self.world.run_began(&header.id, follows, header.again, renames);
            self.runs.push(header.id.clone());
        }
        let ledger = self.idle.pop().unwrap();
        let inputs = Vec::from_iter(state.has_had_owner().then(|| Input::Adopted { actor: "owner".to_owned() }));
        let committer = Committer::new(ledger, state.clone(), "owner").unwrap();
        self.owners.push(SimulatedOwner { ledger, committer, lock, inputs, adopted: state });
    }

    pub fn drive_all(&mut self) -> Checked {
        for _ in 0..MOST_COMMITS {
            // Those that wait for the lock of a stalled run are stopped, so that it can be seen to.
            let is_held_up =
                self.world.turn.as_ref().is_some_and(|run| !self.world.has_ended(run) && !self.has_owner(run));
            if self.owners.iter().all(|owner| is_held_up && owner.awaits_turn()) {
                return std::mem::take(&mut self.owners).into_iter().try_for_each(|owner| self.crash(owner));
            }
            // An owner that waits for a business key looks again by the real clock.
            let alarms = self.owners.iter().map(|it| it.committer.machine.alarm(now()).filter(|_| it.is_idle()));
            if let Some(due) = alarms.min().flatten() {
                thread::sleep(Duration::from_millis(due.millis_since(now())));
            }
            self.step_any_owner()?;
        }
        Err("a run does not end".to_owned())
    }

    /// The owner hears of some calls, commits, and starts some more. It may die at any point of that.
    fn step_any_owner(&mut self) -> Checked {
        let mut owner = self.owners.swap_remove(self.rng.usize(..self.owners.len()));
        let frailty = if owner.awaits_turn() { 0.05 } else { self.frailty };
        let (run, dies) = (owner.adopted.header.id.clone(), !self.world.is_kind && self.rng.f32() < frailty);
        // A slow call lets the other runs catch up with it.
        while self.world.is_busy_for(&run) && self.rng.u8(..3) > 0 {
            let (effect, ending) = self.world.finish_one(&run, &mut self.rng)?;
            owner.inputs.push(Input::Ended { effect: effect.number, ending });
        }
        if dies && self.rng.u8(..3) == 0 {
            return self.crash(owner);
        }
        let occurrences = owner.inputs.drain(..).map(Occurrence::Input).collect();
        let decided = owner.committer.commit(occurrences, &mpsc::channel().1).map_err(|error| error.to_string())?;
        let state = owner.committer.machine.state();
        for recorded in &decided.events {
            checks::reads_back(&recorded.event)?;
            if let Event::LockTaken { task: None, .. } = &recorded.event {
                self.world.turn_came(&run)?;
            }
            if let Event::EffectEnded { effect, ending } = &recorded.event
                && matches!(&**ending, Ending::Answered(Answer::Exited(exited)) if exited.exit_code == 0)
            {
                self.world.acknowledged(&state.effect_id(*effect));
            }
        }
        let started = if dies { self.rng.usize(..=decided.actions.len()) } else { usize::MAX };
        for action in decided.actions.iter().take(started) {
            checks::may_start(state, action.order())?;
            self.world.start(action.order().clone(), checks::needs_lock(state, action.order()))?;
        }
        match state.status {
            RunStatus::Running if dies => return self.crash(owner),
            RunStatus::Running => self.owners.push(owner),
            _ => self.retire(owner, dies)?,
        }
        Ok(())
    }

    /// What the owner had not committed is gone, and what it had must all be there.
    fn crash(&mut self, owner: SimulatedOwner<'a>) -> Checked {
        let state = owner.committer.machine.state();
        self.world.abandon(&state.header.id, &mut self.rng)?;
        let stored = owner.ledger.load(&state.header.id).map_err(|error| error.to_string())?;
        if stored.seq <= state.seq && stored != *state {
            return Err("the ledger does not hold what the owner acknowledged".to_owned());
        }
        self.crashes += 1;
        self.idle.push(owner.ledger);
        checks::nothing_is_lost(&owner.adopted, state)
    }

    /// The run has paused or ended. If the owner `dies`, it does so before it can drive a compensation.
    fn retire(&mut self, owner: SimulatedOwner<'a>, dies: bool) -> Checked {
        let SimulatedOwner { ledger, committer, lock, adopted, .. } = owner;
        let (state, run) = (committer.machine.state(), &adopted.header.id);
        drop(lock);
        self.idle.push(ledger);
        self.world.abandon(run, &mut self.rng)?;
        checks::nothing_is_lost(&adopted, state)?;
        checks::hooks_are_owed(ledger, &adopted, state)?;
        if state.status.is_finished() {
            checks::finished_run(&self.world, state)?;
            self.world
                .run_ended(run, state.status == RunStatus::Succeeded && state.header.kind != RunKind::Compensation);
        }
        if let Some(AutomaticCompensation::Started(undo, lock)) = committer.duty {
            self.own((*undo, lock));
            if let Some(owner) = self.owners.pop_if(|_| dies) {
                self.crash(owner)?;
            }
        }
        Ok(())
    }
}
