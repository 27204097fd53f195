//! Puts one key range's rows in their place in a part.
//!
//! That place is known only when the range before has been reduced. Until then the rows are held, in memory
//! and past a limit on disk. Each reducer writes its own rows, so no thread copies the whole output.

use std::path::Path;
use std::sync::OnceLock;

use super::MergeSizes;
use super::part::{PartFile, gzip};
use crate::Result;
use crate::cancel::KillSwitch;
use crate::storage::Spool;

/// Where a range starts in its part, once that is known.
pub(crate) type Turn = OnceLock<u64>;

pub(super) struct RangeWriter<'a> {
    pub part: &'a PartFile,
    turn: &'a Turn,
    gzip: bool,
    sizes: MergeSizes,
    /// Empty blocks, which outlast the range because fresh pages are costly.
    spare: &'a mut Vec<Vec<u8>>,
    held: Vec<Vec<u8>>,
    overflow: Spool,
    /// How many bytes it has been given, and how many of them are in the part.
    given: u64,
    written: u64,
}

impl<'a> RangeWriter<'a> {
    pub fn new(
        (part, turn): (&'a PartFile, &'a Turn),
        gzip: bool,
        sizes: MergeSizes,
        scratch: &Path,
        spare: &'a mut Vec<Vec<u8>>,
    ) -> Self {
        let overflow = Spool::new(scratch, 0);
        Self { part, turn, gzip, sizes, spare, held: Vec::new(), overflow, given: 0, written: 0 }
    }

    pub fn block(&mut self) -> Vec<u8> {
        self.spare.pop().unwrap_or_else(|| Vec::with_capacity(self.sizes.block + self.sizes.block / 16))
    }

    fn recycle(&mut self, mut block: Vec<u8>) {
        block.clear();
        block.shrink_to(2 * self.sizes.block);
        self.spare.push(block);
    }

    /// Takes all of `rows`.
    pub fn take(&mut self, rows: &mut Vec<u8>) -> Result<()> {
        KillSwitch::check_current()?;
        if self.gzip && !rows.is_empty() {
            *rows = gzip(rows);
        }
        self.given += rows.len() as u64;
        match self.turn.get() {
            Some(&start) => {
                self.release(start)?;
                self.write(rows, start)?;
            }
            None if self.given <= self.sizes.held as u64 => {
                let block = self.block();
                self.held.push(std::mem::replace(rows, block));
            }
            None => self.overflow.push(|bytes| bytes.extend_from_slice(rows))?,
        }
        rows.clear();
        Ok(())
    }

    fn write(&mut self, bytes: &[u8], start: u64) -> Result<()> {
        if !bytes.is_empty() {
            self.part.write_at(bytes, start + self.written)?;
            self.written += bytes.len() as u64;
        }
        Ok(())
    }

    fn release(&mut self, start: u64) -> Result<()> {
        for block in std::mem::take(&mut self.held) {
            self.write(&block, start)?;
            self.recycle(block);
        }
        let Self { overflow, part, written, .. } = self;
        if !overflow.is_empty() {
            overflow.replay(|bytes| {
                *written += bytes.len() as u64;
                part.write_at(bytes, start + *written - bytes.len() as u64)
            })?;
            overflow.clear();
        }
        Ok(())
    }

    /// Forgets all rows, for another attempt.
    pub fn rewind(&mut self) -> Result<()> {
        self.held.clear();
        self.overflow.clear();
        self.given = 0;
        match (std::mem::take(&mut self.written), self.turn.get()) {
            (1.., Some(&start)) => self.part.rewind(start),
            _ => Ok(()),
        }
    }

    /// Writes what is still held, once `wait` has given the start. Returns where the range ends.
    pub fn finish(
        mut self,
        mut rows: Vec<u8>,
        wait: &dyn Fn(&Turn) -> Result<u64>,
        next: Option<&Turn>,
    ) -> Result<u64> {
        self.take(&mut rows)?;
        self.recycle(rows);
        let start = wait(self.turn)?;
        next.map(|next| next.set(start + self.given));
        self.release(start)?;
        Ok(start + self.given)
    }
}
