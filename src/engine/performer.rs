//! Takes committed actions to whatever can perform them.

use std::sync::Arc;

use super::chores;
use crate::effects::{Kill, LogPaths, Site, World};
use crate::ledger::{Layout, Ledger, create_private_folder};
use crate::registry::Location;
use crate::run::{
    Answer, Call, Captured, Chore, EffectId, Ending, Exited, Failure, Order, OwnerAction, Recalled, RunState,
};
use crate::workflow::schema::FailureKind;
use crate::{effects, registry};

pub fn site(state: &RunState) -> Site {
    Site::of(&state.plan, state.header.workspace.clone())
}

pub fn log_paths(layout: &Layout, effect: &EffectId) -> LogPaths {
    let [stdout, stderr] = layout.logs(effect);
    LogPaths { stdout, stderr }
}

pub struct Performer {
    world: World,
    site: Site,
    layout: Layout,
    registry: Location,
}

impl Performer {
    pub fn new(state: &RunState, layout: &Layout, registry: Location) -> Self {
        // If this fails, so does each effect that needs the folder, with a message of its own.
        let _ = create_private_folder(&layout.run(&state.header.id));
        let site = site(state);
        let world = World::new(site.clone(), layout.processes(&state.header.id));
        Self { world, site, layout: layout.clone(), registry }
    }

    pub async fn perform(self: Arc<Self>, action: OwnerAction, kill: Kill) -> Ending {
        let logs = log_paths(&self.layout, &action.order().effect);
        let order = match action {
            OwnerAction::Reattach(order) => return self.world.reattach(&order, &logs, kill).await,
            OwnerAction::Perform(order) => order,
        };
        let Call::Chore(chore) = order.call.clone() else { return self.world.perform(&order, &logs, kill).await };
        match *chore {
            Chore::Look(call) => self.world.perform(&Order { call: Call::File(call), ..order }, &logs, kill).await,
            Chore::Describe { server, name } => self.world.describe(&server, &name, kill).await,
            other => tokio::task::spawn_blocking(move || self.chore(other))
                .await
                .unwrap_or_else(|error| Err(failure(error)))
                .map_or_else(Ending::Failed, Ending::Answered),
        }
    }

    /// Blocks.
    fn chore(&self, chore: Chore) -> Result<Answer, Failure> {
        let (workspace, blobs) = (&self.site.workspace, &self.layout.blobs());
        match chore {
            Chore::Survey(survey) => effects::survey(workspace, &survey).map(Answer::Files),
            Chore::Collect { globs } => chores::collect(workspace, blobs, &globs).map(Answer::Files),
            Chore::Snapshot(of) => chores::snapshot(workspace, blobs, &of).map(Answer::Snapshot),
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
    pub async fn store_large_output(self: Arc<Self>, ending: Ending) -> Ending {
        let is_long = |stream: &Captured| stream.text.len() > Exited::SHORT_LOG_BYTES;
        match ending {
            Ending::Answered(Answer::Exited(mut it))
                if it.exit_code == 0 && (is_long(&it.stdout) || is_long(&it.stderr)) =>
            {
                tokio::task::block_in_place(|| {
                    for stream in [&mut it.stdout, &mut it.stderr].into_iter().filter(|stream| is_long(stream)) {
                        if let Ok(blob) = self.layout.blobs().put_all(stream.text.as_bytes()) {
                            (stream.text, stream.stored) = (String::new(), Some(blob.into()));
                        }
                    }
                });
                Ending::Answered(Answer::Exited(it))
            }
            other => other,
        }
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

fn failure(why: impl ToString) -> Failure {
    Failure::new(FailureKind::Io, why.to_string())
}
