//! When a value that rows are compared with moves, only the rows between its old and new place compare otherwise.

use super::Operands;
use super::cursor::{Copies, SideCursor};
use super::intervals::{Bound, Cover, IntervalColumns};
use super::matcher::Hand;
use super::scan::{self, is_misplaced};
use crate::Result;
use crate::disk::SpoolReader;
use crate::exec::relational::held::HeldRows;
use crate::exec::relational::operator::RowVisitor;
use crate::exec::relational::records::{KeyGroup, Records};
use crate::exec::relational::weights::Weights;
use crate::plan::relational::{Encoding, Seek};
use crate::value::key;

pub(super) struct Thresholds<'a> {
    /// The right's first columns.
    columns: &'a [Encoding],
    lefts: SideCursor<'a>,
}

/// Finds out whether some changed rows are no more than one row that was replaced by another.
#[derive(Default)]
pub(super) struct Replacement {
    /// The old row and the new one, each with how often it is there.
    rows: [(Vec<u8>, i64); 2],
    count: usize,
}

impl Replacement {
    pub fn note(&mut self, row: &[u8], weights: Weights) {
        self.count += 1;
        if self.count <= 2 && (weights.old == 0 || weights.new == 0) {
            self.rows[usize::from(weights.new > 0)] = (row.to_vec(), weights.change().abs());
        }
    }

    /// The old row and the new one, if they differ only in the `hidden` columns, which they start with. Neither is in
    /// doubt, and none of those is NULL or a fault.
    pub fn moved<'a>(&'a self, hidden: &[Encoding]) -> Option<[&'a [u8]; 2]> {
        let [(old, old_copies), (new, new_copies)] = &self.rows;
        let rest = |mut row: &'a [u8]| {
            let is_value = |column: &Encoding| !is_misplaced(row) && column.split(&mut row) != [key::NULL];
            hidden.iter().all(is_value).then_some(row)
        };
        let is_replaced = self.count == 2 && *old_copies > 0 && old_copies == new_copies;
        (is_replaced && rest(old)? == rest(new)?).then_some([old, new])
    }
}

impl<'a> Thresholds<'a> {
    pub fn of(Operands { left, matcher, .. }: &Operands<'a>) -> Option<Self> {
        let Some(Seek::Thresholds(count)) = matcher.plan.seek else { return None };
        let lefts = SideCursor::new(&left.sides[0], Copies::Kept);
        Some(Self { columns: &matcher.columns(Hand::Right)[..count], lefts })
    }

    /// The values that a threshold has crossed, if that is all that the `changed` right rows come to.
    pub fn crossed(&self, changed: &HeldRows) -> Result<Option<Cover>> {
        let mut replacement = Replacement::default();
        changed.for_each(&mut SpoolReader::default(), |row, weights| {
            replacement.note(row, weights);
            Ok(())
        })?;
        Ok(replacement.moved(self.columns).map(|mut rows| {
            let mut crossed = Cover::default();
            for column in self.columns {
                let [old, new] = rows.each_mut().map(|row| Bound::new(column.split(row), false));
                crossed.add_between(old, new);
            }
            crossed
        }))
    }

    /// Visits the left rows that have one of those values and have not changed.
    pub fn kept_rows(
        &mut self,
        group: KeyGroup,
        records: &Records,
        crossed: &Cover,
        visit: RowVisitor,
    ) -> Result<()> {
        let columns = IntervalColumns::points(self.columns);
        self.lefts.enter(group, records);
        scan::overlapping(&mut self.lefts, columns, &mut crossed.index(), |row, weights, _, _| {
            visit(row, weights)
        })
    }
}
