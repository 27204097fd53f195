//! What the expressions of a scan read: the query's parameters, and then the job's columns.

use crate::plan::expr::{Literal, Slots};
use crate::value::Value;

pub(super) struct Operands<'a> {
    pub arguments: &'a [Literal],
    pub columns: &'a [Value<'a>],
}

impl<'a> Slots<'a> for Operands<'a> {
    #[inline]
    fn get(&self, index: usize) -> Value<'a> {
        match index.checked_sub(self.arguments.len()) {
            Some(column) => self.columns[column],
            None => self.arguments[index].value(),
        }
    }

    fn forgives(&self) -> bool {
        true
    }
}
