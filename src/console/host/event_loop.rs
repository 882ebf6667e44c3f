//! The drawing thread: takes messages, updates the model, runs its errands, and draws when something has changed.

use std::any::TypeId;
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::{io, thread};

use crossterm::event::Event;
use indexmap::IndexMap;
use rustix::process::{Signal, kill_current_process_group};

use super::editor;
use super::input::{InputThread, TerminalEvent};
use super::terminal::Terminal;
use crate::console::app::{Model, ModelMessage, ScreenId};
use crate::console::config::Config;
use crate::console::look::{Colour, fit_to_terminal};
use crate::console::shell::{BackgroundJob, Errand, JobQueue, JobReply, Notice, Start};
use crate::ops::Store;

const TICK: Duration = Duration::from_secs(1);
/// How often the ledger is asked whether it changed, which also bounds how often a busy run is read.
const WATCH: Duration = Duration::from_millis(80);
/// A flood of messages holds a frame back for no longer than this.
const BATCH: Duration = Duration::from_millis(5);

/// A message for the model, or with none, word to end.
type Post = Option<ModelMessage>;

pub fn run(store: Store, start: Start, config: &Config, colour: Colour) -> io::Result<()> {
    let (post, mailbox) = mpsc::channel::<Post>();
    let input = InputThread::listen({
        let post = post.clone();
        move |heard| {
            _ = post.send(match heard {
                TerminalEvent::Event(event) => Some(ModelMessage::Input(event)),
                TerminalEvent::Resized => Some(ModelMessage::Input(Event::Resize(0, 0))),
                TerminalEvent::End => None,
            });
        }
    })?;
    watch_ledger(store.clone(), post.clone());
    let model = Model::new(config, start, store.clone());
    let workers = Workers::new(store, {
        let post = post.clone();
        move |screen, reply| _ = post.send(Some(ModelMessage::Reply(screen, reply)))
    });
    let mut host =
        Host { model, terminal: Terminal::take(config.mouse)?, input, workers, post, timers: Vec::new(), config };

    let mut next_tick = Instant::now();
    let ended = 'session: loop {
        let due = host.timers.iter().map(|timer| timer.0).fold(next_tick, Instant::min);
        let first = mailbox.recv_timeout(due.saturating_duration_since(Instant::now())).ok();
        let now = Instant::now();
        let fired: Vec<_> = host.timers.extract_if(.., |timer| timer.0 <= now).collect();
        let fired = fired.into_iter().map(|(_, screen, reply)| ModelMessage::Reply(screen, reply));
        let tick = (next_tick <= now).then(|| next_tick = now + TICK).map(|()| ModelMessage::Tick);
        let more = std::iter::from_fn(|| (now.elapsed() < BATCH).then(|| mailbox.try_recv().ok())?);
        for post in tick.into_iter().chain(fired).map(Some).chain(first).chain(more) {
            match post.map_or(Ok(ControlFlow::Break(())), |message| host.update(message)) {
                Ok(ControlFlow::Continue(())) => {}
                ended => break 'session ended.map(drop),
            }
        }
        if let Err(error) = host.draw(colour) {
            break Err(error);
        }
    };
    drop(host.terminal);
    host.workers.finish();
    // Writing to a terminal that has closed is one more way of hearing that it has.
    ended.or_else(|error| if rustix::termios::tcgetattr(io::stdout()).is_err() { Ok(()) } else { Err(error) })
}

struct Host<'a, F> {
    model: Model,
    terminal: Terminal,
    input: InputThread,
    workers: Workers<F>,
    post: Sender<Post>,
    timers: Vec<(Instant, ScreenId, JobReply)>,
    config: &'a Config,
}

impl<F: Fn(ScreenId, JobReply) + Clone + Send + 'static> Host<'_, F> {
    fn update(&mut self, message: ModelMessage) -> io::Result<ControlFlow<()>> {
        for (screen, errand) in self.model.update(message) {
            match errand {
                Errand::Job(job) => self.workers.start(screen, job),
                Errand::After(delay, reply) => self.timers.push((Instant::now() + delay, screen, reply)),
                Errand::Edit { path, line, then } => {
                    let trouble = self.lend(|| editor::edit(&path, line))?.err();
                    _ = self.post.send(Some(ModelMessage::Reply(screen, then)));
                    if let Some(text) = trouble {
                        _ = self.post.send(Some(ModelMessage::Notice(Notice::Failed(text))));
                    }
                }
                Errand::Copy { what, text } => {
                    _ = self.post.send(Some(ModelMessage::Notice(self.terminal.copy(&what, &text)?)))
                }
                Errand::Notify(text) => {
                    if let Some(notice) = self.terminal.notify(self.config.notify, &text)? {
                        _ = self.post.send(Some(ModelMessage::Notice(notice)));
                    }
                }
                Errand::Redraw => self.terminal.forget_screen(),
                Errand::Suspend => self.lend(|| kill_current_process_group(Signal::TSTP))??,
                Errand::Quit => return Ok(ControlFlow::Break(())),
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn lend<T>(&mut self, borrower: impl FnOnce() -> T) -> io::Result<T> {
        self.input.lend(|| self.terminal.lend(borrower))
    }

    fn draw(&mut self, colour: Colour) -> io::Result<()> {
        if self.model.is_dirty() {
            let mut frame = self.model.view(self.terminal.area()?, jiff::Timestamp::now().as_millisecond());
            fit_to_terminal(&mut frame, colour, self.config.glyphs);
            self.terminal.show(frame)?;
            _ = self.post.send(Some(ModelMessage::Drawn));
        }
        Ok(())
    }
}

fn watch_ledger(store: Store, post: Sender<Post>) {
    thread::spawn(move || {
        // A ledger that cannot be read, or is not there yet, has no version; the screens say why.
        let mut seen = store.version().ok();
        loop {
            thread::sleep(WATCH);
            if std::mem::replace(&mut seen, store.version().ok()) != seen
                && post.send(Some(ModelMessage::LedgerChanged)).is_err()
            {
                return;
            }
        }
    });
}

pub struct Workers<F> {
    store: Store,
    deliver: F,
    queues: HashMap<JobQueue, Sender<(ScreenId, BackgroundJob)>>,
    writers: Vec<JoinHandle<()>>,
}

impl<F: Fn(ScreenId, JobReply) + Clone + Send + 'static> Workers<F> {
    pub fn new(store: Store, deliver: F) -> Self {
        Self { store, deliver, queues: HashMap::new(), writers: Vec::new() }
    }

    pub fn start(&mut self, screen: ScreenId, job: BackgroundJob) {
        let (store, deliver, queue) = (self.store.clone(), self.deliver.clone(), job.queue);
        if let JobQueue::Write | JobQueue::Outside = queue {
            let thread = thread::spawn(move || deliver(screen, (job.work)(&store)));
            self.writers.retain(|writer| !writer.is_finished());
            self.writers.extend((queue == JobQueue::Write).then_some(thread));
            return;
        }
        let jobs = self.queues.entry(queue).or_insert_with(|| {
            let (sender, receiver) = mpsc::channel();
            thread::spawn(move || serve(&receiver, &store, deliver));
            sender
        });
        _ = jobs.send((screen, job));
    }

    /// Waits for the decisions that are being recorded, since a run that was created must get its owner.
    pub fn finish(self) {
        for writer in self.writers {
            _ = writer.join();
        }
    }
}

fn serve(jobs: &Receiver<(ScreenId, BackgroundJob)>, store: &Store, deliver: impl Fn(ScreenId, JobReply)) {
    let mut queued: IndexMap<(ScreenId, TypeId), BackgroundJob> = IndexMap::new();
    loop {
        let first = if queued.is_empty() { jobs.recv().ok() } else { None };
        queued.extend(first.into_iter().chain(jobs.try_iter()).map(|(screen, job)| ((screen, job.kind), job)));
        let Some(((screen, _), job)) = queued.shift_remove_index(0) else { return };
        deliver(screen, (job.work)(store));
    }
}
