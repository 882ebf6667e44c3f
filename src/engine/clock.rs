//! The clock that the pure core is handed.

use crate::run::Time;

pub fn now() -> Time {
    Time(jiff::Timestamp::now().as_millisecond())
}
