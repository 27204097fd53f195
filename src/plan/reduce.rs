//! The reduce side of a program: where one key range's rows go.

use std::ops::{Add, Sub};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Iteration;
use crate::format::{Encoder, tuples};
use crate::value::{Counters, Value};
use crate::{Error, Result};

/// A count of rows, from which `row_number()`, `rank()` and `dense_rank()` go on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub rows: u64,
    /// How many different ranks those rows have.
    pub ranks: u64,
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, ranks: self.ranks + other.ranks }
    }
}

impl Sub for Tally {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { rows: self.rows - other.rows, ranks: self.ranks - other.ranks }
    }
}

/// Takes some of the bytes, leaving the rest at the front. Fails when the engine is stopping.
pub(crate) type OutputSink<'a> = &'a mut dyn FnMut(&mut Vec<u8>) -> Result<()>;

pub(crate) struct ReduceOutput<'a> {
    /// Rows, as `encoder` spells them. Whoever appends one itself calls [`ReduceOutput::end_row`].
    pub bytes: Vec<u8>,
    pub encoder: &'a Encoder,
    /// 1 or -1, which multiplies the weight of every row. Only [`Encoder::Tuples`] can take rows back.
    pub sign: i64,
    /// The stage whose records are reduced, and where its loop has got to.
    pub stage: usize,
    pub iteration: Iteration,
    /// See [`ReduceOutput::line`].
    pub partial_line: Vec<u8>,
    /// The rows so far: from the start of the output, if the program's [`super::Numbering`] asks for that.
    /// The program raises `ranks` itself.
    pub tally: Tally,
    pub counters: Counters,
    pub part: usize,
    /// How often reducing this range has failed before.
    pub attempt: u32,
    /// Set in the counting pass, when only `tally` matters and nothing should be written or evaluated.
    pub counting: bool,
    /// Set for the first range of a stage that has no records at all.
    pub no_input: bool,
    /// Bytes that the reducer may hold; more goes to a [`crate::disk::Spool`] in `scratch`.
    pub memory: usize,
    pub scratch: &'a Path,
    /// What the reducer's own merges should read of a run at once.
    pub read_bytes: usize,
    /// `sink` is called once `bytes` is this long.
    pub flush_bytes: usize,
    pub sink: OutputSink<'a>,
}

impl<'a> ReduceOutput<'a> {
    /// For a first attempt at the first part, with no limit on the reducer's memory.
    pub fn new(encoder: &'a Encoder, flush_bytes: usize, sink: OutputSink<'a>) -> Self {
        Self {
            bytes: Vec::new(),
            encoder,
            sign: 1,
            stage: 0,
            iteration: Iteration::First,
            partial_line: Vec::new(),
            tally: Tally::default(),
            counters: Counters::default(),
            part: 0,
            attempt: 0,
            counting: false,
            no_input: false,
            memory: usize::MAX,
            scratch: Path::new(""),
            read_bytes: 4096,
            flush_bytes,
            sink,
        }
    }

    /// Writes a row that counts `weight` times. Each value is NULL or of its column's type.
    #[inline]
    pub fn put_row(&mut self, row: &[Value], weight: i64) -> Result<()> {
        match (self.encoder, weight * self.sign) {
            (_, 0) => Ok(()),
            _ if self.counting => self.end_rows(weight.unsigned_abs()),
            (Encoder::Tuples, weight) => {
                tuples::put(&mut self.bytes, row, weight);
                self.end_rows(weight.unsigned_abs())
            }
            (_, ..0) => Err(Error::failed("a row was taken back more often than it was added")),
            (encoder, weight) => (0..weight).try_for_each(|_| {
                encoder.put(&mut self.bytes, row);
                self.end_row()
            }),
        }
    }

    /// Where to append the text of a row that is one line, without its ending. Then call [`Self::end_line`].
    #[inline(always)]
    pub fn line(&mut self) -> &mut Vec<u8> {
        if self.encoder.keeps_lines() { &mut self.bytes } else { &mut self.partial_line }
    }

    #[inline(always)]
    pub fn end_line(&mut self) -> Result<()> {
        if !self.encoder.keeps_lines() {
            return self.encode_line();
        }
        self.bytes.push(b'\n');
        self.end_row()
    }

    #[inline(never)]
    fn encode_line(&mut self) -> Result<()> {
        let mut line = std::mem::take(&mut self.partial_line);
        self.put_row(&[Value::Text(&line)], 1)?;
        line.clear();
        self.partial_line = line;
        Ok(())
    }

    #[inline]
    pub fn end_row(&mut self) -> Result<()> {
        self.end_rows(1)
    }

    #[inline]
    pub fn end_rows(&mut self, rows: u64) -> Result<()> {
        self.tally.rows += rows;
        if self.bytes.len() >= self.flush_bytes { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        (self.sink)(&mut self.bytes)
    }
}
