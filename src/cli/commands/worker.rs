//! `worker`: runs other machines' remote steps.

use std::num::NonZeroUsize;

use crate::{
    cli::{context::CommandContext, output::Exit},
    ops::{self, Result},
};

pub fn worker(cx: &CommandContext, queue: &str, slots: NonZeroUsize) -> Result<Exit> {
    let out = cx.out;
    ops::work(queue, slots, move |line| out.note(line))?;
    Ok(Exit::Done)
}
