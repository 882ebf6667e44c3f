//! Stands in for remote steps in a build without them.

use crate::{
    effects::{
        kill::Kill,
        process::{Job, LogPaths},
    },
    run::{EffectId, Ending, Failure},
    workflow::schema::FailureKind,
};

const ABSENT: &str = "this omatui was built without remote steps; install it again with `--features temporal`";

#[derive(Default)]
pub struct Remote {}

impl Remote {
    pub async fn run(&self, _: Job<'_>, _queue: &str, _: &LogPaths, _: Kill) -> Ending {
        Ending::Failed(Failure::new(FailureKind::Policy, ABSENT))
    }

    pub async fn reattach(&self, _: &EffectId, _: &LogPaths, _: Kill) -> Ending {
        Ending::Unknown(Failure::new(FailureKind::Lost, ABSENT))
    }
}
