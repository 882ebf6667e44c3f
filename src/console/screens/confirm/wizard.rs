//! Walks through the request, the choice, the reason and the last page, as far as a verb has them.

use derive_more::Display;

use super::choice::{Choice, Confirmation, Opening, Reason, Said};
use crate::console::keys::{Action, Offers};
use crate::console::look::{Role, Words};
use crate::console::shell::{Commands, Frame, JobQueue, Screen, StepGate, Wizard};
use crate::console::widget::{Cursor, Field, Form, Sheet};
use crate::ops::{self, CommandLine, Store};

const REASON: &str = "Reason";

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Display)]
pub enum ConfirmationStep {
    Request,
    Choice,
    Values,
    Reason,
    Confirm,
}

type Author = Box<dyn FnOnce(&Store) -> ops::Result<Opening> + Send>;

struct ConfirmationWizard {
    name: &'static str,
    frame: Frame<ConfirmationStep>,
    /// It is written once, so it cannot change under the reader. The commit checks that it still holds.
    author: Option<Author>,
    confirmation: Option<Result<Confirmation, String>>,
    cursor: Cursor,
    form: Form,
    /// A person has asked to give a reason.
    wants_reason: bool,
    /// All of the request has been shown on its own page.
    has_read: bool,
}

pub fn confirm(
    name: &'static str,
    author: impl FnOnce(&Store) -> ops::Result<Opening> + Send + 'static,
) -> Box<dyn Screen> {
    let (frame, form) = (Frame::at(ConfirmationStep::Confirm), Form::new([(REASON, "")]));
    let author: Option<Author> = Some(Box::new(author));
    Box::new(ConfirmationWizard {
        name,
        frame,
        author,
        confirmation: None,
        cursor: Cursor::default(),
        form,
        wants_reason: false,
        has_read: false,
    })
}

impl ConfirmationWizard {
    fn confirmation(&self) -> Option<&Confirmation> {
        self.confirmation.as_ref()?.as_ref().ok()
    }

    fn choice(&self) -> Option<&Choice> {
        self.confirmation()?.choices.get(self.cursor.index)
    }

    fn values(&self) -> Option<&Form> {
        self.choice().map(|choice| &choice.values).filter(|form| form.len() > 0)
    }

    fn values_mut(&mut self) -> Option<&mut Form> {
        let choices = &mut self.confirmation.as_mut()?.as_mut().ok()?.choices;
        choices
            .get_mut(self.cursor.index)
            .map(|choice| &mut choice.values)
            .filter(|_| self.frame.step == ConfirmationStep::Values)
    }

    fn said(&self) -> Said {
        Said { reason: self.reason().map(str::to_owned), values: self.values().map(Form::edited).unwrap_or_default() }
    }

    fn reason(&self) -> Option<&str> {
        let is_asked = self.choice().is_some_and(|choice| choice.reason != Reason::NotAsked);
        Some(self.form.value(REASON)).filter(|reason| is_asked && !reason.is_empty())
    }

    fn asks_reason(&self, choice: &Choice) -> bool {
        match choice.reason {
            Reason::NotAsked => false,
            Reason::OnRequest => self.wants_reason,
            Reason::Optional | Reason::Required => true,
        }
    }

    fn opened(&mut self, opening: Result<Opening, String>, commands: &mut Commands) {
        match opening {
            Ok(Opening::Elsewhere(route)) => {
                commands.close();
                return commands.open(route);
            }
            Ok(Opening::Here(confirmation)) => self.confirmation = Some(Ok(confirmation)),
            Err(trouble) => self.confirmation = Some(Err(trouble)),
        }
        self.frame.go(self.steps()[0]);
    }
}

impl Wizard for ConfirmationWizard {
    type Step = ConfirmationStep;

    fn frame(&self) -> &Frame<ConfirmationStep> {
        &self.frame
    }

    fn frame_mut(&mut self) -> &mut Frame<ConfirmationStep> {
        &mut self.frame
    }

    fn title(&self) -> Words {
        Role::Strong.say(self.name)
            + " "
            + self.confirmation().map(|confirmation| confirmation.subject.clone()).unwrap_or_default()
    }

    fn steps(&self) -> Vec<ConfirmationStep> {
        let steps = [
            (
                ConfirmationStep::Request,
                self.confirmation().is_some_and(|confirmation| !confirmation.request.is_empty()),
            ),
            (ConfirmationStep::Choice, self.confirmation().is_some_and(|confirmation| confirmation.choices.len() > 1)),
            (ConfirmationStep::Values, self.values().is_some()),
            (
                ConfirmationStep::Reason,
                self.choice().is_some_and(|choice| choice.obstacle.is_none() && self.asks_reason(choice)),
            ),
            (ConfirmationStep::Confirm, true),
        ];
        steps.into_iter().filter_map(|(step, applies)| applies.then_some(step)).collect()
    }

    fn write(&self, sheet: &mut Sheet) {
        if let Some(Err(trouble)) = &self.confirmation {
            sheet.error(trouble);
        }
        let Some((confirmation, choice)) = self.confirmation().zip(self.choice()) else { return };
        match self.frame.step {
            ConfirmationStep::Request => return sheet.append(&confirmation.request),
            ConfirmationStep::Choice => {
                let choices = confirmation.choices.iter().map(|choice| (choice.name.as_str(), choice.meaning.as_str()));
                sheet.choices(Some(self.cursor.index), choices);
            }
            ConfirmationStep::Values => choice.values.write(sheet),
            ConfirmationStep::Reason => {
                self.form.write(sheet);
                sheet.note(if choice.reason == Reason::Required {
                    "  It is kept with your name."
                } else {
                    "  It may stay empty."
                });
                sheet.gap();
                sheet.line(choice.meaning.as_str());
            }
            ConfirmationStep::Confirm => {
                sheet.line(choice.meaning.as_str());
                sheet.gap();
                self.said().values.iter().for_each(|(name, value)| sheet.fact(name, value.as_str()));
                if let Some(reason) = self.reason() {
                    sheet.fact(REASON, reason);
                }
            }
        }
        sheet.gap();
        sheet.append(&choice.detail);
        sheet.gap();
        if let Some(obstacle) = &choice.obstacle {
            sheet.error(obstacle);
        }
        if self.frame.step >= ConfirmationStep::Choice && !confirmation.request.is_empty() {
            if self.has_read || !choice.allows_request {
                sheet.end_reading();
            }
            sheet.append(&confirmation.request);
        }
    }

    fn gate(&self) -> StepGate {
        match (&self.confirmation, self.choice(), self.frame.step) {
            (None, ..) => StepGate::Loading,
            (_, None, _) => StepGate::Closed("it cannot be done; the page says why".to_owned()),
            (.., ConfirmationStep::Request) => StepGate::Open,
            (_, Some(Choice { obstacle: Some(obstacle), .. }), _) => StepGate::Closed(obstacle.clone()),
            (_, Some(choice), ConfirmationStep::Values) => {
                choice.values.problem().map_or(StepGate::Open, StepGate::Closed)
            }
            (_, Some(choice), ConfirmationStep::Reason) => {
                StepGate::open_if(choice.reason != Reason::Required || self.reason().is_some(), "this needs a reason")
            }
            _ => StepGate::Open,
        }
    }

    fn verb(&self) -> &'static str {
        self.choice().map_or("", |choice| choice.verb)
    }

    fn command_line(&self) -> Option<CommandLine> {
        let choice = self.choice().filter(|choice| choice.obstacle.is_none())?;
        Some((choice.typed)(choice.line.clone()?, self.said().values).each("--reason", self.reason()))
    }

    fn commit(&mut self, commands: &mut Commands) {
        let Some(deed) = self.choice().map(|choice| choice.deed.clone()) else { return };
        let said = self.said();
        Self::record(commands, move |store| deed(store, said));
    }

    fn reload(&mut self, commands: &mut Commands) {
        if let Some(author) = self.author.take() {
            commands.attempt(JobQueue::Think, author, Self::opened);
        }
    }

    fn offer_step(&self, offers: &mut Offers) {
        if self.frame.step == ConfirmationStep::Choice {
            offers.choosing();
        }
        if self.frame.step == ConfirmationStep::Confirm
            && self.choice().is_some_and(|it| it.reason == Reason::OnRequest)
        {
            offers.show(Action::Reason, "give a reason");
        }
        self.values()
            .into_iter()
            .filter(|_| self.frame.step == ConfirmationStep::Values)
            .for_each(|form| form.offer(offers));
    }

    fn act_step(&mut self, action: Action, _: &mut Commands) {
        match self.values_mut() {
            _ if action == Action::Reason => {
                self.wants_reason = true;
                self.frame.go(ConfirmationStep::Reason);
            }
            Some(form) => form.act(action),
            None => self.cursor.act(action, self.confirmation().map_or(0, |confirmation| confirmation.choices.len())),
        }
    }

    fn choose(&mut self, index: usize, _: &mut Commands) {
        if self.frame.step == ConfirmationStep::Choice {
            self.cursor.index = index;
        }
        self.values_mut().into_iter().for_each(|form| form.focus(index));
    }

    fn go(&mut self, step: ConfirmationStep, _: &mut Commands) {
        self.has_read |= self.frame.step == ConfirmationStep::Request && self.frame.is_read();
        self.frame.go(step);
    }

    fn step_field(&mut self) -> Option<&mut Field> {
        if self.frame.step == ConfirmationStep::Reason { self.form.field() } else { self.values_mut()?.field() }
    }
}
