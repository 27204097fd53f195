//! The reduce side of a program: where one key range's rows go.

use std::ops::{Add, Sub};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::value::Counters;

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

pub(crate) struct ReduceOutput<'a> {
    /// Append a row here, with its line ending, then call [`ReduceOutput::end_row`].
    pub bytes: Vec<u8>,
    /// The rows so far: from the start of the output, if the program's [`super::Numbering`] asks for that.
    /// The program raises `ranks` itself.
    pub tally: Tally,
    pub counters: Counters,
    pub part: usize,
    /// How often reducing this range has failed before.
    pub attempt: u32,
    /// Set in the counting pass, when only `tally` matters and nothing should be written or evaluated.
    pub counting: bool,
    /// Set for the first range of a job that has no records at all.
    pub no_input: bool,
    /// Bytes that the reducer may hold; more goes to a [`crate::storage::Spool`] in `scratch`.
    pub memory: usize,
    pub scratch: &'a Path,
    /// `sink` is called once `bytes` is this long.
    pub flush_bytes: usize,
    /// Takes some of the bytes, leaving the rest at the front. Fails when the engine is stopping.
    pub sink: &'a mut dyn FnMut(&mut Vec<u8>) -> Result<()>,
}

impl ReduceOutput<'_> {
    #[inline]
    pub fn end_row(&mut self) -> Result<()> {
        self.tally.rows += 1;
        if self.bytes.len() >= self.flush_bytes { (self.sink)(&mut self.bytes) } else { Ok(()) }
    }
}
