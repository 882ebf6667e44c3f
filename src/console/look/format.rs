//! Times, short enough for a column.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

/// How long ago, in its largest unit: `now`, `14m`, `2d`.
pub fn age(millis: i64) -> String {
    match millis / 60_000 {
        ..1 => "now".to_owned(),
        minutes @ ..60 => format!("{minutes}m"),
        minutes @ ..1440 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}

/// The local time of day with its zone, or the date when it is not today.
pub fn clock(millis: i64, now: i64) -> String {
    local(millis).strftime(if is_today(millis, now) { "%H:%M %Z" } else { "%b %d" }).to_string()
}

/// `02:30` today, and otherwise `Dec 30`.
pub fn day_or_time(millis: i64, now: i64) -> String {
    local(millis).strftime(if is_today(millis, now) { "%H:%M" } else { "%b %d" }).to_string()
}

/// `02:30` within a day of now, and otherwise `Dec 30`.
pub fn slot(millis: i64, now: i64) -> String {
    local(millis).strftime(if millis.abs_diff(now) < 86_400_000 { "%H:%M" } else { "%b %d" }).to_string()
}

/// `09:12 CET, 14m ago`
pub fn moment(millis: i64, now: i64) -> String {
    match age(now - millis).as_str() {
        "now" => format!("{}, just now", clock(millis, now)),
        age => format!("{}, {age} ago", clock(millis, now)),
    }
}

fn is_today(millis: i64, now: i64) -> bool {
    local(millis).date() == local(now).date()
}

fn local(millis: i64) -> ZonedDateTime {
    Timestamp::from_millisecond(millis).unwrap_or_default().to_zoned_datetime(TimeZone::system())
}
