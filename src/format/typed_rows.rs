//! Finds the fields of typed rows: records whose key is the columns, and whose value is the weight.

use super::row::Cell;
use super::{Chunk, Reading};
use crate::value::Extent;
use crate::value::key::{self, Order};

pub(super) struct Tuples<'a> {
    reading: &'a Reading,
    /// How many fields lead up to the last one that is used.
    measured: usize,
    /// The records not yet given, and their number and length.
    rest: &'a [u8],
    len: usize,
    number: u64,
}

impl<'a> Tuples<'a> {
    pub fn new(reading: &'a Reading, chunk: &'a Chunk) -> Self {
        let measured = reading.used.iter().rposition(|&used| used).map_or(0, |last| last + 1);
        Self { reading, measured, rest: chunk.text().padded, len: chunk.len(), number: chunk.first_line() }
    }

    /// Fills `keys` and their `cells`. Gives the first row's number, the text that the keys lie in, and their count.
    pub fn bind(&mut self, keys: &mut [(usize, usize)], cells: &mut [Cell<'a>]) -> (u64, &'a [u8], usize) {
        let (fields, text, first) = (self.reading.fields(), self.rest, self.number);
        let (mut start, mut count) = (0, 0);
        while start < self.len && count < keys.len() {
            let record = Extent::at(text, start);
            let mut rest = &text[record.key..];
            for (cell, field) in cells[count * fields.len()..].iter_mut().zip(&fields[..self.measured]) {
                let encoded;
                (encoded, rest) = rest.split_at(key::len(rest, field.kind, Order::Ascending));
                *cell = Cell::Key(encoded, field.kind);
            }
            (keys[count], start, count) = ((record.key, record.value), record.end, count + 1);
        }
        (self.rest, self.len, self.number) = (&text[start..], self.len - start, first + count as u64);
        (first, text, count)
    }
}
