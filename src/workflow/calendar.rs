//! Zones, times as people type them, and the slots of a schedule.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::problem::{Problem, nearest};
use crate::workflow::schema::Schedule;

/// `None` is the machine's zone.
pub fn zone(name: Option<&str>) -> Result<TimeZone, Problem> {
    let Some(name) = name else { return Ok(TimeZone::system()) };
    TimeZone::get(name).map_err(|_| {
        let known = Vec::from_iter(jiff::tz::db().available().map(|it| it.to_string()));
        let is_its_city = |known: &&str| known.rsplit('/').next().is_some_and(|city| city.eq_ignore_ascii_case(name));
        let names = || known.iter().map(String::as_str);
        let near = names().find(is_its_city).or_else(|| nearest(name, names()));
        let hint =
            near.map_or("write one such as Europe/Berlin or UTC".to_owned(), |it| format!("did you mean `{it}`?"));
        Problem::invalid(format!("there is no time zone `{name}`"), hint)
    })
}

/// A time with an offset, or else a date or a time on the clocks of `zone`.
pub fn moment(text: &str, zone: &TimeZone) -> Result<Timestamp, Problem> {
    let text = text.trim();
    text.parse().or_else(|_| zone.to_timestamp(text.parse::<DateTime>()?)).map_err(|_| {
        Problem::invalid(
            format!("`{text}` is not a time"),
            "write one such as 2026-03-29T02:30 or 2026-03-29T01:30:00Z",
        )
    })
}

/// The slots of a schedule.
pub struct Timetable {
    cron: Cron,
    pub zone: TimeZone,
}

impl Timetable {
    pub fn of(schedule: &Schedule) -> Result<Self, Problem> {
        let parser = CronParser::builder().seconds(Seconds::Optional).year(Year::Disallowed);
        let hint =
            "write minute, hour, day, month and weekday, as in `30 2 * * *`; a sixth field goes first, for seconds";
        let wrong = |why: &dyn std::fmt::Display| {
            Problem::invalid(format!("`{}` is not a cron line: {why}", schedule.cron), hint)
        };
        let cron =
            parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(&schedule.cron).map_err(|it| wrong(&it))?;
        let timetable = Self { cron, zone: zone(schedule.timezone.as_deref())? };
        let has_slots = timetable.after(Timestamp::UNIX_EPOCH).next().is_some();
        if has_slots { Ok(timetable) } else { Err(wrong(&"no day has such a time")) }
    }

    /// Its slots that are later than `time`, in order.
    pub fn after(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> + use<> {
        let second = Timestamp::from_second(time.as_second()).unwrap_or(time);
        self.cron.iter_after(second.to_zoned_datetime(self.zone.clone())).map(|slot| slot.timestamp())
    }

    /// The same, with `time` itself if that is one. The search begins earlier, so that it crosses any gap in the
    /// clocks as a scheduler does.
    pub fn from(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> + use<> {
        let earlier = time.checked_sub(jiff::SignedDuration::from_hours(3)).unwrap_or(time);
        self.after(earlier).skip_while(move |slot| *slot < time)
    }
}
