//! The repair wizard's state, and what each choice does to it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::choices::{Choices, Mode, RepairStep};
use super::planning::{Planned, Planner, SourceRun, Unplanned};
use crate::console::graph::GraphPane;
use crate::console::look::Role;
use crate::console::screens::result_form::ResultFields;
use crate::console::shell::{Commands, Frame, JobQueue};
use crate::console::widget::{Cursor, Form, Sheet};
use crate::ops::{ProbeOutcome, ProbeRequest, RepairRequest, RepairTarget, Store, now, shown_path};
use crate::repair::{Block, RepairPlan};
use crate::run::{EffectId, NextStep, Remedy, RunId};
use crate::workflow::{self, TaskId, TaskIx};

pub const FILE: &str = "File";
pub const REASON: &str = "Reason";

pub struct RepairWizard {
    pub(super) store: Store,
    pub(super) mode: Mode,
    pub(super) frame: Frame<RepairStep>,
    pub(super) source: Option<Result<SourceRun, String>>,
    pub(super) choices: Choices,
    planner: Planner,
    pub(super) planned: Option<Result<Planned, Unplanned>>,
    /// The plan is not yet that of the choices.
    pub(super) is_planning: bool,
    pub(super) probes: Probes,
    pub(super) graph: GraphPane,
    /// The selected block, or recovery action.
    pub(super) cursor: Cursor,
    /// The form of the side step that is open.
    pub(super) form: Form,
    pub(super) supplying: Option<(TaskId, ResultFields)>,
    pub(super) reason: Form,
}

impl RepairWizard {
    pub fn new(store: Store, source: RunId, mode: Mode) -> Self {
        Self {
            store,
            mode,
            frame: Frame::at(RepairStep::Failure),
            source: None,
            choices: Choices::of(source),
            planner: Planner::default(),
            planned: None,
            is_planning: false,
            probes: Probes::default(),
            graph: GraphPane::default(),
            cursor: Cursor::default(),
            form: Form::default(),
            supplying: None,
            reason: Form::new([(REASON, "")]),
        }
    }

    pub(super) fn source(&self) -> Option<&SourceRun> {
        self.source.as_ref()?.as_ref().ok()
    }

    pub(super) fn plan(&self) -> Option<&RepairPlan> {
        self.planned.as_ref()?.as_ref().ok().map(|planned| &planned.plan)
    }

    pub(super) fn block(&self) -> Option<&Block> {
        self.plan()?.blocked_reuse.get(self.cursor.index)
    }

    pub(super) fn selected_task(&self) -> Option<&TaskId> {
        Some(&self.plan()?.preview.plan.tasks.iter().nth(self.graph.selected()?)?.1.id)
    }

    pub(super) fn file(&self) -> Option<&PathBuf> {
        match &self.choices.request.target {
            RepairTarget::File(file) => Some(file),
            RepairTarget::Stored | RepairTarget::Unchanged(_) => None,
        }
    }

    pub(super) fn given_reason(&self) -> Option<&str> {
        Some(self.reason.value(REASON)).filter(|reason| self.choices.needs_reason() && !reason.is_empty())
    }

    /// The request as it is committed.
    pub(super) fn signed_request(&self) -> RepairRequest {
        RepairRequest { reason: self.given_reason().map(str::to_owned), ..self.choices.request.clone() }
    }

    pub(super) fn read_source(&mut self, commands: &mut Commands) {
        let run = self.choices.request.source.clone();
        let preferred = if let Mode::Recover(task) = &self.mode { task.clone() } else { None };
        let read = move |store: &_| SourceRun::read(store, &run, preferred.as_ref());
        commands.attempt(JobQueue::Think, read, |wizard: &mut Self, source, commands| {
            if let (Ok(source), Mode::Repair, None) = (&source, &wizard.mode, wizard.file()) {
                wizard.choices.request.target = RepairTarget::File(source.file.clone());
            }
            wizard.source = Some(source);
            if wizard.source().is_some_and(|source| !source.is_running) {
                wizard.replan(commands);
            }
        });
    }

    /// Plans for the choices as they now are.
    pub(super) fn replan(&mut self, commands: &mut Commands) {
        let (planner, asked, choices) = (self.planner.clone(), self.choices.clone(), self.choices.clone());
        self.is_planning = true;
        let work = move |store: &Store| planner.plan(store, choices.request, &choices.options);
        commands.job(JobQueue::Think, work, move |wizard: &mut Self, planned, commands| match planned {
            _ if wizard.choices != asked => {}
            // The plan is shown first, and the reason itself is asked for on its own step.
            Err(Unplanned { wants_reason: true, .. }) => {
                wizard.choices.request.reason = Some(REASON.to_owned());
                wizard.replan(commands);
            }
            planned => {
                wizard.is_planning = false;
                wizard.show(planned);
            }
        });
    }

    /// Plans from what the files and the ledger hold now.
    pub(super) fn start_afresh(&mut self, commands: &mut Commands) {
        self.planner = Planner::default();
        self.replan(commands);
    }

    /// Notices a file that was saved, or a verdict that was given, elsewhere. The last step's plan never changes under
    /// the reader: the commit refuses it if it no longer holds.
    pub(super) fn look_again(&mut self, commands: &mut Commands) {
        let (planner, asked, choices) = (self.planner.clone(), self.choices.clone(), self.choices.clone());
        let look = move |store: &_| planner.look_again(store, choices.request, &choices.options);
        commands.job(JobQueue::Think, look, move |wizard: &mut Self, planned, commands| match planned {
            Some(planned) if wizard.choices == asked && wizard.frame.step != RepairStep::Confirm => {
                wizard.show(planned)
            }
            _ => commands.skip_frame(),
        });
    }

    fn show(&mut self, planned: Result<Planned, Unplanned>) {
        if let Ok(new) = &planned {
            let (plan, tasks) = (&new.plan, &new.plan.preview.plan.tasks);
            let is_same = self.plan().is_some_and(|old| old.plan_digest == plan.plan_digest);
            if !is_same {
                let selected =
                    self.selected_task().or(plan.repair_roots.first()).and_then(|task| tasks.find(task.as_str()));
                self.graph.show(new.layout.clone(), new.marks());
                if let Some(task) = selected {
                    self.graph.select(task.position());
                }
            }
            if self.frame.step != RepairStep::Action {
                self.cursor.keep_within(if plan.unproven.is_some() { 1 } else { plan.blocked_reuse.len() });
            }
        }
        self.planned = Some(planned);
    }

    /// Opens the editor at the first error, or else at the task that failed.
    pub(super) fn edit(&self, commands: &mut Commands) {
        let Some(file) = self.file().cloned() else { return };
        let error = self.planned.as_ref().and_then(|planned| planned.as_ref().err()?.line);
        let culprit = self.source().and_then(|source| source.culprit.clone());
        let find = move |_: &_| (error.or_else(|| workflow::line_of(&file, culprit?.as_str())).unwrap_or(1), file);
        commands.job(JobQueue::Think, find, |_: &mut Self, (line, file), commands| {
            commands.edit(file, line, Self::start_afresh)
        });
    }

    pub(super) fn open_inputs(&mut self) {
        self.form = self
            .plan()
            .map(|plan| Form::of_inputs(&plan.preview.plan.inputs, &plan.preview.plan.declared))
            .unwrap_or_default();
        self.frame.go(RepairStep::Inputs);
    }

    pub(super) fn open_file(&mut self) {
        self.form = Form::new(self.file().map(|file| (FILE, shown_path(file))));
        self.frame.go(RepairStep::File);
    }

    pub(super) fn open_supply(&mut self, task: TaskId) {
        let Some(plan) = self.plan().map(|plan| &plan.preview.plan) else { return };
        let fields = plan.tasks.find(task.as_str()).map(|ix: TaskIx| ResultFields::of(plan, ix)).unwrap_or_default();
        self.form = Form::new(fields.labels().into_iter().map(|label| (label, "")));
        self.supplying = Some((task, fields));
        self.frame.go(RepairStep::Supply);
    }

    /// Takes what was typed on a side step, and goes back to the step that it belongs to.
    pub(super) fn accept_form(&mut self, commands: &mut Commands) {
        match self.frame.step {
            RepairStep::Supply => return self.supply(commands),
            RepairStep::File => {
                (self.choices.request.target, self.choices.request.reason) =
                    (RepairTarget::File(self.form.value(FILE).into()), None);
            }
            _ => self.choices.request.inputs.extend(self.form.edited()),
        }
        self.frame.go(RepairStep::Fix);
        self.replan(commands);
    }

    /// The result is taken only if it satisfies the task's contract.
    fn supply(&mut self, commands: &mut Commands) {
        let Some((task, fields)) = &self.supplying else { return };
        let (planner, mut choices) = (self.planner.clone(), self.choices.clone());
        choices.options.supply.insert(task.to_string(), fields.value(&self.form).unwrap_or_default().into());
        self.is_planning = true;
        let plan = move |store: &_| (planner.plan(store, choices.request.clone(), &choices.options), choices);
        commands.job(JobQueue::Think, plan, |wizard: &mut Self, (planned, choices), _| {
            wizard.is_planning = false;
            match planned {
                _ if wizard.frame.step != RepairStep::Supply => {}
                Err(unplanned) => wizard.frame.refuse(unplanned.trouble),
                Ok(_) => {
                    wizard.choices = choices;
                    wizard.frame.go(RepairStep::Checks);
                    wizard.show(planned);
                }
            }
        });
    }

    pub(super) fn take_remedy(&mut self, remedy: Remedy, commands: &mut Commands) {
        match remedy {
            Remedy::Supply { task } => self.open_supply(task),
            Remedy::Rename { .. } | Remedy::PutBack { .. } => self.edit(commands),
            Remedy::RepairInstead { run } if self.mode != Mode::Repair && run != self.choices.request.source => {
                _ = commands.follow(Some(NextStep::Retry { run }), None)
            }
            _ if commands.follow(remedy.step(), self.block().map(|it| it.task_id.clone())) => {}
            _ => {
                if let Some(Ok(planned)) = &self.planned {
                    self.choices.take(&planned.plan, &remedy);
                }
                self.replan(commands);
            }
        }
    }

    pub(super) fn toggle_root(&mut self, commands: &mut Commands) {
        let Some(task) = self.selected_task().cloned() else { return };
        if let Some(Ok(planned)) = &self.planned {
            self.choices.toggle_root(&planned.plan, &task);
        }
        self.replan(commands);
    }

    /// Plans for the recovery action that the cursor is on.
    pub(super) fn choose_action(&mut self, commands: &mut Commands) {
        let chosen =
            self.source().and_then(|source| source.culprit.as_ref().zip(source.actions.get(self.cursor.index)));
        self.choices.options.actions =
            chosen.map(|(task, (action, _))| (task.to_string(), action.clone())).into_iter().collect();
        self.replan(commands);
    }
}

#[derive(Default)]
pub struct Probes {
    pub is_asking: bool,
    found: BTreeMap<EffectId, ProbeOutcome>,
}

impl Probes {
    pub fn write(&self, sheet: &mut Sheet) {
        const LISTED: usize = 3;
        for (effect, found) in self.found.iter().take(LISTED) {
            sheet.fact("Probe", format!("effect {effect}: {found}"));
        }
        if let more @ 1.. = self.found.len().saturating_sub(LISTED) {
            sheet.fact("", Role::Muted.say(format!("and {more} more")));
        }
        sheet.gap();
    }
}

impl RepairWizard {
    pub(super) fn ask_probes(&mut self, commands: &mut Commands) {
        let probe_requests =
            self.planned.iter().flatten().flat_map(|planned| planned.probe_requests.clone()).collect::<Vec<_>>();
        if probe_requests.is_empty() || std::mem::replace(&mut self.probes.is_asking, true) {
            return;
        }
        let ask = move |store: &Store| {
            let hold = |probe_request: ProbeRequest| {
                let found = store
                    .settle_by_probe(&probe_request)
                    .unwrap_or_else(|error| ProbeOutcome::Unclear(error.to_string()));
                (probe_request.effect, found)
            };
            probe_requests.into_iter().map(hold).collect::<Vec<_>>()
        };
        commands.job(JobQueue::Write, ask, |wizard: &mut Self, found, commands| {
            let due = found
                .iter()
                .filter_map(|(_, found)| if let ProbeOutcome::TooEarly(due) = found { Some(*due) } else { None });
            if let Some(due) = due.max() {
                commands.after(Duration::from_millis(due.millis_since(now())), Self::ask_probes);
            }
            wizard.probes.is_asking = false;
            wizard.probes.found.extend(found);
            wizard.start_afresh(commands);
        });
    }
}
