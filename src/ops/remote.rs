//! Remote steps: being a worker, and refusing them in a build that has none.

use std::num::NonZeroUsize;
use std::sync::Arc;

use super::error::Result;
use crate::effects;
use crate::run::Refusal;
use crate::workflow::{Plan, Work};

/// Takes commands from a queue until it is told to stop.
pub fn work(queue: &str, slots: NonZeroUsize, say: impl Fn(&str) + Send + Sync + 'static) -> Result<()> {
    require_feature("`worker`")?;
    let hint = "put that right, and start the worker again";
    Ok(effects::serve(queue, slots, Arc::new(say))
        .map_err(|failure| Refusal::input("worker_failed", failure.message, hint))?)
}

/// Refuses a plan as a whole, rather than fail it halfway or leave a running remote command in doubt.
pub(super) fn check_runnable(plan: &Plan) -> Result<()> {
    let is_remote = |work: &Work| matches!(work, Work::Command(command) if command.runs_on.is_some());
    let remote = plan.tasks.iter().find(|(_, task)| is_remote(&task.work));
    remote.map_or(Ok(()), |(_, task)| require_feature(&format!("the `runsOn` of `{}`", task.id)))
}

fn require_feature(user: &str) -> Result<()> {
    if cfg!(feature = "temporal") {
        return Ok(());
    }
    let message = format!("{user} needs remote steps, and this omatui was built without them");
    Err(Refusal::input("feature_missing", message, "install it again with `--features temporal`").into())
}
