//! Pairs the records of two sides that have the same key.
//!
//! A tag after the key puts the other side's records first. They are held, and gone through once for each stretch
//! of this side's records that print alike, so that the matches of those interleave as `ORDER BY` would have them.

use super::held::Held;
use super::weighted::Entries;
use super::writer::Writer;
use crate::Result;
use crate::plan::ReduceOutput;
use crate::plan::keyed::{Join, JoinKind, Projection, Side};
use crate::value::key::{self, Order};
use crate::value::{Previous, SLACK};

pub(super) fn reduce(
    join: &Join,
    projection: &Projection,
    entries: &mut impl Entries,
    out: &mut ReduceOutput,
) -> Result<()> {
    let mut writer = Writer::new(projection, out.encoder);
    let (mut others, mut alike) = (Held::new(out), Held::new(out));
    let (mut group, mut stretch) = (Previous::default(), Previous::default());
    let missing = Missing::new(projection);
    while let Some(first) = entries.entry() {
        let (tag_at, has_null) = projection.grouping.measure(first.padded);
        let is_other = |key: &[u8]| key::take_int(&mut &key[tag_at..], Order::Ascending) == Side::Other.tag();
        group.set(first.padded, tag_at);
        writer.begin_group();
        others.refill(entries, &group, is_other)?;

        let matches = !has_null && !others.is_empty();
        let mut others_are_due = join.kind == JoinKind::Full;
        while let Some(entry) = entries.entry_in(&group) {
            let this = entry.padded;
            if writer.is_full() || !matches && join.kind == JoinKind::Inner {
                entries.pass_group(&group, tag_at)?;
                break;
            }
            writer.locate(Side::This, this);
            if matches {
                others_are_due = false;
                stretch.set(this, writer.end(Side::This, join.sorting));
                alike.refill(entries, &stretch, |_| true)?;
                pair(&alike, &others, &mut writer, out)?;
                continue;
            }
            // A row of nothing but NULLs sorts after those that have values from the other side.
            if others_are_due && join.used.iter().all(|&it| this[writer.end(Side::This, it)] == key::NULL) {
                others_are_due = false;
                missing.write_others(&others, &mut writer, out)?;
            }
            missing.write(Side::This, this, entry.weight, &mut writer, out)?;
            entries.pass()?;
        }
        if others_are_due {
            missing.write_others(&others, &mut writer, out)?;
        }
    }
    Ok(())
}

#[inline(always)]
fn pair(alike: &Held, others: &Held, writer: &mut Writer, out: &mut ReduceOutput) -> Result<()> {
    others.for_each(
        #[inline(always)]
        |other, times| {
            if writer.is_full() {
                return Ok(());
            }
            writer.locate(Side::Other, other);
            alike.for_each(
                #[inline(always)]
                |this, weight| {
                    writer.locate(Side::This, this);
                    writer.write([this, other], Side::This, weight.saturating_mul(times), out)
                },
            )
        },
    )
}

/// A tuple of NULLs, which stands in for the side that has no match.
pub(super) struct Missing(Vec<u8>);

impl Missing {
    pub fn new(projection: &Projection) -> Self {
        let columns = projection.columns.iter().map(Vec::len).sum::<usize>();
        Self(vec![key::NULL; projection.grouping.start + columns + SLACK])
    }

    /// Writes the row of a tuple that has no match.
    pub fn write(
        &self,
        side: Side,
        tuple: &[u8],
        weight: i64,
        writer: &mut Writer,
        out: &mut ReduceOutput,
    ) -> Result<()> {
        let mut tuples = [&self.0[..]; 2];
        tuples[side] = tuple;
        [Side::This, Side::Other].into_iter().for_each(|side| writer.locate(side, tuples[side]));
        writer.write(tuples, side, weight, out)
    }

    fn write_others(&self, others: &Held, writer: &mut Writer, out: &mut ReduceOutput) -> Result<()> {
        others.for_each(|other, weight| self.write(Side::Other, other, weight, writer, out))
    }
}
