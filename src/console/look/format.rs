//! Numbers, durations and times, short enough for a column.

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// `340ms`, `12s`, `4m 02s`, `3h 05m`.
pub fn duration(millis: i64) -> String {
    match millis.max(0) / 1000 {
        0 => format!("{}ms", millis.max(0)),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// How long ago, in its largest unit: `now`, `14m`, `2d`.
pub fn age(millis: i64) -> String {
    match millis / 60_000 {
        ..1 => "now".to_owned(),
        minutes @ ..60 => format!("{minutes}m"),
        minutes @ ..1440 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}

/// The local time of day, or the date when it is not today.
pub fn clock(millis: i64, now: i64) -> String {
    let local = |millis| Timestamp::from_millisecond(millis).unwrap_or_default().to_zoned_datetime(TimeZone::system());
    let then = local(millis);
    then.strftime(if then.date() == local(now).date() { "%H:%M" } else { "%b %d" }).to_string()
}

/// `09:12, 14m ago`
pub fn moment(millis: i64, now: i64) -> String {
    match age(now - millis).as_str() {
        "now" => format!("{}, just now", clock(millis, now)),
        age => format!("{}, {age} ago", clock(millis, now)),
    }
}

/// `1 task`, `2 tasks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few of many names, and how many more there are.
pub fn some_of<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_shows_its_two_largest_units() {
        assert_eq!([-5, 340, 12_900, 242_000, 11_100_000].map(duration), ["0ms", "340ms", "12s", "4m 02s", "3h 05m"]);
    }
}
