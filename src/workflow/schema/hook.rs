//! What is run to tell someone how a run is doing.

use super::command::{Env, Program};
use super::form::{Data, choice, section};

section! {
    /// Each hook gets its event as JSON on standard input, at least once.
    #[derive(Default)]
    pub struct HooksSpec {
        /// A run failed or was refused, or a slot was skipped or missed.
        pub failed: Option<HookSpec>,
        /// A task newly needs a person.
        pub paused: Option<HookSpec>,
        /// A run's owner died.
        pub interrupted: Option<HookSpec>,
        pub succeeded: Option<HookSpec>,
    }

    /// A hook has `run` or `uses: http`. Its templates see `inputs`, `run` and `vars.event`. `run` alone may stand for
    /// the whole.
    #[schemars(extend("type" = ["object", "array", "string"]))]
    pub struct HookSpec {
        pub run: Option<Program>,
        pub env: Env,
        pub cwd: Option<String>,
        /// `http`. With no `json` or `body` of its own, it posts the event.
        pub uses: Option<String>,
        pub with: Data,
        /// The default is 60.
        pub timeout_seconds: Option<f64>,
    }
}

choice! {
    #[derive(PartialOrd, Ord)]
    pub enum HookName in "snake_case" {
        Failed,
        Paused,
        Interrupted,
        Succeeded,
    }
}

impl HooksSpec {
    pub fn iter(&self) -> impl Iterator<Item = (HookName, &HookSpec)> {
        let all = [
            (HookName::Failed, &self.failed),
            (HookName::Paused, &self.paused),
            (HookName::Interrupted, &self.interrupted),
            (HookName::Succeeded, &self.succeeded),
        ];
        all.into_iter().filter_map(|(name, hook)| Some((name, hook.as_ref()?)))
    }
}
