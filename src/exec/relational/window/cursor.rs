//! Moves through a held partition by position. A row of weight n takes n positions.

use bumpalo::Bump;

use crate::Result;
use crate::disk::SpoolReader;
use crate::exec::relational::held::HeldRows;
use crate::exec::relational::message;
use crate::exec::relational::subject::Subject;
use crate::exec::relational::weights::Weights;
use crate::plan::relational::Window;

#[derive(Clone, Copy)]
pub(super) enum StateAge {
    Old,
    New,
}

/// A partition's rows at one time.
#[derive(Clone, Copy)]
pub(super) struct Partition<'a> {
    pub plan: &'a Window,
    pub held: &'a HeldRows,
    pub key: &'a [u8],
    pub key_names: &'a [String],
    pub time: StateAge,
}

impl<'a> Partition<'a> {
    pub fn len(self) -> i64 {
        self.weight(self.held.total)
    }

    fn weight(self, weights: Weights) -> i64 {
        match self.time {
            StateAge::Old => weights.old,
            StateAge::New => weights.new,
        }
    }

    pub fn subject(self, row: &'a [u8], arena: &'a Bump) -> Subject<'a> {
        Subject::locate(&[self.key, row], self.key_names, &self.plan.columns, arena)
    }

    /// Its key, as the end of a message.
    pub fn name(self) -> String {
        message::of_key(self.key_names, &self.plan.columns, self.key)
    }
}

/// The row whose results are being computed.
pub(super) struct Current<'a> {
    pub subject: Subject<'a>,
    /// What its peers start with.
    pub peers: &'a [u8],
    pub position: i64,
}

/// Going forward costs the rows that are passed. Going back starts again from the front.
#[derive(Default)]
pub(super) struct Walker {
    reader: SpoolReader,
    /// The position of the first copy of the reader's row.
    first: i64,
    /// Whether the reader is on this partition. It may hold a long row, so it is put there only when it is needed.
    has_begun: bool,
}

impl Walker {
    pub fn rewind(&mut self) {
        (self.first, self.has_begun) = (0, false);
    }

    /// The row at a position inside the partition, and where its copies end.
    #[inline]
    pub fn at<'a>(&'a mut self, partition: Partition<'a>, position: i64) -> Result<(&'a [u8], i64)> {
        if position < self.first {
            self.rewind();
        }
        self.pass_while(partition, |_, end| end <= position)?;
        let (row, weights) = partition.held.current(&self.reader).expect("the position is inside");
        Ok((row, self.first + partition.weight(weights)))
    }

    /// Passes rows as long as `passes` says so, given each and where it ends. Tells the position reached.
    #[inline]
    pub fn pass_while(&mut self, partition: Partition, passes: impl Fn(&[u8], i64) -> bool) -> Result<i64> {
        if !std::mem::replace(&mut self.has_begun, true) {
            partition.held.rewind(&mut self.reader)?;
        }
        while let Some((row, weights)) = partition.held.current(&self.reader) {
            let (end, len) = (self.first + partition.weight(weights), row.len());
            if !passes(row, end) {
                break;
            }
            self.first = end;
            partition.held.advance(&mut self.reader, len)?;
        }
        Ok(self.first)
    }
}
