//! A query that only seeks, filters and projects the rows of one job, and so needs no stage.

use bumpalo::Bump;

use super::operands::Operands;
use super::seek::Seek;
use crate::plan::SortedColumn;
use crate::plan::expr::{Expr, Literal};
use crate::value::Value;
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Scan {
    /// Without a job there is one row, of no columns.
    pub job: Option<String>,
    /// Whether it looks at each of the job's columns, up to the last that it does.
    pub used: Vec<bool>,
    pub seek: Seek,
    pub filter: Option<Term>,
    pub columns: Vec<Term>,
    /// Whether those are the job's first columns, as they are.
    pub copies: bool,
    /// What `ORDER BY` asks for.
    pub order: Vec<SortedColumn>,
    pub offset: u64,
    pub limit: Option<u64>,
}

/// An expression, and what messages call it.
pub(crate) struct Term {
    pub expr: Expr,
    pub label: String,
}

impl Term {
    #[cold]
    fn failure(&self, cause: String) -> Error {
        Error::failed(format!("{}: {cause}", self.label))
    }
}

impl Scan {
    /// Whether the rows that it keeps are in order, if the job's are `sorted_by` these columns.
    pub fn is_in_order(&self, sorted_by: &[SortedColumn]) -> bool {
        let varies = |key: &&SortedColumn| !key.column.is_some_and(|column| self.seek.fixes(column));
        let mut stored = sorted_by.iter().filter(varies);
        self.order.iter().filter(varies).all(|key| stored.next() == Some(key))
    }

    #[inline]
    pub fn keeps<'a>(
        &'a self,
        arguments: &'a [Literal],
        row: &'a [Value<'a>],
        arena: &'a Bump,
    ) -> Result<bool> {
        let Some(filter) = &self.filter else { return Ok(true) };
        filter.expr.holds(&Operands { arguments, columns: row }, arena).map_err(|cause| filter.failure(cause))
    }

    #[inline]
    pub fn project<'a>(
        &'a self,
        arguments: &'a [Literal],
        row: &'a [Value<'a>],
        arena: &'a Bump,
    ) -> Result<&'a [Value<'a>]> {
        if self.copies {
            return Ok(&row[..self.columns.len()]);
        }
        let operands = Operands { arguments, columns: row };
        let projected = arena.alloc_slice_fill_copy(self.columns.len(), Value::Null);
        for (value, term) in projected.iter_mut().zip(&self.columns) {
            *value = term.expr.eval(&operands, arena).map_err(|cause| term.failure(cause))?;
        }
        Ok(projected)
    }
}
