//! Knows the common and the combined log format of web servers.

use regex::bytes::Regex;

use super::proposal::Proposal;
use super::sample::Text;
use super::tally::Tally;
use crate::format::reading::{Field, Format, ReadingOptions};
use crate::format::stream::ReadError;
use crate::value::Type;

/// A request that is not HTTP has no method and no path.
const COMMON: &str = concat!(
    r#"(?<host>\S+) (?<ident>\S+) (?<user>.+?) \[(?<time>[^\]]+)\] "#,
    r#""(?<request>(?<method>[A-Z]+) (?<path>\S+) HTTP/[\d.]+|(?:[^"\\]|\\.)*)" (?<status>\d{3}) (?<bytes>\d+|-)"#
);
const COMBINED: &str = r#" "(?<referer>(?:[^"\\]|\\.)*)" "(?<agent>(?:[^"\\]|\\.)*)""#;
/// Servers are often set to log more.
const MORE: &str = "(?: .*)?";

/// What the combined format has between its last two fields, and the common one nowhere.
pub(super) const SIGN_OF_COMBINED: &[u8] = b"\" \"";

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

    pub fn tally(&self, text: Text) -> Result<Tally, ReadError> {
        let mut tally = Tally::default();
        let [common, combined] = &mut tally.signs.log_formats;
        text.for_each_line(&ReadingOptions::default(), |_, line| {
            if self.combined.is_match(line.text.bytes()) {
                *combined = true;
            } else {
                *common = *common || self.common.is_match(line.text.bytes());
            }
        })?;
        Ok(tally)
    }

    pub fn propose(&self, tally: &Tally, proposal: &mut Proposal) -> Vec<Field> {
        let (pattern, regex) = match tally.signs.log_formats {
            [_, false] => (format!("{COMMON}{MORE}"), &self.common),
            [false, true] => (format!("{COMMON}{COMBINED}{MORE}"), &self.combined),
            [true, true] => (format!("{COMMON}(?:{COMBINED})?{MORE}"), &self.combined),
        };
        let keys = &mut proposal.keys;
        (keys.format, keys.pattern, keys.null) = (Format::Regex, Some(pattern), vec!["-".into()]);
        keys.timestamp_format = Some("%d/%b/%Y:%H:%M:%S %z".into());
        let kind = |name| match name {
            "time" => Type::Timestamp,
            "status" | "bytes" => Type::Int,
            _ => Type::Text,
        };
        regex.capture_names().flatten().map(|name| Field::new(name, kind(name))).collect()
    }
}
