//! Turns a chunk into rows: the loop that every input byte goes through.
//!
//! Rows are found a stretch at a time and then visited, so that neither loop takes the other's registers.

use bumpalo::Bump;

use super::binder::{Binder, Bound};
use super::cursor::Cursor;
use super::row::Cell;
use super::tidy::Tidy;
use super::typed_rows::Tuples;
use super::window::Padded;
use super::{BadRow, Chunk, Format, Reading, Row};
use crate::Result;
use crate::value::Value;

/// About how many cells a stretch has: few enough to stay in the nearest cache.
const STRETCH_CELLS: usize = 256;

impl Reading {
    /// Visits the data rows of a chunk in order, good and bad, until `visit` fails.
    #[inline]
    pub fn for_each_row(
        &self,
        chunk: &Chunk,
        mut visit: impl FnMut(Result<&Row, BadRow>) -> Result<()>,
    ) -> Result<()> {
        let mut finder = Finder::new(self, chunk);
        let (is_json, fields) = (self.format == Format::Jsonl, self.fields().len());
        let is_tuple = self.format == Format::Tuples;
        let mut arena = Bump::new();
        while let Some(Stretch { first_line, text, rows, quoted, mut cause }) = finder.next() {
            if quoted || is_tuple {
                arena.reset();
            }
            let mut row = Row {
                number: first_line,
                line: Padded { padded: text, len: 0 },
                buffer_end: chunk.offset + chunk.text().padded.len() as u64,
                is_tuple,
                sign: chunk.sign,
                quoted,
                plain: finder.cursor.plain && !is_json && !is_tuple,
                cells: &[],
                text: if is_json { &finder.binder.json.text } else { text },
                dialect: &self.dialect,
                arena: &arena,
            };
            let mut cells = &*finder.cells;
            for &(start, end) in &finder.rows[..rows] {
                row.line = Padded { padded: &text[start..], len: end - start };
                (row.cells, cells) = cells.split_at(fields);
                // With a single call, `visit` is inlined however large it is.
                visit(match &mut cause {
                    None => Ok(&row),
                    Some(cause) => {
                        let text = &text[..end.min(self.max_line())];
                        Err(BadRow { number: first_line, cause: std::mem::take(cause), text })
                    }
                })?;
                row.number += 1;
            }
        }
        Ok(())
    }
}

/// Good rows on lines that follow one another, or any one row.
struct Stretch<'a> {
    first_line: u64,
    /// The chunk from the first row on, with its padding.
    text: &'a [u8],
    rows: usize,
    quoted: bool,
    /// Why the one row is bad.
    cause: Option<String>,
}

/// Finds the stretches of a chunk.
struct Finder<'a> {
    tuples: Option<Tuples<'a>>,
    cursor: Cursor<'a>,
    tidy: Option<Tidy<'a>>,
    binder: Binder<'a>,
    wants_lines: bool,
    /// Where each row of the latest stretch starts and ends, and their cells, row after row.
    rows: Box<[(usize, usize)]>,
    cells: Box<[Cell<'a>]>,
}

impl<'a> Finder<'a> {
    fn new(reading: &'a Reading, chunk: &'a Chunk) -> Self {
        let layout = chunk.layout.as_deref().unwrap_or(&reading.layout);
        let (cursor, fields) = (Cursor::new(reading, chunk), reading.fields().len());
        let rows = STRETCH_CELLS.div_ceil(fields.max(1)).min(chunk.lines() as usize);
        Self {
            tuples: (reading.format == Format::Tuples).then(|| Tuples::new(reading, chunk)),
            tidy: Tidy::new(reading, layout).filter(|_| cursor.decodes()),
            binder: Binder::new(reading, layout),
            wants_lines: layout.width == 0 && reading.format != Format::Jsonl && cursor.decodes(),
            cursor,
            rows: vec![(0, 0); rows].into(),
            cells: vec![Cell::Typed(Value::Null); rows * fields].into(),
        }
    }

    #[inline(never)]
    fn next(&mut self) -> Option<Stretch<'a>> {
        if let Some(tuples) = &mut self.tuples {
            let (first_line, text, rows) = tuples.bind(&mut self.rows, &mut self.cells);
            return (rows > 0).then_some(Stretch { first_line, text, rows, quoted: false, cause: None });
        }
        let (first_line, text) = (self.cursor.place().line, self.cursor.rest());
        let rows = match &self.tidy {
            Some(tidy) => tidy.bind(text, &mut self.rows, &mut self.cells),
            None if self.wants_lines => self.cursor.peek_usual(&mut self.rows),
            None => 0,
        };
        if rows > 0 {
            self.cursor.pass(&self.rows[..rows]);
            return Some(Stretch { first_line, text, rows, quoted: false, cause: None });
        }
        loop {
            let line = self.cursor.next()?;
            let cause = match self.binder.bind(&line, &mut self.cells) {
                Bound::Row => None,
                Bound::Header => continue,
                Bound::Bad(cause) => Some(cause),
            };
            self.rows[0] = (0, line.text.len);
            let (first_line, text, quoted) = (line.number, line.text.padded, line.quoted);
            return Some(Stretch { first_line, text, rows: 1, quoted, cause });
        }
    }
}
