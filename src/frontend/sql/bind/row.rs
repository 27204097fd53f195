//! Binds comparisons of several values at once, such as `(a, b) IN (...)`, as comparisons of single values.

use sqlparser::ast::{self, InTarget, Spanned};
use sqlparser::tokenizer::Span;

use super::Binder;
use super::level::Phase;
use super::subquery::comparison;
use crate::frontend::sql::error::{Checked, refuse};
use crate::frontend::sql::logical::Relation;
use crate::frontend::sql::scalar;
use crate::plan::expr::{Comparison, Syntax};

impl Binder<'_> {
    /// `None` if `expr` compares no rows.
    pub(super) fn rows(&mut self, expr: &ast::Expr) -> Checked<Option<Syntax>> {
        match expr {
            ast::Expr::BinaryOp { left, op, right }
                if let (ast::Expr::Tuple(_), Some(comparison)) = (&**left, comparison(op, false)) =>
            {
                let (left, values) = (self.row(left)?, self.row(right)?);
                self.compare_rows(&left, comparison, &values, right.span()).map(Some)
            }
            ast::Expr::In { expr: left, target, negated, global: false }
                if matches!(**left, ast::Expr::Tuple(_)) =>
            {
                let is_filter = self.filtering.remove(&std::ptr::from_ref(expr)) && !negated;
                let left = self.row(left)?;
                let is_found = match target {
                    InTarget::List(list) => {
                        let tests = list.iter().map(|written| {
                            let values = self.row(written)?;
                            self.compare_rows(&left, Comparison::Equal, &values, written.span())
                        });
                        Syntax::any(tests.collect::<Checked<Vec<_>>>()?)
                    }
                    InTarget::Subquery(query) => self.row_in(&left, query, is_filter)?,
                    _ => return Ok(None),
                };
                Ok(Some(if *negated { is_found.negated() } else { is_found }))
            }
            _ => Ok(None),
        }
    }

    fn row(&mut self, written: &ast::Expr) -> Checked<Vec<Syntax>> {
        let ast::Expr::Tuple(values) = written else {
            return refuse(written.span(), "several values can only be compared with as many, in brackets");
        };
        values.iter().map(|value| self.scalar(value, Phase::Window, "a comparison")).collect()
    }

    /// The first pair that differs decides.
    fn compare_rows(
        &mut self,
        left: &[Syntax],
        comparison: Comparison,
        right: &[Syntax],
        place: Span,
    ) -> Checked<Syntax> {
        use Comparison::*;
        if left.len() != right.len() {
            return refuse(place, format!("this must have {} values, but has {}", left.len(), right.len()));
        }
        let mut pair = |at: usize, comparison| {
            self.copy_scalar(scalar::compare(left[at].clone(), comparison, right[at].clone()), place)
        };
        let strict = match comparison {
            Less | AtMost => Less,
            Greater | AtLeast => Greater,
            Equal | Unequal => {
                let pairs = (0..left.len()).map(|at| pair(at, comparison)).collect::<Checked<Vec<_>>>()?;
                return Ok(if comparison == Equal { Syntax::all(pairs) } else { Syntax::any(pairs) });
            }
        };
        let decided_by = |last: usize| {
            let deciding = if last + 1 == left.len() { comparison } else { strict };
            let pairs = (0..=last).map(|at| pair(at, if at == last { deciding } else { Equal }));
            pairs.collect::<Checked<Vec<_>>>().map(Syntax::all)
        };
        (0..left.len()).map(decided_by).collect::<Checked<Vec<_>>>().map(Syntax::any)
    }

    /// True if some row is equal, else NULL if one might be but for its NULLs. Under `is_filter` that may be false.
    fn row_in(&mut self, left: &[Syntax], query: &ast::Query, is_filter: bool) -> Checked<Syntax> {
        let (Relation { node, columns }, place) = self.inner(query)?;
        let relation = Relation { node: self.reusable(node), columns };
        let mut exists = |rows_with: fn(Syntax) -> Syntax| {
            let Relation { node, columns } = self.copy(&relation, place)?;
            let values: Vec<_> = columns.iter().map(|&id| self.value(id).at(place)).collect();
            let test = self.compare_rows(left, Comparison::Equal, &values, place)?;
            self.type_of(&test)?;
            Ok(self.mark(node, Some(rows_with(test)), place))
        };
        let is_found = exists(|test| test)?;
        if is_filter {
            return Ok(is_found);
        }
        let is_unknown = exists(scalar::is_null)?;
        Ok(Syntax::any([is_found, Syntax::all([is_unknown, scalar::null()])]))
    }
}
