//! `LIMIT` and `OFFSET`: reads a group from the front, and no further than it must. Any row in doubt might be among
//! the first, and so leaves the whole group unknown.

use std::ops::ControlFlow;

use super::held::{HeldRows, SpillRoom};
use super::layout::StoredSide;
use super::operator::{Incremental, RowVisitor};
use super::records::{KeyGroup, Need, Records};
use super::weights::Weights;
use crate::Result;
use crate::disk::SpoolReader;
use crate::plan::relational;

pub(super) struct LimitOperator<'a> {
    side: &'a StoredSide,
    /// The positions of the rows that are given.
    start: i64,
    end: i64,
    /// The rows that wait to hear whether any is in doubt.
    held: HeldRows,
    reader: SpoolReader,
}

impl<'a> LimitOperator<'a> {
    pub fn new(plan: &relational::Limit, side: &'a StoredSide, room: SpillRoom) -> Self {
        let position = |rows: u64| i64::try_from(rows).unwrap_or(i64::MAX);
        let end = position(plan.offset.saturating_add(plan.count.unwrap_or(u64::MAX)));
        Self { side, start: position(plan.offset), end, held: HeldRows::new(room, 1), reader: <_>::default() }
    }
}

impl Incremental for LimitOperator<'_> {
    fn rows(&mut self, group: KeyGroup, records: &mut Records, need: Need, visit: RowVisitor) -> Result<()> {
        if need == Need::Changes && group.changed & self.side.bit() == 0 {
            return Ok(());
        }
        let Self { side, start, end, held, reader } = self;
        let mut passed = Weights { old: if records.has_past() { 0 } else { *end }, new: 0 };
        let given = |from: i64, to: i64| (to.min(*end) - from.max(*start)).max(0);
        held.clear();
        records.turn_to(group, side);
        let doubts = records.walk_sure(side, |row, weights| {
            let before = passed;
            passed += weights;
            match (Weights { old: given(before.old, passed.old), new: given(before.new, passed.new) }) {
                Weights::NONE => {}
                weights if side.can_fail => held.push(row, weights)?,
                weights => visit(row, weights)?,
            }
            let is_done = passed.old.min(passed.new) >= *end;
            Ok(if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        held.for_each(reader, |row, weights| match weights.without(doubts.times()) {
            Weights::NONE => Ok(()),
            weights => visit(row, weights),
        })?;
        if end > start { doubts.give_unknown(side.plan.columns.len(), visit) } else { Ok(()) }
    }
}
