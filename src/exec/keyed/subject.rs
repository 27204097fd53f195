//! A row, or one piece of it, as expressions and columns see it.

use bumpalo::Bump;

use crate::format::{Padded, Row};
use crate::plan::expr::Slots;
use crate::plan::keyed::{Explode, KeyColumn, Leaf, Shortcut, Term};
use crate::value::key::{self, Order};
use crate::value::{Short, Value};

#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub row: &'a Row<'a>,
    /// `None` is NULL.
    pub piece: Option<Piece<'a>>,
    pub file: &'a [u8],
}

/// Some text, or a piece of it.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub text: Padded<'a>,
    /// Whether it is fit for [`key::put_plain_text`].
    pub is_plain: bool,
}

impl<'a> Subject<'a> {
    #[inline(always)]
    fn leaf(&self, leaf: Leaf) -> Value<'a> {
        match leaf {
            Leaf::Field(index) => self.row.field(index),
            Leaf::Piece => self.piece.map_or(Value::Null, |piece| Value::Text(piece.text.bytes())),
            Leaf::Column(index) => self.row.column(index),
            Leaf::Line => Value::Text(self.row.line()),
            Leaf::File => Value::Text(self.file),
        }
    }

    /// The error is the cause of a bad record.
    #[inline]
    pub fn value(&self, column: &'a KeyColumn, arena: &'a Bump) -> Result<Value<'a>, String> {
        match &column.term {
            Term::Leaf(leaf) => Ok(self.leaf(*leaf)),
            Term::Computed(_, expr) | Term::Widened(expr) => expr.eval(self, arena),
            Term::Tag(tag) => Ok(Value::Int(*tag)),
        }
    }

    /// Writes a column if there is a shortcut to its encoding, and the value is not NULL.
    #[inline(always)]
    pub fn put_quickly(&self, column: &KeyColumn, out: &mut Short) -> Option<()> {
        let text = match column.shortcut {
            Shortcut::TextField(index) => self.row.plain_field(index),
            Shortcut::Line => self.row.plain_line(),
            Shortcut::Piece => self.piece.filter(|piece| piece.is_plain).map(|piece| piece.text),
            Shortcut::IntField(index) => {
                return key::put_short_int(out, self.row.int_field(index)?, column.stored.order);
            }
            Shortcut::Tag(tag) => return key::put_short_int(out, tag, Order::Ascending),
            Shortcut::None => None,
        }?;
        key::put_plain_text(out, text.padded, text.len)
    }

    /// Appends a column, and tells whether the record is still wanted.
    #[inline]
    pub fn put(&self, column: &'a KeyColumn, arena: &'a Bump, out: &mut Vec<u8>) -> Result<bool, String> {
        let start = out.len();
        if Short::append(out, |short| self.put_quickly(column, short)) {
            return Ok(true);
        }
        match (&column.term, column.stored.order) {
            (Term::Leaf(Leaf::Field(index)), Order::Ascending) => self.row.put_key(*index, out),
            (_, order) => key::put(out, self.value(column, arena)?, order),
        }
        Ok(!column.is_required || out[start] != key::NULL)
    }

    /// The text to cut, and whether its pieces are plain. NULL has no pieces.
    #[inline(always)]
    pub fn whole(&self, explode: &'a Explode, arena: &'a Bump) -> Result<Option<Piece<'a>>, String> {
        let plain = match explode.text.shortcut {
            Shortcut::Line => self.row.plain_line(),
            Shortcut::TextField(index) => self.row.plain_field(index),
            _ => None,
        };
        match plain {
            Some(text) if explode.splitter.is_plain() => Ok(Some(Piece { text, is_plain: true })),
            _ => {
                let Value::Text(text) = self.value(&explode.text, arena)? else { return Ok(None) };
                explode
                    .splitter
                    .check(text)
                    .map(|()| Some(Piece { text: Padded::bare(text), is_plain: false }))
            }
        }
    }
}

impl<'a> Slots<'a> for Subject<'a> {
    #[inline]
    fn get(&self, index: usize) -> Value<'a> {
        self.leaf(Leaf::in_slot(index))
    }
}
