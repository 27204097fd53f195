//! An aggregate over a frame, which rows enter at its end and leave at its start.

use std::ops::Range;

use bumpalo::Bump;

use super::cursor::{Cursor, Partition};
use crate::cancel::KillSwitch;
use crate::exec::aggregate::{Aggregates, Frame};
use crate::plan::relational::Scalar;
use crate::value::Value;
use crate::{Error, Result};

pub(super) struct Sliding<'a> {
    arguments: &'a [Scalar],
    frame: Frame<'a>,
    /// The rows in the frame, and their result.
    rows: Range<i64>,
    result: Vec<u8>,
    /// For the rows that leave, and those that enter.
    cursors: [Cursor; 2],
    arena: Bump,
}

impl<'a> Sliding<'a> {
    pub fn new(aggregates: &'a Aggregates, arguments: &'a [Scalar], memory: usize) -> Self {
        let (frame, cursors) = (Frame::new(aggregates, memory), Default::default());
        Self { arguments, frame, rows: 0..0, result: Vec::new(), cursors, arena: Bump::new() }
    }

    pub fn begin(&mut self, partition: Partition) -> Result<()> {
        self.empty_at(0);
        self.cursors.iter_mut().try_for_each(|cursor| cursor.rewind(partition))
    }

    /// Appends the result of these rows.
    pub fn put(&mut self, partition: Partition, rows: Range<i64>, out: &mut Vec<u8>) -> Result<()> {
        if rows != self.rows || self.result.is_empty() {
            if !(self.rows.start..=self.rows.end).contains(&rows.start) || rows.end < self.rows.end {
                self.empty_at(rows.start);
            }
            self.take(partition, self.rows.start..rows.start, -1)?;
            self.take(partition, self.rows.end..rows.end, 1)?;
            self.rows = rows;
            self.result.clear();
            while !self.compute()? {
                self.frame.clear();
                self.take(partition, self.rows.clone(), 1)?;
            }
        }
        out.extend_from_slice(&self.result);
        Ok(())
    }

    /// Tells whether the frame had the values that it takes.
    fn compute(&mut self) -> Result<bool> {
        KillSwitch::check_current()?;
        let outcome = self.frame.put_result(&mut self.result);
        outcome.map_err(|failure| Error::failed(format!("{}: {}", failure.spelling, failure.cause)))
    }

    fn empty_at(&mut self, position: i64) {
        self.frame.clear();
        self.result.clear();
        self.rows = position..position;
    }

    fn take(&mut self, partition: Partition, rows: Range<i64>, weight: i64) -> Result<()> {
        for position in rows {
            self.arena.reset();
            let (row, _) = self.cursors[usize::from(weight > 0)].at(partition, position)?;
            let subject = partition.subject(row, &self.arena);
            let argument = |index: usize| match self.arguments.get(index) {
                Some(argument) => subject.eval(argument),
                None => Ok(Value::Int(position)),
            };
            self.frame.add(weight, argument).map_err(Error::failed)?;
            if self.frame.overflows() {
                let cause = "a moving frame under DISTINCT or string_agg has more values than fit in memory";
                return Err(Error::failed(format!("{cause}; narrow the frame, or raise `memory`")));
            }
        }
        Ok(())
    }
}
