//! The owner's side of a remote command: hands it over once, and waits to learn how it ended.
//!
//! The activity's id is the effect's, and Temporal is told to refuse a second one and never to retry. So asking again
//! is always safe, and while the server is away the owner waits rather than guess.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use temporalio_client::errors::{ActivityInteractionError, ActivityResultError, StartActivityError};
use temporalio_client::tonic::{Code, Status};
use temporalio_client::{
    ActivityHandle, ActivityIdConflictPolicy, ActivityIdReusePolicy, ActivityStartOptions, Client, RetryOptions,
    RetryPolicy,
};
use temporalio_common::ActivityDefinition;
use temporalio_common::error::IncomingError;
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};

use super::activity::{Assignment, CommandActivities, HEARTBEAT};
use super::connection::{cause, connect};
use super::parts::Stream;
use crate::effects::kill::Kill;
use crate::effects::process::{CommandToRun, Log, LogPaths};
use crate::effects::site::Site;
use crate::run::{Answer, Captured, Ending, Failure, Flaw};
use crate::workflow::schema::FailureKind;

/// Seconds of silence after which a worker counts as lost.
const SILENCE_VARIABLE: &str = "OMATUI_WORKER_LOST_SECONDS";
const SILENCE: Duration = Duration::from_secs(30);
/// Temporal needs a limit. A task's own timeout is kept by the worker, which can end its processes.
const LONGEST: Duration = Duration::from_hours(365 * 24);
/// How long a kill waits for the worker's word: a few heartbeats, and the grace period.
const KILL_PATIENCE: Duration = Duration::from_secs(15);
/// How long a command may sit in its queue before its log says so.
const QUEUE_PATIENCE: Duration = Duration::from_secs(5);

/// Connects when the first remote command needs it.
#[derive(Default)]
pub struct Remote(OnceCell<Client>);

impl Remote {
    pub async fn run(&self, job: CommandToRun<'_>, queue: &str, site: &Site, logs: &LogPaths, kill: Kill) -> Ending {
        let prepared = async { Ok((silence()?, self.client().await?)) };
        let (silence, client) = match prepared.await {
            Ok(prepared) => prepared,
            Err(failure) => return Ending::Failed(failure),
        };
        let options = ActivityStartOptions::with_start_to_close_timeout(queue, job.effect.to_string(), LONGEST)
            .id_reuse_policy(ActivityIdReusePolicy::RejectDuplicate)
            .id_conflict_policy(ActivityIdConflictPolicy::Fail)
            .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
            .heartbeat_timeout(silence)
            .summary(job.task.to_string())
            .build();
        let errand = errand(client, job, site, logs);
        let whole = async {
            match submit(client, Assignment::new(job, site), options, logs).await {
                Ok(()) => errand.ending().await,
                Err(ending) => ending,
            }
        };
        errand.conclude(whole, kill).await
    }

    pub async fn reattach(&self, job: CommandToRun<'_>, site: &Site, logs: &LogPaths, mut kill: Kill) -> Ending {
        let mut outage = Outage::new(logs);
        loop {
            match self.client().await {
                Ok(client) => {
                    let errand = errand(client, job, site, logs);
                    return errand.conclude(errand.ending(), kill).await;
                }
                Err(failure) => tokio::select! {
                    () = outage.wait(&failure.message) => {}
                    () = kill.requested() => return unconfirmed_kill(),
                },
            }
        }
    }

    /// The client does not retry by itself, so that each error is about one request.
    async fn client(&self) -> Result<&Client, Failure> {
        self.0.get_or_try_init(|| connect(RetryOptions::no_retries())).await
    }
}

fn silence() -> Result<Duration, Failure> {
    let Ok(text) = std::env::var(SILENCE_VARIABLE) else { return Ok(SILENCE) };
    let seconds = text.parse().ok().filter(|seconds| (3..=86_400).contains(seconds));
    let message = || format!("{SILENCE_VARIABLE} must be a whole number from 3 to 86400");
    seconds.map(Duration::from_secs).ok_or_else(|| Failure::new(FailureKind::Policy, message()))
}

async fn submit(
    client: &Client,
    work: Assignment,
    options: ActivityStartOptions,
    logs: &LogPaths,
) -> Result<(), Ending> {
    let mut outage = Outage::new(logs);
    loop {
        let reason = match client.start_activity(CommandActivities::run, work.clone(), options.clone()).await {
            Ok(_) | Err(StartActivityError::AlreadyStarted { .. }) => return Ok(()),
            Err(StartActivityError::Rpc(status)) if may_pass(&status) => {
                outage.wait(status.message()).await;
                continue;
            }
            Err(StartActivityError::Rpc(status)) => status.message().to_owned(),
            Err(error) => cause(&error),
        };
        let failure = Failure::new(FailureKind::Provider, format!("Temporal refused the command: {reason}"));
        // A request that went unanswered may have arrived.
        return Err(if outage.has_begun { Ending::Unknown(failure) } else { Ending::Failed(failure) });
    }
}

/// Whether the server may not have answered at all, or may answer otherwise later.
fn may_pass(status: &Status) -> bool {
    let too_large = status.code() == Code::ResourceExhausted && status.message().contains("larger than max");
    let refusals = [
        Code::InvalidArgument,
        Code::NotFound,
        Code::PermissionDenied,
        Code::Unauthenticated,
        Code::Unimplemented,
        Code::FailedPrecondition,
    ];
    !too_large && !refusals.contains(&status.code())
}

/// A command that Temporal may have.
struct RemoteCommand<'a, A: ActivityDefinition> {
    client: &'a Client,
    handle: ActivityHandle<Client, A>,
    job: CommandToRun<'a>,
    site: &'a Site,
    logs: &'a LogPaths,
}

fn errand<'a>(
    client: &'a Client,
    job: CommandToRun<'a>,
    site: &'a Site,
    logs: &'a LogPaths,
) -> RemoteCommand<'a, impl ActivityDefinition<Output = Ending> + use<>> {
    let handle = client.get_activity_handle(CommandActivities::run, job.effect.to_string(), None);
    RemoteCommand { client, handle, job, site, logs }
}

impl<A: ActivityDefinition<Output = Ending>> RemoteCommand<'_, A> {
    /// Waits for `whole`, or after a kill for the worker's word, and puts what came back in the logs.
    async fn conclude(&self, whole: impl Future<Output = Ending>, mut kill: Kill) -> Ending {
        let mut ending = tokio::select! {
            ending = whole => ending,
            () = kill.requested() => timeout(KILL_PATIENCE, self.kill()).await.unwrap_or_else(|_| unconfirmed_kill()),
            never = self.mention_a_long_queue() => never,
        };
        match &mut ending {
            Ending::Answered(Answer::Exited(exited)) => {
                self.take_in("stdout", &mut exited.stdout, &self.logs.stdout, &mut kill).await;
                self.take_in("stderr", &mut exited.stderr, &self.logs.stderr, &mut kill).await;
            }
            Ending::Unknown(failure) => {
                failure.stderr = failure.stderr.as_ref().map(|said| self.site.redactor().text(said));
                append(&self.logs.stderr, failure.stderr.as_deref().unwrap_or_default());
            }
            Ending::Answered(_) | Ending::Failed(_) => {}
        }
        ending
    }

    /// Makes a stream whole if it can, masks the secrets that only this machine knows, and logs it.
    async fn take_in(&self, name: &'static str, captured: &mut Captured, log: &Path, kill: &mut Kill) {
        let limit = self.job.invocation.capture_limit();
        let stream = Stream { client: self.client, effect: self.job.effect, name, captured, limit };
        let fetched = tokio::select! {
            biased;
            fetched = stream.fetch() => fetched,
            () = async { kill.requested().await; sleep(KILL_PATIENCE).await } => None,
        };
        let mut clean = self.site.redactor().stream(Vec::new());
        let _ = clean.write_all(fetched.as_deref().unwrap_or(captured.text.as_bytes())).and_then(|()| clean.flush());
        let _ = Log::at(log).write_all(&clean.sink);
        let not_text = str::from_utf8(&clean.sink).is_err().then_some(Flaw::NotUtf8);
        let earlier = captured.altered.take().filter(|flaw| fetched.is_none() || **flaw != Flaw::NotUtf8);
        captured.altered = earlier.or(clean.masked.flaw().or(not_text).map(Box::new));
        captured.text = String::from_utf8_lossy(&clean.sink).into_owned();
        captured.cut_from.take_if(|_| fetched.is_some());
        if let Some(size) = captured.cut_from {
            append(log, &format!("\nomatui: the worker sent only {} of {size} bytes\n", clean.sink.len()));
        }
    }

    async fn ending(&self) -> Ending {
        let lost = |message: String| Ending::Unknown(Failure::new(FailureKind::Lost, message));
        let mut outage = Outage::new(self.logs);
        loop {
            return match self.handle.result().await {
                Ok(ending) => ending,
                // Even a refusal: the command may be running, and the operator may yet put the credentials right.
                Err(ActivityResultError::Rpc(status)) => {
                    outage.wait(status.message()).await;
                    continue;
                }
                Err(ActivityResultError::NotFound(_)) => {
                    lost("Temporal does not know this command: it never arrived, or has been forgotten".into())
                }
                Err(ActivityResultError::Cancelled { .. }) if self.taker().await == Some(None) => {
                    Ending::Failed(Failure::new(FailureKind::Cancelled, "cancelled before a worker took it"))
                }
                Err(ActivityResultError::ActivityFailed(IncomingError::Timeout(_))) => {
                    let worker = self.taker().await.flatten().unwrap_or_else(|| "the worker".into());
                    lost(format!("lost contact with {worker}; the command may still be running there"))
                }
                Err(error) => lost(format!("Temporal has no result for it: {error}")),
            };
        }
    }

    async fn kill(&self) -> Ending {
        while let Err(ActivityInteractionError::Rpc(status)) = self.handle.cancel(Default::default()).await
            && may_pass(&status)
        {
            sleep(HEARTBEAT).await;
        }
        self.ending().await
    }

    async fn mention_a_long_queue(&self) -> Ending {
        sleep(QUEUE_PATIENCE).await;
        if self.taker().await == Some(None) {
            append(&self.logs.stderr, "omatui: waiting for a free worker to take it from its queue\n");
        }
        std::future::pending().await
    }

    /// The worker that took it, if any has. `None` if the server does not say.
    async fn taker(&self) -> Option<Option<String>> {
        let description = self.handle.describe(Default::default()).await.ok()?;
        // The client's own accessor has its test inverted, and gives the identity only when it is empty.
        Some(description.last_started_time().map(|_| description.raw_info().last_worker_identity.clone()))
    }
}

fn unconfirmed_kill() -> Ending {
    let message = "no worker confirmed the kill; the command may still be running, or waiting in its queue";
    Ending::Unknown(Failure::new(FailureKind::Lost, message))
}

/// A stretch in which the server does not answer. The task's log is told once.
struct Outage<'a> {
    logs: &'a LogPaths,
    has_begun: bool,
}

impl<'a> Outage<'a> {
    fn new(logs: &'a LogPaths) -> Self {
        Self { logs, has_begun: false }
    }

    async fn wait(&mut self, reason: &str) {
        if !std::mem::replace(&mut self.has_begun, true) {
            append(&self.logs.stderr, &format!("omatui: waiting for Temporal to answer: {reason}\n"));
        }
        sleep(HEARTBEAT).await;
    }
}

/// The result holds the same text, so a log that cannot be written loses nothing.
fn append(log: &Path, text: &str) {
    let _ = Log::at(log).write_all(text.as_bytes());
}
