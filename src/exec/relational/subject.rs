//! A row as expressions see it. An encoded column is decoded only when one of them asks for it.

use std::cell::Cell;
use std::sync::Arc;

use bumpalo::Bump;

use super::message;
use crate::format::{Padded, Reading, Row};
use crate::plan::expr::Slots;
use crate::plan::relational::fault::{self, Message};
use crate::plan::relational::{
    Encoding, Scalar, TABLE_COLUMNS, TABLE_FIELDS, TABLE_FILE, TABLE_LINE, TABLE_ROW,
};
use crate::value::key::{self, Order};
use crate::value::{Short, Value};

/// Where a table's rows come from.
pub(super) struct RowProvenance {
    /// The value of `file`.
    pub name: Vec<u8>,
    /// What messages call the file.
    pub shown: String,
    /// Whether one has.
    pub is_cited: Cell<bool>,
    pub reading: Arc<Reading>,
}

impl RowProvenance {
    /// Another job's row has no line, and so is named by its values.
    fn spell<'a>(&'a self, mut tuple: &'a [u8], arena: &'a Bump) -> String {
        let fields = self.reading.fields().iter();
        let values = fields.map(|it| (&*it.name, key::take(&mut tuple, it.kind, Order::Ascending, arena)));
        message::naming(", in the row ", values)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Columns<'a> {
    Table {
        row: &'a Row<'a>,
        from: &'a RowProvenance,
    },
    /// The first are a stage's key, which has these names.
    Encoded {
        columns: &'a [&'a [u8]],
        encodings: &'a [Encoding],
        key: &'a [String],
    },
}

impl<'a> Columns<'a> {
    /// Finds the columns of a row that comes in `parts`, each of whole columns.
    #[inline]
    pub fn locate(parts: &[&'a [u8]], key: &'a [String], encodings: &'a [Encoding], arena: &'a Bump) -> Self {
        let (mut rest, mut parts): (&[u8], _) = (&[], parts.iter());
        let columns = arena.alloc_slice_fill_copy(encodings.len(), rest);
        for (column, encoding) in columns.iter_mut().zip(encodings) {
            while rest.is_empty() {
                rest = parts.next().expect("a row has all its columns");
            }
            *column = encoding.split(&mut rest);
        }
        Self::Encoded { columns, encodings, key }
    }
}

pub(super) struct Subject<'a> {
    pub columns: Columns<'a>,
    /// How many slots the columns take. Those of the values that steps make come next.
    pub width: usize,
    pub made: &'a mut [Value<'a>],
    /// The slots of `made` that are faults, and NULL there.
    pub faults: &'a [(usize, &'a Message)],
    pub doubt: Option<&'a Message>,
    /// See [`Steps::is_strict`](crate::plan::relational::Steps::is_strict).
    pub is_strict: bool,
    /// The slot of a list's item that is known to be plain text, and that text.
    pub item: Option<(usize, Padded<'a>)>,
    pub arena: &'a Bump,
}

impl<'a> Subject<'a> {
    #[inline]
    pub fn new(columns: Columns<'a>, width: usize, arena: &'a Bump) -> Self {
        Self { columns, width, made: &mut [], faults: &[], doubt: None, is_strict: false, item: None, arena }
    }

    /// A row of nothing but encoded columns.
    #[inline]
    pub fn locate(parts: &[&'a [u8]], key: &'a [String], encodings: &'a [Encoding], arena: &'a Bump) -> Self {
        Self::new(Columns::locate(parts, key, encodings, arena), encodings.len(), arena)
    }

    /// A fault reads as NULL.
    #[inline(always)]
    pub fn value(&self, slot: usize) -> Value<'a> {
        match self.columns {
            Columns::Table { row, .. } if slot >= TABLE_COLUMNS => row.column(slot - TABLE_COLUMNS),
            Columns::Table { row, .. } if slot == TABLE_ROW => Value::Int(row.ordinal() as i64),
            _ if slot >= self.width => self.made[slot - self.width],
            Columns::Encoded { columns, encodings, .. } => encodings[slot].decode(columns[slot], self.arena),
            Columns::Table { row, from } => match slot {
                TABLE_FILE => Value::Text(&from.name),
                TABLE_LINE => Value::Text(row.line()),
                _ => row.field(slot - TABLE_FIELDS),
            },
        }
    }

    #[inline(always)]
    pub fn fault_at(&self, slot: usize) -> Option<&'a Message> {
        match self.columns {
            _ if slot >= self.width => self.faults.iter().find(|it| it.0 == slot).map(|it| it.1),
            Columns::Encoded { columns, .. } => fault::of(columns[slot]),
            Columns::Table { .. } => None,
        }
    }

    /// A text that is fit for [`key::put_plain_text`], when that is known for free.
    #[inline(always)]
    pub fn plain_text(&self, slot: usize) -> Option<Padded<'a>> {
        match self.columns {
            _ if slot >= self.width => self.item.filter(|item| item.0 == slot).map(|item| item.1),
            Columns::Table { row, .. } if slot == TABLE_LINE => row.plain_line(),
            Columns::Table { row, .. } => row.plain_field(slot.checked_sub(TABLE_FIELDS)?),
            Columns::Encoded { .. } => None,
        }
    }

    pub fn sound_value(&self, slot: usize) -> Result<Value<'a>, &'a Message> {
        self.fault_at(slot).map_or_else(|| Ok(self.value(slot)), Err)
    }

    /// Sets one of the values that steps make.
    #[inline(always)]
    pub fn make(&mut self, index: usize, value: Result<Value<'a>, &'a Message>) {
        match value {
            Ok(value) => self.made[index] = value,
            Err(message) => {
                let faults = [self.faults, &[(self.width + index, message)]].concat();
                self.faults = self.arena.alloc_slice_copy(&faults);
            }
        }
    }

    #[inline(always)]
    pub fn put(&self, slot: usize, encoding: Encoding, out: &mut Vec<u8>) {
        match self.columns {
            Columns::Encoded { columns, encodings, .. } if encodings.get(slot) == Some(&encoding) => {
                out.extend_from_slice(columns[slot]);
            }
            Columns::Table { row, .. }
                if (TABLE_FIELDS..self.width).contains(&slot) && encoding.is_plain() =>
            {
                row.put_key(slot - TABLE_FIELDS, out);
            }
            _ if encoding.is_plain()
                && let Some(text) = self.plain_text(slot)
                && Short::append(out, |short| key::put_plain_text(short, text.padded, text.len)) => {}
            _ => match self.value(slot) {
                Value::Null if let Some(message) = self.fault_at(slot) => fault::put(out, message),
                value => encoding.put(out, value),
            },
        }
    }

    #[inline]
    pub fn put_all(&self, slots: &[(usize, Encoding)], out: &mut Vec<u8>) {
        slots.iter().for_each(|&(slot, encoding)| self.put(slot, encoding, out));
    }

    #[inline(always)]
    pub fn eval(&self, scalar: &'a Scalar) -> Result<Value<'a>, &'a Message> {
        scalar.expr.eval(self, self.arena).map_err(|cause| self.blame(scalar, &cause))
    }

    #[inline(always)]
    pub fn holds(&self, scalar: &'a Scalar) -> Result<bool, &'a Message> {
        scalar.expr.holds(self, self.arena).map_err(|cause| self.blame(scalar, &cause))
    }

    /// The message for a scalar that has failed. The fault of a column that it reads is passed on as it is.
    #[cold]
    pub fn blame(&self, scalar: &Scalar, cause: &str) -> &'a Message {
        // A bad record is listed with its place and its text.
        if let (true, Columns::Table { .. }) = (self.is_strict, self.columns) {
            return self.arena.alloc_slice_copy(cause.as_bytes());
        }
        let mut faults = scalar.operands.iter().filter_map(|(_, slot)| self.fault_at(*slot));
        faults.find(|message| *message == cause.as_bytes()).unwrap_or_else(|| {
            let operands = scalar.operands.iter();
            let values = operands.filter_map(|(name, slot)| Some((&**name, self.sound_value(*slot).ok()?)));
            let values = message::naming(", where ", values);
            self.arena.alloc_slice_copy(&fault::message(
                &scalar.label,
                cause,
                &(values + &self.whereabouts()),
            ))
        })
    }

    /// Names the row, as the end of a message.
    pub fn whereabouts(&self) -> String {
        match self.columns {
            Columns::Encoded { key, .. } => {
                message::naming(", for ", key.iter().zip(0..).map(|(name, slot)| (&**name, self.value(slot))))
            }
            Columns::Table { row, from } => match row.tuple() {
                Some(tuple) => from.spell(tuple, self.arena),
                None => {
                    from.is_cited.set(true);
                    format!(", at {}:{}", from.shown, row.number)
                }
            },
        }
    }
}

impl<'a> Slots<'a> for Subject<'a> {
    #[inline]
    fn get(&self, index: usize) -> Value<'a> {
        self.value(index)
    }

    #[inline(always)]
    fn fault(&self, index: usize) -> Option<String> {
        self.fault_at(index).map(|message| String::from_utf8_lossy(message).into_owned())
    }

    #[inline(always)]
    fn forgives(&self) -> bool {
        !self.is_strict
    }
}
