//! The one Temporal activity: a worker runs a command, and returns how it ended.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use temporalio_client::{Client, PendingActivityState};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use super::connection::identity;
use super::parts::Stream;
use crate::effects::kill::{Kill, KillSwitch};
use crate::effects::process::{CommandToRun, Custody, LogPaths};
use crate::effects::site::Site;
use crate::run::{Answer, EffectId, Ending, Failure, Invocation};
use crate::workflow::TaskId;
use crate::workflow::schema::FailureKind;

/// How often a worker says that it lives. The reply is how it hears of a kill.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

/// Bytes of each stream that come back in the result. Escaping can make them six times as many, and a result may have 2 MB.
const CAPTURE_BYTES: u64 = 128 << 10;

/// What travels to a worker. Secrets are still references here, and are resolved there.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    pub effect: EffectId,
    task: TaskId,
    idempotency_key: String,
    /// A worker of the first release knows this by its other name, and so refuses what it would run in the wrong shell.
    #[serde(alias = "invocation")]
    command: Invocation,
    #[serde(flatten)]
    site: Site,
}

impl Assignment {
    pub fn new(job: CommandToRun<'_>, site: &Site) -> Self {
        Self {
            effect: job.effect.clone(),
            task: job.task.clone(),
            idempotency_key: job.idempotency_key.to_owned(),
            command: job.invocation.clone(),
            site: site.clone(),
        }
    }
}

pub struct CommandActivities {
    pub client: Client,
    pub workspace: PathBuf,
    /// Ends every command of this worker.
    pub kill: Kill,
    /// Tells the worker's operator what it does.
    pub say: Arc<dyn Fn(&str) + Send + Sync>,
}

#[activities]
impl CommandActivities {
    /// Never an error: whatever became of the command is a fact for the ledger, not something for Temporal to act on.
    #[activity(name = "omatui.command.v1")]
    pub async fn run(self: Arc<Self>, context: ActivityContext, work: Assignment) -> Result<Ending, ActivityError> {
        (self.say)(&format!("{} {} started", work.effect, work.task));
        let switch = KillSwitch::default();
        let stand_by = async {
            let mut kill = self.kill.clone();
            tokio::select! {
                () = self.is_killed(&context, &work.effect) => switch.trip(),
                () = kill.requested() => switch.trip(),
            }
        };
        let mut ending = tokio::select! {
            ending = self.perform(&work, switch.signal()) => ending,
            ((), never) = async { tokio::join!(stand_by, beat(&context)) } => match never {},
        };
        let outcome = ending.failure().map_or_else(|| "succeeded".into(), |failure| failure.message);
        (self.say)(&format!("{} {} {}", work.effect, work.task, outcome.escape_debug()));
        match &mut ending {
            Ending::Answered(Answer::Exited(exited)) => exited.worker = Some(identity()),
            Ending::Failed(failure) | Ending::Unknown(failure) => failure.message += &format!(" (on {})", identity()),
            Ending::Answered(_) => {}
        }
        Ok(ending)
    }
}

impl CommandActivities {
    /// Returns once the run's owner has asked for the command to be ended. The SDK also cancels an activity whose
    /// heartbeats an outage has kept from the server, and a mutation is better finished than cut off.
    async fn is_killed(&self, context: &ActivityContext, effect: &EffectId) {
        context.cancelled().await;
        let handle = self.client.get_activity_handle(Self::run, effect.to_string(), None);
        loop {
            match handle.describe(Default::default()).await {
                Ok(it) if it.run_state() == PendingActivityState::CancelRequested => return,
                _ => tokio::time::sleep(HEARTBEAT).await,
            }
        }
    }

    async fn perform(&self, work: &Assignment, kill: Kill) -> Ending {
        let Assignment { effect, task, idempotency_key, command, site } = work;
        let scratch = match tempfile::tempdir() {
            Ok(scratch) => scratch,
            Err(error) => return Ending::Failed(Failure::new(FailureKind::Io, format!("{error}; check TMPDIR"))),
        };
        let (site, logs) =
            (Site { workspace: self.workspace.clone(), ..site.clone() }, LogPaths::scratch(scratch.path()));
        let limit = command.capture_limit();
        let invocation = &Invocation { capture_bytes: Some(limit.min(CAPTURE_BYTES)), ..command.clone() };
        let ending =
            CommandToRun { effect, task, idempotency_key, invocation }.run(&site, Custody::Worker, &logs, kill).await;
        if let Ending::Answered(Answer::Exited(exited)) = &ending {
            for (name, captured, log) in
                [("stdout", &exited.stdout, &logs.stdout), ("stderr", &exited.stderr, &logs.stderr)]
            {
                Stream { client: &self.client, effect, name, captured, limit }.send(log).await;
            }
        }
        ending
    }
}

async fn beat(context: &ActivityContext) -> std::convert::Infallible {
    loop {
        // It could only fail to encode its details, and it has none.
        let _ = context.record_heartbeat(()).await;
        tokio::time::sleep(HEARTBEAT).await;
    }
}
