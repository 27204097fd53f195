//! Puts one piece's rows in their place in a part.
//!
//! That place is known only when the piece before has been reduced. Until then the rows are held, in memory
//! and past a limit on disk. Each reducer writes its own rows, so no thread copies the whole output.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::part::PartFile;
use crate::Result;
use crate::cancel::KillSwitch;
use crate::disk::Spool;
use crate::format::encode::Compression;

/// Where a piece starts in its part, once that is known.
pub(crate) type Turn = OnceLock<u64>;
/// Blocks until a turn has come.
pub(crate) type Wait<'a> = &'a dyn Fn(&Turn) -> Result<u64>;

/// How one reducer spends its memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MergeSizes {
    /// The records to merge in one go.
    pub range: u64,
    /// What is read from a run at once.
    pub read: usize,
    /// What is written to a part at once, and how much of that may wait for its turn.
    pub block: usize,
    pub held: usize,
    /// For the program's own buffers.
    pub program: usize,
}

pub(super) struct PieceWriter<'a> {
    turn: &'a Turn,
    compression: Option<Compression>,
    sizes: MergeSizes,
    /// Empty blocks, which outlast the piece because fresh pages are costly.
    spare: &'a mut Vec<Vec<u8>>,
    held: Vec<Vec<u8>>,
    overflow: Spool,
    /// How many bytes it has been given, and how many it has been asked to copy.
    given: u64,
    copied: u64,
    place: Placement<'a>,
}

/// Writes the given bytes and the copies in their order.
struct Placement<'a> {
    part: &'a PartFile,
    /// Stretches of published files, each with how many of the given bytes come before it.
    copies: VecDeque<(u64, PathBuf, Range<u64>)>,
    /// How many of the given bytes are in the part, and how many bytes in all.
    passed: u64,
    written: u64,
}

impl<'a> PieceWriter<'a> {
    pub fn new(
        part: &'a PartFile,
        turn: &'a Turn,
        compression: Option<Compression>,
        sizes: MergeSizes,
        scratch: &Path,
        spare: &'a mut Vec<Vec<u8>>,
    ) -> Self {
        let place = Placement { part, copies: VecDeque::new(), passed: 0, written: 0 };
        let (held, overflow) = (Vec::new(), Spool::new(scratch, 0));
        Self { turn, compression, sizes, spare, held, overflow, given: 0, copied: 0, place }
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
        if let Some(compression) = self.compression.filter(|_| !rows.is_empty()) {
            let compressed = compression.compress(rows);
            rows.clear();
            return self.put(&compressed);
        }
        if self.turn.get().is_some() || !self.has_room(rows.len()) || rows.len() < self.sizes.block / 2 {
            return self.put(rows).map(|()| rows.clear());
        }
        self.given += rows.len() as u64;
        let block = self.block();
        self.held.push(std::mem::replace(rows, block));
        KillSwitch::check_current()
    }

    fn has_room(&self, more: usize) -> bool {
        self.given + more as u64 <= self.sizes.held as u64
    }

    /// Takes bytes just as they are.
    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        match self.turn.get() {
            Some(&start) => self.release(start).and_then(|()| self.place.write(bytes, start))?,
            None if self.has_room(bytes.len()) => self.held.push(bytes.to_vec()),
            None => self.overflow.push(|held| held.extend_from_slice(bytes))?,
        }
        self.given += bytes.len() as u64;
        KillSwitch::check_current()
    }

    /// Ends a range with `rows`, which may stay there for now. Returns how many bytes all ranges have had.
    pub fn end_range(&mut self, rows: &mut Vec<u8>) -> Result<u64> {
        if self.compression.is_some() {
            self.take(rows)?;
        }
        Ok(self.given + rows.len() as u64)
    }

    /// Has a stretch of `file` follow `rows`, which ended a range.
    pub fn copy(&mut self, rows: &[u8], file: PathBuf, stretch: Range<u64>) {
        self.copied += stretch.end - stretch.start;
        self.place.copies.push_back((self.given + rows.len() as u64, file, stretch));
    }

    fn release(&mut self, start: u64) -> Result<()> {
        for block in std::mem::take(&mut self.held) {
            self.place.write(&block, start)?;
            if block.capacity() >= self.sizes.block {
                self.recycle(block);
            }
        }
        if !self.overflow.is_empty() {
            self.overflow.replay(|bytes| self.place.write(bytes, start))?;
            self.overflow.clear();
        }
        Ok(())
    }

    /// Forgets all rows, for another attempt.
    pub fn rewind(&mut self) -> Result<()> {
        self.held.clear();
        self.overflow.clear();
        self.place.copies.clear();
        (self.given, self.copied, self.place.passed) = (0, 0, 0);
        match (std::mem::take(&mut self.place.written), self.turn.get()) {
            (1.., Some(&start)) => self.place.part.rewind(start),
            _ => Ok(()),
        }
    }

    /// Writes what is still held, once `wait` has given the start. Returns where the piece ends.
    pub fn finish(mut self, mut rows: Vec<u8>, wait: Wait, next: Option<&Turn>) -> Result<u64> {
        self.end_range(&mut rows)?;
        let start = wait(self.turn)?;
        let end = start + self.given + rows.len() as u64 + self.copied;
        next.map(|next| next.set(end));
        self.release(start)?;
        self.place.write(&rows, start)?;
        self.recycle(rows);
        Ok(end)
    }
}

impl Placement<'_> {
    fn write(&mut self, mut bytes: &[u8], start: u64) -> Result<()> {
        loop {
            let until_copy = self.copies.front().map_or(u64::MAX, |(after, ..)| after - self.passed);
            let (now, later) = bytes.split_at(until_copy.min(bytes.len() as u64) as usize);
            if !now.is_empty() {
                self.part.write_at(now, start + self.written)?;
                self.passed += now.len() as u64;
                self.written += now.len() as u64;
            }
            let Some((_, file, stretch)) = self.copies.pop_front_if(|(after, ..)| *after == self.passed)
            else {
                return Ok(());
            };
            let len = stretch.end - stretch.start;
            self.part.copy_at(&file, stretch, start + self.written)?;
            (self.written, bytes) = (self.written + len, later);
        }
    }
}
