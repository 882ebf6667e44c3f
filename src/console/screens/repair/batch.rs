//! Repairs or retries several runs, with one review and one reason.

use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};

use super::batch_pages as pages;
use super::choices::{Choices, Mode, RepairStep};
use super::planning::{Planned, Planner};
use super::state::REASON;
use crate::console::keys::{Action, Offers, require};
use crate::console::look::{Role, Words};
use crate::console::screens::verbs;
use crate::console::shell::{Afterwards, Commands, Destination, Done, Frame, JobQueue, SelectedTask, StepGate, Wizard};
use crate::console::widget::{Field, Form, Sheet};
use crate::ops::{CommandLine, Pacing, ProbeRequest, RepairRequest, RepairTarget, SeenRepair, Store};
use crate::repair::RepairPlan;
use crate::run::{Remedy, RunId};
use crate::view::{RunView, count, fold_alike};
use crate::workflow::TaskId;
use crate::{ops, workflow};

pub struct Member {
    pub choices: Choices,
    /// Or why it has no plan.
    pub planned: Result<Planned, String>,
    /// Why it cannot start together with the others.
    pub clash: Option<String>,
    /// Its source is paused or interrupted, and the repair ends it.
    pub is_unfinished: bool,
}

/// What the runs have in common.
struct Sources {
    page: Sheet,
    /// Each file, with the task to open it at.
    files: IndexMap<PathBuf, Option<TaskId>>,
    choices: Vec<Choices>,
    /// Why each of the others needs no repair.
    needless: Vec<String>,
}

pub struct BatchRepair {
    runs: Vec<RunId>,
    mode: Mode,
    frame: Frame<RepairStep>,
    sources: Option<Result<Sources, String>>,
    members: Vec<Member>,
    /// Counts the plans that were asked for, so that a late one is known.
    asked: u64,
    is_planning: bool,
    /// They are asked before the next plans are made.
    probes_to_ask: Vec<ProbeRequest>,
    pacing: Pacing,
    reason: Form,
}

impl Member {
    pub fn plan(&self) -> Option<&RepairPlan> {
        self.planned.as_ref().ok().map(|planned| &planned.plan)
    }

    pub fn can_run(&self) -> bool {
        self.clash.is_none() && self.plan().is_some_and(|plan| plan.compatible)
    }

    /// Why it cannot run, where that is no block of its plan.
    pub fn trouble(&self) -> Option<String> {
        self.planned
            .as_ref()
            .err()
            .cloned()
            .or_else(|| Some(format!("run {}: {}", self.choices.request.source, self.clash.as_ref()?)))
    }

    /// The ways past its blocks that need nothing typed, each with its key.
    pub fn remedies(&self) -> impl Iterator<Item = (&Remedy, (Action, &'static str))> {
        let blocks = self
            .plan()
            .into_iter()
            .flat_map(|plan| plan.blocked_reuse.iter().take(if plan.unproven.is_some() { 1 } else { usize::MAX }));
        let is_for_many = |remedy: &&Remedy| match remedy {
            Remedy::Supply { .. } | Remedy::Rename { .. } | Remedy::PutBack { .. } | Remedy::DropRoot { .. } => false,
            other => other.step().is_none() || matches!(other, Remedy::Reconcile { .. }),
        };
        blocks.flat_map(|block| &block.remedies).filter(is_for_many).filter_map(|it| Some((it, verbs::remedy_key(it)?)))
    }
}

impl Sources {
    fn read(store: &Store, runs: &[RunId], mode: &Mode) -> ops::Result<Self> {
        let states = runs.iter().map(|run| store.load(run)).collect::<ops::Result<Vec<_>>>()?;
        let (mut sources, mut wanted) = (
            Self { page: Sheet::default(), files: IndexMap::new(), choices: Vec::new(), needless: Vec::new() },
            Vec::new(),
        );
        for (state, why) in states.iter().zip(store.needless_repairs(&states)?) {
            if let Some(why) = why {
                sources.needless.push(format!("run {} is left out, since {why}", state.header.id));
                continue;
            }
            let mut choices = Choices::of(state.header.id.clone());
            if *mode == Mode::Repair {
                choices.request.target = RepairTarget::File(state.header.file.clone());
                let culprit =
                    state.failed.first().map(|task| TaskId::from(&*state.plan.tasks.step(&state.plan.tasks[*task])));
                sources.files.entry(state.header.file.clone()).or_insert(culprit);
            }
            sources.choices.push(choices);
            wanted.push(RunView::of(store, state)?);
        }
        pages::write_failures(&mut sources.page, store, &wanted)?;
        // The oldest goes first, as it did then.
        sources.choices.sort_by_key(|it| {
            states.iter().find(|state| state.header.id == it.request.source).map(|it| it.header.created_at)
        });
        Ok(sources)
    }
}

fn plan_each(store: &Store, all: Vec<Choices>) -> Vec<Member> {
    let plan = |choices: Choices| {
        let planned = Planner::default().plan(store, choices.request.clone(), &choices.options);
        let is_unfinished =
            store.summary(&choices.request.source).is_ok_and(|it| it.is_some_and(|it| !it.status.is_finished()));
        Member { planned: planned.map_err(|unplanned| unplanned.trouble), clash: None, is_unfinished, choices }
    };
    let mut members = Vec::from_iter(all.into_iter().map(plan));
    let clashes = ops::clashes(&Vec::from_iter(members.iter().filter(|it| it.can_run()).filter_map(Member::plan)));
    members.iter_mut().filter(|it| it.can_run()).zip(clashes).for_each(|(member, clash)| member.clash = clash);
    members
}

impl BatchRepair {
    pub fn new(runs: Vec<RunId>, mode: Mode) -> Self {
        let (frame, reason) = (Frame::at(RepairStep::Failure), Form::new([(REASON, "")]));
        Self {
            runs,
            mode,
            frame,
            sources: None,
            members: Vec::new(),
            asked: 0,
            is_planning: false,
            probes_to_ask: Vec::new(),
            pacing: Pacing::default(),
            reason,
        }
    }

    fn sources(&self) -> Option<&Sources> {
        self.sources.as_ref()?.as_ref().ok()
    }

    fn given_reason(&self) -> Option<&str> {
        Some(self.reason.value(REASON)).filter(|reason| !reason.is_empty())
    }

    fn needs_reason(&self) -> bool {
        self.members.iter().any(|it| it.choices.needs_reason())
    }

    fn plan_for(&mut self, all: Vec<Choices>, commands: &mut Commands) {
        (self.asked, self.is_planning) = (self.asked + 1, true);
        let (asked, probes) = (self.asked, std::mem::take(&mut self.probes_to_ask));
        let work = move |store: &Store| {
            // An unclear answer leaves its run blocked, and the checks then say so.
            probes.iter().for_each(|probe| drop(store.settle_by_probe(probe)));
            plan_each(store, all)
        };
        commands.job(JobQueue::Think, work, move |wizard: &mut Self, members, _| {
            if wizard.asked == asked {
                (wizard.members, wizard.is_planning) = (members, false);
            }
        });
    }

    fn replan(&mut self, commands: &mut Commands) {
        if !self.members.is_empty() {
            self.plan_for(self.members.iter().map(|it| it.choices.clone()).collect(), commands);
        }
    }

    /// Takes the remedy of this key for each run that has one.
    fn take(&mut self, action: Action, commands: &mut Commands) {
        let has_it = |member: &&Member| member.remedies().any(|(_, (key, _))| key == action);
        if action == Action::Reconcile {
            let runs =
                self.members.iter().filter(has_it).flat_map(Member::remedies).filter_map(|(remedy, _)| match remedy {
                    Remedy::Reconcile { effect } => Some(effect.run.clone()),
                    _ => None,
                });
            let runs = IndexSet::<RunId>::from_iter(runs).into_iter().map(|run| SelectedTask { run, task: None });
            return commands.open(Destination::Reconcile(runs.collect(), Afterwards::Return));
        }
        let amended = |member: &Member| {
            let mut choices = member.choices.clone();
            let remedies = member.remedies().filter(|(_, (key, _))| *key == action);
            remedies.for_each(|(remedy, _)| member.plan().into_iter().for_each(|plan| choices.take(plan, remedy)));
            choices
        };
        self.plan_for(self.members.iter().map(amended).collect(), commands);
    }
}

impl Wizard for BatchRepair {
    type Step = RepairStep;

    fn frame(&self) -> &Frame<RepairStep> {
        &self.frame
    }

    fn frame_mut(&mut self) -> &mut Frame<RepairStep> {
        &mut self.frame
    }

    fn title(&self) -> Words {
        Role::Strong.say(if self.mode == Mode::Repair { "Repair " } else { "Retry " }) + count(self.runs.len(), "run")
    }

    fn steps(&self) -> Vec<RepairStep> {
        let has_checks = self.members.iter().any(|it| !it.can_run() || it.choices.has_remedies());
        let steps = [RepairStep::Failure, RepairStep::Fix, RepairStep::Checks, RepairStep::Reason, RepairStep::Confirm];
        steps.into_iter().filter(|step| *step != RepairStep::Checks || has_checks).collect()
    }

    fn write(&self, sheet: &mut Sheet) {
        let sources = match &self.sources {
            Some(Ok(sources)) => sources,
            Some(Err(trouble)) => return sheet.error(trouble),
            None => return,
        };
        match self.frame.step {
            RepairStep::Failure => sheet.append(&sources.page),
            RepairStep::Fix => pages::write_fix(sheet, sources.files.keys(), &self.members),
            RepairStep::Checks => return pages::write_checks(sheet, &self.members),
            RepairStep::Reason => {
                self.reason.write(sheet);
                let need = if self.needs_reason() { "Why is this safe?" } else { "It may stay empty." };
                return sheet.note(format!("  {need} It is kept with each run, under your name."));
            }
            _ => pages::write_confirmation(sheet, &self.members, self.pacing, self.given_reason()),
        }
        sheet.gap();
        fold_alike(sources.needless.clone()).into_iter().for_each(|why| sheet.note(why));
    }

    fn gate(&self) -> StepGate {
        match self.frame.step {
            _ if self.sources.is_none() || self.is_planning => StepGate::Loading,
            _ if self.members.is_empty() => StepGate::Closed("none of them needs it; the page says why".to_owned()),
            RepairStep::Checks | RepairStep::Confirm => StepGate::open_if(
                self.members.iter().any(Member::can_run),
                "all are blocked; each way on has its own key",
            ),
            RepairStep::Reason => {
                StepGate::open_if(!self.needs_reason() || self.given_reason().is_some(), "this needs a reason")
            }
            _ => StepGate::Open,
        }
    }

    fn verb(&self) -> &'static str {
        if self.mode == Mode::Repair { "repair" } else { "retry" }
    }

    fn command_line(&self) -> Option<CommandLine> {
        None
    }

    fn commit(&mut self, commands: &mut Commands) {
        let seen = |member: &Member| {
            let request =
                RepairRequest { reason: self.given_reason().map(str::to_owned), ..member.choices.request.clone() };
            Some(SeenRepair { request, options: member.choices.options.clone(), seen: member.plan()?.plan_digest })
        };
        let (repairs, pacing) =
            (Vec::from_iter(self.members.iter().filter(|it| it.can_run()).filter_map(seen)), self.pacing);
        Self::record(commands, move |store| {
            let started = repairs.iter().zip(store.start_repairs(&repairs, pacing));
            let refusals = started.filter_map(|(it, run)| Some(format!("run {}: {}", it.request.source, run.err()?)));
            Ok(Done::of_each("under way", repairs.len(), refusals.collect()))
        });
    }

    fn reload(&mut self, commands: &mut Commands) {
        if self.sources.is_none() && !std::mem::replace(&mut self.is_planning, true) {
            let (runs, mode) = (self.runs.clone(), self.mode.clone());
            commands.attempt(
                JobQueue::Think,
                move |store| Sources::read(store, &runs, &mode),
                |wizard: &mut Self, sources, commands| {
                    wizard.plan_for(sources.iter().flat_map(|it| it.choices.clone()).collect(), commands);
                    wizard.sources = Some(sources);
                },
            );
        }
    }

    fn uncovered(&mut self, commands: &mut Commands) {
        self.replan(commands);
    }

    fn offer_step(&self, offers: &mut Offers) {
        match self.frame.step {
            RepairStep::Fix => {
                offers.show_if(
                    Action::Edit,
                    "edit",
                    require(self.mode == Mode::Repair, "a retry uses the stored workflow"),
                );
            }
            RepairStep::Checks => {
                self.members
                    .iter()
                    .flat_map(Member::remedies)
                    .for_each(|(_, (action, hint))| offers.show(action, hint));
                offers.allow_if(
                    Action::TakeBack,
                    require(self.members.iter().any(|it| it.choices.has_remedies()), "no remedy was taken"),
                );
            }
            RepairStep::Confirm => {
                offers.show(Action::Toggle, if self.pacing == Pacing::InTurn { "side by side" } else { "in turn" })
            }
            _ => {}
        }
    }

    fn act_step(&mut self, action: Action, commands: &mut Commands) {
        match (self.frame.step, action, self.sources()) {
            (RepairStep::Fix, _, Some(Sources { files, .. })) => {
                let Some((file, culprit)) = files.first().map(|(file, task)| (file.clone(), task.clone())) else {
                    return;
                };
                let find =
                    move |_: &_| (culprit.and_then(|task| workflow::line_of(&file, task.as_str())).unwrap_or(1), file);
                commands.job(JobQueue::Think, find, |_: &mut Self, (line, file), commands| {
                    commands.edit(file, line, Self::replan)
                });
            }
            (RepairStep::Checks, Action::TakeBack, Some(sources)) => self.plan_for(sources.choices.clone(), commands),
            (RepairStep::Checks, ..) => self.take(action, commands),
            _ => self.pacing = if self.pacing == Pacing::InTurn { Pacing::SideBySide } else { Pacing::InTurn },
        }
    }

    fn step_field(&mut self) -> Option<&mut Field> {
        self.reason.field().filter(|_| self.frame.step == RepairStep::Reason)
    }

    /// The files may have been corrected in another window meanwhile.
    fn arrived(&mut self, commands: &mut Commands) {
        if self.frame.step == RepairStep::Checks {
            let planned = self.members.iter().filter_map(|it| it.planned.as_ref().ok());
            self.probes_to_ask = planned.flat_map(|it| it.probe_requests.clone()).collect();
        }
        if matches!(self.frame.step, RepairStep::Fix | RepairStep::Checks | RepairStep::Confirm) {
            self.replan(commands);
        }
    }
}
