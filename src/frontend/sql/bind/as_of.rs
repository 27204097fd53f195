//! Binds `ASOF JOIN`, as DuckDB writes it.

use sqlparser::tokenizer::Span;

use super::Binder;
use crate::frontend::sql::as_of::{AsOfConditions, Unfit};
use crate::frontend::sql::error::{Checked, refuse};
use crate::frontend::sql::logical::{JoinKind, Node};
use crate::plan::expr::Syntax;

impl Binder<'_> {
    /// `kind` is neither that of a right join nor that of a full one.
    pub(super) fn as_of(
        &mut self,
        kind: JoinKind,
        [left, right]: [Node; 2],
        on: Vec<Syntax>,
        place: Span,
    ) -> Checked<Node> {
        if !right.free().is_empty() {
            return refuse(place, "the right side of an ASOF JOIN cannot use columns from outside it");
        }
        let conditions = match AsOfConditions::of(on.clone(), &right, &self.plan.types) {
            Ok(conditions) => conditions,
            Err(Unfit::NoInequality) => {
                return refuse(
                    place,
                    "an ASOF JOIN needs an inequality between its sides, such as a.ts >= b.ts",
                );
            }
            Err(Unfit::SecondInequality(condition)) => {
                return refuse(condition.place, "an ASOF JOIN has only one inequality; test others in WHERE");
            }
            Err(Unfit::OfBothSides(condition)) => {
                let message =
                    "beside its inequality, an ASOF JOIN can only equate its sides; test the rest in WHERE";
                return refuse(condition.place, message);
            }
        };
        // A row has a nearest match if it has any.
        if matches!(kind, JoinKind::Semi | JoinKind::Anti) {
            return Ok(left.join(kind, right, on));
        }
        let right = conditions.right(&mut self.plan, right);
        let is_matched = (kind == JoinKind::Inner).then(|| right.is_matched());
        Ok(conditions.join(&mut self.plan, left, right, false).filter(Vec::from_iter(is_matched)))
    }
}
