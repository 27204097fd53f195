//! The k-way merge: a loser tree over cached key prefixes.
//!
//! A node is one integer, so that a match is a branch-free minimum and maximum:
//!
//! ```text
//! 14 bytes of key, after those that the whole range shares │ done │ long │ cursor: 14 bits
//! ```
//!
//! Whole keys are compared only when two are `long` and agree in all 14 bytes.

use std::hint::select_unpredictable;
use std::sync::Arc;

use super::{Cursor, KeyRange, Sizes, Sorter, Version, View, prefix};
use crate::Result;
use crate::job::Program;
use crate::record::{self, Record, SLACK, frame};

const PREFIX_BYTES: usize = 14;
const CURSOR_BITS: u32 = 14;
const CURSOR: u128 = (1 << CURSOR_BITS) - 1;
const LONG: u128 = 1 << CURSOR_BITS;
const DONE: u128 = LONG << 1;

/// Sorted records, one at a time.
pub(crate) struct Merge {
    cursors: Vec<Cursor>,
    /// For each cursor, its place among the views.
    places: Vec<usize>,
    /// The loser of each match; the root is at 1.
    losers: Vec<u128>,
    winner: u128,
    shared: usize,
    skipped: u64,
}

impl Merge {
    /// The most runs that can be merged at once.
    pub const MAX_RUNS: usize = 1 << CURSOR_BITS;

    pub fn open(views: &[View], range: &KeyRange, read_bytes: usize) -> Result<Self> {
        Self::new(views.iter().map(|view| Cursor::open(view, range, read_bytes)))
    }

    /// Sorts and combines a buffer of records in memory, for samples and tests.
    pub fn in_memory(records: &[u8], program: Arc<dyn Program>) -> Result<Self> {
        let mut sorter = Sorter::new(program, records.len(), Sizes { frame: 4096, slice: 0, read: 0 });
        sorter.push(&[records, &[0; SLACK]].concat(), record::iter(records).count(), Version(0));
        let mut sorted = Vec::new();
        let mut gather = |slice: super::Slice| {
            sorted.extend_from_slice(&slice.frames[frame::HEADER..slice.frames.len() - SLACK]);
            Ok(())
        };
        sorter.drain(&mut gather, &mut |_, _| {})?;
        sorted.extend_from_slice(&[0; SLACK]);
        Self::new([Ok(Cursor::over(sorted.into()))].into_iter())
    }

    fn new(opened: impl Iterator<Item = Result<Cursor>>) -> Result<Self> {
        let (mut cursors, mut places, mut skipped) = (Vec::new(), Vec::new(), 0);
        for (place, cursor) in opened.enumerate() {
            let mut cursor = cursor?;
            skipped += cursor.skipped;
            if cursor.advance()? {
                cursors.push(cursor);
                places.push(place);
            }
        }
        assert!(cursors.len() <= Self::MAX_RUNS, "too many runs for one merge");
        let shared_by = |cursor: &Cursor| {
            cursor.shared_to_end().min(prefix::shared(cursor.record().key, cursors[0].record().key))
        };
        let shared = cursors.iter().map(shared_by).min().unwrap_or(0);
        let leaves = cursors.len().next_power_of_two();
        let mut merge = Self { cursors, places, losers: vec![0; leaves], winner: 0, shared, skipped };
        merge.winner = merge.play(1);
        Ok(merge)
    }

    /// Plays the first matches below `node`, and returns their winner.
    fn play(&mut self, node: usize) -> u128 {
        if let Some(leaf) = node.checked_sub(self.losers.len()) {
            return self.cursors.get(leaf).map_or(u128::MAX, |cursor| entry(cursor, leaf, self.shared));
        }
        let (left, right) = (self.play(2 * node), self.play(2 * node + 1));
        let left_wins = beats(&self.cursors, left, right);
        self.losers[node] = if left_wins { right } else { left };
        if left_wins { left } else { right }
    }

    /// How many records of the runs, shown or not, sort before the range.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    #[inline(always)]
    fn cursor(&self) -> &Cursor {
        &self.cursors[(self.winner & CURSOR) as usize]
    }

    /// The smallest record not yet passed.
    #[inline(always)]
    pub fn current(&self) -> Option<Record<'_>> {
        (self.winner & DONE == 0).then(|| self.cursor().record())
    }

    /// The current record's key and value, followed by at least [`SLACK`] more bytes.
    #[inline(always)]
    pub fn padded_key(&self) -> &[u8] {
        let cursor = self.cursor();
        &cursor.frame[cursor.at.key..]
    }

    /// The current record's view, and its owner's place in that view's run.
    #[inline(always)]
    pub(super) fn origin(&self) -> (usize, usize) {
        (self.places[(self.winner & CURSOR) as usize], self.cursor().owner)
    }

    /// Passes the current record, of which there must be one.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<()> {
        let leaf = (self.winner & CURSOR) as usize;
        let cursor = &mut self.cursors[leaf];
        let mut winner = if cursor.advance()? { entry(cursor, leaf, self.shared) } else { u128::MAX };
        let mut node = (leaf + self.losers.len()) / 2;
        while node > 0 {
            let rival = self.losers[node];
            let upset = beats(&self.cursors, rival, winner);
            self.losers[node] = select_unpredictable(upset, winner, rival);
            winner = select_unpredictable(upset, rival, winner);
            node /= 2;
        }
        self.winner = winner;
        Ok(())
    }
}

#[inline(always)]
fn entry(cursor: &Cursor, leaf: usize, shared: usize) -> u128 {
    let len = cursor.at.key_len() - shared;
    let long = if len > PREFIX_BYTES { LONG } else { 0 };
    prefix::load(&cursor.frame, cursor.at.key + shared, len.min(PREFIX_BYTES)) | long | leaf as u128
}

#[inline(always)]
fn beats(cursors: &[Cursor], one: u128, other: u128) -> bool {
    // Zero when the two agree in prefix and flags, and are long but not done.
    if ((one ^ other) & !CURSOR) | (one & (LONG | DONE) ^ LONG) == 0 {
        return beats_in_full(cursors, one, other);
    }
    one < other
}

#[cold]
fn beats_in_full(cursors: &[Cursor], one: u128, other: u128) -> bool {
    let key = |entry: u128| cursors[(entry & CURSOR) as usize].record().key;
    key(one) < key(other)
}
