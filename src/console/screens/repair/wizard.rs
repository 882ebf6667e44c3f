//! The repair wizard's steps: what each shows, and which keys it takes.

use super::choices::{Mode, RepairStep};
use super::pages;
use super::state::RepairWizard;
use crate::console::graph::GraphPane;
use crate::console::keys::{Action, Offers, require};
use crate::console::look::{Role, Words};
use crate::console::screens::verbs;
use crate::console::shell::{Afterwards, Commands, Destination, Done, Frame, StepGate, Wizard};
use crate::console::widget::{Cursor, Field, Sheet};
use crate::ops::{CommandLine, shown_path};

impl Wizard for RepairWizard {
    type Step = RepairStep;

    fn frame(&self) -> &Frame<RepairStep> {
        &self.frame
    }

    fn frame_mut(&mut self) -> &mut Frame<RepairStep> {
        &mut self.frame
    }

    fn title(&self) -> Words {
        let name = match self.mode {
            Mode::Repair => "Repair",
            Mode::Retry => "Retry",
            Mode::Recover(_) => "Recover",
        };
        Role::Strong.say(name) + " " + self.source().map(|source| source.name.clone()).unwrap_or_default()
    }

    fn steps(&self) -> Vec<RepairStep> {
        let is_recovery = matches!(self.mode, Mode::Recover(_));
        let steps = [
            (RepairStep::Failure, true),
            (RepairStep::Action, is_recovery),
            (RepairStep::Fix, !is_recovery),
            (RepairStep::Roots, true),
            (RepairStep::Checks, self.plan().is_some_and(|plan| !plan.compatible) || self.choices.has_remedies()),
            (RepairStep::Reason, self.choices.needs_reason()),
            (RepairStep::Confirm, true),
        ];
        steps.into_iter().filter_map(|(step, applies)| applies.then_some(step)).collect()
    }

    fn write(&self, sheet: &mut Sheet) {
        let source = match &self.source {
            Some(Ok(source)) => source,
            Some(Err(trouble)) => return sheet.error(trouble),
            None => return,
        };
        match self.frame.step {
            RepairStep::Failure if !source.is_running => return sheet.append(&source.failures),
            RepairStep::Failure => {
                sheet.line("This run is still running, and only one that has stopped can be repaired.");
                sheet.line(Words::hint(Action::Cancel, "cancels it first; what it has done is kept for the repair."));
                return;
            }
            RepairStep::Action => {
                sheet.line("Take one of the actions that the workflow allows, and then run the task again:");
                sheet.gap();
                sheet.choices(
                    Some(self.cursor.index),
                    source.actions.iter().map(|(name, what)| (name.as_str(), what.as_str())),
                );
            }
            RepairStep::Fix => match self.file() {
                Some(file) => sheet.fact("File", shown_path(file)),
                None => sheet.note("A retry uses the workflow as the run stored it."),
            },
            RepairStep::Inputs | RepairStep::File => return self.form.write(sheet),
            RepairStep::Supply => {
                if let Some((task, _)) = &self.supplying {
                    sheet.line(format!("You did {task} by hand. Its dependents get this result:"))
                }
                sheet.gap();
                return self.form.write(sheet);
            }
            RepairStep::Reason => {
                self.reason.write(sheet);
                sheet.note("  Why is this safe? It is kept with your name.");
                sheet.gap();
                return self.plan().into_iter().for_each(|plan| pages::write_remedies(sheet, plan, &self.choices));
            }
            RepairStep::Roots | RepairStep::Checks | RepairStep::Confirm => self.probes.write(sheet),
        }
        sheet.gap();
        match (&self.planned, self.frame.step) {
            (Some(Err(unplanned)), _) => sheet.error(&unplanned.trouble),
            (Some(Ok(planned)), RepairStep::Fix) => pages::write_changes(sheet, planned),
            (Some(Ok(planned)), RepairStep::Roots) => {
                pages::write_roots(sheet, &planned.plan, &self.choices, self.graph.selected())
            }
            (Some(Ok(planned)), RepairStep::Checks) => {
                pages::write_checks(sheet, planned, &self.choices, self.cursor.index)
            }
            (Some(Ok(planned)), RepairStep::Confirm) => {
                pages::write_confirmation(sheet, &planned.plan, &self.choices, self.given_reason())
            }
            _ => {}
        }
    }

    fn gate(&self) -> StepGate {
        match (self.source(), self.plan(), self.frame.step) {
            _ if self.source.is_none() || self.is_planning || self.probes.is_asking => StepGate::Loading,
            (Some(source), _, RepairStep::Failure) => {
                StepGate::open_if(!source.is_running, "the run is still running; cancel it first")
            }
            (_, None, _) => StepGate::Closed("there is no plan; the page says why".to_owned()),
            (Some(source), _, RepairStep::Action) => {
                StepGate::open_if(!source.actions.is_empty(), "the workflow allows no action")
            }
            (_, Some(plan), RepairStep::Checks | RepairStep::Confirm) => {
                StepGate::open_if(plan.compatible, "the plan is blocked; each way on has its own key")
            }
            (.., RepairStep::Reason) => StepGate::open_if(self.given_reason().is_some(), "this needs a reason"),
            _ => StepGate::Open,
        }
    }

    fn verb(&self) -> &'static str {
        if self.mode == Mode::Repair { "repair" } else { "retry" }
    }

    fn command_line(&self) -> Option<CommandLine> {
        Some(self.store.repair_command(&self.signed_request(), &self.choices.options))
    }

    fn commit(&mut self, commands: &mut Commands) {
        let Some(seen) = self.plan().map(|plan| plan.plan_digest) else { return };
        let (request, options) = (self.signed_request(), self.choices.options.clone());
        Self::record(commands, move |store| Done::watching(store, store.commit_repair(&request, &options, seen)?));
    }

    fn refused(&mut self, commands: &mut Commands) {
        self.start_afresh(commands);
    }

    fn reload(&mut self, commands: &mut Commands) {
        match self.source() {
            _ if self.is_planning || self.frame.step == RepairStep::Confirm => {}
            Some(source) if !source.is_running => self.look_again(commands),
            _ => self.read_source(commands),
        }
    }

    fn uncovered(&mut self, commands: &mut Commands) {
        if self.planned.is_some() {
            self.start_afresh(commands);
        }
    }

    fn offer_step(&self, offers: &mut Offers) {
        let has_file = require(self.file().is_some(), "a retry uses the stored workflow; repair the run to change it");
        match self.frame.step {
            RepairStep::Failure if self.source().is_some_and(|source| source.is_running) => {
                offers.show(Action::Cancel, "cancel it first")
            }
            RepairStep::Action => offers.choosing(),
            RepairStep::Fix => {
                offers.show_if(Action::Edit, "edit", has_file);
                let has_inputs = self.plan().is_some_and(|plan| !plan.preview.plan.inputs.is_empty());
                let check = require(has_inputs, "the workflow has none, or does not load");
                offers.show_if(Action::Inputs, "inputs", check);
                offers.show_if(Action::PickFile, "other file", has_file);
            }
            RepairStep::Inputs | RepairStep::File | RepairStep::Supply => {
                offers.show(Action::Accept, "take it");
                self.form.offer(offers);
            }
            RepairStep::Roots => {
                offers.show(Action::Toggle, "toggle root");
                offers.show(Action::Down, "move");
                let check = require(self.selected_task().is_some(), "select one task");
                offers.show_if(Action::Supply, "done by hand", check);
                if let Some(task) =
                    self.selected_task().filter(|task| self.plan().is_some_and(|plan| plan.continuable.contains(task)))
                {
                    offers.show(
                        Action::Continue,
                        if self.choices.options.continues.contains(task.as_str()) {
                            "start afresh"
                        } else {
                            "continue it"
                        },
                    );
                }
                let check = require(!self.choices.options.from.is_empty(), "no root was chosen");
                offers.show_if(Action::TakeBack, "suggested", check);
                self.graph.offer(offers);
            }
            RepairStep::Checks => {
                let keys: Vec<_> =
                    self.block().iter().flat_map(|block| &block.remedies).filter_map(verbs::remedy_key).collect();
                // A tired hand presses Enter unread, so that neither repeats a mutation nor says whether a change matters.
                let is_a_question = self.plan().is_some_and(|plan| plan.unproven.is_some());
                let first =
                    self.block().and_then(|block| block.remedies.iter().find(|it| verbs::remedy_key(it).is_some()));
                if let Some((key, suggested)) =
                    first.filter(|it| !is_a_question && !it.may_repeat()).and_then(verbs::remedy_key)
                {
                    offers.show(Action::Accept, suggested);
                    offers.allow([key]);
                }
                for (action, hint) in keys {
                    offers.show(action, hint);
                }
                if self.plan().is_some_and(|plan| plan.blocked_reuse.len() > 1) && !is_a_question {
                    offers.choosing();
                }
                offers.allow_if(Action::TakeBack, require(self.choices.has_remedies(), "no remedy was taken"));
            }
            RepairStep::Failure | RepairStep::Reason | RepairStep::Confirm => {}
        }
    }

    fn act_step(&mut self, action: Action, commands: &mut Commands) {
        match (self.frame.step, action) {
            (RepairStep::Failure, _) => {
                commands.open(Destination::Cancel(self.choices.request.source.clone(), Afterwards::Return))
            }
            (RepairStep::Action, _) => {
                self.cursor.act(action, self.source().map_or(0, |source| source.actions.len()));
                self.choose_action(commands);
            }
            (_, Action::Edit) => self.edit(commands),
            (_, Action::Inputs) => self.open_inputs(),
            (_, Action::PickFile) => self.open_file(),
            (RepairStep::Roots, Action::Toggle) if self.selected_task().is_some() => self.toggle_root(commands),
            (RepairStep::Roots, Action::Supply) => {
                if let Some(task) = self.selected_task().cloned() {
                    self.open_supply(task);
                }
            }
            (RepairStep::Roots, Action::Continue) => {
                if let Some(task) = self.selected_task().map(ToString::to_string) {
                    _ = self.choices.options.continues.remove(&task) || self.choices.options.continues.insert(task);
                    self.replan(commands);
                }
            }
            (RepairStep::Roots, Action::TakeBack) => {
                self.choices.options.from.clear();
                self.replan(commands);
            }
            (RepairStep::Roots, _) => self.graph.act(action),
            (RepairStep::Checks, Action::TakeBack) => {
                self.choices.take_back_remedies();
                self.replan(commands);
            }
            (RepairStep::Checks, Action::Up | Action::Down) => {
                self.cursor.act(action, self.plan().map_or(0, |plan| plan.blocked_reuse.len()))
            }
            (RepairStep::Checks, _) => {
                let is_meant = |remedy: &&_| {
                    verbs::remedy_key(remedy).is_some_and(|(key, _)| key == action || action == Action::Accept)
                };
                let remedy = self.block().and_then(|block| block.remedies.iter().find(is_meant)).cloned();
                if let Some(remedy) = remedy {
                    self.take_remedy(remedy, commands);
                }
            }
            (_, Action::Accept) => self.accept_form(commands),
            _ => self.form.act(action),
        }
    }

    fn choose(&mut self, index: usize, commands: &mut Commands) {
        match self.frame.step {
            RepairStep::Action => {
                self.cursor.index = index;
                self.choose_action(commands);
            }
            RepairStep::Checks => self.cursor.index = index,
            _ => self.form.focus(index),
        }
    }

    fn graph(&mut self) -> Option<(&mut GraphPane, Words)> {
        (self.frame.step == RepairStep::Roots).then(|| (&mut self.graph, Words::default()))
    }

    fn step_field(&mut self) -> Option<&mut Field> {
        match self.frame.step {
            RepairStep::Inputs | RepairStep::File | RepairStep::Supply => self.form.field(),
            RepairStep::Reason => self.reason.field(),
            _ => None,
        }
    }

    fn arrived(&mut self, commands: &mut Commands) {
        self.cursor = Cursor::default();
        match self.frame.step {
            RepairStep::Action => self.choose_action(commands),
            RepairStep::Roots => self.ask_probes(commands),
            // What is confirmed is what the files hold now.
            RepairStep::Confirm => self.start_afresh(commands),
            _ => {}
        }
    }
}
