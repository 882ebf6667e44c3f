//! When a scheduler starts a workflow.

use super::form::{Data, choice, section};

section! {
    /// `omatui scheduler` starts a run for each slot. `cron` alone may stand for the whole.
    #[schemars(extend("type" = ["object", "string"]))]
    pub struct Schedule {
        /// Five fields, or six with seconds first.
        pub cron: String,
        /// Such as Europe/Berlin. The default is the machine's.
        pub timezone: Option<String>,
        #[serde(default)]
        pub overlap: Overlap,
        #[serde(default)]
        pub catch_up: CatchUp,
        /// How late a slot may be before `catchUp` decides about it. The default is 300.
        pub grace_seconds: Option<u32>,
        /// The values of inputs for these runs.
        pub inputs: Data,
    }
}

choice! {
    /// What becomes of a slot while the run of an earlier one is unfinished.
    #[derive(Default)]
    pub enum Overlap in "snake_case" {
        #[default]
        Skip,
        Queue,
    }

    /// Which of the slots that are late are still run.
    #[derive(Default)]
    pub enum CatchUp in "snake_case" {
        #[default]
        Latest,
        None,
        All,
    }
}
