//! Finds how rows change from the records that changed, without reducing their groups again.
//!
//! Only rows of the old state or the new are ever computed, so no value can fail that a batch run would not meet.

use super::held::Held;
use super::join::Missing;
use super::weighted::{Compared, Entry};
use super::writer::Writer;
use crate::Result;
use crate::plan::ReduceOutput;
use crate::plan::keyed::{JoinKind, Projection, Side};
use crate::shuffle::{Delta, KeyRange, Merge};
use crate::value::key::{self, Order};

/// Where each record is a row.
pub(super) fn of_all(
    projection: &Projection,
    delta: &Delta,
    keys: &KeyRange,
    out: &mut ReduceOutput,
) -> Result<()> {
    let open = |views| Merge::open(views, keys, out.read_bytes);
    let (mut changes, mut writer) =
        ([open(&delta.removed)?, open(&delta.added)?], Writer::new(projection, out.encoder));
    out.sign = 1;
    Compared::new(&mut changes)?
        .for_each(&[], |entry, [removed, added]| writer.write_one(entry.padded, added - removed, out))
}

/// Where each pair of records is a row. A side is read only if the other has changed.
pub(super) fn of_join(
    kind: JoinKind,
    projection: &Projection,
    delta: &Delta,
    keys: &KeyRange,
    out: &mut ReduceOutput,
) -> Result<()> {
    let (writer, missing) = (Writer::new(projection, out.encoder), Missing::new(projection));
    let mut join = JoinDifference { kind, writer, missing, changes: [Held::new(out), Held::new(out)] };
    // Six merges share what one may read.
    let (grouping, read_bytes) = (&projection.grouping, out.read_bytes / 6);
    out.sign = 1;
    delta.for_touched(
        keys,
        read_bytes,
        |key| grouping.len(key),
        |groups| {
            let open = |before, after| {
                Ok::<_, crate::Error>([
                    Merge::of_groups(before, &groups, read_bytes)?,
                    Merge::of_groups(after, &groups, read_bytes)?,
                ])
            };
            let (mut changes, mut states) =
                (open(&delta.removed, &delta.added)?, open(&delta.old, &delta.new)?);
            let mut ahead = (kind == JoinKind::Full).then(|| open(&delta.old, &delta.new)).transpose()?;
            let (mut changes, mut states) = (Compared::new(&mut changes)?, Compared::new(&mut states)?);
            let mut ahead = ahead.as_mut().map(Compared::new).transpose()?;
            let mut prefixes = [Vec::new(), Vec::new()];
            for group in groups.iter() {
                for side in [Side::Other, Side::This] {
                    prefixes[side].clone_from(group);
                    key::put_int(&mut prefixes[side], side.tag(), Order::Ascending);
                    join.hold_changes(side, &prefixes[side], &mut changes)?;
                }
                let can_match = !grouping.measure(group).1;
                let mut matched = [[false; 2]; 2];
                if can_match {
                    matched[Side::This] = states.seek(&prefixes[Side::Other])?;
                    matched[Side::Other] =
                        ahead.as_mut().map_or(Ok([true; 2]), |it| it.seek(&prefixes[Side::This]))?;
                }
                for side in [Side::Other, Side::This] {
                    join.write(side, &prefixes[side], can_match, matched[side], &mut states, out)?;
                }
            }
            Ok(())
        },
    )
}

struct JoinDifference<'a> {
    kind: JoinKind,
    writer: Writer<'a>,
    missing: Missing,
    /// Those of each side in the current group.
    changes: [Held; 2],
}

impl JoinDifference<'_> {
    fn hold_changes(&mut self, side: Side, prefix: &[u8], changes: &mut Compared) -> Result<()> {
        self.changes[side].clear();
        changes.for_each(prefix, |entry, [removed, added]| match added - removed {
            0 => Ok(()),
            weight => self.changes[side].push(Entry { weight, ..entry }),
        })
    }

    /// Pairs the records of `side` with the opposite changes, and mends its unmatched rows. `matched` says whether
    /// its records had matches, and whether they have.
    fn write(
        &mut self,
        side: Side,
        prefix: &[u8],
        can_match: bool,
        matched: [bool; 2],
        states: &mut Compared,
        out: &mut ReduceOutput,
    ) -> Result<()> {
        let Self { kind, writer, missing, changes } = self;
        let opposite = if side == Side::This { Side::Other } else { Side::This };
        let is_outer = *kind == JoinKind::Full || *kind == JoinKind::Left && side == Side::This;
        if is_outer && matched == [false; 2] {
            return changes[side].for_each(|tuple, weight| missing.write(side, tuple, weight, writer, out));
        }
        if !can_match || changes[opposite].is_empty() {
            return Ok(());
        }
        states.seek(prefix)?;
        states.for_each(prefix, |entry, [before, after]| {
            writer.locate(side, entry.padded);
            changes[opposite].for_each(|changed, change| {
                // This side's changes meet the other's whole state. The other's meet what this side has kept.
                let times = match side {
                    Side::Other if change > 0 => after,
                    Side::Other => before,
                    Side::This => before.min(after),
                };
                let mut tuples = [changed; 2];
                tuples[side] = entry.padded;
                writer.locate(opposite, changed);
                writer.write(tuples, Side::This, change.saturating_mul(times), out)
            })?;
            match matched {
                [true, false] if is_outer => missing.write(side, entry.padded, after, writer, out),
                [false, true] if is_outer => missing.write(side, entry.padded, -before, writer, out),
                _ => Ok(()),
            }
        })
    }
}
