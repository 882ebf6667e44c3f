//! Who holds a lock.

use std::fmt;

use super::ids::RunId;
use crate::workflow::schema::record;
record! {
    /// Who has a lock, or is next in line for it.
    #[derive(Eq)]
    pub struct LockHolder {
        pub run: RunId,
        /// `None` if it is the run's own lock.
        pub task: Option<String>,
        /// It has no owner, so it will not let go by itself.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub is_stalled: bool,
    }
}

impl fmt::Display for LockHolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.task.iter().try_for_each(|task| write!(f, "{task} of "))?;
        write!(f, "run {}{}", self.run, if self.is_stalled { ", which has stopped and needs a person," } else { "" })
    }
}
