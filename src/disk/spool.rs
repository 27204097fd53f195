//! A buffer that overflows to disk.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::At;

/// Holds pieces of bytes in order: the latest in memory, the rest in a file without a name.
#[derive(Default)]
pub(crate) struct Spool {
    recent: Vec<u8>,
    memory: usize,
    dir: PathBuf,
    file: Option<File>,
    /// The lengths of the stretches in the file, each of whole pieces.
    spilled: Vec<usize>,
}

/// A place in a spool, which any number of readers may go through at once. It holds one stretch of the file.
#[derive(Default)]
pub(crate) struct SpoolReader {
    /// How many of the file's stretches are behind it, and their length.
    stretches: usize,
    offset: u64,
    stretch: Vec<u8>,
    /// How much of the current stretch has been passed.
    passed: usize,
}

impl Spool {
    /// Takes up to twice `memory` while it is replayed.
    pub fn new(dir: &Path, memory: usize) -> Self {
        Self { memory, dir: dir.to_owned(), ..Self::default() }
    }

    /// Adds the piece that `write` appends.
    #[inline(always)]
    pub fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        write(&mut self.recent);
        if self.recent.len() > self.memory { self.spill() } else { Ok(()) }
    }

    #[cold]
    fn spill(&mut self) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.dir).at(&self.dir)?),
        };
        file.write_all(&self.recent).at(&self.dir)?;
        self.spilled.push(self.recent.len());
        self.recent.clear();
        // A long piece has stretched it.
        self.recent.shrink_to(self.memory.saturating_mul(2));
        Ok(())
    }

    /// Visits everything pushed, in order, in stretches of whole pieces.
    #[inline(always)]
    pub fn replay(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if let Some(file) = &self.file {
            self.replay_spilled(file, &mut visit)?;
        }
        visit(&self.recent)
    }

    #[cold]
    fn replay_spilled(&self, file: &File, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (mut stretch, mut offset) = (Vec::new(), 0);
        for &len in &self.spilled {
            stretch.resize(len, 0);
            file.read_exact_at(&mut stretch, offset).at(&self.dir)?;
            visit(&stretch)?;
            offset += len as u64;
        }
        Ok(())
    }

    /// Puts a reader at the start. Nothing may be pushed while it reads.
    #[inline]
    pub fn rewind(&self, reader: &mut SpoolReader) -> Result<()> {
        (reader.stretches, reader.offset) = (0, 0);
        self.load(reader)
    }

    /// Some whole pieces from the reader's place on. There are none only at the end.
    #[inline]
    pub fn ahead<'a>(&'a self, reader: &'a SpoolReader) -> &'a [u8] {
        &(if reader.stretches < self.spilled.len() { &reader.stretch } else { &self.recent })[reader.passed..]
    }

    /// Moves a reader past `len` of the bytes ahead of it.
    #[inline]
    pub fn pass(&self, reader: &mut SpoolReader, len: usize) -> Result<()> {
        reader.passed += len;
        if self.spilled.get(reader.stretches) != Some(&reader.passed) {
            return Ok(());
        }
        (reader.stretches, reader.offset) = (reader.stretches + 1, reader.offset + reader.passed as u64);
        self.load(reader)
    }

    #[inline]
    fn load(&self, reader: &mut SpoolReader) -> Result<()> {
        reader.passed = 0;
        let (Some(file), Some(&len)) = (&self.file, self.spilled.get(reader.stretches)) else {
            return Ok(());
        };
        reader.stretch.resize(len, 0);
        file.read_exact_at(&mut reader.stretch, reader.offset).at(&self.dir)
    }

    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.spilled.is_empty()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.recent.clear();
        self.spilled.clear();
        self.file = None;
    }
}
