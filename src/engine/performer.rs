//! Takes committed actions to whatever can perform them.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{chores, long_term};
use crate::effects::{Kill, Liaison, LogPaths, Site, World};
use crate::ledger::{Layout, Ledger, create_private_folder};
use crate::registry::Location;
use crate::run::{
    Answer, Call, Chore, EffectId, Ending, Exited, Failure, Flaw, Invocation, Order, OwnerAction, Recalled, RunState,
};
use crate::workflow::schema::FailureKind;
use crate::workflow::{Peer, limits};
use crate::{effects, registry};

pub fn site(state: &RunState) -> Site {
    let own = Site::of(&state.plan, state.header.workspace.clone());
    Site {
        workflow: state.header.file.clone(),
        secrets: state.secrets(),
        former_env_files: state.header.env_files.clone(),
        ..own
    }
}

pub fn log_paths(layout: &Layout, effect: &EffectId) -> LogPaths {
    let [stdout, stderr] = layout.logs(effect);
    LogPaths { stdout, stderr }
}

pub struct Performer {
    world: World,
    site: Mutex<Arc<Site>>,
    layout: Layout,
    registry: Location,
}

impl Performer {
    pub fn new(state: &RunState, layout: &Layout, registry: Location) -> Self {
        // If this fails, so does each effect that needs the folder, with a message of its own.
        let _ = create_private_folder(&layout.run(&state.header.id));
        let world = World::new(layout.processes(&state.header.id));
        Self {
            world,
            site: Mutex::new(Site { ledger: layout.database().to_owned(), ..site(state) }.into()),
            layout: layout.clone(),
            registry,
        }
    }

    /// Takes in the secrets of the tasks that patches have added.
    pub fn catch_up(&self, state: &RunState) {
        *self.site.lock() = Site { ledger: self.layout.database().to_owned(), ..site(state) }.into();
    }

    pub async fn close(&self) {
        self.world.close().await;
    }

    pub async fn perform(self: Arc<Self>, action: OwnerAction, kill: Kill, liaison: Liaison) -> Ending {
        let logs = log_paths(&self.layout, &action.order().effect);
        let site = Arc::clone(&self.site.lock());
        let order = match action {
            OwnerAction::Reattach(order) => return self.world.reattach(&site, &order, &logs, kill).await,
            OwnerAction::Perform(order) => order,
        };
        if let Call::Command(Invocation { peer: Some(peer), stdin: Some(with), .. }) = &order.call
            && let Peer::Memory(verb, settings) = Peer::clone(peer)
        {
            let with = with.clone();
            return blocking(move || long_term::answer(&self.layout, verb, &settings, &with)).await;
        }
        let Call::Chore(chore) = order.call.clone() else {
            return self.world.perform(&site, &order, &logs, kill, liaison).await;
        };
        match *chore {
            Chore::Look(call) => {
                self.world.perform(&site, &Order { call: Call::File(call), ..order }, &logs, kill, liaison).await
            }
            Chore::Describe { server, name } => self.world.describe(&site, &server, &name, kill).await,
            other => blocking(move || self.chore(&site, other)).await,
        }
    }

    /// Blocks.
    fn chore(&self, site: &Site, chore: Chore) -> Result<Answer, Failure> {
        let (workspace, blobs) = (&site.workspace, &self.layout.blobs());
        match chore {
            Chore::Survey(survey) => effects::survey(workspace, &survey).map(Answer::Files),
            Chore::Collect { globs } => chores::collect(site, blobs, &globs).map(Answer::Files),
            Chore::Keep { paths } => chores::keep_written(site, blobs, &paths).map(Answer::Files),
            Chore::Snapshot(of) => chores::snapshot(site, blobs, &of).map(Answer::Snapshot),
            Chore::Restore { path, file } => {
                chores::restore(workspace, blobs, &path, file.as_ref()).map(|()| Answer::Done)
            }
            Chore::Recall { signature } => self.recall(&signature).map(Answer::Recalled),
            Chore::Look(_) | Chore::Describe { .. } | Chore::Reuse { .. } => {
                Err(failure("this chore is not done here"))
            }
        }
    }

    /// Moves what a task's command printed to a blob, if that is long. If it cannot be stored, it stays where it is.
    /// What can be no task's value is left to the log, but for a part to show.
    pub async fn store_large_output(self: Arc<Self>, mut ending: Ending) -> Ending {
        let Ending::Answered(Answer::Exited(exited)) = &mut ending else { return ending };
        let has_failed = exited.exit_code != 0;
        for (stream, is_from_end) in [(&mut exited.stdout, false), (&mut exited.stderr, true)] {
            if has_failed || stream.flaw() == Some(Flaw::NotUtf8) {
                let whole = stream.cut_from;
                stream.cut_to(limits::CAPTURE_BYTES as usize, is_from_end);
                stream.cut_from = if has_failed { stream.cut_from } else { whole };
            }
            if !has_failed
                && stream.text.len() > Exited::SHORT_LOG_BYTES
                && let Ok(blob) = tokio::task::block_in_place(|| self.layout.blobs().put_all(stream.text.as_bytes()))
            {
                (stream.text, stream.stored) = (String::new(), Some(blob.into()));
            }
        }
        ending
    }

    /// Nothing is cached, so a promotion or a rollback counts from the next failure on.
    fn recall(&self, signature: &str) -> Result<Recalled, Failure> {
        let policy = registry::open(&self.registry).and_then(|registry| registry.active()).map_err(failure)?;
        let episodes = Ledger::open(&self.layout).and_then(|ledger| ledger.episodes(Some(signature)));
        let latest = episodes.map_err(failure)?.pop();
        Ok(Recalled {
            memory: latest.filter(|it| it.is_intact() && it.episode.report.passed).map(|it| it.episode.action),
            policy: policy.action(signature).map(str::to_owned),
        })
    }
}

async fn blocking(work: impl FnOnce() -> Result<Answer, Failure> + Send + 'static) -> Ending {
    let answer = tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(failure(error)));
    answer.map_or_else(Ending::Failed, Ending::Answered)
}

fn failure(why: impl ToString) -> Failure {
    Failure::new(FailureKind::Io, why.to_string())
}
