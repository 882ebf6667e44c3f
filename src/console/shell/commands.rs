//! A screen changes only itself. Whatever else it wants done, it asks for with commands.

use std::any::{Any, TypeId};
use std::path::PathBuf;
use std::time::Duration;

use ratatui::layout::Rect;

use super::Afterwards;
use super::outcome::{Notice, trouble};
use super::route::Destination;
use crate::console::keys::{Action, Offers};
use crate::console::look::{Canvas, Zone};
use crate::console::widget::Field;
use crate::ops::{self, Store};
use crate::run::NextStep;
use crate::workflow::TaskId;

/// A job's result on its way back to the screen that asked.
pub type JobReply = Box<dyn FnOnce(&mut dyn Any, &mut Commands) + Send>;

/// Where a job runs. Work on one queue never holds up another's.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum JobQueue {
    /// Quick reads of the ledger.
    Read,
    /// Planning, layout and looking through folders.
    Think,
    Log,
    /// The overview of whatever is selected.
    Overview,
    /// A command of the workflow's own, which may take any time. Each has its own thread.
    Outside,
    /// A decision being recorded. Each has its own thread, and the console waits for it before it exits.
    Write,
}

pub struct BackgroundJob {
    pub queue: JobQueue,
    /// A query that is still queued gives way to a newer one from the same place in the code.
    pub kind: TypeId,
    pub work: Box<dyn FnOnce(&Store) -> JobReply + Send>,
}

/// What takes the world outside the model.
pub enum Errand {
    Job(BackgroundJob),
    After(Duration, JobReply),
    Edit {
        path: PathBuf,
        line: usize,
        then: JobReply,
    },
    /// `what` names the text in the notice.
    Copy {
        what: String,
        text: String,
    },
    Notify(String),
    Redraw,
    Suspend,
    Quit,
}

pub enum ScreenCommand {
    Errand(Errand),
    Open(Destination),
    Close,
    Say(Notice),
    /// A decision has been recorded.
    Decided,
    /// The reply changed nothing that shows.
    SkipFrame,
}

#[derive(Default)]
pub struct Commands(pub Vec<ScreenCommand>);

impl Commands {
    pub fn job<S: Any, T: Send + 'static, W: FnOnce(&Store) -> T + Send + 'static>(
        &mut self,
        queue: JobQueue,
        work: W,
        then: impl FnOnce(&mut S, T, &mut Self) + Send + 'static,
    ) {
        let work = Box::new(move |store: &Store| {
            let result = work(store);
            reply(move |screen, commands| then(screen, result, commands))
        });
        self.errand(Errand::Job(BackgroundJob { queue, kind: TypeId::of::<W>(), work }));
    }

    /// A job that may fail, in which case `then` is given what to tell the operator.
    pub fn attempt<S: Any, T: Send + 'static>(
        &mut self,
        queue: JobQueue,
        work: impl FnOnce(&Store) -> ops::Result<T> + Send + 'static,
        then: impl FnOnce(&mut S, Result<T, String>, &mut Self) + Send + 'static,
    ) {
        self.job(queue, |store| work(store).map_err(|error| trouble(store, &error)), then);
    }

    pub fn after<S: Any>(&mut self, delay: Duration, then: fn(&mut S, &mut Self)) {
        self.errand(Errand::After(delay, reply(then)));
    }

    pub fn edit<S: Any>(&mut self, path: PathBuf, line: usize, then: fn(&mut S, &mut Self)) {
        self.errand(Errand::Edit { path, line, then: reply(then) });
    }

    pub fn copy(&mut self, what: &str, text: String) {
        self.errand(Errand::Copy { what: what.to_owned(), text });
    }

    pub fn open(&mut self, route: Destination) {
        self.0.push(ScreenCommand::Open(route));
    }

    /// Opens the screen that takes a step, if there is one. A step that carries the work on takes the asker's place.
    pub fn follow(&mut self, step: Option<NextStep>, task: Option<TaskId>) -> bool {
        let Some((route, ..)) = step.and_then(|step| Destination::of(step, task, Afterwards::Return)) else {
            return false;
        };
        if matches!(route, Destination::Resume(_) | Destination::Repair(_) | Destination::Retry(_)) {
            self.close();
        }
        self.open(route);
        true
    }

    /// Closes the screen that asks.
    pub fn close(&mut self) {
        self.0.push(ScreenCommand::Close);
    }

    pub fn say(&mut self, notice: Notice) {
        self.0.push(ScreenCommand::Say(notice));
    }

    pub fn decided(&mut self) {
        self.0.push(ScreenCommand::Decided);
    }

    pub fn skip_frame(&mut self) {
        self.0.push(ScreenCommand::SkipFrame);
    }

    pub fn errand(&mut self, errand: Errand) {
        self.0.push(ScreenCommand::Errand(errand));
    }
}

fn reply<S: Any>(then: impl FnOnce(&mut S, &mut Commands) + Send + 'static) -> JobReply {
    Box::new(|screen, commands| then(screen.downcast_mut().expect("a reply goes to the screen that asked"), commands))
}

pub trait Screen: Any {
    /// Lists the commands that mean something here. The footer, help and the palette are made from the list.
    fn offer(&self, offers: &mut Offers);

    /// Carries out a command that the screen offered.
    fn act(&mut self, action: Action, commands: &mut Commands);

    /// Does no I/O. It is handed itself to change only so that it can keep its size and its scroll position.
    fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect);

    /// Asks again for what it shows: when it comes to the top, when the ledger changes, and once a second.
    fn refresh(&mut self, commands: &mut Commands);

    /// Whether keys should wait for something that it asked for, so that typing ahead does what typing slowly would.
    fn is_loading(&self) -> bool;

    /// A click on something that the screen drew as a target.
    fn pick(&mut self, zone: Zone, index: usize, commands: &mut Commands);

    /// The mouse was used over a pane.
    fn point(&mut self, _zone: Zone) {}

    /// It has come to the top, for the first time or again. A `refresh` follows.
    fn came_to_top(&mut self, _commands: &mut Commands) {}

    /// A wizard over it has recorded its decision.
    fn decided(&mut self) {}

    /// Takes the place of `refresh`, once a second, while another screen covers this one.
    fn keep_watch(&mut self, _commands: &mut Commands) {}

    /// Follows each message and each frame, for what depends on the selection or on the size of a pane.
    fn settle(&mut self, _commands: &mut Commands) {}

    /// The text field that has the keyboard.
    fn field(&mut self) -> Option<&mut Field> {
        None
    }

    /// The text of that field has changed.
    fn typed(&mut self, _commands: &mut Commands) {}

    /// The search line has changed.
    fn filter(&mut self, _text: &str, _commands: &mut Commands) {}

    /// The search line was accepted.
    fn search(&mut self, _text: &str, _commands: &mut Commands) {}
}
