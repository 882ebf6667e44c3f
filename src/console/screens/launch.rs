//! The wizard that starts a run: a form for the workflow's inputs, and then what will run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::console::describe::{badges, call, graph};
use crate::console::graph::GraphPane;
use crate::console::keys::{Action, Offers};
use crate::console::look::{Role, Words, format};
use crate::console::shell::{self, Commands, Done, Frame, Gate, Lane, Wizard};
use crate::console::widget::{Field, Form, Sheet};
use crate::ops::{CommandLine, Exactness, Store, shown_path};
use crate::workflow::{self, Diagnostics, Given, Workflow};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Step {
    Inputs,
    Confirm,
}

impl shell::Step for Step {
    fn name(self) -> &'static str {
        match self {
            Self::Inputs => "Inputs",
            Self::Confirm => "Confirm",
        }
    }
}

pub struct LaunchWizard {
    store: Store,
    file: PathBuf,
    frame: Frame<Step>,
    /// It is made from the file's defaults when the file first loads.
    form: Option<Form>,
    workflow: Option<Result<Workflow, Diagnostics>>,
    graph: GraphPane,
    is_loading: bool,
}

impl LaunchWizard {
    pub fn new(store: Store, file: PathBuf) -> Self {
        Self {
            store,
            file,
            frame: Frame::at(Step::Confirm),
            form: None,
            workflow: None,
            graph: GraphPane::default(),
            is_loading: false,
        }
    }

    fn inputs(&self) -> BTreeMap<String, String> {
        self.form.as_ref().map(Form::edited).unwrap_or_default()
    }

    fn loaded(&self) -> Option<&Workflow> {
        self.workflow.as_ref()?.as_ref().ok()
    }

    fn load(&mut self, commands: &mut Commands) {
        self.is_loading = true;
        self.read_file(commands);
    }

    fn read_file(&self, commands: &mut Commands) {
        let (file, given) = (self.file.clone(), Given { inputs: self.inputs(), ..Given::default() });
        let load = move |_: &_| {
            workflow::load(&file, &given)
                .map(|loaded| (graph::layout(&loaded.plan.tasks, loaded.plan.tasks.len(), &[]), loaded))
        };
        let asked = self.inputs();
        commands.job(Lane::Think, load, move |wizard: &mut Self, loaded, _| {
            if wizard.is_loading && wizard.inputs() != asked {
                return;
            }
            wizard.is_loading = false;
            wizard.workflow = Some(loaded.map(|(layout, workflow)| {
                wizard.graph.show(layout, vec![badges::PENDING.into(); workflow.plan.tasks.len()]);
                workflow
            }));
            if let Some(workflow) = wizard.loaded().filter(|_| wizard.form.is_none()) {
                wizard.form = Some(call::input_form(&workflow.plan.inputs));
                wizard.frame.go(wizard.steps()[0]);
            }
        });
    }
}

impl Wizard for LaunchWizard {
    type Step = Step;

    fn frame(&self) -> &Frame<Step> {
        &self.frame
    }

    fn frame_mut(&mut self) -> &mut Frame<Step> {
        &mut self.frame
    }

    fn title(&self) -> Words {
        Role::Strong.say("New run") + " of " + shown_path(&self.file)
    }

    fn steps(&self) -> Vec<Step> {
        let has_inputs = self.form.as_ref().is_some_and(|form| form.len() > 0);
        has_inputs.then_some(Step::Inputs).into_iter().chain([Step::Confirm]).collect()
    }

    fn write(&self, sheet: &mut Sheet, _: i64) {
        if let Some(text) = self.loaded().and_then(|loaded| loaded.plan.description.as_ref()) {
            sheet.text(Role::Text, text);
        }
        sheet.gap();
        match (&self.workflow, &self.form) {
            (_, Some(form)) if self.frame.step == Step::Inputs => form.write(sheet),
            (Some(Ok(Workflow { plan, workspace, warnings, .. })), _) => {
                sheet.fact(
                    "Runs",
                    format!(
                        "{}, up to {} at a time",
                        format::count(plan.tasks.len(), "task"),
                        plan.runtime.concurrency()
                    ),
                );
                let folder = shown_path(workspace);
                sheet.fact("In", if folder == "." { "this folder" } else { &folder });
                call::write_inputs(sheet, &plan.inputs);
                sheet.gap();
                for warning in &warnings.0 {
                    sheet.warning(&warning.message);
                }
            }
            (Some(Err(diagnostics)), _) => sheet.error(diagnostics.to_string()),
            (None, _) => {}
        }
    }

    fn gate(&self) -> Gate {
        match &self.workflow {
            Some(loaded) if !self.is_loading => Gate::open_if(
                loaded.is_ok() || self.frame.step == Step::Inputs,
                "the workflow has errors; edit it first",
            ),
            _ => Gate::Loading,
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
        })
    }

    fn commit(&mut self, commands: &mut Commands) {
        let Some(workflow) = self.loaded().cloned() else { return };
        Self::record(commands, |store| Done::watching(store, store.start(workflow, None, Exactness::AsWritten)?));
    }

    fn reload(&mut self, commands: &mut Commands) {
        match &self.workflow {
            _ if self.is_loading => {}
            None => self.load(commands),
            // It may be corrected in another window. A workflow that loaded never changes under its reader.
            Some(Err(_)) if self.frame.step == Step::Confirm => self.read_file(commands),
            Some(_) => {}
        }
    }

    fn offer_step(&self, offers: &mut Offers) {
        match (self.frame.step, &self.form) {
            (Step::Inputs, Some(form)) => form.offer(offers),
            _ => offers.show(Action::Edit, "edit the file"),
        }
    }

    fn act_step(&mut self, action: Action, commands: &mut Commands) {
        if action == Action::Edit {
            let first_error =
                self.workflow.as_ref().and_then(|loaded| loaded.as_ref().err()?.errors().next()?.position.as_ref());
            commands.edit(self.file.clone(), first_error.map_or(1, |at| at.line), Self::load);
        }
        if let Some(form) = &mut self.form {
            form.act(action);
        }
    }

    fn choose(&mut self, index: usize, _: &mut Commands) {
        if let Some(form) = &mut self.form {
            form.focus(index);
        }
    }

    fn graph(&mut self) -> Option<(&mut GraphPane, Words)> {
        (self.frame.step == Step::Confirm && self.loaded().is_some()).then(|| (&mut self.graph, Words::default()))
    }

    fn step_field(&mut self) -> Option<&mut Field> {
        self.form.as_mut().filter(|_| self.frame.step == Step::Inputs)?.field()
    }

    fn arrived(&mut self, commands: &mut Commands) {
        if self.frame.step == Step::Confirm {
            self.load(commands);
        }
    }
}
