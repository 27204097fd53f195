//! Finds the separator of rows of columns, and joins the columns of several files.

use std::collections::HashMap;
use std::ops::ControlFlow;

use super::header::{JUDGED_ROWS, Row, Rows, TITLE_ROWS};
use super::proposal::Proposal;
use super::sample::Text;
use super::table::{Manner, Spelt, Table};
use crate::format::chunk::Chunk;
use crate::format::cut::header::sep_line;
use crate::format::parse::cursor::Cursor;
use crate::format::reading::{Format, Header, Reading, ReadingOptions};

/// The comma is last, since it is also in numbers and in prose.
const SEPARATORS: [&str; 6] = ["\t", "\u{1}", ";", "|", "::", ","];
/// Those that a job finds by itself, from a header.
const DETECTED: [&str; 4] = [",", ";", "\t", "|"];

/// One way to cut a text, and how well it does.
struct Trial {
    keys: ReadingOptions,
    /// The usual number of columns, and the share of the rows that have it.
    width: usize,
    share: f64,
}

impl Trial {
    fn rows(&self, file: &Text) -> Rows {
        let rows = rows(file.text, &self.keys, usize::MAX);
        let is_prose = self.width == 1 && rows.iter().flatten().take(1).any(|it| it.text.contains(' '));
        Rows {
            rows,
            width: self.width,
            is_table: file.is_csv() || self.keys.separator.is_some() && !is_prose,
        }
    }
}

pub(super) fn table(files: &[Text], proposal: &mut Proposal) -> Table {
    let mut table = Table::default();
    let Some(first) = best_trial(&files[0]) else {
        proposal.notes.push("the lines have no regular columns; use `line`, or format = \"regex\"".into());
        return table;
    };
    let first_rows = first.rows(&files[0]);
    let has_header = first_rows.header(&mut proposal.notes).is_some();
    if !has_header && first_rows.may_have_header() {
        let cure = "if it is a header, give each of its columns a name";
        proposal
            .notes
            .push(format!("the first row is taken for data, so its words make numbers text; {cure}"));
    }
    proposal.keys = ReadingOptions {
        header: if has_header { Header::Required } else { Header::None },
        ..first.keys.clone()
    };
    let is_detected = |it: &Trial| {
        it.keys.format == Format::Csv && DETECTED.contains(&it.keys.separator.as_deref().unwrap_or(""))
    };
    for file in files {
        let own = (has_header && is_detected(&first)).then(|| best_trial(file)).flatten().filter(is_detected);
        let trial = own.as_ref().filter(|own| own.width > 1).unwrap_or(&first);
        let rows = trial.rows(file);
        let header = has_header.then(|| rows.header(&mut Vec::new()).unwrap_or(0));
        let columns = rows.columns(header, &mut proposal.notes);
        if !table.columns.is_empty() && !columns.iter().any(|column| table.has(&column.name)) {
            let cure = "give it that header, or name it in `exclude`";
            proposal
                .notes
                .push(format!("{} has none of the columns of {}; {cure}", file.shown, files[0].shown));
            continue;
        }
        table.add_file(columns);
        if trial.keys.separator != first.keys.separator {
            proposal.keys.separator = None;
        }
        proposal.keys.escape = proposal.keys.escape.or(trial.keys.escape);
        proposal.keys.comment = proposal.keys.comment.take().or(trial.keys.comment.clone());
    }
    if proposal.keys.comment.is_some() {
        proposal
            .notes
            .push("lines that start with # are skipped; if they are data, take out `comment`".into());
    }
    proposal.notes.dedup();
    table
}

fn best_trial(file: &Text) -> Option<Trial> {
    let text = file.text;
    let named = text.split(['\n', '\r']).next().and_then(|line| sep_line(line.as_bytes())).map(String::from);
    let separators = named.as_deref().map_or(SEPARATORS.into(), |named| vec![named]);
    let keys = |format, separator: Option<&str>, escape| ReadingOptions {
        format,
        separator: separator.map(String::from),
        escape,
        ..ReadingOptions::default()
    };
    let ways = separators.into_iter().filter(|it| text.contains(it)).flat_map(|separator| {
        let ways = [(Format::Csv, None), (Format::Csv, Some('\\')), (Format::Text, None)];
        ways.map(|(format, escape)| keys(format, Some(separator), escape))
    });
    // Text without quotes is right only where CSV is plainly wrong, and not for one stray quote.
    let merit = |it: &Trial| it.share - if it.keys.format == Format::Text { 0.1 } else { 0.0 };
    let fitting = ways.map(|keys| trial(text, keys)).filter(|it| it.width > 1 && it.share >= 0.5);
    let best = fitting.reduce(|best, next| if merit(&next) > merit(&best) { next } else { best });
    best.or_else(|| {
        let by_spaces = trial(text, keys(Format::Text, None, None));
        Some(by_spaces).filter(|it| it.width > 1 && it.share >= 0.9 && !file.is_csv())
    })
    .or_else(|| {
        Some(trial(text, keys(Format::Csv, Some(","), None))).filter(|it| it.width == 1 && it.share == 1.0)
    })
}

fn trial(text: &str, mut keys: ReadingOptions) -> Trial {
    let rows = rows(text, &keys, JUDGED_ROWS);
    let is_comment =
        |row: &&Row| row.first().is_some_and(|it| it.manner == Manner::Bare && it.text.starts_with('#'));
    let mut counts = HashMap::<usize, usize>::new();
    rows.iter()
        .filter(|row| !is_comment(row) && !row.is_empty())
        .for_each(|row| *counts.entry(row.len()).or_default() += 1);
    let (count, width) = counts.into_iter().map(|(width, count)| (count, width)).max().unwrap_or_default();
    let (fitting, other): (Vec<_>, Vec<_>) =
        rows.iter().filter(is_comment).partition(|row| row.len() == width);
    if other.len() > fitting.len() {
        keys.comment = Some("#".into());
    }
    let data = rows.iter().filter(|row| !is_comment(row));
    let titles = data.clone().take(TITLE_ROWS).take_while(|row| (1..width).contains(&row.len())).count();
    // A title counts against a separator a little, as it may be the header in another.
    let others = (data.count() - titles) as f64 + titles.min(count) as f64 / 4.0;
    Trial { keys, width, share: count as f64 / others.max(1.0) }
}

/// A row whose quoting is broken has no columns.
fn rows(text: &str, keys: &ReadingOptions, most: usize) -> Vec<Row> {
    let Ok(reading) = Reading::new(keys) else { return Vec::new() };
    let (chunk, mut rows) = (Chunk::of_lines(text.into(), 1), Vec::new());
    let mut cursor = Cursor::new(&reading, &chunk);
    while let Some(line) = cursor.next().filter(|_| rows.len() < most) {
        let mut row = Vec::new();
        if line.number == 1 && sep_line(line.text.bytes()).is_some() {
            continue;
        } else if line.fault.is_none() {
            let _ = reading.style.dialect.for_each_column(line.text, line.quoted, |span| {
                let value = Spelt::quoted(&span.unescaped(line.text.bytes()).collect::<Vec<_>>());
                row.push(if span.quoted { value } else { Spelt { manner: Manner::Bare, ..value } });
                ControlFlow::<()>::Continue(())
            });
        }
        rows.push(row);
    }
    rows
}
