//! The one Temporal activity: a worker runs a command, and returns how it ended.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use super::connection::identity;
use crate::effects::kill::{Kill, KillSwitch};
use crate::effects::process::{CommandToRun, Custody};
use crate::effects::site::Site;
use crate::run::{Answer, EffectId, Ending, Invocation};
use crate::workflow::TaskId;

/// How often a worker says that it lives. The reply is how it hears of a kill.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
/// Bytes of each stream that come back. Escaping can make them six times as many, and a result may have 2 MB.
const CAPTURE_BYTES: u64 = 128 << 10;

/// What travels to a worker. Secrets are still references here, and are resolved there.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    pub effect: EffectId,
    task: TaskId,
    idempotency_key: String,
    invocation: Invocation,
    secret_roots: Option<Vec<String>>,
}

impl Assignment {
    pub fn new(job: CommandToRun<'_>, site: &Site) -> Self {
        let capture_bytes = job.invocation.capture_bytes.unwrap_or(CAPTURE_BYTES).min(CAPTURE_BYTES);
        Self {
            effect: job.effect.clone(),
            task: job.task.clone(),
            idempotency_key: job.idempotency_key.to_owned(),
            invocation: Invocation { capture_bytes: Some(capture_bytes), ..job.invocation.clone() },
            secret_roots: site.secret_roots.clone(),
        }
    }
}

pub struct CommandActivities {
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
                () = context.cancelled() => switch.trip(),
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
    async fn perform(&self, work: &Assignment, kill: Kill) -> Ending {
        let Assignment { effect, task, idempotency_key, invocation, secret_roots } = work;
        let site = Site { workspace: self.workspace.clone(), secret_roots: secret_roots.clone(), ..Site::default() };
        let job = CommandToRun { effect, task, idempotency_key, invocation };
        job.run_unlogged(&site, Custody::Worker, kill).await
    }
}

async fn beat(context: &ActivityContext) -> std::convert::Infallible {
    loop {
        // It could only fail to encode its details, and it has none.
        let _ = context.record_heartbeat(()).await;
        tokio::time::sleep(HEARTBEAT).await;
    }
}
