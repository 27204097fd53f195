//! Finds where each row's frame starts and ends.

use std::ops::Range;

use super::cursor::{Current, Partition, Walker};
use crate::Result;
use crate::plan::relational::{Bound, Frame};
use crate::value::Value;

pub(super) struct Edges {
    start: Edge,
    end: Edge,
}

impl Edges {
    pub fn new(Frame { start, end }: Frame) -> Self {
        let edge =
            |bound, is_end| Edge { bound, is_end, cursor: Walker::default(), latest: vec![], next: vec![] };
        Self { start: edge(start, false), end: edge(end, true) }
    }

    pub fn begin(&mut self) {
        for edge in [&mut self.start, &mut self.end] {
            edge.latest.clear();
            edge.cursor.rewind();
        }
    }

    /// The positions of the current row's frame.
    pub fn find(&mut self, partition: Partition, current: &Current) -> Result<Range<i64>> {
        let start = self.start.find(partition, current)?;
        Ok(start..self.end.find(partition, current)?.max(start))
    }
}

struct Edge {
    bound: Bound,
    is_end: bool,
    cursor: Walker,
    /// The sort keys that were looked for last, and now.
    latest: Vec<u8>,
    next: Vec<u8>,
}

impl Edge {
    fn find(&mut self, partition: Partition, current: &Current) -> Result<i64> {
        let value = match self.bound {
            Bound::Unbounded => return Ok(if self.is_end { partition.len() } else { 0 }),
            Bound::Rows(distance) => {
                let position = (current.position + i64::from(self.is_end)).saturating_add(distance);
                return Ok(position.clamp(0, partition.len()));
            }
            Bound::Peers => Value::Null,
            Bound::Value(slot) => current.subject.value(slot),
        };
        self.next.clear();
        match value {
            Value::Null => self.next.extend_from_slice(current.peers),
            value => partition.plan.side.columns[0].put(&mut self.next, value),
        }
        // A later time can have an earlier bound, where months are added and the days are clipped.
        if self.next < self.latest {
            self.cursor.rewind();
        }
        std::mem::swap(&mut self.next, &mut self.latest);
        let (keys, is_end) = (&self.latest[..], self.is_end);
        self.cursor.pass_while(partition, |row, _| if row.starts_with(keys) { is_end } else { row < keys })
    }
}
