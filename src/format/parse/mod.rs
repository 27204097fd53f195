//! Turns a chunk into rows: the loop that every input byte goes through.
//!
//! Rows are found a stretch at a time and then visited, so that neither loop takes the other's registers.

mod binder;
pub(super) mod cause;
mod convert;
pub(super) mod cursor;
mod lines;
mod objects;
mod regular;
mod tuples;

use bumpalo::Bump;

use self::lines::Lines;
use self::tuples::Tuples;
use super::chunk::Chunk;
#[cfg(feature = "parquet")]
use super::parquet::GroupRows;
use super::reading::{Format, Reading};
use super::row::{BadRow, Cell, Form, Room, Row, Stretch};
use super::text::window::Padded;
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
        let (mut finder, mut room) = Finder::new(self, chunk)?;
        let (form, fields, dialect) = (finder.form(), self.fields().len(), &chunk.style(self).dialect);
        let mut arena = Bump::new();
        while let Some(stretch) = finder.next(&mut room)? {
            let Stretch { first_line, text, values, rows, quoted, plain, mut cause } = stretch;
            if quoted || form != Form::Text {
                arena.reset();
            }
            let mut row = Row {
                number: first_line,
                line: Padded { padded: text, len: 0 },
                form,
                sign: chunk.sign(),
                buffer_end: chunk.offset + chunk.text().padded.len() as u64,
                quoted,
                plain,
                cells: &[],
                text: values,
                dialect,
                arena: &arena,
            };
            let mut cells = &*room.cells;
            for &(start, end) in &room.rows[..rows] {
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

/// Finds the stretches of a chunk.
enum Finder<'a> {
    Lines(Box<Lines<'a>>),
    Tuples(Tuples<'a>),
    #[cfg(feature = "parquet")]
    Parquet(GroupRows<'a>),
}

impl<'a> Finder<'a> {
    /// The room comes with the cells that are the same in every row: those of folders and of absent columns.
    #[inline(never)]
    fn new(reading: &'a Reading, chunk: &'a Chunk) -> Result<(Self, Room<'a>)> {
        let mut cells = vec![Cell::Typed(Value::Null); reading.fields().len()];
        let folders = reading.folder_fields().iter().zip(chunk.file.iter().flat_map(|it| &it.folder_keys));
        for (cell, (field, key)) in cells[reading.row_fields().len()..].iter_mut().zip(folders) {
            *cell = Cell::Key(key, field.kind);
        }
        let rows = STRETCH_CELLS.div_ceil(cells.len().max(1)).min(chunk.lines() as usize);
        let finder = match reading.format {
            Format::Tuples => Self::Tuples(Tuples::new(reading, chunk)),
            #[cfg(feature = "parquet")]
            _ if let Some((group, _)) = &chunk.row_group => Self::Parquet(GroupRows::new(reading, group)?),
            _ => Self::Lines(Box::new(Lines::new(reading, chunk))),
        };
        Ok((finder, Room { rows: vec![(0, 0); rows].into(), cells: cells.repeat(rows).into() }))
    }

    fn form(&self) -> Form {
        match self {
            Self::Lines(_) => Form::Text,
            Self::Tuples(_) => Form::Tuple,
            #[cfg(feature = "parquet")]
            Self::Parquet(_) => Form::Fields,
        }
    }

    #[inline(never)]
    fn next(&mut self, room: &mut Room<'a>) -> Result<Option<Stretch<'_>>> {
        Ok(match self {
            Self::Lines(lines) => lines.next(room),
            Self::Tuples(tuples) => tuples.next(room),
            #[cfg(feature = "parquet")]
            Self::Parquet(rows) => rows.next(room)?,
        })
    }
}
