//! Units of time, and intervals read from text and scaled by numbers.

use rust_decimal::Decimal;

use super::number;
use crate::format::plain_value;
use crate::value::time::{DAY, HOUR, MINUTE, MONTH, SECOND};
use crate::value::{Interval, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Months(i64),
    Micros(i64),
}

pub(crate) const WEEK: i64 = 7 * DAY;

impl Unit {
    pub const NAMES: &str = "millennium, century, decade, year, quarter, month, week, day, hour, minute, second, \
                             millisecond and microsecond";

    /// In any case, singular or plural, or as it is usually shortened.
    pub fn named(name: &[u8]) -> Option<Self> {
        let mut buffer = [0; 12];
        let lower = buffer.get_mut(..name.len())?;
        lower.copy_from_slice(name);
        lower.make_ascii_lowercase();
        Some(match &*lower {
            b"millennium" | b"millennia" => Self::Months(12_000),
            b"century" | b"centuries" => Self::Months(1200),
            b"decade" | b"decades" => Self::Months(120),
            b"year" | b"years" | b"yr" | b"yrs" | b"y" => Self::Months(12),
            b"quarter" | b"quarters" => Self::Months(3),
            b"month" | b"months" | b"mon" | b"mons" => Self::Months(1),
            b"week" | b"weeks" | b"w" => Self::Micros(WEEK),
            b"day" | b"days" | b"d" => Self::Micros(DAY),
            b"hour" | b"hours" | b"hr" | b"hrs" | b"h" => Self::Micros(HOUR),
            b"minute" | b"minutes" | b"min" | b"mins" | b"m" => Self::Micros(MINUTE),
            b"second" | b"seconds" | b"sec" | b"secs" | b"s" => Self::Micros(SECOND),
            b"millisecond" | b"milliseconds" | b"ms" => Self::Micros(1000),
            b"microsecond" | b"microseconds" | b"us" => Self::Micros(1),
            _ => return None,
        })
    }

    pub fn interval(self) -> Interval {
        match self {
            Self::Months(months) => Interval::new(months, 0),
            Self::Micros(micros) => Interval::new(0, micros),
        }
        .expect("a unit is short")
    }
}

/// Reads `1 day 2.5 hours`, `90min`, `-01:30:00` or `3 days ago`.
pub(crate) fn read(text: &[u8]) -> Option<Interval> {
    let (mut rest, mut total) = (text.trim_ascii(), None);
    while !rest.is_empty() {
        let amount = take_while(&mut rest, |byte| byte.is_ascii_digit() || b"+-.:".contains(byte));
        let part = if amount.contains(&b':') {
            clock(amount)?
        } else {
            let unit = take_while(&mut rest, u8::is_ascii_alphabetic);
            if amount.is_empty() && unit.eq_ignore_ascii_case(b"ago") && rest.is_empty() {
                return total.map(negate);
            }
            times(Unit::named(unit)?.interval(), decimal(amount)?)?
        };
        total = Some(add(total.unwrap_or_default(), part)?);
    }
    total
}

fn take_while<'a>(text: &mut &'a [u8], wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|byte| wanted(byte)).count());
    *text = rest.trim_ascii_start();
    taken
}

fn decimal(text: &[u8]) -> Option<Decimal> {
    if let Value::Decimal(decimal) = plain_value(text, Type::Decimal)? { Some(decimal) } else { None }
}

fn clock(text: &[u8]) -> Option<Interval> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let mut units = [HOUR, MINUTE, SECOND].into_iter();
    let total = unsigned.split(|&byte| byte == b':').try_fold(Interval::default(), |total, digits| {
        let count = decimal(digits).filter(Decimal::is_sign_positive)?;
        add(total, times(Unit::Micros(units.next()?).interval(), count)?)
    })?;
    Some(if unsigned.len() < text.len() { negate(total) } else { total })
}

pub(crate) fn add(a: Interval, b: Interval) -> Option<Interval> {
    Interval::new(a.months() + b.months(), a.micros() + b.micros())
}

pub(crate) fn negate(interval: Interval) -> Interval {
    Interval::new(-interval.months(), -interval.micros()).expect("the limits are symmetric")
}

pub(crate) fn times(interval: Interval, factor: Decimal) -> Option<Interval> {
    scale(interval, |part| number::multiply(part.into(), factor).ok())
}

pub(crate) fn over(interval: Interval, divisor: Decimal) -> Option<Interval> {
    scale(interval, |part| number::divide(part.into(), divisor).ok())
}

/// What is left of a month becomes days.
fn scale(interval: Interval, scaled: impl Fn(i64) -> Option<Decimal>) -> Option<Interval> {
    let months = number::to_int(scaled(interval.months())?.trunc())?;
    let length = number::to_int(scaled(interval.length())?)?;
    Interval::new(months, length.checked_sub(months.checked_mul(MONTH)?)?)
}
