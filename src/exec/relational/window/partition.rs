//! A partition's rows, as they were or as they are.

use std::ops::Range;

use bumpalo::Bump;

use super::pages::Rows;
use crate::exec::relational::message;
use crate::exec::relational::subject::Subject;
use crate::plan::relational::fault::{self, Message};
use crate::plan::relational::{Scalar, Window};
use crate::value::key::{self, Order};
use crate::value::{Value, record};

/// The positions that decide a result to which any row of the partition may matter.
pub(super) const EVERYTHING: Range<i64> = 0..i64::MAX;

/// Those of its rows that have been read. Positions count from the first of them, and a row of weight n takes n.
#[derive(Clone, Copy)]
pub(super) struct Partition<'a> {
    pub plan: &'a Window,
    pub rows: Rows<'a>,
    pub key: &'a [u8],
    pub key_names: &'a [String],
}

impl<'a> Partition<'a> {
    #[inline]
    pub fn len(self) -> i64 {
        self.rows.pages.len(self.rows.age)
    }

    /// Its key, as the end of a message.
    pub fn name(self) -> String {
        message::of_key(self.key_names, &self.plan.columns, self.key)
    }

    #[inline(always)]
    fn column(self, row: &'a [u8], slot: usize) -> &'a [u8] {
        let (width, columns) = (self.key_names.len(), &self.plan.columns);
        let (mut rest, first) = if slot < width { (self.key, 0) } else { (row, width) };
        for column in &columns[first..slot] {
            column.split(&mut rest);
        }
        columns[slot].split(&mut rest)
    }

    #[inline]
    pub fn value(self, row: &'a [u8], slot: usize, arena: &'a Bump) -> Result<Value<'a>, &'a Message> {
        let column = self.column(row, slot);
        fault::of(column).map_or_else(|| Ok(self.plan.columns[slot].decode(column, arena)), Err)
    }

    #[inline]
    pub fn eval(self, row: &'a [u8], scalar: &'a Scalar, arena: &'a Bump) -> Result<Value<'a>, &'a Message> {
        match scalar.slot {
            Some(slot) => self.value(row, slot, arena),
            None => Subject::locate(&[self.key, row], self.key_names, &self.plan.columns, arena).eval(scalar),
        }
    }

    /// Appends the scalar's value as an ascending key, or its fault.
    #[inline]
    pub fn put(self, row: &'a [u8], scalar: &'a Scalar, arena: &'a Bump, out: &mut Vec<u8>) {
        match scalar.slot.filter(|&slot| self.plan.columns[slot].is_plain()) {
            Some(slot) => record::append_bare(out, self.column(row, slot)),
            None => match self.eval(row, scalar, arena) {
                Ok(value) => key::put(out, value, Order::Ascending),
                Err(message) => fault::put(out, message),
            },
        }
    }
}

/// The row whose results are being computed.
pub(super) struct Current<'a> {
    pub row: &'a [u8],
    /// What its peers start with.
    pub peers: &'a [u8],
    pub position: i64,
    pub arena: &'a Bump,
}
