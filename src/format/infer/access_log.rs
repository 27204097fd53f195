//! Knows the common and the combined log format of web servers.

use regex::Regex;

use super::proposal::Proposal;
use crate::format::reading::{Field, Format};
use crate::value::Type;

/// A request that is not HTTP has no method and no path.
const COMMON: &str = concat!(
    r#"(?<host>\S+) (?<ident>\S+) (?<user>.+?) \[(?<time>[^\]]+)\] "#,
    r#""(?<request>(?<method>[A-Z]+) (?<path>\S+) HTTP/[\d.]+|(?:[^"\\]|\\.)*)" (?<status>\d{3}) (?<bytes>\d+|-)"#
);
const COMBINED: &str = r#" "(?<referer>(?:[^"\\]|\\.)*)" "(?<agent>(?:[^"\\]|\\.)*)""#;
/// Servers are often set to log more.
const MORE: &str = "(?: .*)?";

pub(super) fn propose(text: &str, proposal: &mut Proposal) -> Option<Vec<Field>> {
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).take(100).collect();
    let matches = |pattern: &str| {
        let regex = Regex::new(&format!("^{pattern}$")).expect("the patterns are sound");
        (lines.iter().filter(|line| regex.is_match(line)).count(), regex)
    };
    // Compiling the patterns takes longer than all the rest of a small query.
    lines.iter().find(|line| line.contains("] \""))?;
    let patterns = [
        format!("{COMMON}{COMBINED}{MORE}"),
        format!("{COMMON}{MORE}"),
        format!("{COMMON}(?:{COMBINED})?{MORE}"),
    ];
    let ((combined, _), (any, _)) = (matches(&patterns[0]), matches(&patterns[1]));
    let pattern = &patterns[if combined == any {
        0
    } else if combined == 0 {
        1
    } else {
        2
    }];
    if 2 * any <= lines.len() {
        return None;
    }
    let keys = &mut proposal.keys;
    (keys.format, keys.pattern, keys.null) = (Format::Regex, Some(pattern.clone()), vec!["-".into()]);
    keys.timestamp_format = Some("%d/%b/%Y:%H:%M:%S %z".into());
    let kind = |name| match name {
        "time" => Type::Timestamp,
        "status" | "bytes" => Type::Int,
        _ => Type::Text,
    };
    let (_, regex) = matches(pattern);
    Some(regex.capture_names().flatten().map(|name| Field::new(name, kind(name))).collect())
}
