//! Gives a field its value from a column's text.

use crate::format::notation::{Notation, short_int};
use crate::format::row::Cell;
use crate::format::text::span::Span;
use crate::value::{Type, Value};

/// The quickest way that is right for a field.
#[derive(Clone, Copy)]
pub(super) enum Conversion {
    Text,
    Int,
    General(Type),
}

impl Conversion {
    pub fn new(notation: &Notation, kind: Type) -> Self {
        match kind {
            Type::Text if notation.nulls.is_empty() => Self::Text,
            Type::Int if notation.nulls.iter().all(|null| null.parse::<i64>().is_err()) => Self::Int,
            kind => Self::General(kind),
        }
    }

    /// Puts the value at `span` of `row` in `cell`, unless it is not of the field's type.
    #[inline(always)]
    pub fn apply(self, notation: &Notation, row: &[u8], span: Span, cell: &mut Cell) -> Option<()> {
        match self {
            Self::Text => *cell = Cell::Text(span),
            Self::Int => match short_int(&row[span.start..], span.end - span.start) {
                Some(int) => *cell = Cell::Typed(Value::Int(int)),
                None => put_value(notation, Type::Int, span.of(row), cell)?,
            },
            Self::General(Type::Text) if span.quoted || !notation.is_null(span.of(row)) => {
                *cell = Cell::Text(span)
            }
            Self::General(Type::Text) => *cell = Cell::Typed(Value::Null),
            Self::General(kind) => put_value(notation, kind, span.of(row), cell)?,
        }
        Some(())
    }
}

#[inline(never)]
fn put_value(notation: &Notation, kind: Type, text: &[u8], cell: &mut Cell) -> Option<()> {
    notation.value(text, kind).map(|value| *cell = Cell::Typed(value))
}
