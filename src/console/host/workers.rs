//! The threads that do what the model asks for, so that the drawing thread never waits for a disk or a lock.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use indexmap::IndexMap;

use crate::console::app::ScreenId;
use crate::console::shell::{BackgroundJob, JobQueue, JobReply};
use crate::ops::Store;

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
        let (store, deliver, lane) = (self.store.clone(), self.deliver.clone(), job.lane);
        if let JobQueue::Write | JobQueue::Outside = lane {
            let thread = thread::spawn(move || deliver(screen, (job.work)(&store)));
            self.writers.retain(|writer| !writer.is_finished());
            self.writers.extend((lane == JobQueue::Write).then_some(thread));
            return;
        }
        let queue = self.queues.entry(lane).or_insert_with(|| {
            let (sender, receiver) = mpsc::channel();
            thread::spawn(move || serve(&receiver, &store, deliver));
            sender
        });
        _ = queue.send((screen, job));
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
