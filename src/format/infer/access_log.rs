//! Knows the common and the combined log format of web servers.

use regex::bytes::Regex;

use super::log_extras::{self, Extra};
use super::proposal::Proposal;
use super::sample::Text;
use super::tally::{Column, Tally};
use super::types;
use crate::format::notation::watch::{Manner, Shown};
use crate::format::reading::{Field, Format, Guess, ReadingOptions};
use crate::format::stream::ReadError;
use crate::value::Type;

/// A request that is not HTTP has no method and no path.
const COMMON: &str = concat!(
    r#"(?<host>\S+) (?<ident>\S+) (?<user>.+?) \[(?<time>[^\]]+)\] "#,
    r#""(?<request>(?<method>[A-Z]+) (?<path>\S+) HTTP/[\d.]+|(?:[^"\\]|\\.)*)" (?<status>\d{3}) (?<bytes>\d+|-)"#
);
const COMBINED: &str = r#" "(?<referer>(?:[^"\\]|\\.)*)" "(?<agent>(?:[^"\\]|\\.)*)""#;
/// Servers are often set to log more.
const MORE: &str = "( .*)?";

/// What the combined format has between its last two fields, and the common one nowhere.
const SIGN_OF_COMBINED: &[u8] = b"\" \"";

#[derive(Clone)]
pub(super) struct AccessLog {
    common: Regex,
    combined: Regex,
}

impl AccessLog {
    /// `None` unless most of the first lines are a web server's.
    pub fn find(text: &str) -> Option<Self> {
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).take(100).collect();
        // Compiling the patterns takes longer than all the rest of a small query.
        lines.iter().find(|line| line.contains("] \""))?;
        let whole =
            |pattern: String| Regex::new(&format!("^{pattern}{MORE}$")).expect("the patterns are sound");
        let common = whole(COMMON.into());
        let matches = lines.iter().filter(|line| common.is_match(line.as_bytes())).count();
        (2 * matches > lines.len()).then(|| Self { common, combined: whole(format!("{COMMON}{COMBINED}")) })
    }

    /// The columns are those of the extras, named by their places.
    pub fn tally(&self, text: Text) -> Result<Tally, ReadError> {
        let (mut tally, mut columns, source) = (Tally::default(), Vec::<Column>::new(), text.source);
        text.for_each_line(&ReadingOptions::default(), |_, line| {
            let mut formats = [(1, &self.combined), (0, &self.common)].into_iter();
            let Some((format, found)) =
                formats.find_map(|(at, regex)| Some((at, regex.captures(line.text.bytes())?)))
            else {
                return;
            };
            tally.signs.log_formats[format] = true;
            let extras =
                log_extras::split(found.get(found.len() - 1).map_or(&[][..], |more| more.as_bytes()));
            columns.extend(
                (columns.len()..extras.len()).map(|place| Column::new(&place.to_string(), source, place)),
            );
            for (column, (_, value)) in
                columns.iter_mut().zip(&extras).filter(|(_, (_, value))| *value != b"-")
            {
                column.evidence.see(value, Manner::Bare);
            }
            log_extras::merge(&mut tally.signs.log_extras, extras.into_iter().map(|(extra, _)| extra));
        })?;
        tally.add_file(columns);
        Ok(tally)
    }

    /// The pattern takes no line with other extras, so that one makes a run doubt its `guess`.
    pub fn propose(&self, tally: &Tally, proposal: &mut Proposal, guess: &mut Guess) -> Vec<Field> {
        let (start, regex) = match tally.signs.log_formats {
            [_, false] => (COMMON.into(), &self.common),
            [false, true] => (format!("{COMMON}{COMBINED}"), &self.combined),
            [true, true] => (format!("{COMMON}(?:{COMBINED})?"), &self.combined),
        };
        let (usual, extras) = (Vec::from_iter(regex.capture_names().flatten()), &tally.signs.log_extras);
        let (names, keys) = (log_extras::names(extras, &usual), &mut proposal.keys);
        (keys.format, keys.null) = (Format::Regex, vec!["-".into()]);
        keys.pattern = Some(start + &log_extras::pattern(extras, &names));
        keys.timestamp_format = Some("%d/%b/%Y:%H:%M:%S %z".into());
        let usual = usual.iter().map(|&name| match name {
            "time" => (Field::new(name, Type::Timestamp), Shown::Type),
            "status" | "bytes" => (Field::new(name, Type::Int), Shown::Type),
            _ => (Field::new(name, Type::Text), Shown::Type),
        });
        let extras = extras.iter().zip(&names).enumerate().map(|(place, (extra, name))| {
            let evidence = &tally.by_name[&(place.to_string(), 0)].evidence;
            let (kind, shown) = match types::plain_kind(evidence) {
                _ if *extra == Extra::Rest => (Type::Text, Shown::Type),
                Type::Float => (Type::Float, Shown::Doubt),
                kind @ (Type::Int | Type::Decimal) => (kind, Shown::Type),
                _ => (Type::Text, if evidence.is_blank() { Shown::Nothing } else { Shown::Type }),
            };
            (Field::new(name, kind), shown)
        });
        let fields;
        (fields, guess.shown) = usual.chain(extras).unzip();
        guess.sign = (!tally.signs.log_formats[1]).then_some(SIGN_OF_COMBINED);
        fields
    }
}
