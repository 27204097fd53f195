//! `LIMIT` and `OFFSET`: reads a group from the front, and no further than it must.

use std::ops::ControlFlow;

use super::layout::StoredSide;
use super::operator::{Operator, Visit};
use super::records::{Group, Need, Records};
use super::weights::Weights;
use crate::Result;
use crate::plan::relational;

pub(super) struct Limit<'a> {
    side: &'a StoredSide,
    /// The positions of the rows that are given.
    start: i64,
    end: i64,
}

impl<'a> Limit<'a> {
    pub fn new(plan: &relational::Limit, side: &'a StoredSide) -> Self {
        let position = |rows: u64| i64::try_from(rows).unwrap_or(i64::MAX);
        let end = position(plan.offset.saturating_add(plan.count.unwrap_or(u64::MAX)));
        Self { side, start: position(plan.offset), end }
    }
}

impl Operator for Limit<'_> {
    fn rows(&mut self, group: Group, records: &mut Records, need: Need, visit: Visit) -> Result<()> {
        if need == Need::Changes && group.changed & self.side.bit() == 0 {
            return Ok(());
        }
        let mut passed = Weights { old: if records.has_past() { 0 } else { self.end }, new: 0 };
        let given = |from: i64, to: i64| (to.min(self.end) - from.max(self.start)).max(0);
        records.turn_to(group, self.side);
        records.walk(Need::All, |row, weights| {
            let before = passed;
            passed += weights;
            let weights = Weights { old: given(before.old, passed.old), new: given(before.new, passed.new) };
            if weights != Weights::NONE {
                visit(row, weights)?;
            }
            let is_done = passed.old.min(passed.new) >= self.end;
            Ok(if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })
    }
}
