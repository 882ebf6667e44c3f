//! A lineage's ledger, the owner of its latest run, and the world that they act on.

use std::sync::Arc;

use fastrand::Rng;

use super::{workflows::random_plan, world::SimulatedWorld};
use crate::{
    run::{
        Answer, Blob, BlobReader, BlobSource, EffectId, Event, Header, History, Input, Machine, OwnerAction, Recorded,
        RunState, RunStatus, Signed, Stage, Time, Unreadable,
        guard::{OtherRuns, Precedent, TaskJob},
    },
    workflow::{Digest, Plan},
};

/// A run that needs more commits than this does not end.
const COMMITS: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    On,
    /// Neither the planner nor the engine is told of the lineage's earlier effects.
    TakenOut,
    /// Every effect in doubt is taken for not applied, as by an engine that simply reruns it.
    Guessing,
}

#[derive(Clone)]
pub struct Sim {
    pub rng: Rng,
    pub guard: Guard,
    pub world: SimulatedWorld,
    pub plan: Arc<Plan>,
    /// The finished runs before the latest.
    pub earlier: Vec<RunState>,
    /// What the ledger holds of the latest run. Nothing else outlives a crash.
    pub events: Vec<Recorded>,
    pub now: Time,
    machine: Machine,
    /// What the owner will be told at its next commit. `None` while the run has no owner.
    inputs: Option<Vec<Input>>,
    commits: usize,
}

pub fn signed() -> Signed {
    Signed { actor: "operator".to_owned(), reason: Some("simulated".to_owned()) }
}

impl Sim {
    pub fn new(seed: u64, guard: Guard) -> Self {
        let mut rng = Rng::with_seed(seed);
        let plan = random_plan(&mut rng);
        let header = Header::new(rng.u128(..), Time(0), signed(), "/w/random.yaml".into(), "/w".into());
        let machine =
            Machine::new(RunState::new(header.clone(), plan.clone(), BlobSource(Arc::new(Alone))), History::default());
        let (world, earlier, events) = Default::default();
        let mut sim =
            Self { rng, guard, world, plan, earlier, events, now: Time(0), machine, inputs: None, commits: 0 };
        sim.launch(header, vec![Event::RunStarted {}]);
        sim
    }

    /// A copy whose future differs.
    pub fn fork(&self, salt: u64) -> Self {
        Self { rng: Rng::with_seed(self.rng.get_seed() ^ salt), ..self.clone() }
    }

    pub fn state(&self) -> &RunState {
        self.machine.state()
    }

    pub fn is_running(&self) -> bool {
        self.inputs.is_some()
    }

    /// The mutations of the earlier runs.
    pub fn history(&self) -> History {
        let mut history = History::default();
        self.earlier.iter().filter(|_| self.guard != Guard::TakenOut).for_each(|run| history.add_run(run));
        history
    }

    pub fn launch(&mut self, header: Header, opening: Vec<Event>) {
        let mut state = RunState::new(header, self.plan.clone(), BlobSource(Arc::new(Alone)));
        self.events = opening.into_iter().map(|event| state.advance(self.now, event)).collect();
        (self.machine, self.inputs, self.commits) = (Machine::new(state, self.history()), Some(Vec::new()), 0);
    }

    /// Commits an operator's events, which any owner then takes in.
    pub fn append(&mut self, events: Vec<Event>) {
        for event in events {
            let recorded = Recorded { seq: self.state().seq + 1, at: self.now, event };
            self.machine.absorb(&recorded).unwrap();
            self.events.push(recorded);
        }
    }

    pub fn resume(&mut self) {
        self.machine = Machine::new(self.state().clone(), self.history());
        self.inputs = Some(vec![Input::Adopted { actor: "operator".to_owned() }]);
    }

    /// Decides and commits, and gives the actions that are yet to be taken.
    pub fn commit(&mut self) -> Result<Vec<OwnerAction>, String> {
        self.commits += 1;
        if self.commits > COMMITS {
            return Err("the run does not end".to_owned());
        }
        let decided = self.machine.step(self.now, &Alone, self.inputs.replace(Vec::new()).unwrap_or_default());
        self.events.extend(decided.events);
        self.inputs.take_if(|_| self.machine.state().status != RunStatus::Running);
        Ok(decided.actions)
    }

    /// Takes the actions, and lets time pass until the owner has something to decide.
    pub fn act(&mut self, actions: Vec<OwnerAction>) -> Result<(), String> {
        for action in actions {
            let (order, state) = (action.order(), self.machine.state());
            let request = &state.effect(order.effect.number).ok_or("an effect started unrecorded")?.request;
            if let Some(need) =
                state.plan.tasks[request.task].needs.iter().find(|need| state.task(**need).success().is_none())
            {
                return Err(format!("{} started before {} had succeeded", order.task, state.plan.tasks[*need].id));
            }
            if request.lane.is_work() && state.task(request.task).stage != Stage::Working {
                return Err(format!("{} made a call though it is not at work", order.task));
            }
            self.world.start(order.clone(), request.clone())?;
        }
        let Some(inputs) = &mut self.inputs else { return Ok(()) };
        self.now = self.now.after(10);
        if self.world.running.is_empty() {
            self.now = self.machine.alarm(self.now).ok_or("the owner waits for nothing")?.max(self.now);
        }
        while !self.world.running.is_empty() && (inputs.is_empty() || self.rng.u8(..4) == 0) {
            let (effect, ending) = self.world.finish_one(&mut self.rng)?;
            inputs.push(Input::Ended { effect: effect.number, ending });
        }
        Ok(())
    }

    /// Kills the owner. What it had not committed is gone, and what it had must all be there.
    pub fn crash(&mut self) -> Result<(), String> {
        self.world.abandon(&mut self.rng)?;
        let mut stored = RunState::new(self.state().header.clone(), self.plan.clone(), BlobSource(Arc::new(Alone)));
        self.events.iter().try_for_each(|recorded| stored.apply(recorded)).map_err(|misfit| misfit.to_string())?;
        if stored != *self.state() {
            return Err("the ledger does not hold what the owner acknowledged".to_owned());
        }
        (self.machine, self.inputs) = (Machine::new(stored, History::default()), None);
        Ok(())
    }
}

/// The simulation has one lineage, no business keys and no large outputs.
#[derive(Debug)]
struct Alone;

impl OtherRuns for Alone {
    fn of_job(&self, _: &TaskJob<'_>) -> Vec<Precedent> {
        Vec::new()
    }

    fn of_key(&self, _: Digest) -> Vec<Precedent> {
        Vec::new()
    }

    fn answer(&self, _: &EffectId) -> Option<Answer> {
        None
    }
}

impl BlobReader for Alone {
    fn text(&self, blob: Blob) -> Result<Arc<serde_json::Value>, Unreadable> {
        Err(Unreadable(format!("there is no blob {}", blob.digest)))
    }

    fn json(&self, blob: Blob) -> Result<Arc<serde_json::Value>, Unreadable> {
        self.text(blob)
    }
}
