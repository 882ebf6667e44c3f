//! Finds runs across the whole ledger, by what a person remembers of them.

use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp, ToSpan};

use super::error::Result;
use super::store::Store;
use crate::ledger::{Criterion, Query, Summary};
use crate::run::{Refusal, RunId, RunStatus, Time};
use crate::workflow::calendar;

/// No more words than this count, which keeps a pasted page from making a query that SQLite refuses.
const MOST_WORDS: usize = 40;

impl Store {
    /// Up to `limit` runs, newest first.
    pub fn search(&self, query: &Query, limit: usize) -> Result<Vec<Summary>> {
        let Some(ledger) = self.ledger_if_any()?.filter(|_| !query.0.is_empty()) else { return self.runs(limit) };
        let interrupted = self.open_runs(0)?.into_iter().filter(|run| run.status == RunStatus::Interrupted);
        self.as_seen(ledger.search(query, &Vec::from_iter(interrupted.map(|run| run.id)), limit)?)
    }

    /// The run to compare this one with, if no other is named.
    pub fn last_success(&self, run: &RunId) -> Result<RunId> {
        let none = || {
            let message = format!("no other run of the workflow of run {run} has succeeded");
            Refusal::input("no_success", message, "name or mark the run to compare it with").into()
        };
        self.ledger()?.last_success(run)?.ok_or_else(none)
    }
}

/// The times from an age, such as `3d`, or from a day or a time on.
pub fn since(text: &str, now: Time) -> Result<Range<Time>> {
    let (zone, lower) = (TimeZone::system(), text.trim().to_lowercase());
    let words = Vec::from_iter(lower.split_whitespace());
    let named = period(&words, now, &zone).filter(|(_, length)| *length == words.len()).map(|(times, _)| times.start);
    let start = named.or_else(|| calendar::moment(text, &zone).ok().map(Time::from)).ok_or_else(|| {
        let message = format!("`{text}` is neither an age nor a date");
        Refusal::input("invalid_time", message, "write one such as 12h, 3d, yesterday or 2026-03-29")
    })?;
    Ok(start..Time(i64::MAX))
}

/// Every word must fit. One that could be a state or a date fits as that, and as text too.
pub fn query_of(text: &str, now: Time) -> Query {
    query_in(text, now, &TimeZone::system())
}

fn query_in(text: &str, now: Time, zone: &TimeZone) -> Query {
    let (text, mut clauses) = (text.to_lowercase(), Vec::new());
    for (place, part) in text.split('"').enumerate().filter(|(_, part)| !part.trim().is_empty()) {
        let is_quoted = place % 2 == 1;
        let words = if is_quoted { vec![part] } else { Vec::from_iter(part.split_whitespace()) };
        let mut rest = &words[..];
        while let [word, ..] = rest {
            let period = period(rest, now, zone).filter(|_| !is_quoted);
            let state = serde_json::from_value((*word).into()).ok().filter(|_| !is_quoted).map(Criterion::State);
            let (taken, after) = rest.split_at(period.as_ref().map_or(1, |(_, length)| *length));
            let period = period.map(|(times, _)| Criterion::Started(times));
            clauses.push(state.into_iter().chain(period).chain([Criterion::Text(taken.join(" "))]).collect());
            rest = after;
        }
    }
    clauses.truncate(MOST_WORDS);
    Query(clauses)
}

/// The stretch of time that the first of these words name, and how many of them do.
fn period(words: &[&str], now: Time, zone: &TimeZone) -> Option<(Range<Time>, usize)> {
    let today = Timestamp::from(now).to_zoned_datetime(zone.clone()).date();
    let days_back = || today.series((-1).day());
    let is_named = |day: Date, format: &str, word: &str| {
        word.len() >= 3 && day.strftime(format).to_string().to_lowercase().starts_with(word)
    };
    let weekday = |word: &str, skipped| days_back().skip(skipped).take(7).find(|day| is_named(*day, "%A", word));
    let of_month = |month: &str, day: &str| {
        let day: i8 = day.parse().ok()?;
        days_back().take(366).find(|it| it.day() == day && is_named(*it, "%B", month))
    };
    let (first, span, length) = match *words {
        ["last", word, ..] if let Some(day) = weekday(word, 1) => (day, 1.day(), 2),
        [one, other, ..] if let Some(day) = of_month(one, other).or_else(|| of_month(other, one)) => (day, 1.day(), 2),
        ["today", ..] => (today, 1.day(), 1),
        ["yesterday", ..] => (days_back().nth(1)?, 1.day(), 1),
        [word, ..] if let Some(day) = weekday(word, 0) => (day, 1.day(), 1),
        [word, ..] if let (10, Ok(day)) = (word.len(), word.parse()) => (day, 1.day(), 1),
        [word, ..] if let Ok(month) = format!("{word}-01").parse() => (month, 1.month(), 1),
        [word, ..] => {
            let age = word.parse::<Span>().ok().filter(|_| !word.contains(':'))?;
            let millis = age.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_millis();
            return Some((Time(now.0.saturating_sub(millis.try_into().ok()?))..Time(i64::MAX), 1));
        }
        [] => return None,
    };
    let midnight = |day: Date| zone.to_timestamp(day.into()).ok().map(Time::from);
    Some((midnight(first)?..midnight(first.checked_add(span).ok()?)?, length))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(text: &str) -> Time {
        text.parse::<Timestamp>().unwrap().into()
    }

    /// It is a Tuesday in Berlin, and still Monday in UTC.
    fn query(text: &str) -> Vec<Vec<Criterion>> {
        query_in(text, time("2026-03-30T23:00:00Z"), &TimeZone::get("Europe/Berlin").unwrap()).0
    }

    #[test]
    fn days_are_those_of_the_persons_zone() {
        let days = [
            ("Today", "2026-03-30T22:00:00Z", "2026-03-31T22:00:00Z"),
            ("tue", "2026-03-30T22:00:00Z", "2026-03-31T22:00:00Z"),
            ("last Tuesday", "2026-03-23T23:00:00Z", "2026-03-24T23:00:00Z"),
            ("sunday", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"),
            ("22 dec", "2025-12-21T23:00:00Z", "2025-12-22T23:00:00Z"),
            ("March 05", "2026-03-04T23:00:00Z", "2026-03-05T23:00:00Z"),
            ("2026-01-15", "2026-01-14T23:00:00Z", "2026-01-15T23:00:00Z"),
            ("2026-02", "2026-01-31T23:00:00Z", "2026-02-28T23:00:00Z"),
        ];
        for (text, start, end) in days {
            assert_eq!(
                query(text),
                [[Criterion::Started(time(start)..time(end)), Criterion::Text(text.to_lowercase())]]
            );
        }
    }

    #[test]
    fn other_words_are_text_and_quotes_keep_them_together() {
        let text = |text: &str| vec![Criterion::Text(text.to_owned())];
        assert_eq!(
            query("region=EU 503 \"failed today\" it's"),
            ["region=eu", "503", "failed today", "it's"].map(text)
        );
        assert_eq!(query("failed")[0][0], Criterion::State(RunStatus::Failed));
    }
}
