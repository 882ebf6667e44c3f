//! Takes committed actions to whatever can perform them.

use std::sync::Arc;

use super::chores;
use crate::{
    effects::{Kill, LogPaths, Site, World},
    ledger::{Layout, Ledger, create_private_folder},
    registry,
    registry::Location,
    run::{Answer, Call, Captured, Chore, EffectId, Ending, Exited, Failure, Order, OwnerAction, Recalled, RunState},
    workflow::schema::FailureKind,
};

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
            Chore::Survey(survey) => self.blocking(move |it| chores::survey(&it.site.workspace, &survey)).await,
            Chore::Collect { globs } => {
                self.blocking(move |it| chores::collect(&it.site.workspace, &it.layout.blobs(), &globs)).await
            }
            Chore::Snapshot(of) => {
                self.blocking(move |it| chores::snapshot(&it.site.workspace, &it.layout.blobs(), &of)).await
            }
            Chore::Restore { path, file } => {
                self.blocking(move |it| chores::restore(&it.site.workspace, &it.layout.blobs(), &path, file.as_ref()))
                    .await
            }
            Chore::Reuse { effect } => failed(format!("the answer of effect {effect} is for the run's owner to give")),
            Chore::Recall { signature } => {
                self.blocking(move |it| {
                    it.recall(&signature).map_or_else(failed, |it| Ending::Answered(Answer::Recalled(it)))
                })
                .await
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

    async fn blocking(self: Arc<Self>, chore: impl FnOnce(&Self) -> Ending + Send + 'static) -> Ending {
        tokio::task::spawn_blocking(move || chore(&self)).await.unwrap_or_else(|error| failed(error.to_string()))
    }

    /// Nothing is cached, so a promotion or a rollback counts from the next failure on.
    fn recall(&self, signature: &str) -> Result<Recalled, String> {
        let policy = registry::open(&self.registry).and_then(|registry| registry.active());
        let policy = policy.map_err(|error| error.to_string())?;
        let episodes = Ledger::open(&self.layout).and_then(|ledger| ledger.episodes(Some(signature)));
        let latest = episodes.map_err(|error| error.to_string())?.pop();
        Ok(Recalled {
            memory: latest.filter(|it| it.is_intact() && it.episode.report.passed).map(|it| it.episode.action),
            policy: policy.action(signature).map(str::to_owned),
        })
    }
}

fn failed(message: String) -> Ending {
    Ending::Failed(Failure::new(FailureKind::Io, message))
}
