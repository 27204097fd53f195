//! Arithmetic on dates and timestamps. It is done in UTC, where every day has 24 hours.

use jiff::Span;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::interval::{Unit, WEEK};
use super::number;
use crate::format::in_zone;
use crate::plan::expr::Fault;
use crate::value::time::{DAY, SECOND};
use crate::value::{Interval, Timestamp};

/// Weeks and buckets of days count from Monday 3 January 2000, and buckets of months from that January.
const MONDAY: i64 = 10_959 * DAY;
const JANUARY: i64 = 2000 * 12;

fn in_range<T>(time: Option<T>) -> Result<T, Fault> {
    time.ok_or_else(|| Fault::new("overflow: a year must be from 0 to 9999"))
}

pub(crate) fn short(interval: Option<Interval>) -> Result<Interval, Fault> {
    interval.ok_or_else(|| Fault::new("overflow: an interval must be under 100,000 years"))
}

pub(crate) fn at(micros: Option<i64>) -> Result<Timestamp, Fault> {
    in_range(micros.and_then(Timestamp::from_micros))
}

pub(crate) fn at_second(seconds: f64) -> Result<Timestamp, Fault> {
    at(number::whole((seconds * SECOND as f64).round_ties_even()))
}

pub(crate) fn midnight(date: Date) -> Result<Timestamp, Fault> {
    in_range(Timestamp::midnight(date))
}

/// A whole year counts as 365.25 days, and each further month as 30.
pub(crate) fn seconds(interval: Interval) -> f64 {
    (interval.length() + interval.months() / 12 * (21 * DAY / 4)) as f64 / SECOND as f64
}

pub(crate) fn days_after(date: Date, days: i64) -> Result<Date, Fault> {
    let later = Span::new().try_days(days).and_then(|span| date.checked_add(span));
    in_range(later.ok().filter(|date| date.year() >= 0))
}

pub(crate) fn date(year: i64, month: i64, day: i64) -> Result<Date, Fault> {
    let date = || Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok();
    let date = date().filter(|_| year >= 0);
    date.ok_or_else(|| Fault::new(format!("there is no date {year}-{month}-{day}")))
}

/// The months are added first, and stop at the end of a shorter month.
pub(crate) fn after(time: Timestamp, interval: Interval) -> Result<Timestamp, Fault> {
    let moved = match interval.months() {
        0 => time,
        months => {
            let later = Span::new().try_months(months).and_then(|span| time.civil().checked_add(span));
            in_range(later.ok().and_then(Timestamp::from_civil))?
        }
    };
    at(moved.micros().checked_add(interval.micros()))
}

fn months_of(time: Timestamp) -> i64 {
    let date = time.civil().date();
    i64::from(date.year()) * 12 + i64::from(date.month()) - 1
}

fn start_of_month(months: i64) -> Result<Timestamp, Fault> {
    let (year, month) = (i16::try_from(months.div_euclid(12)), months.rem_euclid(12) as i8 + 1);
    in_range(year.ok().and_then(|year| Timestamp::midnight(Date::new(year, month, 1).ok()?)))
}

pub(crate) fn truncate(unit: Unit, time: Timestamp) -> Result<Timestamp, Fault> {
    match unit {
        Unit::Months(months) => start_of_month(months_of(time) / months * months),
        Unit::Micros(micros) => at(Some(time.micros() - (time.micros() - MONDAY).rem_euclid(micros))),
    }
}

/// How many starts of a unit lie after `from` and up to `to`. Weeks are whole runs of seven days.
pub(crate) fn difference(unit: Unit, from: Timestamp, to: Timestamp) -> i64 {
    match unit {
        Unit::Months(months) => months_of(to) / months - months_of(from) / months,
        Unit::Micros(WEEK) => difference(Unit::Micros(DAY), from, to) / 7,
        Unit::Micros(micros) => to.micros().div_euclid(micros) - from.micros().div_euclid(micros),
    }
}

pub(crate) fn bucket(width: Interval, time: Timestamp, from: Option<Timestamp>) -> Result<Timestamp, Fault> {
    match (width.months(), width.micros()) {
        (0, micros @ 1..) => {
            let since = time.micros() - from.map_or(MONDAY, Timestamp::micros);
            at(Some(time.micros() - since.rem_euclid(micros)))
        }
        (months @ 1.., 0) => {
            let since = months_of(time) - from.map_or(JANUARY, months_of);
            start_of_month(months_of(time) - since.rem_euclid(months))
        }
        _ => Err(Fault::new("a bucket's width must be above zero, and either whole months or none")),
    }
}

/// What clocks in `zone` show at `time`.
pub(crate) fn to_local(time: Timestamp, zone: &TimeZone) -> Result<Timestamp, Fault> {
    // jiff's instants end a day before its dates do.
    let instant = jiff::Timestamp::from_microsecond(time.micros()).unwrap_or(jiff::Timestamp::MAX);
    at(Some(time.micros() + i64::from(zone.to_offset(instant).seconds()) * SECOND))
}

/// When clocks in `zone` show `time`: the later reading, if they do so twice or skip it.
pub(crate) fn from_local(time: Timestamp, zone: &TimeZone) -> Result<Timestamp, Fault> {
    in_range(in_zone(time.civil(), zone))
}
