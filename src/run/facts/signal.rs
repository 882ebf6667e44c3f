//! Word from outside that a run may be waiting for.

use super::ids::{Signed, Time};
use crate::workflow::schema::{Data, record};

record! {
    pub struct Signal {
        pub name: String,
        /// The output of the wait that takes it.
        pub values: Data,
        pub signed: Signed,
        pub at: Time,
    }
}
