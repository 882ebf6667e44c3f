//! Stands in for remote steps in a build without them, and says how to get them.

use std::num::NonZeroUsize;
use std::sync::Arc;

use crate::effects::kill::Kill;
use crate::effects::process::{CommandToRun, LogPaths};
use crate::effects::site::Site;
use crate::run::{Ending, Failure};
use crate::workflow::schema::FailureKind;

const ABSENT: &str = "this omatui was built without remote steps; install it again with `--features temporal`";

#[derive(Default)]
pub struct Remote {}

impl Remote {
    pub async fn run(&self, _: CommandToRun<'_>, _queue: &str, _: &Site, _: &LogPaths, _: Kill) -> Ending {
        Ending::Failed(absent())
    }

    pub async fn reattach(&self, _: CommandToRun<'_>, _: &Site, _: &LogPaths, _: Kill) -> Ending {
        Ending::Unknown(Failure::new(FailureKind::Lost, ABSENT))
    }
}

pub fn serve(_queue: &str, _slots: NonZeroUsize, _say: Arc<dyn Fn(&str) + Send + Sync>) -> Result<(), Failure> {
    Err(absent())
}

fn absent() -> Failure {
    Failure::new(FailureKind::Policy, ABSENT)
}
