//! Arithmetic on dates and timestamps. It is done in UTC, where every day has 24 hours.

use jiff::Span;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::interval::{Unit, WEEK, negate};
use super::number;
use crate::format::{in_zone, plain_value};
use crate::plan::expr::Fault;
use crate::value::time::{DAY, MINUTE, SECOND};
use crate::value::{Interval, Timestamp, Type, Value};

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

/// As in Hive, the last day of a month stays the last.
pub(crate) fn months_after(date: Date, months: i64) -> Result<Date, Fault> {
    let later = after(midnight(date)?, short(Interval::new(months, 0))?)?.civil().date();
    Ok(if date == date.last_of_month() { later.last_of_month() } else { later })
}

pub(crate) fn read(text: &[u8]) -> Option<Timestamp> {
    if let Value::Timestamp(time) = plain_value(text, Type::Timestamp)? { Some(time) } else { None }
}

/// The ISO week as 202401.
pub(crate) fn year_and_week(time: Timestamp) -> i64 {
    let week = time.civil().iso_week_date();
    i64::from(week.year()) * 100 + i64::from(week.week())
}

pub(crate) fn unix_seconds(time: Timestamp) -> i64 {
    time.micros().div_euclid(SECOND)
}

pub(crate) fn date(year: i64, month: i64, day: i64) -> Result<Date, Fault> {
    let date = || Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok();
    let date = date().filter(|_| year >= 0);
    date.ok_or_else(|| Fault::new(format!("there is no date {year}-{month}-{day}")))
}

/// A leap second and `24:00:00` run over into what follows.
pub(crate) fn timestamp(date: Date, hour: i64, minute: i64, seconds: f64) -> Result<Timestamp, Fault> {
    let is_midnight = (hour, minute, seconds) == (24, 0, 0.0);
    let is_in_day = (0..24).contains(&hour) && (0..60).contains(&minute) && (0.0..61.0).contains(&seconds);
    if !(is_midnight || is_in_day) {
        return Err(Fault::new(format!("there is no time {hour}:{minute:02}:{seconds:02}")));
    }
    let micros = (hour * 60 + minute) * MINUTE + (seconds * SECOND as f64).round() as i64;
    at(Some(midnight(date)?.micros() + micros))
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

/// How many whole units lie between two times. A month that ends at the last day of a shorter one is whole.
pub(crate) fn whole_units(unit: Unit, from: Timestamp, to: Timestamp) -> Result<i64, Fault> {
    match unit {
        Unit::Micros(micros) => Ok((to.micros() - from.micros()) / micros),
        Unit::Months(_) if from > to => whole_units(unit, to, from).map(|count| -count),
        Unit::Months(unit) => {
            let months = months_of(to) - months_of(from);
            let is_short = after(from, short(Interval::new(months, 0))?)? > to;
            Ok((months - i64::from(is_short)) / unit)
        }
    }
}

/// `to - from`, part by part. Days that are lacking are borrowed from the month of the earlier time.
pub(crate) fn age(to: Timestamp, from: Timestamp) -> Result<Interval, Fault> {
    if from > to {
        return age(from, to).map(negate);
    }
    let within_month = |time: Timestamp| i64::from(time.civil().day()) * DAY + time.micros().rem_euclid(DAY);
    let (months, micros) = (months_of(to) - months_of(from), within_month(to) - within_month(from));
    let borrowed = i64::from(micros < 0);
    short(Interval::new(months - borrowed, micros + borrowed * i64::from(from.civil().days_in_month()) * DAY))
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
