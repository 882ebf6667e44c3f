//! What every command works with.

use super::output::Output;
use crate::{
    ops::{Result, Store},
    run::RunState,
};

pub struct Context {
    pub store: Store,
    pub out: Output,
}

impl Context {
    /// A run as the operator named it.
    pub fn run(&self, name: &str) -> Result<RunState> {
        self.store.load(&self.store.find_run(name)?)
    }
}
