//! The scheduler: starts what is due, carries on runs whose deadlines have passed, and has hooks told.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use super::error::{Error, Result};
use super::slots::Looked;
use super::store::Store;
use crate::ledger::RunLock;
use crate::ops::SlotRecord;
use crate::run::{Alert, RunId, Time};

/// How often it looks for edits, deadlines and dead owners.
const TICK_MS: u64 = 1000;
/// How long it leaves something that went wrong before it tries that again.
const RETRY_MS: u64 = 60_000;

pub struct Scheduler {
    watches: Vec<Watch>,
    ledgers: Vec<Tended>,
}

#[derive(Debug)]
pub enum News {
    /// A schedule was read, for the first time or after an edit.
    Read {
        name: String,
        next: Option<Time>,
    },
    Started {
        name: String,
        run: RunId,
        slot: Option<Time>,
    },
    PassedOver {
        name: String,
        record: SlotRecord,
    },
    /// Its deadline had passed.
    Resumed {
        run: RunId,
    },
    HookFailed(String),
    Trouble(Error),
}

/// One workflow file.
struct Watch {
    file: PathBuf,
    /// Its place among the scheduler's ledgers.
    ledger: usize,
    /// When the file had last changed, as of the latest look.
    version: Option<FileVersion>,
    last_look: Time,
    next_look: Time,
}

type FileVersion = (SystemTime, u64, u64);

/// One ledger, all of whose runs are seen to, scheduled or not.
struct Tended {
    store: Store,
    /// When to try again with each run that is past its deadline.
    left_until: BTreeMap<RunId, Time>,
    delivery: Option<JoinHandle<Vec<News>>>,
    next_look: Time,
}

impl Scheduler {
    /// Each file's runs go to the ledger that `run` would use.
    pub fn new(store: &Store, files: Vec<PathBuf>) -> Self {
        let mut ledgers: Vec<Tended> = Vec::new();
        let watch = |file: PathBuf| {
            let store = store.of_workflow(&file).unwrap_or_else(|| store.clone());
            let ledger = ledgers.iter().position(|it| it.store.layout() == store.layout()).unwrap_or_else(|| {
                ledgers.push(Tended { store, left_until: BTreeMap::new(), delivery: None, next_look: Time(0) });
                ledgers.len() - 1
            });
            Watch { file, ledger, version: None, last_look: Time(0), next_look: Time(0) }
        };
        let watches = files.into_iter().map(watch).collect();
        Self { watches, ledgers }
    }

    /// Does all that is due. Runs are handed to detached copies of this program.
    pub fn tick(&mut self, now: Time) -> Vec<News> {
        let mut news = Vec::new();
        for watch in &mut self.watches {
            watch.tick(&self.ledgers[watch.ledger].store, now, &mut news);
        }
        for tended in self.ledgers.iter_mut().filter(|it| it.next_look <= now && it.store.layout().has_database()) {
            if let Err(error) = tended.tick(now, &mut news) {
                tended.next_look = now.after(RETRY_MS);
                news.push(News::Trouble(error));
            }
        }
        news
    }

    pub fn until_next_tick(&self, now: Time) -> Duration {
        let slots = self.watches.iter().map(|watch| watch.next_look.millis_since(now));
        Duration::from_millis(slots.fold(TICK_MS, u64::min))
    }

    /// Waits for the hooks that are running.
    pub fn finish(self) -> Vec<News> {
        self.ledgers.into_iter().filter_map(|it| it.delivery?.join().ok()).flatten().collect()
    }
}

impl Watch {
    fn tick(&mut self, store: &Store, now: Time, news: &mut Vec<News>) {
        let version = self.file.metadata().ok().and_then(|it| Some((it.modified().ok()?, it.len(), it.ino())));
        let is_edited = std::mem::replace(&mut self.version, version) != version || self.next_look == Time(0);
        // If the clock has been set back, the next slot may be an earlier one than it seemed.
        if !is_edited && (self.last_look..self.next_look).contains(&now) {
            return;
        }
        self.last_look = now;
        self.next_look = now.after(RETRY_MS);
        let Looked { name, passed_over, started, has_queue, next, fault, .. } = match store
            .look_at_schedule(&self.file, now)
        {
            Ok(looked) => looked,
            Err(error) => return news.extend((is_edited || error.ground().is_none()).then_some(News::Trouble(error))),
        };
        self.next_look = next.into_iter().chain(has_queue.then(|| now.after(TICK_MS))).min().unwrap_or(self.next_look);
        news.extend(is_edited.then(|| fault.map_or_else(|| News::Read { name: name.clone(), next }, News::Trouble)));
        news.extend(passed_over.into_iter().map(|record| News::PassedOver { name: name.clone(), record }));
        if let Some(run) = started {
            let slot = run.state().header.slot;
            news.push(run.detach(store).map_or_else(News::Trouble, |run| News::Started { name, run, slot }));
        }
    }
}

impl Tended {
    fn tick(&mut self, now: Time, news: &mut Vec<News>) -> Result<()> {
        let store = &self.store;
        store.notice_interruptions()?;
        self.left_until.retain(|_, until| *until > now);
        for run in store.ledger()?.overdue_runs(now)? {
            // A run that has just got an owner still says that it is paused.
            if self.left_until.contains_key(&run) || RunLock::is_held(store.layout(), &run) {
                continue;
            }
            match store.resume(&run, &BTreeSet::new()).and_then(|run| run.detach(store)) {
                Ok(run) => news.push(News::Resumed { run }),
                Err(error) if matches!(error.code(), "owner_alive" | "run_finished") => {}
                Err(error) => {
                    self.left_until.insert(run.clone(), now.after(RETRY_MS));
                    Alert::of_overdue(&store.load(&run)?, &error.to_string())
                        .iter()
                        .try_for_each(|it| store.add_alert(it))?;
                    news.push(News::Trouble(error));
                }
            }
        }
        news.extend(self.delivery.take_if(|it| it.is_finished()).and_then(|it| it.join().ok()).into_iter().flatten());
        if self.delivery.is_none() && store.has_alerts_due()? {
            let store = store.clone();
            self.delivery = Some(thread::spawn(move || match store.deliver_due(&mut BTreeSet::new()) {
                Ok(failures) => failures.into_iter().map(News::HookFailed).collect(),
                Err(error) => vec![News::Trouble(error)],
            }));
        }
        Ok(())
    }
}
