//! Finds the separator and the header of rows of columns.

use std::collections::HashMap;
use std::ops::ControlFlow;

use super::proposal::Proposal;
use super::table::{Column, Manner, Spelt, Table};
use super::types;
use crate::format::chunk::Chunk;
use crate::format::cut::header::sep_line;
use crate::format::notation::{Notation, plain_value};
use crate::format::parse::cursor::Cursor;
use crate::format::reading::{Format, Header, Reading, ReadingOptions};
use crate::value::Type;

/// The comma is last, since it is also in numbers and in prose.
const SEPARATORS: [&str; 6] = ["\t", "\u{1}", ";", "|", "::", ","];
/// Those that a job finds by itself, from a header.
const DETECTED: [&str; 4] = [",", ";", "\t", "|"];
/// How many rows the separator is judged by, and how many may be titles.
const JUDGED_ROWS: usize = 500;
const TITLE_ROWS: usize = 20;

type Row = Vec<Spelt>;

/// One way to cut a text, and how well it does.
struct Trial {
    keys: ReadingOptions,
    /// The usual number of columns, and the share of the rows that have it.
    width: usize,
    share: f64,
}

pub(super) fn table(texts: &[&str], proposal: &mut Proposal) -> Table {
    let mut table = Table::default();
    let Some(first) = best_trial(texts[0]) else {
        proposal.notes.push("the lines have no regular columns; use `line`, or format = \"regex\"".into());
        return table;
    };
    let first_rows = rows(texts[0], &first.keys, usize::MAX);
    let has_header = find_header(&first_rows, &first, &mut proposal.notes).is_some();
    proposal.keys = ReadingOptions {
        header: if has_header { Header::Required } else { Header::None },
        ..first.keys.clone()
    };
    let is_detected = |it: &Trial| {
        it.keys.format == Format::Csv && DETECTED.contains(&it.keys.separator.as_deref().unwrap_or(""))
    };
    for text in texts {
        let own = (has_header && is_detected(&first)).then(|| best_trial(text)).flatten().filter(is_detected);
        let trial = own.as_ref().filter(|own| own.width > 1).unwrap_or(&first);
        if trial.keys.separator != first.keys.separator {
            proposal.keys.separator = None;
        }
        proposal.keys.escape = proposal.keys.escape.or(trial.keys.escape);
        proposal.keys.comment = proposal.keys.comment.take().or(trial.keys.comment.clone());
        let rows = rows(text, &trial.keys, usize::MAX);
        let header = has_header.then(|| find_header(&rows, trial, &mut Vec::new()).unwrap_or(0));
        table.add_file(columns(&rows, header, trial.width, &mut proposal.notes));
    }
    proposal.notes.dedup();
    table
}

fn best_trial(text: &str) -> Option<Trial> {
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
        Some(trial(text, keys(Format::Text, None, None))).filter(|it| it.width > 1 && it.share >= 0.9)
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
    if rows.iter().find(is_comment).is_some_and(|row| row.len() != width) {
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

/// The header's place among the rows: the first that is filled in, if it is unlike those below it.
fn find_header(rows: &[Row], trial: &Trial, notes: &mut Vec<String>) -> Option<usize> {
    let filled = |row: &Row| row.iter().filter(|it| !it.text.is_empty()).count();
    let fullest = rows.iter().filter(|row| row.len() == trial.width).map(filled).max()?;
    // pandas and R give the column of their index no name.
    let named = |row: &Row| filled(row) + usize::from(row.len() > 1 && row[0].text.is_empty());
    let is_candidate = |row: &Row| {
        filled(row) > 0 && named(row) > fullest / 2 && (row.len() == trial.width || filled(row) == fullest)
    };
    let place = rows.iter().take(TITLE_ROWS).position(is_candidate)?;
    let below =
        columns(&rows[..rows.len().min(place + JUDGED_ROWS)], Some(place), trial.width, &mut Vec::new());
    let is_value = |name: &str| {
        [Type::Float, Type::Timestamp].iter().any(|&kind| plain_value(name.as_bytes(), kind).is_some())
    };
    let stands_out = |it: &Column| {
        !it.name.is_empty() && !Notation::suggests_null(&it.name) && types::stands_out(&it.name, it)
    };
    if below.iter().any(stands_out) {
        return Some(place);
    }
    let is_name = |it: &Column| !is_value(&it.name) && it.values.iter().all(|value| value.text != it.name);
    let is_prose = trial.width == 1 && below.iter().any(|it| it.name.contains(' '));
    let is_header = trial.keys.separator.is_some()
        && !is_prose
        && below.len() == trial.width
        && below.iter().all(is_name);
    if is_header {
        notes.push(
            "every column is text, so the first row is taken for a header; if it is data, set header = false"
                .into(),
        );
    }
    is_header.then_some(place)
}

fn columns(rows: &[Row], header: Option<usize>, width: usize, notes: &mut Vec<String>) -> Vec<Column> {
    let texts = |row: &Row| row.iter().map(|it| it.text.clone()).collect::<Vec<_>>();
    let mut names = match header {
        Some(place) => rows.get(place).map(texts).unwrap_or_default(),
        None => (1..=width).map(|place| format!("column{place}")).collect(),
    };
    while names.pop_if(|name| name.is_empty()).is_some() {}
    let fits =
        |row: &&Row| row.get(names.len()..).is_some_and(|extra| extra.iter().all(|it| it.text.is_empty()));
    let repeats = |row: &&Row| header.is_some() && row.iter().map(|it| &it.text).take(names.len()).eq(&names);
    let data: Vec<_> =
        rows.iter().skip(header.map_or(0, |it| it + 1)).filter(|it| fits(it) && !repeats(it)).collect();
    let mut uses = HashMap::<_, usize>::new();
    names.iter().for_each(|name| *uses.entry(name).or_default() += 1);
    let column = |(place, name): (usize, &String)| {
        if uses[name] > 1 {
            notes.push(format!("several columns are named {name:?}, so none of them is read; rename them"));
            return None;
        }
        let values =
            data.iter().map(|row| &row[place]).filter(|it| !it.text.trim().is_empty()).cloned().collect();
        Some(Column { name: name.clone(), values, files: 0 })
    };
    names.iter().enumerate().filter_map(column).collect()
}
