//! The one schema: what a workflow file may say. Doc comments here become the JSON Schema's descriptions.

mod action;
mod agent;
mod command;
mod file;
mod form;
mod hook;
mod input;
mod long_term;
mod policy;
mod recovery;
mod runtime;
mod schedule;
mod steps;
mod task;
mod tool;

pub use action::{A2aPeer, ActionKind, ActionSpec};
pub use agent::{
    Agent, AgentDefaults, AgentLimits, Backend, BackendKind, Context, ContextStrategy, Dissent, LoopDetection,
    MemoryScope, OnLoop, Payload, Permission, PromptInput, Provider, ProviderKind, Reasoning, Requires,
    Route as ModelRoute, ToolPreset, Verify, VerifyMode,
};
pub use command::{Env, EnvFile, EnvValue, Program, Safety, Secret};
pub use file::{SubWorkflow, WorkflowSpec, json_schema};
pub use form::Data;
pub(crate) use form::{choice, record};
pub use hook::{HookName, HookSpec, HooksSpec};
pub use input::{InputSpec, InputType};
pub use long_term::{EmbeddingProvider, LongTerm, MemoryVerb};
pub use policy::{ApprovalMode, Asking, Network, NonInteractive, Policy};
pub use recovery::{
    Diagnosis, FailureKind, OutcomeKind, Patch, PatchApproval, Recovery, RecoveryAction, Replanner, Retarget,
};
pub use runtime::{Budgets, Compensation, Gate, OnRunFailure, Price, Runtime, Scheduling, Strategy};
pub use schedule::{CatchUp, Overlap, Schedule};
pub use steps::{AskWith, HttpWith, WaitWith};
pub use task::{
    Checkpoint, Condition, Foreach, Loop, Matrix, OnFailure, OutputFormat, Priority, Read, Reconciler, Retry, Router,
    TaskSpec, Trigger, UndoSpec,
};
pub use tool::{McpServer, Risk, ToolKindSpec, ToolSpec};
