//! The frame of every wizard: its steps, Enter to go on, Esc to go back, and `y` on the last step alone to commit.
//!
//! The last page says all that a commit would allow, and the commit waits until every row of that has been shown.

use std::any::Any;
use std::fmt::Display;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect, Size};

use super::commands::{Commands, JobQueue, Screen};
use super::outcome::{Done, Refused};
use super::{Afterwards, Destination};
use crate::console::graph::GraphPane;
use crate::console::keys::{Action, Offers};
use crate::console::look::{Canvas, ClickTarget, Focus, Role, Words, Zone};
use crate::console::widget::{Field, Pager, Sheet};
use crate::ops::{self, CommandLine, Store};
use crate::run::NextStep;
use crate::view::count;

/// On a narrower screen, the last page has all of it.
const BESIDE_A_GRAPH: u16 = 70;

/// Whether a person may go on from a step, or commit on the last one.
#[derive(Clone, Debug, PartialEq)]
pub enum StepGate {
    Open,
    Loading,
    Closed(String),
}

impl StepGate {
    pub fn open_if(condition: bool, reason: &str) -> Self {
        if condition { Self::Open } else { Self::Closed(reason.to_owned()) }
    }
}

pub struct Frame<S> {
    pub step: S,
    pager: Pager,
    is_committing: bool,
    /// Why the last commit did not go through. It stays at the top of the page until the step changes.
    refusal: Option<String>,
    /// The step that its refusal suggests.
    way_on: Option<NextStep>,
}

impl<S> Frame<S> {
    pub fn at(step: S) -> Self {
        Self { step, pager: Pager::default(), is_committing: false, refusal: None, way_on: None }
    }

    pub fn go(&mut self, step: S) {
        *self = Self::at(step);
    }

    pub fn is_committing(&self) -> bool {
        self.is_committing
    }

    /// Whether all of the current page has been shown.
    pub fn is_read(&self) -> bool {
        self.pager.unread() == Some(0)
    }

    pub fn refuse(&mut self, reason: String) {
        self.pager.rewind();
        (self.is_committing, self.refusal) = (false, Some(reason));
    }
}

pub trait Wizard: Any + Sized {
    type Step: Copy + Ord + Display;

    fn frame(&self) -> &Frame<Self::Step>;
    fn frame_mut(&mut self) -> &mut Frame<Self::Step>;
    fn title(&self) -> Words;
    /// The steps that apply just now, in order.
    fn steps(&self) -> Vec<Self::Step>;
    /// Writes the page of the current step.
    fn write(&self, sheet: &mut Sheet);
    fn gate(&self) -> StepGate;
    /// What the footer calls the commit.
    fn verb(&self) -> &'static str;
    fn command_line(&self) -> Option<CommandLine>;
    fn commit(&mut self, commands: &mut Commands);
    /// See [`Screen::refresh`].
    fn reload(&mut self, commands: &mut Commands);

    /// The current step's own commands. They come before the frame's, so a step may take Up and Down for a choice.
    fn offer_step(&self, _offers: &mut Offers) {}
    fn act_step(&mut self, _action: Action, _commands: &mut Commands) {}
    /// A click on one of the page's choices.
    fn choose(&mut self, _index: usize, _commands: &mut Commands) {}
    /// The graph that the current step shows beside its page, with a subtitle.
    fn graph(&mut self) -> Option<(&mut GraphPane, Words)> {
        None
    }
    fn step_field(&mut self) -> Option<&mut Field> {
        None
    }
    fn step_typed(&mut self, _commands: &mut Commands) {}
    /// See [`Screen::came_to_top`].
    fn uncovered(&mut self, _commands: &mut Commands) {}
    /// Its commit was refused.
    fn refused(&mut self, _commands: &mut Commands) {}

    /// The frame has moved to another step.
    fn arrived(&mut self, _commands: &mut Commands) {}

    fn next_step(&self) -> Option<Self::Step> {
        self.steps().into_iter().find(|step| *step > self.frame().step)
    }

    fn go(&mut self, step: Self::Step, commands: &mut Commands) {
        self.frame_mut().go(step);
        self.arrived(commands);
    }

    /// Records the decision off the drawing thread.
    fn record(commands: &mut Commands, deed: impl FnOnce(&Store) -> ops::Result<Done> + Send + 'static) {
        commands.job(JobQueue::Write, |store| Done::or_refused(store, deed(store)), Self::conclude);
    }

    /// Leaves the wizard, or stays and shows why the decision was refused.
    fn conclude(&mut self, result: Result<Done, Refused>, commands: &mut Commands) {
        match result {
            Ok(Done { notice, next }) => {
                commands.decided();
                commands.close();
                if let Some(route) = next {
                    commands.open(route);
                }
                commands.say(notice);
            }
            Err((trouble, way_on)) => {
                self.frame_mut().refuse(trouble);
                self.frame_mut().way_on = way_on;
                self.refused(commands);
            }
        }
    }
}

impl<W: Wizard> Screen for W {
    fn offer(&self, offers: &mut Offers) {
        if self.frame().is_committing {
            for action in [Action::Commit, Action::Back] {
                offers.refuse(action, "it is being recorded");
            }
            return offers.allow(Offers::SCROLLING);
        }
        let gate = match self.gate() {
            StepGate::Open => Ok(()),
            StepGate::Loading => Err("still loading".to_owned()),
            StepGate::Closed(reason) => Err(reason),
        };
        let is_last = self.next_step().is_none();
        let unread = self.frame().pager.unread().filter(|rows| is_last && gate.is_ok() && *rows > 0);
        let gate = match unread {
            _ if gate.is_ok() && is_behind(self) => Err("the page is yet to be shown".to_owned()),
            Some(rows) => Err(format!("{} yet to be shown; read on first", count(rows, "line"))),
            None => gate,
        };
        if unread.is_some() {
            offers.show(Action::Accept, "read on");
        }
        let mut own = Offers::default();
        self.offer_step(&mut own);
        // The way on comes first in the footer, unless the step has its own use for Enter.
        if is_last {
            offers.show_if(Action::Commit, self.verb(), gate.clone());
        } else if own.iter().all(|offer| offer.action != Action::Accept) {
            offers.insist(Action::Accept, "next", gate.clone());
        }
        self.offer_step(offers);
        if let Some((_, key, hint)) =
            self.frame().way_on.clone().and_then(|step| Destination::of(step, None, Afterwards::Return))
        {
            offers.show(key, hint);
        }
        if is_last {
            offers.refuse(
                Action::Accept,
                gate.err().unwrap_or_else(|| format!("to {}, press the first key below", self.verb())),
            );
            offers.allow_if(Action::Copy, self.command_line().map(drop).ok_or("there is no command line to copy"));
        } else {
            offers.refuse(Action::Commit, "only the last step commits");
        }
        offers.show(Action::Back, if previous_step(self).is_some() { "back" } else { "close" });
        offers.allow(Offers::SCROLLING);
    }

    fn act(&mut self, action: Action, commands: &mut Commands) {
        let mut own = Offers::default();
        self.offer_step(&mut own);
        match action {
            _ if own.check(action).is_ok() && !self.frame().is_committing => self.act_step(action, commands),
            Action::Accept => match self.next_step() {
                Some(step) => self.go(step, commands),
                None => self.frame_mut().pager.read_on(),
            },
            Action::Back => match previous_step(self) {
                Some(step) => self.go(step, commands),
                None => commands.close(),
            },
            Action::Commit => {
                (self.frame_mut().is_committing, self.frame_mut().refusal) = (true, None);
                self.commit(commands);
            }
            Action::Copy => {
                if let Some(line) = self.command_line() {
                    commands.copy("the command line", line.to_string());
                }
            }
            _ if Offers::SCROLLING.contains(&action) => self.frame_mut().pager.act(action),
            _ => _ = commands.follow(self.frame_mut().way_on.take(), None),
        }
    }

    fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect) {
        let [title, trail, mut body] = Layout::vertical([Length(1), Length(1), Fill(1)]).areas(area);
        canvas.put(title.inner(Margin::new(1, 0)), &self.title());
        canvas.put(trail.inner(Margin::new(1, 0)), &trail_of(self));
        let has_room = self.next_step().is_some() || body.width >= BESIDE_A_GRAPH;
        if let Some((graph, subtitle)) = self.graph().filter(|_| has_room) {
            let width = graph.width_wanted(Size::new(body.width / 2, body.height)).max(body.width * 2 / 5);
            let [left, right] = Layout::horizontal([Length(width), Fill(1)]).areas(body);
            graph.draw(canvas, left, subtitle, Focus::Elsewhere);
            body = right;
        }
        let (sheet, frame) = (page_of(self), self.frame_mut());
        let inside = canvas.panel(body, frame.step.to_string(), Focus::Here);
        canvas.target(body, ClickTarget::Pane(Zone::Page));
        frame.pager.draw(canvas, inside.inner(Margin::new(1, 0)), &sheet);
        let status = match (self.frame().is_committing, self.gate(), self.next_step()) {
            (true, ..) => Role::Running.say("recording…"),
            (_, StepGate::Loading, _) => Role::Muted.say("loading…"),
            (_, StepGate::Open, None) if self.frame().is_read() => {
                Role::Muted.say("nothing changes until ") + Words::key(Action::Commit)
            }
            (_, StepGate::Open, None) => {
                Words::key(Action::Commit) + Role::Warning.say(" waits until all has been shown")
            }
            _ => Words::default(),
        };
        canvas.footnote(body, Words::join([self.frame().pager.position(), status], "  "));
    }

    fn refresh(&mut self, commands: &mut Commands) {
        if !self.frame().is_committing {
            self.reload(commands);
        }
    }

    fn came_to_top(&mut self, commands: &mut Commands) {
        self.uncovered(commands);
    }

    fn is_loading(&self) -> bool {
        !self.frame().is_committing && (self.gate() == StepGate::Loading || is_behind(self))
    }

    fn pick(&mut self, zone: Zone, index: usize, commands: &mut Commands) {
        match zone {
            _ if self.frame().is_committing => {}
            Zone::Graph => {
                if let Some((graph, _)) = self.graph() {
                    graph.click(index);
                }
            }
            _ => self.choose(index, commands),
        }
    }

    fn field(&mut self) -> Option<&mut Field> {
        self.step_field()
    }

    fn typed(&mut self, commands: &mut Commands) {
        self.step_typed(commands);
    }
}

fn page_of(wizard: &impl Wizard) -> Sheet {
    let mut sheet = Sheet::default();
    if let Some(refusal) = &wizard.frame().refusal {
        sheet.error(refusal);
        sheet.gap();
    }
    wizard.write(&mut sheet);
    if let Some(line) = wizard.command_line().filter(|_| wizard.next_step().is_none()) {
        sheet.command_line(&line.to_string());
    }
    sheet
}

/// Whether the last page has changed or scrolled since it was drawn. Keys wait for the next frame then.
fn is_behind(wizard: &impl Wizard) -> bool {
    wizard.next_step().is_none() && !wizard.frame().pager.shows(&page_of(wizard))
}

fn previous_step<W: Wizard>(wizard: &W) -> Option<W::Step> {
    wizard.steps().into_iter().rfind(|step| *step < wizard.frame().step)
}

/// `✓ Failure › ● Fix › ○ Roots`
fn trail_of(wizard: &impl Wizard) -> Words {
    let current = wizard.frame().step;
    let mut steps = wizard.steps();
    if let Err(at) = steps.binary_search(&current) {
        steps.insert(at, current);
    }
    let name = |step: &_| match Ord::cmp(step, &current) {
        std::cmp::Ordering::Less => Role::Muted.say(format!("✓ {step}")),
        std::cmp::Ordering::Equal => Role::Key.say(format!("● {step}")),
        std::cmp::Ordering::Greater => Role::Muted.say(format!("○ {step}")),
    };
    Words::join(steps.iter().map(name), " › ")
}
