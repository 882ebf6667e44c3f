//! The repair wizard's steps: what each shows, and which keys it takes.

use super::pages;
use super::state::RepairWizard;
use super::steps::{Mode, Step};
use crate::console::graph::GraphPane;
use crate::console::keys::{Action, Offers, require};
use crate::console::look::{Role, Words};
use crate::console::screens::remedies;
use crate::console::shell::{Afterwards, Commands, Done, Frame, Gate, Lane, Route, Wizard};
use crate::console::widget::{Cursor, Field, Sheet};
use crate::ops::{CommandLine, Store, shown_path};

impl Wizard for RepairWizard {
    type Step = Step;

    fn frame(&self) -> &Frame<Step> {
        &self.frame
    }

    fn frame_mut(&mut self) -> &mut Frame<Step> {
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

    fn steps(&self) -> Vec<Step> {
        let is_recovery = matches!(self.mode, Mode::Recover(_));
        let steps = [
            (Step::Failure, true),
            (Step::Action, is_recovery),
            (Step::Fix, !is_recovery),
            (Step::Roots, true),
            (Step::Checks, self.plan().is_some_and(|plan| !plan.compatible) || self.choices.has_remedies()),
            (Step::Reason, self.choices.needs_reason()),
            (Step::Confirm, true),
        ];
        steps.into_iter().filter_map(|(step, applies)| applies.then_some(step)).collect()
    }

    fn write(&self, sheet: &mut Sheet, _: i64) {
        let source = match &self.source {
            Some(Ok(source)) => source,
            Some(Err(trouble)) => return sheet.error(trouble),
            None => return,
        };
        match self.frame.step {
            Step::Failure if !source.is_running => return sheet.append(&source.failures),
            Step::Failure => {
                sheet.line("This run is still running, and only one that has stopped can be repaired.");
                sheet.line(Words::hint(Action::Cancel, "cancels it first; what it has done is kept for the repair."));
                return;
            }
            Step::Action => {
                sheet.line("Take one of the actions that the workflow allows, and then run the task again:");
                sheet.gap();
                sheet.choices(
                    Some(self.cursor.index),
                    source.actions.iter().map(|(name, what)| (name.as_str(), what.as_str())),
                );
            }
            Step::Fix => match self.file() {
                Some(file) => sheet.fact("File", shown_path(file)),
                None => sheet.note("A retry uses the workflow as the run stored it."),
            },
            Step::Inputs | Step::File => return self.form.write(sheet),
            Step::Supply => {
                if let Some((task, _)) = &self.supplying {
                    sheet.line(format!("You did {task} by hand. Its dependents get this result:"))
                }
                sheet.gap();
                return self.form.write(sheet);
            }
            Step::Reason => {
                self.reason.write(sheet);
                sheet.note("  Why is this safe? It is kept with your name.");
                sheet.gap();
                return pages::write_remedies(sheet, &self.choices);
            }
            Step::Roots | Step::Checks | Step::Confirm => self.probes.write(sheet),
        }
        sheet.gap();
        match (&self.planned, self.frame.step) {
            (Some(Err(unplanned)), _) => sheet.error(&unplanned.trouble),
            (Some(Ok(planned)), Step::Fix) => pages::write_changes(sheet, planned),
            (Some(Ok(planned)), Step::Roots) => {
                pages::write_roots(sheet, &planned.plan, &self.choices, self.graph.selected())
            }
            (Some(Ok(planned)), Step::Checks) => {
                pages::write_checks(sheet, &planned.plan, &self.choices, self.cursor.index)
            }
            (Some(Ok(planned)), Step::Confirm) => {
                pages::write_confirmation(sheet, &planned.plan, &self.choices, self.given_reason())
            }
            _ => {}
        }
    }

    fn gate(&self) -> Gate {
        match (self.source(), self.plan(), self.frame.step) {
            _ if self.source.is_none() || self.is_planning || self.probes.is_asking => Gate::Loading,
            (Some(source), _, Step::Failure) => {
                Gate::open_if(!source.is_running, "the run is still running; cancel it first")
            }
            (_, None, _) => Gate::Closed("there is no plan; the page says why".to_owned()),
            (Some(source), _, Step::Action) => {
                Gate::open_if(!source.actions.is_empty(), "the workflow allows no action")
            }
            (_, Some(plan), Step::Checks | Step::Confirm) => Gate::open_if(plan.compatible, "the plan is blocked"),
            (.., Step::Reason) => Gate::open_if(self.given_reason().is_some(), "this needs a reason"),
            _ => Gate::Open,
        }
    }

    fn verb(&self) -> &'static str {
        if self.mode == Mode::Repair { "repair" } else { "retry" }
    }

    fn command_line(&self) -> Option<CommandLine> {
        Some(self.store.repair_command(&self.signed_request(), &self.choices.wish))
    }

    fn commit(&mut self, commands: &mut Commands) {
        let Some(seen) = self.plan().map(|plan| plan.plan_digest) else { return };
        let (request, wish) = (self.signed_request(), self.choices.wish.clone());
        let start = move |store: &Store| Done::watching(store, store.commit_repair(&request, &wish, seen)?);
        commands.attempt(Lane::Write, start, |wizard: &mut Self, result, commands| {
            if result.is_err() {
                wizard.start_afresh(commands);
            }
            wizard.conclude(result, commands);
        });
    }

    fn reload(&mut self, commands: &mut Commands) {
        match self.source() {
            _ if self.is_planning || self.frame.step == Step::Confirm => {}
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
            Step::Failure if self.source().is_some_and(|source| source.is_running) => {
                offers.show(Action::Cancel, "cancel it first")
            }
            Step::Action => offers.choosing(),
            Step::Fix => {
                offers.show_if(Action::Edit, "edit", has_file);
                let has_inputs = self.plan().is_some_and(|plan| !plan.preview.plan.inputs.is_empty());
                offers.show_if(
                    Action::Inputs,
                    "inputs",
                    require(has_inputs, "the workflow has none, or does not load"),
                );
                offers.show_if(Action::PickFile, "other file", has_file);
            }
            Step::Inputs | Step::File | Step::Supply => {
                offers.show(Action::Accept, "take it");
                self.form.offer(offers);
            }
            Step::Roots => {
                offers.show(Action::Toggle, "toggle root");
                offers.show(Action::Down, "move");
                offers.show_if(
                    Action::Supply,
                    "done by hand",
                    require(self.selected_task().is_some(), "select one task"),
                );
                offers.show_if(
                    Action::TakeBack,
                    "suggested",
                    require(!self.choices.wish.from.is_empty(), "no root was chosen"),
                );
                self.graph.offer(offers);
            }
            Step::Checks => {
                let keys: Vec<_> =
                    self.block().iter().flat_map(|block| &block.remedies).filter_map(remedies::key).collect();
                if let Some((_, suggested)) = keys.first() {
                    offers.show(Action::Accept, suggested);
                }
                offers.allow(keys.first().map(|(action, _)| *action));
                for (action, hint) in keys {
                    offers.show(action, hint);
                }
                if self.plan().is_some_and(|plan| plan.blocked_reuse.len() > 1) {
                    offers.choosing();
                }
                offers.allow_if(Action::TakeBack, require(self.choices.has_remedies(), "no remedy was taken"));
            }
            Step::Failure | Step::Reason | Step::Confirm => {}
        }
    }

    fn act_step(&mut self, action: Action, commands: &mut Commands) {
        match (self.frame.step, action) {
            (Step::Failure, _) => commands.open(Route::Cancel(self.choices.request.source.clone(), Afterwards::Return)),
            (Step::Action, _) => {
                self.cursor.act(action, self.source().map_or(0, |source| source.actions.len()));
                self.choose_action(commands);
            }
            (_, Action::Edit) => self.edit(commands),
            (_, Action::Inputs) => self.open_inputs(),
            (_, Action::PickFile) => self.open_file(),
            (Step::Roots, Action::Toggle) if self.selected_task().is_some() => self.toggle_root(commands),
            (Step::Roots, Action::Supply) => {
                if let Some(task) = self.selected_task().cloned() {
                    self.open_supply(task);
                }
            }
            (Step::Roots, Action::TakeBack) => {
                self.choices.wish.from.clear();
                self.replan(commands);
            }
            (Step::Roots, _) => self.graph.act(action),
            (Step::Checks, Action::TakeBack) => {
                self.choices.take_back_remedies();
                self.replan(commands);
            }
            (Step::Checks, Action::Up | Action::Down) => {
                self.cursor.act(action, self.plan().map_or(0, |plan| plan.blocked_reuse.len()))
            }
            (Step::Checks, _) => {
                let is_meant = |remedy: &&_| {
                    remedies::key(remedy).is_some_and(|(key, _)| key == action || action == Action::Accept)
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
            Step::Action => {
                self.cursor.index = index;
                self.choose_action(commands);
            }
            Step::Checks => self.cursor.index = index,
            _ => self.form.focus(index),
        }
    }

    fn graph(&mut self) -> Option<(&mut GraphPane, Words)> {
        (self.frame.step == Step::Roots).then(|| (&mut self.graph, Words::default()))
    }

    fn step_field(&mut self) -> Option<&mut Field> {
        match self.frame.step {
            Step::Inputs | Step::File | Step::Supply => self.form.field(),
            Step::Reason => self.reason.field(),
            _ => None,
        }
    }

    fn arrived(&mut self, commands: &mut Commands) {
        self.cursor = Cursor::default();
        match self.frame.step {
            Step::Action => self.choose_action(commands),
            Step::Roots => self.ask_probes(commands),
            // What is confirmed is what the files hold now.
            Step::Confirm => self.start_afresh(commands),
            _ => {}
        }
    }
}
