//! Patterns of time that are written in letters, as Hive has them: `yyyy-MM-dd HH:mm:ss`.

use super::strftime::TimeFormat;
use crate::plan::expr::{Fault, quoted};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Printing,
    Parsing,
    /// `to_date` is also PostgreSQL's, where `mm` is the month.
    ParsingDate,
}

/// Each before those that it starts with. PostgreSQL's capitals are among them, since nobody means by `YYYY-MM-DD` the
/// year of the week and the day of the year.
const CODES: &str = "yyyy=%Y YYYY=%Y yy=%y YY=%y MMMM=%B MMM=%b MM=%m MI=%M Month=%B Mon=%b MON=%b M=%-m DDD=%j dd=%d \
                     DD=%d d=%-d EEEE=%A EEE=%a E=%a HH24=%H HH=%H H=%-H hh=%I h=%-I mm=%M m=%-M ss=%S s=%-S \
                     SSSSSS=%f SSS=%g SS=%S a=%p XXX=%z Z=%z";

/// One that has a `%` is taken to be in the codes of `strftime`.
pub(crate) fn time_format(pattern: &[u8], purpose: Purpose) -> Result<TimeFormat, Fault> {
    if pattern.contains(&b'%') && purpose == Purpose::ParsingDate {
        return TimeFormat::new(pattern);
    }
    let is_mm_month = purpose == Purpose::ParsingDate && !pattern.iter().any(|byte| b"hH".contains(byte));
    let (mut codes, mut rest, mut is_quoted) = (Vec::new(), pattern, false);
    while let Some(first) = rest.first() {
        let (taken, code) = match first {
            b'\'' if rest.starts_with(b"''") => (2, &rest[..1]),
            b'\'' => {
                is_quoted = !is_quoted;
                (1, &b""[..])
            }
            b'%' if is_quoted => (1, &b"%%"[..]),
            _ if is_quoted || *first != b'%' && !first.is_ascii_alphabetic() => (1, &rest[..1]),
            _ => {
                let (letters, code) = next_code(rest).ok_or_else(|| unknown(pattern, *first))?;
                let code = match letters {
                    "mm" if is_mm_month => "%m",
                    "Z" if purpose == Purpose::Printing => "+0000",
                    "XXX" if purpose == Purpose::Printing => "Z",
                    _ => code,
                };
                (letters.len(), code.as_bytes())
            }
        };
        codes.extend_from_slice(code);
        rest = &rest[taken..];
    }
    TimeFormat::new(&codes)
}

/// `None` too if the last letter comes more often than the code has it.
fn next_code(pattern: &[u8]) -> Option<(&'static str, &'static str)> {
    let mut codes = CODES.split(' ').filter_map(|entry| entry.split_once('='));
    let found = codes.find(|(letters, _)| pattern.starts_with(letters.as_bytes()));
    found.filter(|(letters, _)| pattern.get(letters.len()) != letters.as_bytes().last())
}

fn unknown(pattern: &[u8], letter: u8) -> Fault {
    let (letter, pattern) = (char::from(letter), quoted(pattern));
    let cure = "write one as 'yyyy-MM-dd HH:mm:ss', or use strftime or strptime";
    Fault::new(format!("unknown code at {letter:?} in the pattern {pattern}; {cure}"))
}
