//! The wizard that starts a run: a form for the workflow's inputs, and then what will run, or why it may not.

use std::collections::BTreeMap;
use std::path::PathBuf;

use derive_more::Display;

use super::verbs;
use crate::console::describe::{badges, graph};
use crate::console::graph::GraphPane;
use crate::console::keys::{Action, Offers, require};
use crate::console::look::{Role, Words};
use crate::console::shell::{Commands, Done, Frame, JobQueue, StepGate, Wizard};
use crate::console::widget::{Field, Form, Sheet};
use crate::ops::{CommandLine, Starting, Store, shown_path};
use crate::run::{Refusal, Remedy, Time};
use crate::view::{count, local_time, short_time};
use crate::workflow::{Diagnostics, Given, Workflow};
use crate::{ops, workflow};

const REASON: &str = "Reason";

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Display)]
pub enum LaunchStep {
    Inputs,
    /// It comes before the last step, but is reached from there.
    Reason,
    Confirm,
}

pub struct LaunchWizard {
    store: Store,
    file: PathBuf,
    /// The slot of the schedule that it is run for, by hand.
    slot: Option<Time>,
    frame: Frame<LaunchStep>,
    /// It is made from the file's defaults when the file first loads.
    form: Option<Form>,
    workflow: Option<Result<Workflow, Diagnostics>>,
    graph: GraphPane,
    is_loading: bool,
    /// What the guard has against starting it as things stand.
    refusal: Option<Refusal>,
    /// Set once the operator has said that this is new work.
    again: Option<Form>,
    waived: Vec<String>,
}

impl LaunchWizard {
    pub fn new(store: Store, file: PathBuf, slot: Option<Time>) -> Self {
        Self {
            store,
            file,
            slot,
            frame: Frame::at(LaunchStep::Confirm),
            form: None,
            workflow: None,
            graph: GraphPane::default(),
            is_loading: false,
            refusal: None,
            again: None,
            waived: Vec::new(),
        }
    }

    fn inputs(&self) -> BTreeMap<String, String> {
        self.form.as_ref().map(Form::edited).unwrap_or_default()
    }

    fn loaded(&self) -> Option<&Workflow> {
        self.workflow.as_ref()?.as_ref().ok()
    }

    fn starting(&self) -> Starting {
        let reason = self.again.as_ref().map(|form| form.value(REASON).to_owned());
        Starting { again: reason.is_some(), reason, waive: self.waived.clone(), slot: self.slot, ..Starting::default() }
    }

    fn remedies(&self) -> impl Iterator<Item = &Remedy> {
        self.refusal.iter().flat_map(|refusal| &refusal.ways).map(|way| &way.remedy)
    }

    /// The run that stood in the way may have ended, or been dealt with.
    fn ask_guard(&self, commands: &mut Commands) {
        let (Some(workflow), starting) = (self.loaded().cloned(), self.starting()) else { return };
        let asked = (starting.again, starting.waive.clone());
        let work = |store: &Store| refusal(store, workflow, starting);
        commands.job(JobQueue::Think, work, move |wizard: &mut Self, refusal, commands| {
            let is_current = !wizard.is_loading && asked == (wizard.again.is_some(), wizard.waived.clone());
            if is_current && wizard.refusal != refusal { wizard.refusal = refusal } else { commands.skip_frame() }
        });
    }

    fn take(&mut self, remedy: Remedy, commands: &mut Commands) {
        match remedy {
            Remedy::Again => {
                self.again = Some(Form::new([(REASON, "")]));
                self.frame.go(LaunchStep::Reason);
            }
            Remedy::Forget { name } => {
                self.waived.push(name);
                self.load(commands);
            }
            _ => _ = commands.follow(remedy.step(), None),
        }
    }

    fn write_refusal(&self, refusal: &Refusal, sheet: &mut Sheet) {
        sheet.error(&refusal.message);
        sheet.gap();
        for remedy in self.remedies() {
            let key = verbs::remedy_key(remedy).map_or(" ".into(), |(action, _)| Words::key(action));
            sheet.item(Words::from("  ") + key + "  ", remedy.to_string());
        }
        if refusal.ways.is_empty() {
            sheet.note(format!("→ {}", self.store.spell(&refusal.hint)));
        }
        sheet.gap();
    }

    fn load(&mut self, commands: &mut Commands) {
        self.is_loading = true;
        self.read_file(commands);
    }

    fn read_file(&self, commands: &mut Commands) {
        let (file, given) =
            (self.file.clone(), Given { inputs: self.inputs(), is_scheduled: self.slot.is_some(), ..Given::default() });
        let starting = self.starting();
        let load = move |store: &_| {
            let loaded = workflow::load(&file, &given)?;
            let layout = graph::layout(&loaded.plan.tasks, &[]);
            Ok((layout, refusal(store, loaded.clone(), starting), loaded))
        };
        let asked = self.inputs();
        commands.job(JobQueue::Think, load, move |wizard: &mut Self, loaded: Result<_, Diagnostics>, _| {
            if wizard.is_loading && wizard.inputs() != asked {
                return;
            }
            (wizard.is_loading, wizard.refusal) = (false, None);
            wizard.workflow = Some(loaded.map(|(layout, refusal, workflow)| {
                wizard.refusal = refusal;
                wizard.graph.show(layout, vec![badges::PENDING.into(); workflow.plan.tasks.len()]);
                workflow
            }));
            if let Some(workflow) = wizard.loaded().filter(|_| wizard.form.is_none()) {
                wizard.form = Some(Form::of_inputs(&workflow.plan.inputs, &workflow.plan.declared));
                wizard.frame.go(wizard.steps()[0]);
            }
        });
    }
}

/// Anything else that is wrong is for the commit to report.
fn refusal(store: &Store, workflow: Workflow, starting: Starting) -> Option<Refusal> {
    match store.check_guard(workflow, starting) {
        Err(ops::Error::Refused(refusal)) => Some(refusal),
        _ => None,
    }
}

impl Wizard for LaunchWizard {
    type Step = LaunchStep;

    fn frame(&self) -> &Frame<LaunchStep> {
        &self.frame
    }

    fn frame_mut(&mut self) -> &mut Frame<LaunchStep> {
        &mut self.frame
    }

    fn title(&self) -> Words {
        Role::Strong.say("New run")
            + " of "
            + shown_path(&self.file)
            + self.slot.map(|slot| format!(", for the slot of {}", short_time(slot))).unwrap_or_default()
    }

    fn steps(&self) -> Vec<LaunchStep> {
        let has_inputs = self.form.as_ref().is_some_and(|form| form.len() > 0);
        let steps =
            [(LaunchStep::Inputs, has_inputs), (LaunchStep::Reason, self.again.is_some()), (LaunchStep::Confirm, true)];
        steps.into_iter().filter_map(|(step, applies)| applies.then_some(step)).collect()
    }

    fn write(&self, sheet: &mut Sheet) {
        match (self.frame.step, &self.again, &self.refusal) {
            (LaunchStep::Reason, Some(form), _) => {
                form.write(sheet);
                return sheet.note("  Why is this new work? What earlier runs did will be done again.");
            }
            (LaunchStep::Confirm, _, Some(refusal)) => self.write_refusal(refusal, sheet),
            _ => {}
        }
        if let Some(text) = self.loaded().and_then(|loaded| loaded.plan.description.as_ref()) {
            sheet.text(
                Role::Text,
                if self.frame.step == LaunchStep::Inputs { text } else { text.lines().next().unwrap_or_default() },
            );
        }
        sheet.gap();
        match (&self.workflow, &self.form) {
            (_, Some(form)) if self.frame.step == LaunchStep::Inputs => form.write(sheet),
            (Some(Ok(Workflow { plan, workspace, warnings, .. })), _) => {
                sheet.tell(|it| it.mutations(plan, plan.tasks.iter().map(|(_, task)| task)));
                warnings.0.iter().for_each(|warning| sheet.warning(&warning.message));
                if let Some(reason) = self.starting().reason {
                    sheet.warning(format!("As new work, it does again what earlier runs did: {reason}"));
                }
                sheet.tell(|it| it.detail("Slot", Role::Text, self.slot.map(local_time)));
                sheet.tell(|it| it.detail("Waived", Role::Warning, Some(self.waived.join(", "))));
                let text = format!(
                    "{}, up to {} at a time",
                    count(plan.tasks.ids().count(), "task"),
                    plan.runtime.concurrency()
                );
                sheet.fact("Runs", text);
                let folder = shown_path(workspace);
                sheet.fact("In", if folder == "." { "this folder" } else { &folder });
                plan.lock.iter().for_each(|lock| sheet.fact("Lock", lock.as_str()));
                if !self.is_loading {
                    sheet.tell(|it| it.inputs(&plan.inputs));
                }
            }
            (Some(Err(diagnostics)), _) => sheet.error(diagnostics.to_string()),
            (None, _) => {}
        }
    }

    fn gate(&self) -> StepGate {
        match &self.workflow {
            _ if self.frame.step == LaunchStep::Reason => StepGate::open_if(
                self.starting().reason.is_some_and(|reason| !reason.is_empty()),
                "this needs a reason",
            ),
            _ if let Some(problem) = self.form.as_ref().and_then(Form::problem) => StepGate::Closed(problem),
            _ if !self.is_loading && self.frame.step == LaunchStep::Confirm && self.refusal.is_some() => {
                StepGate::Closed("it could repeat a mutation; the page has the ways on".to_owned())
            }
            Some(loaded) if !self.is_loading => StepGate::open_if(
                loaded.is_ok() || self.frame.step == LaunchStep::Inputs,
                "the workflow has errors; edit it first",
            ),
            _ => StepGate::Loading,
        }
    }

    fn verb(&self) -> &'static str {
        "start"
    }

    fn command_line(&self) -> Option<CommandLine> {
        self.loaded().map(|_| {
            self.store
                .command("run")
                .path(&self.file)
                .each("--input", self.inputs().iter().map(|(name, value)| format!("{name}={value}")))
                .each("--slot", self.slot)
                .each("--waive", &self.waived)
                .args(self.again.as_ref().map(|_| "--again"))
                .each("--reason", self.starting().reason)
        })
    }

    fn commit(&mut self, commands: &mut Commands) {
        let Some(workflow) = self.loaded().cloned() else { return };
        let starting = self.starting();
        Self::record(commands, |store| Done::watching(store, store.start(workflow, starting)?));
    }

    fn refused(&mut self, commands: &mut Commands) {
        self.ask_guard(commands);
    }

    fn reload(&mut self, commands: &mut Commands) {
        match &self.workflow {
            _ if self.is_loading => {}
            None => self.load(commands),
            // It may be corrected in another window. A workflow that loaded never changes under its reader.
            Some(Err(_)) if self.frame.step == LaunchStep::Confirm => self.read_file(commands),
            Some(Ok(_)) if self.refusal.is_some() => self.ask_guard(commands),
            Some(_) => {}
        }
    }

    fn offer_step(&self, offers: &mut Offers) {
        match (self.frame.step, &self.form) {
            (LaunchStep::Inputs, Some(form)) => form.offer(offers),
            (LaunchStep::Reason, _) => {}
            _ => {
                self.remedies().filter_map(verbs::remedy_key).for_each(|(action, hint)| offers.show(action, hint));
                offers.show(Action::Edit, "edit the file");
                let check = require(self.again.is_some() || !self.waived.is_empty(), "nothing was chosen");
                offers.allow_if(Action::TakeBack, check);
            }
        }
    }

    fn act_step(&mut self, action: Action, commands: &mut Commands) {
        if action == Action::Edit {
            let first_error =
                self.workflow.as_ref().and_then(|loaded| loaded.as_ref().err()?.errors().next()?.position.as_ref());
            commands.edit(self.file.clone(), first_error.map_or(1, |at| at.line), Self::load);
        }
        let is_meant = |remedy: &&Remedy| verbs::remedy_key(remedy).is_some_and(|(key, _)| key == action);
        let remedy = self.remedies().find(is_meant).cloned();
        match (self.frame.step, remedy, &mut self.form) {
            (LaunchStep::Inputs, _, Some(form)) => form.act(action),
            (_, Some(remedy), _) => self.take(remedy, commands),
            _ if action == Action::TakeBack => {
                (self.again, self.waived) = (None, Vec::new());
                self.load(commands);
            }
            _ => {}
        }
    }

    fn choose(&mut self, index: usize, _: &mut Commands) {
        if let Some(form) = &mut self.form {
            form.focus(index);
        }
    }

    fn graph(&mut self) -> Option<(&mut GraphPane, Words)> {
        (self.frame.step == LaunchStep::Confirm && self.loaded().is_some()).then(|| (&mut self.graph, Words::default()))
    }

    fn step_field(&mut self) -> Option<&mut Field> {
        match self.frame.step {
            LaunchStep::Inputs => self.form.as_mut()?.field(),
            LaunchStep::Reason => self.again.as_mut()?.field(),
            LaunchStep::Confirm => None,
        }
    }

    fn arrived(&mut self, commands: &mut Commands) {
        if self.frame.step == LaunchStep::Confirm {
            self.load(commands);
        }
    }
}
