//! `omatui worker`: takes commands from one queue until it is told to stop.

use std::error::Error;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use temporalio_client::RetryOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio::signal::unix::{SignalKind, signal};

use super::activity::{CommandActivities, HEARTBEAT};
use super::connection::{cause, connect, identity};
use crate::effects::kill::KillSwitch;
use crate::run::Failure;
use crate::workflow::schema::FailureKind;

/// How long a result is offered to a server that is away, so that a restart does not lose it.
const PATIENCE: Duration = Duration::from_secs(300);

/// Runs up to `slots` commands at a time in the current folder, and blocks.
///
/// The first INT or TERM lets those that are running finish. The second kills them.
pub fn serve(queue: &str, slots: NonZeroUsize, say: Arc<dyn Fn(&str) + Send + Sync>) -> Result<(), Failure> {
    let runtime = tokio::runtime::Runtime::new().map_err(broken)?;
    runtime.block_on(async {
        let retry = RetryOptions::builder().max_interval(HEARTBEAT).max_elapsed_time(Some(PATIENCE)).max_retries(0);
        let client = connect(retry.build()).await?;
        let switch = KillSwitch::default();
        let commands = CommandActivities {
            client: client.clone(),
            workspace: std::env::current_dir().map_err(broken)?,
            kill: switch.signal(),
            say: say.clone(),
        };
        let options = WorkerOptions::new(queue)
            .register_activities(commands)
            .tuner(tuner(slots))
            .max_heartbeat_throttle_interval(HEARTBEAT);
        let temporal = Runtime::from_current_tokio(Default::default()).map_err(broken)?;
        let mut worker = Worker::new(&temporal, client, options.build()).map_err(broken)?;

        let mut interrupts = signal(SignalKind::interrupt()).map_err(broken)?;
        let mut terminations = signal(SignalKind::terminate()).map_err(broken)?;
        let mut next_signal = async || tokio::select! { _ = interrupts.recv() => {}, _ = terminations.recv() => {} };
        let stop_taking = worker.shutdown_handle();
        let obey = async {
            next_signal().await;
            say("finishing the running commands; another Ctrl-C kills them");
            stop_taking();
            next_signal().await;
            switch.trip();
            std::future::pending().await
        };
        say(&format!("worker {} takes commands from `{queue}`, {slots} at a time", identity()));
        tokio::select! {
            ended = worker.run() => ended.map_err(broken),
            never = obey => never,
        }
    })
}

/// Only activities run here, but Temporal wants a size for every kind of slot.
fn tuner(slots: NonZeroUsize) -> TunerHolder {
    let size = || FixedSizeSlotSupplier::new(slots.get());
    TunerHolder::builder()
        .activity_task_slot_supplier(size())
        .workflow_task_slot_supplier(size())
        .local_activity_task_slot_supplier(size())
        .nexus_task_slot_supplier(size())
        .build()
}

fn broken(error: impl Error) -> Failure {
    Failure::new(FailureKind::Io, format!("the worker cannot go on: {}", cause(&error)))
}
