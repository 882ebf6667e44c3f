//! Carries a stream that a result cannot hold, because it is too long or is not text.
//!
//! Temporal has no store for large values. So the worker leaves each part as the input of an activity that nobody
//! takes, and the owner reads it from there. Like the result, the parts outlast both of them.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use temporalio_client::errors::ActivityInteractionError;
use temporalio_client::tonic::Code;
use temporalio_client::{ActivityDescribeOptions, ActivityStartOptions, Client};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::time::sleep;

use super::activity::HEARTBEAT;
use crate::run::{Captured, EffectId, Flaw};

/// In base64 this is under the 512 KiB at which the server starts to warn of a payload.
const PART_BYTES: usize = 360 << 10;
const QUEUE: &str = "omatui-output";

struct Parts;

#[activities]
impl Parts {
    #[activity(name = "omatui.output.v1")]
    async fn hold(self: Arc<Self>, _context: ActivityContext, _part: String) -> Result<(), ActivityError> {
        Ok(())
    }
}

/// One stream of one command.
pub struct Stream<'a> {
    pub client: &'a Client,
    pub effect: &'a EffectId,
    pub name: &'static str,
    /// What the result holds of it.
    pub captured: &'a Captured,
    /// The most that is wanted.
    pub limit: u64,
}

impl Stream<'_> {
    /// How many parts it has. None is needed if the result holds it, and none is sent past the limit.
    fn parts(&self) -> usize {
        match self.captured.flaw() {
            Some(Flaw::Cut(size)) if size <= self.limit => (size as usize).div_ceil(PART_BYTES),
            Some(Flaw::NotUtf8) => 1,
            _ => 0,
        }
    }

    fn id(&self, part: usize) -> String {
        format!("{}.{}.{part}", self.effect, self.name)
    }

    /// Whatever is not sent leaves the stream with its flaw, so a failure here makes no value wrong.
    pub async fn send(&self, log: &Path) -> Option<()> {
        let mut bytes = (self.parts() > 0).then(|| fs::read(log).ok())??;
        // Something in the background may have gone on printing.
        bytes.truncate(self.captured.cut_from.map_or(bytes.len(), |size| size as usize));
        for (number, part) in bytes.chunks(PART_BYTES).enumerate() {
            let options =
                ActivityStartOptions::with_schedule_to_close_timeout(QUEUE, self.id(number), Duration::from_secs(1));
            self.client.start_activity(Parts::hold, STANDARD.encode(part), options.build()).await.ok()?;
        }
        Some(())
    }

    /// All that was printed, if that was sent in parts. It waits for as long as the server is away.
    pub async fn fetch(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for number in 0..Some(self.parts()).filter(|parts| *parts > 0)? {
            let handle = self.client.get_activity_handle(Parts::hold, self.id(number), None);
            let description = loop {
                match handle.describe(ActivityDescribeOptions::builder().include_input(true).build()).await {
                    Err(ActivityInteractionError::Rpc(status)) if status.code() == Code::Unavailable => {
                        sleep(HEARTBEAT).await
                    }
                    other => break other.ok()?,
                }
            };
            STANDARD.decode_vec(description.input().await.ok()??, &mut bytes).ok()?;
        }
        Some(bytes)
    }
}
