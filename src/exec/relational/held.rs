//! Rows that are read more than once. Those that do not fit in memory are on disk.

use std::path::Path;

use super::weights::Weights;
use crate::Result;
use crate::disk::{Spool, SpoolReader};
use crate::value::record;

/// Each row follows its two weights and its length.
const WORD: usize = size_of::<i64>();
const HEADER: usize = 3 * WORD;

/// Where one buffer may spill, and how much it keeps in memory.
#[derive(Clone, Copy)]
pub(super) struct SpillRoom<'a> {
    pub scratch: &'a Path,
    pub memory: usize,
}

impl SpillRoom<'_> {
    pub fn share(self, parts: usize) -> Self {
        Self { memory: self.memory / parts, ..self }
    }
}

pub(super) struct HeldRows {
    spool: Spool,
    pub total: Weights,
}

impl HeldRows {
    /// Leaves room for so many readers.
    pub fn new(room: SpillRoom, readers: usize) -> Self {
        Self { spool: Spool::new(room.scratch, room.memory / (readers + 2)), total: Weights::NONE }
    }

    #[inline]
    pub fn clear(&mut self) {
        if !self.is_empty() {
            self.spool.clear();
            self.total = Weights::NONE;
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.total == Weights::NONE
    }

    /// The weights are not both 0.
    #[inline]
    pub fn push(&mut self, row: &[u8], weights: Weights) -> Result<()> {
        self.total += weights;
        self.spool.push(|out| {
            let header = [weights.old, weights.new, row.len() as i64].map(i64::to_le_bytes);
            out.extend_from_slice(header.as_flattened());
            record::append_bare(out, row);
        })
    }

    #[inline]
    pub fn for_each(
        &self,
        reader: &mut SpoolReader,
        mut visit: impl FnMut(&[u8], Weights) -> Result<()>,
    ) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        self.rewind(reader)?;
        while let Some((row, weights)) = self.current(reader) {
            visit(row, weights)?;
            self.advance(reader, row.len())?;
        }
        Ok(())
    }

    /// Puts a reader on the first row.
    #[inline]
    pub fn rewind(&self, reader: &mut SpoolReader) -> Result<()> {
        self.spool.rewind(reader)
    }

    #[inline]
    pub fn current<'a>(&'a self, reader: &'a SpoolReader) -> Option<(&'a [u8], Weights)> {
        let (header, rest) = self.spool.ahead(reader).split_first_chunk::<HEADER>()?;
        let word = |index: usize| i64::from_le_bytes(header.as_chunks().0[index]);
        Some((&rest[..word(2) as usize], Weights { old: word(0), new: word(1) }))
    }

    /// Passes the current row, which has this length.
    #[inline]
    pub fn advance(&self, reader: &mut SpoolReader, len: usize) -> Result<()> {
        self.spool.pass(reader, HEADER + len)
    }
}
