//! Reads dates and timestamps, year first or by a strftime pattern.

use jiff::ToSpan;
use jiff::civil::{Date, DateTime, ISOWeekDate, Time, Weekday};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::suggest;
use crate::value::Timestamp;
use crate::value::time::SECOND;

/// Reads `20150102`, or `2015-1-2` with `-`, `/` or `.`.
#[inline]
pub(super) fn year_first_date(text: &[u8]) -> Option<Date> {
    let (year, rest) = text.split_at_checked(4)?;
    let (month, day) = match rest {
        [b'-', _, _, b'-', _, _] => (&rest[1..3], &rest[4..]),
        [mark @ (b'-' | b'/' | b'.'), rest @ ..] => {
            let at = rest.iter().position(|byte| byte == mark)?;
            (&rest[..at], &rest[at + 1..])
        }
        [_, _, _, _] => rest.split_at(2),
        _ => return None,
    };
    Date::new(number(year, 4)?, number(month, 2)? as i8, number(day, 2)? as i8).ok()
}

#[inline(always)]
fn number(digits: &[u8], most: usize) -> Option<i16> {
    let is_number = (1..=most).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
    is_number.then(|| digits.iter().fold(0, |number, digit| number * 10 + i16::from(digit - b'0')))
}

/// Reads a date, and after a `T` or a space perhaps a time of day and an offset.
pub(super) fn iso_timestamp(text: &[u8], zone: &TimeZone) -> Option<Timestamp> {
    let Some(gap) = text.iter().position(|byte| matches!(byte, b'T' | b't' | b' ')) else {
        return in_zone(year_first_date(text)?.into(), zone);
    };
    let mut rest = &text[gap + 1..];
    let time = DateTime::from_parts(year_first_date(&text[..gap])?, take_time(&mut rest)?);
    match rest.trim_ascii_start() {
        [] => in_zone(time, zone),
        offset => at_offset(time, utc_offset(offset)?),
    }
}

/// Takes `9:05`, `09:05:30.25` or `090530` off the front.
fn take_time(text: &mut &[u8]) -> Option<Time> {
    let mut clock = text.split_off(..text.iter().take_while(|byte| matches!(byte, b'0'..=b':')).count())?;
    let hour = clock.split_off(..if clock.get(1) == Some(&b':') { 1 } else { 2 })?;
    let (minute, second) = match clock {
        [b':', _, _, b':', _, _] => (&clock[1..3], Some(&clock[4..])),
        [b':', _, _] => (&clock[1..], None),
        [_, _, _, _] if !clock.contains(&b':') => (&clock[..2], Some(&clock[2..])),
        [_, _] => (clock, None),
        _ => return None,
    };
    let mut nanos = 0;
    if let ([b'.' | b',', rest @ ..], Some(_)) = (*text, second) {
        let digits;
        (digits, *text) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        digits.first()?;
        nanos = (0..9).fold(0, |nanos, at| nanos * 10 + digits.get(at).map_or(0, |it| i32::from(it - b'0')));
    }
    let second = second.map_or(Some(0), |second| number(second, 2))?;
    Time::new(number(hour, 2)? as i8, number(minute, 2)? as i8, second as i8, nanos).ok()
}

/// Reads `Z`, `UTC`, `+01`, `-0530` or `+05:30`.
fn utc_offset(text: &[u8]) -> Option<Offset> {
    let (sign, hours, minutes) = match text {
        b"Z" | b"z" | b"UTC" | b"GMT" => return Some(Offset::UTC),
        [sign, _, _] => (sign, &text[1..], &b"0"[..]),
        [sign, _, _, _, _] | [sign, _, _, b':', _, _] => (sign, &text[1..3], &text[text.len() - 2..]),
        _ => return None,
    };
    let (hours, minutes) =
        (number(hours, 2).filter(|it| *it < 24)?, number(minutes, 2).filter(|it| *it < 60)?);
    let seconds = i32::from(hours * 60 + minutes) * 60;
    match sign {
        b'+' => Offset::from_seconds(seconds).ok(),
        b'-' => Offset::from_seconds(-seconds).ok(),
        _ => None,
    }
}

fn at_offset(time: DateTime, offset: Offset) -> Option<Timestamp> {
    Timestamp::from_micros(Timestamp::from_civil(time)?.micros() - i64::from(offset.seconds()) * SECOND)
}

/// The instant at which the zone's clocks show `time`. Where a change of clocks leaves two, the later.
pub(crate) fn in_zone(time: DateTime, zone: &TimeZone) -> Option<Timestamp> {
    match zone.to_ambiguous_timestamp(time).offset() {
        AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { after: offset, .. } => at_offset(time, offset),
    }
}

/// A zone by its IANA name, or a fixed offset.
pub(crate) fn time_zone(name: &str) -> Result<TimeZone, String> {
    if let Some(offset) = utc_offset(name.as_bytes()) {
        return Ok(TimeZone::fixed(offset));
    }
    TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        let known: Vec<_> = jiff::tz::db().available().map(|it| it.to_string()).collect();
        let city = format!("/{}", name.replace(' ', "_").to_lowercase());
        let by_city = known.iter().map(String::as_str).find(|it| it.to_lowercase().ends_with(&city));
        match by_city.or_else(|| suggest::nearest(name, known.iter().map(String::as_str))) {
            Some(meant) => format!("unknown time zone {name:?}; did you mean {meant:?}?"),
            None => format!("unknown time zone {name:?}; write one as \"Europe/Oslo\" or \"+05:30\""),
        }
    })
}

/// What `text` says by a pattern, in which `%z` takes an offset in any of ISO 8601's forms.
pub(crate) fn patterned_parts(text: &[u8], pattern: &str) -> Option<BrokenDownTime> {
    let Some((before, after)) = around_offset(pattern) else { return strtime::parse(pattern, text).ok() };
    let (mut parts, start) = BrokenDownTime::parse_prefix(before, text).ok()?;
    let mut rest = &text[start..];
    let offset = take_offset(&mut rest)?;
    if !after.is_empty() || !rest.is_empty() {
        parts = strtime::parse([before, after].join("|"), [&text[..start], rest].join(&b'|')).ok()?;
    }
    parts.set_offset(Some(offset));
    Some(parts)
}

/// The parts of a pattern before and after its `%z` or `%:z`.
fn around_offset(pattern: &str) -> Option<(&str, &str)> {
    let mut rest = pattern;
    loop {
        let (_, code) = rest.split_once('%')?;
        match code.trim_start_matches(':').strip_prefix('z') {
            Some(after) => return Some((&pattern[..pattern.len() - code.len() - 1], after)),
            None => rest = code.strip_prefix('%').unwrap_or(code),
        }
    }
}

/// Takes what [`utc_offset`] reads, and any seconds, off the front.
fn take_offset(text: &mut &[u8]) -> Option<Offset> {
    let (len, offset) =
        [6, 5, 3, 1].into_iter().find_map(|len| Some((len, utc_offset(text.get(..len)?)?)))?;
    let sign = if text.split_off(..len)?[0] == b'-' { -1 } else { 1 };
    let (seconds, rest) = match (len, *text) {
        (6, [b':', digits @ ..]) | (5, digits) => digits.split_at_checked(2).unwrap_or_default(),
        _ => return Some(offset),
    };
    let Some(seconds) = number(seconds, 2).filter(|it| *it < 60) else { return Some(offset) };
    *text = rest;
    Offset::from_seconds(offset.seconds() + sign * i32::from(seconds)).ok()
}

/// The day that a week and its year name, which without a weekday is the first of that week.
pub(crate) fn day_of_week_parts(parts: &BrokenDownTime) -> Option<Date> {
    let (week, first) = match (parts.iso_week(), parts.sunday_based_week(), parts.monday_based_week()) {
        (Some(week), ..) => {
            let weekday = parts.weekday().unwrap_or(Weekday::Monday);
            return ISOWeekDate::new(parts.iso_week_year()?, week, weekday).ok().map(ISOWeekDate::date);
        }
        (_, Some(week), _) => (week, Weekday::Sunday),
        (.., week) => (week?, Weekday::Monday),
    };
    let first_week = Date::new(parts.year()?, 1, 1).ok()?.nth_weekday_of_month(1, first).ok()?;
    let days = 7 * (i32::from(week) - 1) + i32::from(parts.weekday().unwrap_or(first).since(first));
    first_week.checked_add(days.days()).ok()
}

fn whole_date(parts: &BrokenDownTime) -> Option<Date> {
    let by_week = || day_of_week_parts(parts).filter(|_| parts.day().is_none());
    // `%Y` would take the `15` of `01.02.15` for a year of the first century.
    parts.to_date().ok().or_else(by_week).filter(|date| date.year() >= 100)
}

pub(super) fn patterned_date(text: &[u8], pattern: &str) -> Option<Date> {
    whole_date(&patterned_parts(text, pattern)?)
}

/// `zone` is that of a time without an offset or a zone of its own.
pub(crate) fn patterned_timestamp(text: &[u8], pattern: &str, zone: &TimeZone) -> Option<Timestamp> {
    let parts = patterned_parts(text, pattern)?;
    if let Some(instant) = parts.timestamp() {
        let fraction = i64::from(parts.subsec_nanosecond().unwrap_or(0) / 1000);
        let sign = if text.starts_with(b"-") { -1 } else { 1 };
        return Timestamp::from_micros(instant.as_second() * SECOND + sign * fraction);
    }
    let time = whole_date(&parts)?.to_datetime(parts.to_time().ok()?);
    match (parts.offset(), parts.iana_time_zone()) {
        (Some(offset), _) => at_offset(time, offset),
        (None, Some(name)) => in_zone(time, &TimeZone::get(name).ok()?),
        (None, None) => in_zone(time, zone),
    }
}

/// An afternoon whose parts all differ, and its text in a pattern.
fn example(pattern: &str) -> Result<(DateTime, String), String> {
    if pattern.replace("%%", "").contains("%Z") {
        let cure = "write the name itself in the pattern, or %z for an offset such as +0100";
        return Err(format!("%Z cannot be read, since a name such as CST stands for several zones; {cure}"));
    }
    let moment = jiff::ZonedDateTime::new(jiff::Timestamp::constant(1_448_287_530, 0), TimeZone::UTC);
    let text =
        strtime::format(pattern, &moment).map_err(|error| format!("not a strftime pattern: {error}"))?;
    Ok((moment.datetime(), text))
}

/// The example is a Monday, so a week that starts on Sunday reads as the day before.
fn is_day_of(example: DateTime, read: Date) -> bool {
    read == example.date() || read.tomorrow().is_ok_and(|next| next == example.date())
}

/// Checks that a pattern can read back a date that it wrote.
pub(crate) fn check_date_format(pattern: &str) -> Result<(), String> {
    let (time, text) = example(pattern)?;
    if patterned_date(text.as_bytes(), pattern).is_some_and(|read| is_day_of(time, read)) {
        return Ok(());
    }
    Err("the pattern must give the year, month and day with strftime codes, as in \"%d.%m.%Y\"".into())
}

/// The same for a time, to whichever unit the pattern goes.
pub(crate) fn check_timestamp_format(pattern: &str) -> Result<(), String> {
    let (time, text) = example(pattern)?;
    let read = patterned_timestamp(text.as_bytes(), pattern, &TimeZone::UTC).map(Timestamp::civil);
    match read.filter(|read| is_day_of(time, read.date())) {
        Some(read) if read.hour() == time.hour() - 12 => {
            Err("%I counts twelve hours, so it needs %p; %H counts twenty-four".into())
        }
        Some(_) => Ok(()),
        None => {
            Err("the pattern must give the year, month and day, and then any time from its hour down, with \
                     strftime codes, as in \"%d.%m.%Y %H:%M:%S\""
                .into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_without_a_pattern_start_with_the_year() {
        for text in ["2016-02-09", "2016/2/9", "2016.02.9", "20160209"] {
            assert_eq!(year_first_date(text.as_bytes()), Some(Date::constant(2016, 2, 9)), "{text}");
        }
        for text in ["09/02/2016", "16-02-09", "2016-02/09", "2015-02-29", "201629", "2016-02-09 10:00"] {
            assert_eq!(year_first_date(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn a_pattern_must_fix_the_whole_date() {
        for pattern in ["%d.%m.%Y", "%m/%d/%y", "%d/%b/%Y:%H:%M:%S %z", "%Y年%m月%d日", "%F %I:%M %p UTC"]
        {
            assert_eq!((check_date_format(pattern), check_timestamp_format(pattern)), (Ok(()), Ok(())));
        }
        for pattern in ["dd.MM.yyyy", "%Y-%m", "%Y-%M-%d", "%"] {
            assert!(check_date_format(pattern).is_err(), "{pattern}");
            assert!(check_timestamp_format(pattern).is_err(), "{pattern}");
        }
        assert!(check_date_format("%F %Z").unwrap_err().contains("the name itself"));
        assert!(check_timestamp_format("%F %I:%M").unwrap_err().contains("%p"));
        assert_eq!(patterned_date(b"01.02.15", "%d.%m.%Y"), None);
    }

    #[test]
    fn timestamps_are_instants() {
        let oslo = time_zone("Europe/Oslo").unwrap();
        let read = |text: &str| iso_timestamp(text.as_bytes(), &oslo).map(|it| it.to_string());
        let good = [
            ("2024-01-05", "2024-01-04 23:00:00"),
            ("2024/1/5 9:07", "2024-01-05 08:07:00"),
            ("20240105T100000Z", "2024-01-05 10:00:00"),
            ("2024-01-05 10:00:00,1234567891 UTC", "2024-01-05 10:00:00.123456"),
            ("2024-01-05T10:00:00-0530", "2024-01-05 15:30:00"),
            ("2024-01-05 10:00+01", "2024-01-05 09:00:00"),
            ("2024-03-31 02:30:00", "2024-03-31 01:30:00"),
            ("2024-10-27 02:30:00", "2024-10-27 01:30:00"),
            ("9999-12-31T23:59:59Z", "9999-12-31 23:59:59"),
        ];
        for (text, instant) in good {
            assert_eq!(read(text).as_deref(), Some(instant), "{text}");
        }
        for time in ["", "10", "24:00", "10:60", "10:00.5", "10:00:00.", "10:00 PM", "10:00 EST", "10:00+1"] {
            assert_eq!(read(&format!("2024-01-05 {time}")), None, "{time}");
        }
        let epoch = patterned_timestamp(b"86400.25", "%s%.f", &oslo).unwrap();
        assert_eq!(epoch.to_string(), "1970-01-02 00:00:00.25");
        assert!(time_zone("oslo").unwrap_err().contains("\"Europe/Oslo\"?"));
    }
}
