//! A workflow, compiled: everything that a run needs, so that it never reads the file again.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::{
    schema::{
        ActionSpec, Agent, Compensation, Data, Gate, Policy, Provider, Recovery, Runtime, Scheduling, SubWorkflow,
        record,
    },
    task::Tasks,
    work::Tools,
};

record! {
    #[derive(Default)]
    pub struct Plan {
        pub name: String,
        pub description: Option<String>,
        /// The defaults, with what was given laid over them.
        pub inputs: Data,
        pub outputs: Option<Data>,
        /// Working memory as the run begins.
        pub memory: Data,
        pub runtime: Runtime,
        pub scheduling: Scheduling,
        pub gate: Option<Gate>,
        pub policy: Policy,
        pub compensation: Compensation,
        pub recovery: Recovery,
        pub providers: BTreeMap<String, Provider>,
        /// `instructions` holds the content of any `instructionsFile`, and `tools` is the final grant.
        pub agents: IndexMap<String, Agent>,
        /// Every tool that some agent was granted, built-in ones too.
        pub tools: Tools,
        /// These two are kept for the tasks that a patch may add.
        pub actions: BTreeMap<String, ActionSpec>,
        pub subworkflows: BTreeMap<String, SubWorkflow>,
        pub tasks: Tasks,
    }
}
