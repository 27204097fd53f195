//! A row as the expressions in `having` and `emit` see it. Columns are decoded when they are read.

use std::cell::OnceCell;
use std::fmt::Display;

use bumpalo::Bump;

use super::cell::Cell;
use super::describe;
use crate::Result;
use crate::plan::expr::{Expr, Slots};
use crate::plan::keyed::{Operand, Projection, Side};
use crate::value::Value;

pub(super) struct Operands<'a> {
    pub projection: &'a Projection,
    pub tuples: [&'a [u8]; 2],
    /// Located in `tuples`.
    pub cells: &'a [Box<[Cell]>; 2],
    pub numbers: &'a [u64; 3],
    pub arena: &'a Bump,
    /// The first failure. Reading a slot has no other way to report one.
    pub failure: OnceCell<String>,
}

impl<'a> Operands<'a> {
    pub fn read(&self, operand: &'a Operand) -> Value<'a> {
        match *operand {
            Operand::Column(side, index) => self.column(side, index),
            Operand::Number(number) => Value::Int(self.numbers[number as usize] as i64),
            Operand::Computed(ref expr) => self.compute(expr),
        }
    }

    fn column(&self, side: Side, index: usize) -> Value<'a> {
        match (&self.cells[side][index], self.tuples[side]) {
            (&Cell { is_plain: true, start, end, .. }, tuple) => Value::Text(&tuple[start..end - 1]),
            (cell, tuple) => cell.stored.take(&mut &tuple[cell.start..], self.arena),
        }
    }

    pub fn compute(&self, expr: &'a Expr) -> Value<'a> {
        expr.eval(self, self.arena).unwrap_or_else(|cause| {
            self.failure.get_or_init(|| cause);
            Value::Null
        })
    }

    #[inline]
    pub fn check(&self, place: impl Display) -> Result<()> {
        let Some(cause) = self.failure.get() else { return Ok(()) };
        Err(describe::failure(&self.projection.grouping, self.tuples[Side::This], place, cause))
    }
}

impl<'a> Slots<'a> for Operands<'a> {
    fn get(&self, index: usize) -> Value<'a> {
        self.read(&self.projection.slots[index])
    }
}
