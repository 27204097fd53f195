//! Ends an iteration of a recursion without levels: what the body gave is added to the result, and becomes the next working table.

use std::ops::ControlFlow;

use crate::Result;
use crate::disk::SpoolReader;
use crate::exec::relational::held::{HeldRows, SpillRoom};
use crate::exec::relational::layout::StageLayout;
use crate::exec::relational::message;
use crate::exec::relational::records::{KeyGroup, Need, Records};
use crate::exec::relational::weights::Weights;
use crate::plan::Iteration;
use crate::plan::relational::{Encoding, Loop, fault};
use crate::shuffle::Merge;
use crate::value::Value;
use crate::value::key::{self, Order};

/// Reads the whole stage. Gives nothing at all once there is no next working table, which ends the loop.
pub(in crate::exec::relational) fn iterate(
    (plan, layout): (&Loop, &StageLayout),
    iteration: Iteration,
    records: &mut Merge,
    room: SpillRoom,
    mut give: impl FnMut(&[u8], &[u8], i64) -> Result<()>,
) -> Result<()> {
    let [to_working, to_result] = [false, true].map(|is_result| {
        let mut column = Vec::new();
        key::put(&mut column, Value::Bool(is_result), Order::Ascending);
        column
    });
    let (mut records, mut prefix) = (Records::whole(records), Vec::new());
    // The working table's rows that come before the first row of the next one.
    let (mut leaving, mut goes_on) = (HeldRows::new(room, 1), false);
    while let Some(record) = records.all().current() {
        let group = KeyGroup::new(layout, record.key, layout.group_len(record.key), u64::MAX, &mut prefix);
        let mut weights = [0; 4];
        for (side, weight) in layout.sides.iter().zip(&mut weights) {
            records.turn_to(group, side);
            records.walk(Need::All, |row, found| {
                // Nothing could end a loop that went on from here.
                if let Some(message) =
                    fault::split_doubt(row).0.or(Encoding::first_fault(&layout.key, group.key))
                {
                    return Err(message::error(message));
                }
                *weight = found.new;
                Ok(ControlFlow::Continue(()))
            })?;
        }
        let [anchor, body, working, result] = weights;
        let made = if iteration == Iteration::First { anchor } else { body };
        let next = if plan.distinct { i64::from(made > 0 && result == 0) } else { made };
        goes_on |= next > 0;
        if goes_on {
            give(group.prefix, &to_result, next)?;
            give(group.prefix, &to_working, next - working)?;
        } else if working > 0 {
            leaving.push(group.prefix, Weights { old: working, new: 0 })?;
        }
    }
    if !goes_on {
        return Ok(());
    }
    leaving.for_each(&mut SpoolReader::default(), |row, weights| give(row, &to_working, weights.change()))
}
