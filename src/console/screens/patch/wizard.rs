//! The patch wizard's steps: what each shows, and which keys it takes.

use super::draft;
use super::preview::{Preview, Side};
use super::state::{PatchDecision, PatchStep, PatchWizard, REASON};
use crate::console::describe::sheets;
use crate::console::graph::GraphPane;
use crate::console::keys::{Action, Offers, require};
use crate::console::look::{Role, Words};
use crate::console::shell::{Commands, Done, Frame, StepGate, Wizard};
use crate::console::widget::{Field, Sheet};
use crate::ops::CommandLine;
use crate::run::ApprovalId;
use crate::workflow::schema::Patch;

impl PatchWizard {
    fn wording(&self, decision: PatchDecision) -> (&'static str, &'static str) {
        let is_own = self.preview().is_some_and(Preview::is_own);
        match decision {
            PatchDecision::Apply if is_own => ("apply", "The plan is revised by your patch, and the run goes on."),
            PatchDecision::Apply => ("approve", "The plan is revised as proposed, and the run goes on."),
            PatchDecision::Edit => ("edit", "Change the patch in your editor, and check it again."),
            PatchDecision::Reject => ("reject", "The plan stays as it is, and the task's outcome stands."),
        }
    }

    fn approval_id(&self) -> Option<ApprovalId> {
        self.approval.map(|number| ApprovalId { run: self.run.clone(), number })
    }

    fn given_reason(&self) -> Option<&str> {
        Some(self.reason.value(REASON)).filter(|reason| !reason.is_empty() && self.steps().contains(&PatchStep::Reason))
    }

    fn selected_id(&self) -> Option<String> {
        Some(self.preview()?.task(self.graph.selected()?)?.id.to_string())
    }

    fn write_graph_page(&self, preview: &Preview, sheet: &mut Sheet) {
        if preview.patch == Patch::default() {
            sheet.line("Nothing is changed yet. Select a task, and:");
            sheet.gap();
            sheet.line(Words::hint(Action::Supersede, "takes it out of the plan"));
            sheet.line(Words::hint(Action::Retarget, "gives it to another agent"));
            sheet.line(Words::hint(Action::AddTask, "adds a task after it"));
            return sheet.line(Words::hint(Action::Edit, "opens the patch in your editor"));
        }
        sheet.text(Role::Strong, &preview.patch.reason);
        sheet.gap();
        preview.write_changes(sheet);
        preview.write_problems(sheet);
    }
}

impl Wizard for PatchWizard {
    type Step = PatchStep;

    fn frame(&self) -> &Frame<PatchStep> {
        &self.frame
    }

    fn frame_mut(&mut self) -> &mut Frame<PatchStep> {
        &mut self.frame
    }

    fn title(&self) -> Words {
        let name = Role::Strong.say(if self.approval.is_some() { "Review a patch" } else { "Compose a patch" });
        let edited = self
            .preview()
            .filter(|preview| preview.proposal.is_some() && preview.is_own())
            .map(|_| Role::Warning.say("  edited"));
        name + self.preview().map(|preview| Words::from(" to ") + sheets::run_name(&preview.run)).unwrap_or_default()
            + edited.unwrap_or_default()
    }

    fn steps(&self) -> Vec<PatchStep> {
        let lacks_reason =
            self.preview().is_some_and(|preview| preview.is_own() && preview.patch.reason.trim().is_empty());
        let steps = [
            (PatchStep::Trigger, self.approval.is_some()),
            (PatchStep::Graph, true),
            (PatchStep::Commands, self.preview().is_some_and(|preview| !preview.revision.added.is_empty())),
            (PatchStep::Decision, true),
            (PatchStep::Reason, lacks_reason || self.decision() == PatchDecision::Reject),
            (PatchStep::Confirm, true),
        ];
        steps.into_iter().filter_map(|(step, applies)| applies.then_some(step)).collect()
    }

    fn write(&self, sheet: &mut Sheet) {
        let preview = match &self.preview {
            Some(Ok(preview)) => preview,
            Some(Err(trouble)) => return sheet.error(trouble),
            None => return,
        };
        match self.frame.step {
            PatchStep::Trigger => preview.write_trigger(sheet),
            PatchStep::Graph => self.write_graph_page(preview, sheet),
            PatchStep::Add => {
                self.new_task.write(sheet);
                sheet.gap();
                sheet.note("The effect is none, idempotent or once; left empty, the command is taken for a mutation. For any other kind of task, edit the patch.");
            }
            PatchStep::Commands => preview.write_added(sheet),
            PatchStep::Decision => {
                preview.write_checks(sheet);
                sheet.gap();
                sheet.choices(Some(self.cursor.index), self.decisions().iter().map(|decision| self.wording(*decision)));
            }
            PatchStep::Reason => {
                self.reason.write(sheet);
                sheet.note(if self.decision() == PatchDecision::Reject {
                    "  It may stay empty."
                } else {
                    "  Why does the plan change?"
                });
            }
            PatchStep::Confirm => {
                sheet.line(self.wording(self.decision()).1);
                sheet.gap();
                if self.decision() == PatchDecision::Apply {
                    preview.write_changes(sheet);
                    preview.write_problems(sheet);
                }
                if let Some(reason) = self.given_reason() {
                    sheet.fact(REASON, reason);
                }
                if self.decision() == PatchDecision::Apply {
                    preview.write_added(sheet);
                }
            }
        }
    }

    fn gate(&self) -> StepGate {
        match (self.preview(), self.frame.step, self.decision()) {
            _ if self.is_loading || self.preview.is_none() => StepGate::Loading,
            (None, ..) => StepGate::Closed("the run cannot be read".to_owned()),
            (_, PatchStep::Reason, PatchDecision::Apply) => {
                StepGate::open_if(self.given_reason().is_some(), "a patch needs a reason")
            }
            (Some(preview), PatchStep::Decision | PatchStep::Confirm, PatchDecision::Apply) => {
                StepGate::open_if(preview.problems.is_empty(), "the patch does not pass its checks")
            }
            _ => StepGate::Open,
        }
    }

    fn verb(&self) -> &'static str {
        self.wording(self.decision()).0
    }

    fn command_line(&self) -> Option<CommandLine> {
        let preview = self.preview()?;
        let trigger = preview.trigger.map(|task| &preview.run.plan.tasks[task].id);
        Some(match self.decision() {
            PatchDecision::Reject => {
                self.store.command("approvals reject").arg(self.approval_id()?).each("--reason", self.given_reason())
            }
            _ if preview.is_own() => self.store.command("patch").arg(&self.run).arg("FILE").each("--task", trigger),
            _ => self.store.command("approvals approve").arg(self.approval_id()?),
        })
    }

    fn commit(&mut self, commands: &mut Commands) {
        let Some(preview) = self.preview() else { return };
        let (run, trigger, reason) = (self.run.clone(), preview.trigger, self.given_reason().map(str::to_owned));
        let (decision, own) = (self.decision(), preview.is_own().then(|| preview.patch.clone()));
        let asked = self.approval_id();
        Self::record(commands, move |store| {
            let (state, said) = match (decision, asked, own) {
                (PatchDecision::Reject, Some(asked), _) => {
                    (store.reject(&asked, reason.as_deref())?, "the patch is rejected")
                }
                (_, Some(asked), None) => (store.approve(&asked, None)?, "the patch is approved"),
                (.., own) => {
                    let patch = own.unwrap_or_default();
                    (
                        store.patch(&run, trigger, Patch { reason: reason.unwrap_or(patch.reason), ..patch })?,
                        "the patch is applied",
                    )
                }
            };
            Ok(Done::going_on(store, &state.header.id, said))
        });
    }

    fn reload(&mut self, commands: &mut Commands) {
        if self.preview.is_none() && !self.is_loading {
            self.check(None, commands);
        }
    }

    fn offer_step(&self, offers: &mut Offers) {
        let Some(preview) = self.preview() else { return };
        match self.frame.step {
            PatchStep::Graph => {
                let (action, hint) = if self.side == Side::After {
                    (Action::OlderRevision, "before")
                } else {
                    (Action::NewerRevision, "after")
                };
                offers.show(action, hint);
                offers.show(Action::Edit, "edit");
                let is_added = self.graph.selected().is_some_and(|index| index >= preview.run.plan.tasks.len());
                let hint = if is_added { "drop" } else { "supersede" };
                let check = require(is_added || self.pending().is_some(), "only a pending task can be");
                offers.show_if(Action::Supersede, hint, check);
                let has_candidates =
                    self.pending().is_some_and(|task| !draft::candidates(&preview.run, task).is_empty());
                let check = require(has_candidates, "select a pending task that another agent could take");
                offers.show_if(Action::Retarget, "retarget", check);
                offers.show(Action::AddTask, "add task");
                offers.allow([Action::OlderRevision, Action::NewerRevision, Action::Toggle, Action::TakeBack]);
                self.graph.offer(offers);
            }
            PatchStep::Add => {
                offers.show_if(Action::Accept, "add it", draft::task_from(&self.new_task).map(drop));
                self.new_task.offer(offers);
            }
            PatchStep::Decision => {
                if self.decision() == PatchDecision::Edit {
                    offers.show(Action::Accept, "edit");
                }
                offers.choosing();
                offers.allow([Action::Edit]);
            }
            PatchStep::Trigger | PatchStep::Commands => offers.show(Action::Edit, "edit the patch"),
            PatchStep::Reason | PatchStep::Confirm => {}
        }
    }

    fn act_step(&mut self, action: Action, commands: &mut Commands) {
        let (id, pending) = (self.selected_id().unwrap_or_default(), self.pending());
        match (self.frame.step, action) {
            (_, Action::Edit) | (PatchStep::Decision, Action::Accept) => self.edit(commands),
            (PatchStep::Decision, _) => self.cursor.act(action, self.decisions().len()),
            (PatchStep::Add, Action::Accept) => {
                let task = draft::task_from(&self.new_task);
                self.frame.go(PatchStep::Graph);
                self.change(commands, |patch, _| patch.add_tasks.extend(task));
            }
            (PatchStep::Add, _) => self.new_task.act(action),
            (_, Action::OlderRevision) => self.turn_to(Side::Before),
            (_, Action::NewerRevision) => self.turn_to(Side::After),
            (_, Action::TakeBack) => self.check(None, commands),
            (_, Action::Supersede) => self.change(commands, |patch, _| draft::toggle_superseded(patch, &id)),
            (_, Action::Retarget) => {
                self.change(commands, |patch, preview| {
                    if let Some(task) = pending {
                        draft::retarget(patch, &preview.run, task);
                    }
                });
            }
            (_, Action::AddTask) => {
                let needs = self.preview().zip(self.graph.selected()).map(|(preview, task)| preview.needs_after(task));
                self.new_task = draft::task_form(&needs.unwrap_or_default().join(", "));
                self.frame.go(PatchStep::Add);
            }
            _ => self.graph.act(action),
        }
    }

    fn choose(&mut self, index: usize, _: &mut Commands) {
        match self.frame.step {
            PatchStep::Decision => self.cursor.index = index.min(self.decisions().len() - 1),
            _ => self.new_task.focus(index),
        }
    }

    fn graph(&mut self) -> Option<(&mut GraphPane, Words)> {
        let side = if self.side == Side::After { "after" } else { "before" };
        (self.frame.step == PatchStep::Graph).then(|| (&mut self.graph, side.into()))
    }

    fn step_field(&mut self) -> Option<&mut Field> {
        match self.frame.step {
            PatchStep::Add => self.new_task.field(),
            PatchStep::Reason => self.reason.field(),
            _ => None,
        }
    }

    /// The decision is taken on the run as it is by then.
    fn arrived(&mut self, commands: &mut Commands) {
        if self.frame.step == PatchStep::Decision {
            self.check(self.preview().map(|preview| preview.patch.clone()), commands);
        }
    }
}
