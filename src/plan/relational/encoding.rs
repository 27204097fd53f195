//! How one column is spelt in a record, so that bytes sort as the query asks.

use bumpalo::Bump;
use serde::{Deserialize, Serialize};

use super::fault::{self, Message};
use crate::value::key::{self, Order};
use crate::value::{Type, Value, Vector};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Encoding {
    pub kind: Type,
    pub order: Order,
    /// If set, NULL is a 0, and any other value follows a 1.
    pub nulls_first: bool,
}

impl Encoding {
    /// That of the rows between stages.
    pub fn plain(kind: Type) -> Self {
        Self { kind, order: Order::Ascending, nulls_first: false }
    }

    pub fn is_plain(&self) -> bool {
        *self == Self::plain(self.kind)
    }

    #[inline]
    pub fn put(self, out: &mut Vec<u8>, value: Value) {
        if self.nulls_first {
            let is_null = matches!(value, Value::Null);
            out.push(u8::from(!is_null));
            if is_null {
                return;
            }
        }
        key::put(out, value, self.order);
    }

    /// Takes a column's bytes off the front of `row`.
    #[inline(always)]
    pub fn split<'a>(self, row: &mut &'a [u8]) -> &'a [u8] {
        let len = match self.nulls_first {
            _ if let Some(len) = fault::len(row) => len,
            false => key::len(row, self.kind, self.order),
            true if row[0] == 0 => 1,
            true => 1 + key::len(&row[1..], self.kind, self.order),
        };
        let column;
        (column, *row) = row.split_at(len);
        column
    }

    /// A fault reads as NULL.
    #[inline]
    pub fn decode<'a>(self, column: &'a [u8], arena: &'a Bump) -> Value<'a> {
        match &column[usize::from(self.nulls_first)..] {
            _ if fault::of(column).is_some() => Value::Null,
            [] => Value::Null,
            mut value => key::take(&mut value, self.kind, self.order, arena),
        }
    }

    pub fn decode_all<'a>(
        self,
        columns: impl ExactSizeIterator<Item = &'a [u8]>,
        arena: &'a Bump,
    ) -> Vector<'a> {
        Vector::of(arena.alloc_slice_fill_iter(columns.map(|column| self.decode(column, arena))), arena)
    }

    /// The length of the columns that `row` starts with.
    #[inline(always)]
    pub fn measure(columns: &[Self], row: &[u8]) -> usize {
        let mut rest = row;
        for column in columns {
            column.split(&mut rest);
        }
        row.len() - rest.len()
    }

    /// The first fault among those columns.
    #[inline]
    pub fn first_fault<'a>(columns: &[Self], mut row: &'a [u8]) -> Option<&'a Message> {
        row.contains(&fault::MARK).then(|| columns.iter().find_map(|it| fault::of(it.split(&mut row))))?
    }
}
