//! A row as expressions see it. An encoded column is decoded only when one of them asks for it.

use bumpalo::Bump;

use crate::format::Row;
use crate::plan::expr::Slots;
use crate::plan::relational::{Encoding, Scalar, TABLE_FIELDS, TABLE_FILE, TABLE_LINE};
use crate::value::Value;

#[derive(Clone, Copy)]
pub(super) enum Columns<'a> {
    Table { row: &'a Row<'a>, file: &'a [u8] },
    Encoded { columns: &'a [&'a [u8]], encodings: &'a [Encoding] },
}

impl<'a> Columns<'a> {
    /// Finds the columns of a row that comes in `parts`, each of whole columns.
    #[inline]
    pub fn locate(parts: &[&'a [u8]], encodings: &'a [Encoding], arena: &'a Bump) -> Self {
        let (mut rest, mut parts): (&[u8], _) = (&[], parts.iter());
        let columns = arena.alloc_slice_fill_with(encodings.len(), |index| {
            while rest.is_empty() {
                rest = parts.next().expect("a row has all its columns");
            }
            encodings[index].split(&mut rest)
        });
        Self::Encoded { columns, encodings }
    }
}

pub(super) struct Subject<'a> {
    pub columns: Columns<'a>,
    /// How many slots the columns take. Those of the values that steps make come next.
    pub width: usize,
    pub made: &'a mut [Value<'a>],
    pub arena: &'a Bump,
}

impl<'a> Subject<'a> {
    /// A row of nothing but encoded columns.
    #[inline]
    pub fn locate(parts: &[&'a [u8]], encodings: &'a [Encoding], arena: &'a Bump) -> Self {
        Self {
            columns: Columns::locate(parts, encodings, arena),
            width: encodings.len(),
            made: &mut [],
            arena,
        }
    }

    #[inline(always)]
    pub fn value(&self, slot: usize) -> Value<'a> {
        match self.columns {
            _ if slot >= self.width => self.made[slot - self.width],
            Columns::Encoded { columns, encodings } => encodings[slot].decode(columns[slot], self.arena),
            Columns::Table { row, file } => match slot {
                TABLE_FILE => Value::Text(file),
                TABLE_LINE => Value::Text(row.line()),
                _ => row.field(slot - TABLE_FIELDS),
            },
        }
    }

    #[inline(always)]
    pub fn put(&self, slot: usize, encoding: Encoding, out: &mut Vec<u8>) {
        match self.columns {
            Columns::Encoded { columns, encodings } if encodings.get(slot) == Some(&encoding) => {
                out.extend_from_slice(columns[slot]);
            }
            Columns::Table { row, .. }
                if (TABLE_FIELDS..self.width).contains(&slot) && encoding.is_plain() =>
            {
                row.put_key(slot - TABLE_FIELDS, out);
            }
            _ => encoding.put(out, self.value(slot)),
        }
    }

    #[inline]
    pub fn put_all(&self, slots: &[(usize, Encoding)], out: &mut Vec<u8>) {
        slots.iter().for_each(|&(slot, encoding)| self.put(slot, encoding, out));
    }

    #[inline]
    pub fn eval(&self, scalar: &'a Scalar) -> Result<Value<'a>, String> {
        scalar.expr.eval(self, self.arena).map_err(|cause| fault(scalar, &cause))
    }

    #[inline]
    pub fn holds(&self, scalar: &'a Scalar) -> Result<bool, String> {
        scalar.expr.holds(self, self.arena).map_err(|cause| fault(scalar, &cause))
    }
}

impl<'a> Slots<'a> for Subject<'a> {
    #[inline]
    fn get(&self, index: usize) -> Value<'a> {
        self.value(index)
    }
}

#[cold]
fn fault(scalar: &Scalar, cause: &str) -> String {
    format!("{}: {cause}", scalar.label)
}
