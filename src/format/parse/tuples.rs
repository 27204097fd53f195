//! Finds the fields of typed rows: records whose key is the columns, and whose value is the weight.

use crate::format::chunk::Chunk;
use crate::format::reading::{Field, Reading};
use crate::format::row::{Cell, RowBuffer, RowSpan};
use crate::value::Extent;
use crate::value::key::{self, Order};

pub(super) struct Tuples<'a> {
    fields: usize,
    /// The fields up to the last one that is used.
    measured: &'a [Field],
    /// The records not yet given, their length, and the number of the first.
    rest: &'a [u8],
    len: usize,
    number: u64,
}

impl<'a> Tuples<'a> {
    pub fn new(reading: &'a Reading, chunk: &'a Chunk) -> Self {
        let measured =
            &reading.fields()[..reading.used.iter().rposition(|&used| used).map_or(0, |last| last + 1)];
        let (fields, rest) = (reading.fields().len(), chunk.text().padded);
        Self { fields, measured, rest, len: chunk.len(), number: chunk.first_line() }
    }

    pub fn next(&mut self, room: &mut RowBuffer<'a>) -> Option<RowSpan<'a>> {
        let (text, first_line) = (self.rest, self.number);
        let (mut start, mut rows) = (0, 0);
        while start < self.len && rows < room.rows.len() {
            let record = Extent::at(text, start);
            let mut rest = &text[record.key..];
            for (cell, field) in room.cells[rows * self.fields..].iter_mut().zip(self.measured) {
                let encoded;
                (encoded, rest) = rest.split_at(key::len(rest, field.kind, Order::Ascending));
                *cell = Cell::Key(encoded, field.kind);
            }
            (room.rows[rows], start, rows) = ((record.key, record.value), record.end, rows + 1);
        }
        (self.rest, self.len, self.number) = (&text[start..], self.len - start, first_line + rows as u64);
        let span = RowSpan { first_line, text, values: text, rows, quoted: false, plain: false, cause: None };
        (rows > 0).then_some(span)
    }
}
