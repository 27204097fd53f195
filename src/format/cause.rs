//! Words the reasons for which a row is bad, each with its likely cure.

use super::columns::Split;
use super::fields::Layout;
use super::{Field, Format, Header, Reading, typed};
use crate::value::Type;

/// The most characters of a value that a cause repeats.
const SHOWN: usize = 40;

pub(super) const BROKEN_QUOTING: &str = "a quoted value is not closed, or text follows its closing quote; \
    write a quote inside a value twice, or try format = \"text\" if quotes mean nothing here";

pub(super) fn too_long(max_line: usize) -> String {
    format!("the line is longer than {}; raise max_line", bytesize::ByteSize(max_line as u64))
}

pub(super) fn undecodable(encoding: &str) -> String {
    format!(
        "the line is not valid {encoding}; set encoding to the file's, such as \"gbk\" or \"windows-1252\""
    )
}

pub(super) fn column_count(reading: &Reading, row: &[u8], layout: &Layout, found: usize) -> String {
    let (expected, or_more) = (layout.width, layout.gap.is_some());
    let cure = misread(reading, row).unwrap_or_else(|| {
        let cure = match reading.dialect.split {
            Split::AtSpaces if found > expected => {
                "set separator if values hold spaces, or end fields with \"...\""
            }
            Split::AtSeparators if row.contains(&b'"') && !reading.dialect.quotes => {
                "the line has quotes, so try format = \"csv\""
            }
            _ if found < expected => "check separator and fields",
            _ if reading.dialect.quotes => {
                "quote a value that holds the separator, or end fields with \"...\""
            }
            _ => "end fields with \"...\" to skip the rest",
        };
        cure.to_owned()
    });
    let (least, plural) = (if or_more { "at least " } else { "" }, if expected == 1 { "" } else { "s" });
    format!("expected {least}{expected} column{plural}, found {found}; {cure}")
}

/// What a row that does not split as expected suggests about its file.
pub(super) fn misread(reading: &Reading, row: &[u8]) -> Option<String> {
    if row.iter().filter(|&&byte| byte == 0).count() * 3 > row.len() {
        return Some("the line is full of NUL bytes, so try encoding = \"utf-16le\"".into());
    }
    if row.starts_with(b"{\"") {
        return Some("the line looks like JSON, so try format = \"jsonl\"".into());
    }
    let count = |mark: u8| bytecount::count(row, mark);
    let in_use = reading.dialect.separator.first().map_or(0, |&mark| count(mark));
    let others = b",|;\t".iter().copied().filter(|&mark| count(mark) > in_use);
    Some(match others.max_by_key(|&mark| count(mark))? {
        b',' if !reading.dialect.quotes => "the line contains ',', so try format = \"csv\"".into(),
        b'\t' => "the line contains tabs, so try separator = \"\\t\"".into(),
        mark => format!("the line contains '{0}', so try separator = \"{0}\"", char::from(mark)),
    })
}

pub(super) fn bad_value(reading: &Reading, field: &Field, value: &[u8]) -> String {
    let text = String::from_utf8_lossy(value);
    let notation = &reading.notation;
    let is_decimal = |point| typed::decimal(value, point).is_some();
    let is_number = text.parse::<f64>().is_ok() && value.iter().any(u8::is_ascii_digit);
    let is_grouped = text
        .trim_start_matches('-')
        .chars()
        .all(|char| char.is_ascii_digit() || char.is_whitespace() || ".,'".contains(char));
    let cure = match (field.kind, &notation.date_format) {
        _ if reading.header == Header::None && text.to_lowercase() == field.name.to_lowercase() => {
            "if this row is a header, set header = true".into()
        }
        _ if reading.format == Format::Text && value.starts_with(b"\"") => {
            "it is in quotes, so try format = \"csv\"".into()
        }
        _ if value.contains(&0) => "it holds NUL bytes, so try encoding = \"utf-16le\"".into(),
        _ if ["null", "na", "n/a", "nan", "none", "\\n", "-"].contains(&&*text.to_lowercase()) => {
            "leave a missing value empty, or declare the field as text".into()
        }
        (Type::Date, Some(format)) => format!("it must be a real day that matches date_format = {format:?}"),
        (Type::Date, None) => {
            "it must be a real day, year first; for other forms set date_format, such as \"%d/%m/%Y\"".into()
        }
        (Type::Int, _) if text.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit()) => {
            "it does not fit in 64 bits, so declare the field as decimal or text".into()
        }
        (Type::Int, _) if is_decimal(notation.point()) => "declare the field as decimal".into(),
        (Type::Decimal, _) if is_decimal(b',') => {
            "if the comma is a decimal mark, set decimal_comma = true".into()
        }
        (Type::Decimal, _) if is_decimal(b'.') => "decimal_comma is set, so the mark must be a comma".into(),
        (Type::Decimal, _) if is_number => {
            "it needs more than 28 digits, so round it or declare it as text".into()
        }
        _ if is_grouped => "write numbers without thousands separators, and check separator".into(),
        _ => "write a plain number, with no unit and any '-' first, or declare the field as text".into(),
    };
    let article = if field.kind == Type::Int { "an" } else { "a" };
    format!("{}: {} is not {article} {}; {cure}", field.name, shown(&text), field.kind)
}

/// `text` in quotes, escaped and cut short.
pub(super) fn shown(text: &str) -> String {
    match text.char_indices().nth(SHOWN) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}
