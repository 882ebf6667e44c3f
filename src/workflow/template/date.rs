//! The `date` filter.

use jiff::Span;
use jiff::fmt::strtime;
use minijinja::value::{Kwargs, Rest, ValueOrKwargs, from_args};
use minijinja::{Error, State};

use super::jinja::invalid;
use crate::workflow::calendar;

/// The name under which the filter finds the run's zone.
pub const ZONE: &str = "\0zone";

/// `date(format, zone, days)`. Days are the calendar's, so one of them may have 23 or 25 hours.
pub fn date(state: &State<'_, '_>, time: &str, arguments: Rest<ValueOrKwargs>) -> Result<String, Error> {
    let arguments = arguments.into_values();
    let (format, zone, days, named): (Option<&str>, Option<&str>, Option<i64>, Kwargs) = from_args(&arguments)?;
    let format = named.get::<Option<&str>>("format")?.or(format).unwrap_or("%Y-%m-%d");
    let zone = named.get::<Option<&str>>("zone")?.or(named.get("timezone")?).or(zone);
    let days = named.get::<Option<i64>>("days")?.or(days).unwrap_or(0);
    named.assert_all_used()?;
    let of_run = state.lookup(ZONE);
    let zone = calendar::zone(zone.or_else(|| of_run.as_ref()?.as_str())).map_err(|it| invalid(it.to_string()))?;
    let time = calendar::moment(time, &zone).map_err(|it| invalid(it.to_string()))?.to_zoned_datetime(zone);
    let moved = Span::new().try_days(days).and_then(|days| time.checked_add(days));
    moved.and_then(|time| strtime::format(format, &time)).map_err(|error| invalid(error.to_string()))
}
