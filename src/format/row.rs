//! One row of an input, as a mapper sees it.

use bumpalo::Bump;

use super::columns::{Dialect, Span};
use super::window::Padded;
use crate::value::Value;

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
    /// The offset at which the line's buffer ends: the same for a whole chunk, so it costs a row nothing.
    pub(super) buffer_end: u64,
    pub(super) quoted: bool,
    /// Whether the line and the fields are known to be UTF-8 without a `00` or `01` byte.
    pub(super) plain: bool,
    pub(super) cells: &'a [Cell],
    /// What the cells' spans lie in: the line, unless the fields had to be decoded.
    pub(super) text: &'a [u8],
    pub(super) dialect: &'a Dialect,
    pub(super) arena: &'a Bump,
}

/// A field's value, free of lifetimes so that one list serves every row.
#[derive(Clone, Copy)]
pub(super) enum Cell {
    Text(Span),
    Typed(Value<'static>),
}

impl<'a> Row<'a> {
    /// The text as it is, without its ending.
    #[inline(always)]
    pub fn line(&self) -> &'a [u8] {
        self.line.bytes()
    }

    /// How many bytes of the file, decompressed and decoded, come before it. A BOM belongs to the first line.
    pub fn offset(&self) -> u64 {
        if self.number == 1 { 0 } else { self.buffer_end - self.line.padded.len() as u64 }
    }

    /// A column as text, counted from 0, or NULL past the last.
    #[inline]
    pub fn column(&self, index: usize) -> Value<'a> {
        let span = self.dialect.column(self.line, self.quoted, index);
        span.map_or(Value::Null, |span| self.text_at(span, self.line.padded))
    }

    /// The value of one of [`super::Reading::fields`].
    #[inline(always)]
    pub fn field(&self, index: usize) -> Value<'a> {
        match self.cells[index] {
            Cell::Text(span) => self.text_at(span, self.text),
            Cell::Typed(value) => value,
        }
    }

    /// An int field, unless it is NULL.
    #[inline(always)]
    pub fn int_field(&self, index: usize) -> Option<i64> {
        if let Cell::Typed(Value::Int(int)) = self.cells[index] { Some(int) } else { None }
    }

    /// A text field that is fit for [`crate::value::key::put_plain_text`], when that is known for free.
    #[inline(always)]
    pub fn plain_field(&self, index: usize) -> Option<Padded<'a>> {
        match self.cells[index] {
            Cell::Text(Span { start, end, escaped: false }) if self.plain => {
                Some(Padded { padded: &self.text[start..], len: end - start })
            }
            _ => None,
        }
    }

    /// The same for the line.
    #[inline(always)]
    pub fn plain_line(&self) -> Option<Padded<'a>> {
        self.plain.then_some(self.line)
    }

    #[inline(always)]
    fn text_at(&self, span: Span, text: &'a [u8]) -> Value<'a> {
        Value::Text(if span.escaped { unescape(span, text, self.arena) } else { span.of(text) })
    }
}

#[cold]
fn unescape<'a>(span: Span, text: &[u8], arena: &'a Bump) -> &'a [u8] {
    let room = arena.alloc_slice_fill_copy(span.end - span.start, 0);
    let len = room.iter_mut().zip(span.unescaped(text)).map(|(place, byte)| *place = byte).count();
    &room[..len]
}
