//! Pairs the records of two sides that have the same key.
//!
//! A tag after the key puts the other side's records first. They are held, on disk if there are many, and
//! gone through once for each stretch of this side's records that print alike, so that the matches of those
//! interleave as `ORDER BY` would have them.

use super::{Previous, Rows, Side, Writer, pad};
use crate::Result;
use crate::plan::ReduceOutput;
use crate::shuffle::Merge;
use crate::storage::Spool;
use crate::value::key::{self, Order};
use crate::value::{Draft, Extent, SLACK, record};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum JoinKind {
    #[default]
    Inner,
    Left,
    Full,
}

pub(crate) struct Join {
    pub kind: JoinKind,
    /// How many of this side's columns decide the order of rows. The rest are there for `having`.
    pub sorting: usize,
    /// Those of them that `order` or `emit` uses.
    pub used: Vec<usize>,
}

impl Join {
    /// Both take one byte.
    pub fn tag(side: Side) -> i64 {
        match side {
            Side::Other => -1,
            Side::This => 0,
        }
    }

    pub fn reduce(&self, rows: &Rows, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
        let mut writer = Writer::new(rows, out.encoder);
        // Each of the two may take twice its share.
        let [mut others, mut alike] = [(); 2].map(|()| Held(Spool::new(out.scratch, out.memory / 4)));
        let (mut group, mut stretch) = (Previous::default(), Previous::default());
        let missing = Missing::new(rows);
        while let Some(first) = records.current() {
            let (tag_at, has_null) = rows.grouping.measure(first.key);
            let is_other = |key: &[u8]| key::take_int(&mut &key[tag_at..], Order::Ascending) < 0;
            group.set(records.padded_key(), tag_at);
            writer.begin_group();
            others.refill(records, &group, is_other)?;

            let matches = !has_null && !others.0.is_empty();
            let mut others_are_due = self.kind == JoinKind::Full;
            while records.current_in(&group).is_some() {
                let this = records.padded_key();
                if writer.is_full() || !matches && self.kind == JoinKind::Inner {
                    records.advance()?;
                    continue;
                }
                writer.locate(Side::This, this);
                if matches {
                    others_are_due = false;
                    stretch.set(this, writer.end(Side::This, self.sorting));
                    alike.refill(records, &stretch, |_| true)?;
                    pair(&alike, &others, &mut writer, out)?;
                    continue;
                }
                // A row of nothing but NULLs sorts after those that have values from the other side.
                if others_are_due && self.used.iter().all(|&it| this[writer.end(Side::This, it)] == key::NULL)
                {
                    others_are_due = false;
                    missing.write_others(&others, &mut writer, out)?;
                }
                missing.write(Side::This, this, &mut writer, out)?;
                records.advance()?;
            }
            if others_are_due {
                missing.write_others(&others, &mut writer, out)?;
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn pair(alike: &Held, others: &Held, writer: &mut Writer, out: &mut ReduceOutput) -> Result<()> {
    others.for_each(
        #[inline(always)]
        |other| {
            if writer.is_full() {
                return Ok(());
            }
            writer.locate(Side::Other, other);
            alike.for_each(
                #[inline(always)]
                |this| {
                    writer.locate(Side::This, this);
                    writer.write([this, other], Side::This, out)
                },
            )
        },
    )
}

/// A tuple of NULLs, which stands in for the side that has no match.
struct Missing(Vec<u8>);

impl Missing {
    fn new(rows: &Rows) -> Self {
        let columns = rows.columns.iter().map(Vec::len).sum::<usize>();
        Self(vec![key::NULL; rows.grouping.start + columns + SLACK])
    }

    fn write(&self, side: Side, tuple: &[u8], writer: &mut Writer, out: &mut ReduceOutput) -> Result<()> {
        let mut tuples = [&self.0[..]; 2];
        tuples[side] = tuple;
        [Side::This, Side::Other].into_iter().for_each(|side| writer.locate(side, tuples[side]));
        writer.write(tuples, side, out)
    }

    fn write_others(&self, others: &Held, writer: &mut Writer, out: &mut ReduceOutput) -> Result<()> {
        others.for_each(|other| self.write(Side::Other, other, writer, out))
    }
}

/// Tuples to go through many times. Each is a record whose value is its padding.
struct Held(Spool);

impl Held {
    /// Replaces them by the next records, for as long as their keys have that `start` and are `wanted`.
    #[inline(always)]
    fn refill(
        &mut self,
        records: &mut Merge,
        start: &Previous,
        wanted: impl Fn(&[u8]) -> bool,
    ) -> Result<()> {
        self.0.clear();
        while let Some(record) = records.current_in(start)
            && wanted(record.key)
        {
            self.0.push(|bytes| {
                let draft = Draft::begin(bytes);
                record::append(bytes, records.padded_key(), record.key.len());
                pad(bytes);
                draft.end(bytes, SLACK);
            })?;
            records.advance()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.0.replay(
            #[inline(always)]
            |stretch| {
                let mut start = 0;
                while start < stretch.len() {
                    let extent = Extent::at(stretch, start);
                    visit(&stretch[extent.key..])?;
                    start = extent.end;
                }
                Ok(())
            },
        )
    }
}
