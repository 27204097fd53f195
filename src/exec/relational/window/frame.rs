//! Finds where each row's frame starts and ends.

use std::ops::Range;

use super::pages::Walker;
use super::partition::{Current, Partition};
use crate::Result;
use crate::plan::relational::fault::Message;
use crate::plan::relational::{Bound, Frame};
use crate::value::key::{self, Order};
use crate::value::time::DAY;
use crate::value::{Type, Value};

pub(super) struct Edges {
    start: Edge,
    end: Edge,
    /// Under a start that months move, a day before it. No later frame starts before that.
    earliest: Option<Edge>,
    /// The positions of the latest row's frame.
    pub frame: Range<i64>,
}

impl Edges {
    pub fn new(Frame { start, end }: Frame) -> Self {
        let earliest =
            matches!(start, Bound::Calendar(_)).then(|| Edge { slack: DAY, ..Edge::new(start, false) });
        Self { start: Edge::new(start, false), end: Edge::new(end, true), earliest, frame: 0..0 }
    }

    /// That of a bound of the current row, which then has no frame.
    #[inline]
    pub fn fault<'r>(&self, partition: Partition<'r>, current: &Current<'r>) -> Option<&'r Message> {
        let fault = |edge: &Edge| partition.value(current.row, edge.bound.slot()?, current.arena).err();
        fault(&self.start).or_else(|| fault(&self.end))
    }

    /// Finds the current row's frame, and tells the positions that decide it and all later frames' starts.
    #[inline]
    pub fn find(&mut self, partition: Partition, current: &Current) -> Result<Range<i64>> {
        let (start, end) = (self.start.find(partition, current)?, self.end.find(partition, current)?);
        let inside = |position: i64| position.clamp(0, partition.len());
        self.frame = inside(start)..inside(end.max(start));
        let earliest = self.earliest.as_mut().map_or(Ok(start), |edge| edge.find(partition, current))?;
        Ok(earliest..self.start.reach(start).max(self.end.reach(end)))
    }
}

struct Edge {
    bound: Bound,
    is_end: bool,
    /// It lies so many microseconds nearer to the partition's start than its bound.
    slack: i64,
    walker: Walker,
    /// The sort keys that were looked for last, and now.
    latest: Vec<u8>,
    next: Vec<u8>,
}

impl Edge {
    fn new(bound: Bound, is_end: bool) -> Self {
        Self { bound, is_end, slack: 0, walker: Walker::default(), latest: Vec::new(), next: Vec::new() }
    }

    /// Where the rows end that had to be seen to find it at `position`. A search by keys stops at a row.
    #[inline]
    fn reach(&self, position: i64) -> i64 {
        position + i64::from(!matches!(self.bound, Bound::Unbounded | Bound::Rows(_)))
    }

    /// The position may lie outside the partition.
    #[inline]
    fn find(&mut self, partition: Partition, current: &Current) -> Result<i64> {
        match self.bound {
            Bound::Unbounded => Ok(if self.is_end { i64::MAX } else { 0 }),
            Bound::Rows(distance) => Ok((current.position + i64::from(self.is_end)).saturating_add(distance)),
            Bound::Peers => pass(&mut self.walker, partition, current.peers, self.is_end),
            Bound::Value(slot) | Bound::Calendar(slot) => self.find_value(partition, current, slot),
        }
    }

    fn find_value(&mut self, partition: Partition, current: &Current, slot: usize) -> Result<i64> {
        let encoding = partition.plan.side.columns[0];
        self.next.clear();
        match partition.value(current.row, slot, current.arena).unwrap_or(Value::Null) {
            Value::Null => self.next.extend_from_slice(current.peers),
            time @ Value::Timestamp(_) if self.slack > 0 => {
                let micros = key::word(time).expect("a timestamp is a word");
                let slack = if encoding.order == Order::Ascending { -self.slack } else { self.slack };
                encoding.put(&mut self.next, key::of_word(Type::Timestamp, micros + slack));
            }
            value => encoding.put(&mut self.next, value),
        }
        // A later time can have an earlier bound, where months are added and the days are clipped.
        if is_before(&self.next, &self.latest) {
            self.walker.rewind();
        }
        std::mem::swap(&mut self.next, &mut self.latest);
        pass(&mut self.walker, partition, &self.latest, self.is_end)
    }
}

/// Passes the rows that sort before `keys`, and those that start with them if it is `inclusive`.
#[inline]
fn pass(walker: &mut Walker, partition: Partition, keys: &[u8], inclusive: bool) -> Result<i64> {
    walker.pass_while(
        partition.rows,
        |row| if inclusive { !is_before(keys, row) } else { is_before(row, keys) },
    )
}

/// Whether the first byte that differs is less in `one`. Sort keys are too short for a call of `memcmp` to pay.
#[inline(always)]
fn is_before(one: &[u8], other: &[u8]) -> bool {
    one.iter().zip(other).find(|(own, theirs)| own != theirs).is_some_and(|(own, theirs)| own < theirs)
}
