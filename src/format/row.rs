//! One row of an input, as a mapper sees it.

use bumpalo::Bump;

use super::text::dialect::Dialect;
use super::text::span::Span;
use super::text::window::Padded;
use crate::Result;
use crate::value::key::{self, Order};
use crate::value::{Block, LateColumns, Nested, NestedType, Type, Value, record};

pub(crate) struct BadRow<'a> {
    pub number: u64,
    pub cause: String,
    pub text: &'a [u8],
}

#[derive(Clone)]
pub(crate) struct Row<'a> {
    /// The line on which it starts, from 1.
    pub number: u64,
    pub(super) line: Padded<'a>,
    pub(super) form: RowForm,
    /// The offset at which the line's buffer ends: the same for a whole chunk, so it costs a row nothing.
    pub(super) buffer_end: u64,
    pub(super) ordinals: &'a Ordinals,
    pub(super) quoted: bool,
    /// Whether the line and the fields are known to be UTF-8 without a `00` or `01` byte.
    pub(super) plain: bool,
    pub(super) cells: &'a [Cell<'a>],
    /// What the cells' spans lie in: the line, unless the fields had to be decoded.
    pub(super) text: &'a [u8],
    pub(super) dialect: &'a Dialect,
    pub(super) arena: &'a Bump,
}

/// The places of a chunk's rows among their file's, if the chunker was asked to count them.
#[derive(Default)]
pub(super) struct Ordinals {
    /// How many rows come before the chunk.
    pub before: u64,
    /// For each row, how far its start is from the end of the chunk's buffer.
    pub distances: Vec<u32>,
}

/// What a row's `line` holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RowForm {
    Text,
    /// Its record's key, which the weight follows.
    Tuple,
    /// Nothing: the row is its fields.
    #[cfg(feature = "parquet")]
    Fields,
}

/// Good rows with numbers that follow one another, or any one row. They are the first of a [`RowBuffer`].
pub(super) struct RowSpan<'a> {
    pub first_line: u64,
    /// What the rows lie in, and what their cells do.
    pub text: &'a [u8],
    pub values: &'a [u8],
    pub rows: usize,
    pub quoted: bool,
    pub plain: bool,
    /// Why the one row is bad.
    pub cause: Option<String>,
}

/// Tells whether it has dealt with a block, whose columns are the fields.
pub(super) type Take<'a> = &'a mut dyn FnMut(Block, &dyn LateColumns) -> Result<bool>;

pub(super) enum Offer {
    /// A block of so many rows, or of none if the next row is not fit for one.
    Taken(usize),
    /// The rest of the chunk has to go row by row.
    Refused,
}

/// Where each row of a stretch starts and ends, and their cells, row after row.
pub(super) struct RowBuffer<'a> {
    pub rows: Box<[(usize, usize)]>,
    pub cells: Box<[Cell<'a>]>,
}

/// A field's value.
#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Text(Span),
    Typed(Value<'a>),
    /// As an ascending key, which is decoded only on demand.
    Key(&'a [u8], Type),
    /// Where its key starts and ends in the text.
    Nested((usize, usize), NestedType),
}

impl<'a> Row<'a> {
    /// The text as it is, without its ending. Of a typed row, the fields with tabs between them.
    #[inline(always)]
    pub fn line(&self) -> &'a [u8] {
        if self.form == RowForm::Text { self.line.bytes() } else { print(self.cells, self.text, self.arena) }
    }

    /// How many times the row is added, or taken away if negative.
    #[inline(always)]
    pub fn weight(&self) -> i64 {
        match self.line.padded[self.line.len..].first_chunk() {
            Some(&weight) if self.form == RowForm::Tuple => i64::from_le_bytes(weight),
            _ => 1,
        }
    }

    /// All the fields as one ascending key, if the row came that way.
    #[inline(always)]
    pub fn tuple(&self) -> Option<&'a [u8]> {
        (self.form == RowForm::Tuple).then(|| self.line.bytes())
    }

    /// Appends a field as an ascending key, by the shortest way.
    #[inline(always)]
    pub fn put_key(&self, index: usize, out: &mut Vec<u8>) {
        match self.cells[index] {
            Cell::Key(encoded, _) => out.extend_from_slice(encoded),
            Cell::Text(Span { start, end, escape: 0, .. }) if self.plain => {
                record::append(out, &self.text[start..], end - start);
                out.push(0);
            }
            _ => key::put(out, self.field(index), Order::Ascending),
        }
    }

    /// How many bytes of the file, decompressed and decoded, come before it. A BOM belongs to the first line.
    pub fn offset(&self) -> u64 {
        if self.number == 1 { 0 } else { self.buffer_end - self.line.padded.len() as u64 }
    }

    /// Its place among its file's rows, from 1.
    #[inline]
    pub fn ordinal(&self) -> u64 {
        let Ordinals { before, distances } = self.ordinals;
        match self.form {
            RowForm::Text => {
                before + distances.partition_point(|&far| far as usize >= self.line.padded.len()) as u64
            }
            _ => self.number,
        }
    }

    /// A column as text, counted from 0, or NULL past the last.
    #[inline]
    pub fn column(&self, index: usize) -> Value<'a> {
        if self.form != RowForm::Text {
            let cell = self.cells.get(index..=index);
            return cell.map_or(Value::Null, |cell| Value::Text(print(cell, self.text, self.arena)));
        }
        let span = self.dialect.column(self.line, self.quoted, index);
        span.map_or(Value::Null, |span| Cell::Text(span).value(self.line.padded, self.arena))
    }

    /// The value of one of [`super::Reading::fields`].
    #[inline(always)]
    pub fn field(&self, index: usize) -> Value<'a> {
        self.cells[index].value(self.text, self.arena)
    }

    /// An int field, unless it is NULL.
    #[inline(always)]
    pub fn int_field(&self, index: usize) -> Option<i64> {
        match self.cells[index] {
            Cell::Typed(Value::Int(int)) => Some(int),
            Cell::Key(encoded, _) => decode_int(encoded),
            _ => None,
        }
    }

    /// A text field that is fit for [`crate::value::key::put_plain_text`], when that is known for free.
    #[inline(always)]
    pub fn plain_field(&self, index: usize) -> Option<Padded<'a>> {
        match self.cells[index] {
            Cell::Text(Span { start, end, escape: 0, .. }) if self.plain => {
                Some(Padded { padded: &self.text[start..], len: end - start })
            }
            _ => None,
        }
    }

    /// The same for the line.
    #[inline(always)]
    pub fn plain_line(&self) -> Option<Padded<'a>> {
        (self.plain && self.form == RowForm::Text).then_some(self.line)
    }
}

impl<'a> Cell<'a> {
    #[inline(always)]
    pub fn value(self, text: &'a [u8], arena: &'a Bump) -> Value<'a> {
        match self {
            Self::Text(span) if span.escape != 0 => Value::Text(unescape(span, text, arena)),
            Self::Text(span) => Value::Text(span.of(text)),
            Self::Typed(value) => value,
            Self::Key(encoded, kind) => decode(encoded, kind, arena),
            Self::Nested((start, end), kind) => Value::Nested(Nested::new(kind, &text[start..end])),
        }
    }
}

// These take parts of a row, so that the row itself may stay in registers.

#[inline(never)]
fn decode<'a>(mut encoded: &'a [u8], kind: Type, arena: &'a Bump) -> Value<'a> {
    key::take(&mut encoded, kind, Order::Ascending, arena)
}

#[inline(never)]
fn decode_int(mut encoded: &[u8]) -> Option<i64> {
    (encoded != [key::NULL]).then(|| key::take_int(&mut encoded, Order::Ascending))
}

#[inline(never)]
fn print<'a>(cells: &[Cell], text: &[u8], arena: &'a Bump) -> &'a [u8] {
    let mut line = Vec::new();
    for cell in cells {
        cell.value(text, arena).print(&mut line);
        line.push(b'\t');
    }
    line.pop();
    arena.alloc_slice_copy(&line)
}

#[cold]
fn unescape<'a>(span: Span, text: &[u8], arena: &'a Bump) -> &'a [u8] {
    let room = arena.alloc_slice_fill_copy(span.end - span.start, 0);
    let len = room.iter_mut().zip(span.unescaped(text)).map(|(place, byte)| *place = byte).count();
    &room[..len]
}
