//! `strftime` and `strptime`. jiff does the work, given a pattern in which DuckDB's codes are spelt its way.

use std::cell::RefCell;
use std::rc::Rc;

use jiff::civil::Date;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};

use super::calendar;
use super::text::Room;
use crate::format::{day_of_week_parts, patterned_parts};
use crate::plan::expr::{Fault, quoted};
use crate::value::Timestamp;
use crate::value::time::SECOND;

#[derive(Clone)]
pub(crate) struct TimeFormat(Rc<Patterns>);

struct Patterns {
    written: Vec<u8>,
    printing: String,
    parsing: String,
}

impl TimeFormat {
    pub fn new(pattern: &[u8]) -> Result<Self, Fault> {
        const KEPT: usize = 8;
        thread_local!(static RECENT: RefCell<Vec<TimeFormat>> = const { RefCell::new(Vec::new()) });
        RECENT.with_borrow_mut(|recent| {
            if let Some(known) = recent.iter().find(|known| known.0.written == pattern) {
                return Ok(known.clone());
            }
            recent.insert(0, Self(Rc::new(translate(pattern).map_err(Fault::new)?)));
            recent.truncate(KEPT);
            Ok(recent[0].clone())
        })
    }

    pub fn print<'a>(&self, time: Timestamp, room: Room<'a>) -> Result<&'a [u8], Fault> {
        thread_local!(static BUFFER: RefCell<String> = const { RefCell::new(String::new()) });
        BUFFER.with_borrow_mut(|text| {
            text.clear();
            let printed = BrokenDownTime::from(time.civil()).format(&self.0.printing, &mut *text);
            printed.map_err(|error| Fault::new(format!("cannot print {time}: {error}")))?;
            room.copy(text.as_bytes())
        })
    }

    pub fn parse(&self, text: &[u8]) -> Result<Timestamp, Fault> {
        self.try_parse(text).ok_or_else(|| {
            let [text, pattern] = [text, &self.0.written].map(quoted);
            let has = |code| self.0.parsing.contains(code);
            let cure = match (has("%G"), has("%V")) {
                (true, false) => "%G is the year of the ISO week %V, and any other year is %Y",
                (false, true) if has("%Y") => "the year of the ISO week %V is %G",
                _ => "try_strptime gives NULL instead",
            };
            Fault::new(format!("{text} is no time of the form {pattern}; {cure}"))
        })
    }

    /// What the pattern leaves out is as at the start of 1900, UTC.
    pub fn try_parse(&self, text: &[u8]) -> Option<Timestamp> {
        let mut parts = patterned_parts(text.trim_ascii(), &self.0.parsing)?;
        let date = parts.to_date().ok().or_else(|| completed_date(&mut parts))?;
        let (hour, minute, second) =
            (parts.hour().unwrap_or(0), parts.minute().unwrap_or(0), parts.second().unwrap_or(0));
        let time =
            Timestamp::from_civil(date.at(hour, minute, second, parts.subsec_nanosecond().unwrap_or(0)))?;
        match (parts.offset(), parts.iana_time_zone()) {
            (None, Some(zone)) => calendar::from_local(time, &TimeZone::get(zone).ok()?).ok(),
            (offset, _) => {
                Timestamp::from_micros(time.micros() - i64::from(offset.map_or(0, Offset::seconds)) * SECOND)
            }
        }
    }
}

/// The first day that fits what is given. A year or a week that is given is never passed over for 1900.
fn completed_date(parts: &mut BrokenDownTime) -> Option<Date> {
    let has_day = parts.month().is_some() || parts.day().is_some() || parts.day_of_year().is_some();
    let has_week = parts.sunday_based_week().or(parts.monday_based_week()).is_some();
    let is_iso = parts.iso_week_year().is_some() || parts.iso_week().is_some();
    match (parts.year(), parts.iso_week_year()) {
        (None, None) if is_iso && !has_day => parts.set_iso_week_year(Some(1900)).ok()?,
        (None, None) => parts.set_year(Some(1900)).ok()?,
        (_, Some(_)) if !has_week => parts.set_iso_week(parts.iso_week().or(Some(1))).ok()?,
        _ => {}
    }
    if (has_week || is_iso) && !has_day {
        return day_of_week_parts(parts);
    }
    let date = Date::new(parts.year()?, parts.month().unwrap_or(1), parts.day().unwrap_or(1)).ok()?;
    parts.day_of_year().map_or(Some(date), |day| date.with().day_of_year(day).build().ok())
}

fn translate(pattern: &[u8]) -> Result<Patterns, String> {
    const SHARED_CODES: &str = "aAbBdGHIjmMpSuUVwWyY%";
    let text = str::from_utf8(pattern).map_err(|_| "a pattern of time is not UTF-8")?;
    let (mut printing, mut parsing, mut rest) = (String::new(), String::new(), text);
    while let Some(first) = rest.chars().next() {
        let count = 1 + usize::from(first == '%') + usize::from(rest.starts_with("%-"));
        let code;
        (code, rest) = rest.split_at(rest.char_indices().nth(count).map_or(rest.len(), |(at, _)| at));
        let (print, parse) = match code {
            "%f" => ("%6f", "%f"),
            "%g" => ("%3f", "%f"),
            "%n" => ("%9f", "%f"),
            "%c" => ("%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S"),
            "%x" | "%F" => ("%Y-%m-%d", "%Y-%m-%d"),
            "%X" | "%T" => ("%H:%M:%S", "%H:%M:%S"),
            "%z" => ("+00", "%z"),
            "%Z" => ("UTC", "%Q"),
            _ if first != '%' => (code, code),
            _ if code.len() == count && code.ends_with(|it| SHARED_CODES.contains(it)) => (code, code),
            _ => {
                let pattern = quoted(pattern);
                return Err(format!("unknown code {code:?} in the pattern {pattern}; a percent sign is %%"));
            }
        };
        printing += print;
        parsing += parse;
    }
    Ok(Patterns { written: pattern.into(), printing, parsing })
}
