//! What every command works with.

use super::output::Reporter;
use crate::{
    ops::{Result, Store},
    run::RunState,
};

pub struct CommandContext {
    pub store: Store,
    pub out: Reporter,
}

impl CommandContext {
    /// A run as the operator named it.
    pub fn run(&self, name: &str) -> Result<RunState> {
        self.store.load(&self.store.find_run(name)?)
    }
}
