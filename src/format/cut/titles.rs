//! Tells the titles above a header from rows of data that have strayed there.

use std::collections::VecDeque;

use crate::format::chunk::Chunk;
use crate::format::parse::cursor::Line;
use crate::format::reading::positions::Positions;
use crate::format::reading::{Reading, Style};
use crate::format::text::window::Padded;
use crate::spelling;
use crate::value::{Type, Value};

/// A longer row is no title, and only so much of it is held.
fn longest_title(reading: &Reading) -> usize {
    reading.max_line().min(64 << 10)
}

/// The rows above a header, with their lines' numbers.
#[derive(Default)]
pub(super) struct Titles(pub Vec<(u64, Vec<u8>)>);

impl Titles {
    pub fn push(&mut self, reading: &Reading, line: &Line) {
        let text = line.text.bytes();
        self.0.push((line.number, text[..text.len().min(longest_title(reading) + 1)].into()));
    }

    /// A chunk to reject for each row that fits the fields, in the header's order or in their own.
    pub fn strays(self, reading: &Reading, style: &Style, file: &[u8]) -> VecDeque<Chunk> {
        let is_stray = |(_, row): &(u64, Vec<u8>)| {
            let spans =
                || style.dialect.columns(Padded::bare(row), style.dialect.quotes, usize::MAX).into_iter();
            let fits = |positions| is_data(reading, positions, &Vec::from_iter(spans().map(|it| it.of(row))));
            row.len() > longest_title(reading) || fits(&style.positions) || fits(&reading.style.positions)
        };
        let (strays, titles): (Vec<_>, Vec<_>) = self.0.into_iter().partition(is_stray);
        if !titles.is_empty() {
            let (file, titles) = (String::from_utf8_lossy(file), spelling::count(titles.len(), "title row"));
            tracing::info!("{}: skipped {titles} above the header", file.escape_debug());
        }
        strays.into_iter().map(|(line, row)| Chunk::of_stray(row, line)).collect()
    }
}

/// A spreadsheet fills up a title with empty columns, which fit any field. So data has a typed value, or is mostly
/// filled in.
fn is_data(reading: &Reading, positions: &Positions, columns: &[&[u8]]) -> bool {
    let Some(more) = columns.len().checked_sub(positions.width).or(reading.pad.then_some(0)) else {
        return false;
    };
    let mut has_value = false;
    for (place, (field, &column)) in reading.fields().iter().zip(&positions.columns).enumerate() {
        let column = if positions.gap.is_some_and(|gap| column >= gap) { column + more } else { column };
        if let Some(text) = columns.get(column).filter(|_| field.kind != Type::Text) {
            let Some(value) = reading.notation_of(place).unwatched_value(text, field.kind) else {
                return false;
            };
            has_value |= value != Value::Null;
        }
    }
    let is_filled = |column: &&&[u8]| !column.is_empty();
    let has_extra = positions.gap.is_none() && columns.iter().skip(positions.width).any(|it| is_filled(&it));
    !has_extra
        && (has_value || 2 * columns.iter().filter(is_filled).count() > columns.len().max(positions.width))
}
