//! A loser tree over cached key prefixes, which says in which order cursors' records come.
//!
//! A node is one integer, so that a match is a branch-free minimum and maximum:
//!
//! ```text
//! 14 bytes of key, after those that the whole range shares │ done │ long │ leaf: 14 bits
//! ```
//!
//! Whole keys are compared only when two are `long` and agree in all 14 bytes.

use super::prefix::Target;
use super::radix::Word;
use super::{Cursor, prefix};
use crate::Result;
use crate::cpu::{prefetch, tuned};
use crate::value::Extent;

const PREFIX_BYTES: usize = 14;
pub(super) const MAX_LEAVES: usize = 1 << 14;
const LEAF: u128 = MAX_LEAVES as u128 - 1;
const LONG: u128 = LEAF + 1;
const DONE: u128 = LONG << 1;

pub(super) struct Tree {
    leaves: Vec<Leaf>,
    /// The loser of each match; the root is at 1.
    losers: Vec<u128>,
    winner: u128,
    shared: usize,
    /// Whether any key so far was long.
    has_long: bool,
}

/// The cursor is a record ahead of the tree, so that the next winner need not wait for that to be decoded.
struct Leaf {
    cursor: Cursor,
    /// Where the record that is in the tree starts.
    start: usize,
    /// The node of the one after it, or [`DONE`] if that is not in the same frame.
    ahead: u128,
}

/// Where a record is, until [`Tree::take`] is called again.
#[derive(Clone, Copy, Default)]
pub(super) struct RecordAt {
    pub leaf: u32,
    pub start: u32,
}

impl Tree {
    /// Each cursor is on its first record.
    pub fn new(cursors: Vec<Cursor>) -> Self {
        assert!(cursors.len() <= MAX_LEAVES, "too many runs for one merge");
        let shared_by = |cursor: &Cursor| {
            cursor.shared_to_end().min(prefix::shared(cursor.record().key, cursors[0].record().key))
        };
        let shared = cursors.iter().map(shared_by).min().unwrap_or(0);
        let has_long = cursors.iter().any(|cursor| cursor.record().key.len() - shared > PREFIX_BYTES);
        let losers = vec![0; cursors.len().next_power_of_two()];
        let leaf = |cursor| Leaf { cursor, start: 0, ahead: DONE };
        let leaves = cursors.into_iter().map(leaf).collect();
        let mut tree = Self { leaves, losers, winner: 0, shared, has_long };
        tree.winner = tree.play(1);
        tree
    }

    /// Plays the first matches below `node`, and returns their winner.
    fn play(&mut self, node: usize) -> u128 {
        if let Some(index) = node.checked_sub(self.losers.len()) {
            return self.leaves.get_mut(index).map_or(u128::MAX, |leaf| leaf.enter(index, self.shared));
        }
        let (left, right) = (self.play(2 * node), self.play(2 * node + 1));
        let left_wins = beats(&self.leaves, left, right);
        self.losers[node] = if left_wins { right } else { left };
        if left_wins { left } else { right }
    }

    #[inline(always)]
    pub fn cursor(&self, leaf: usize) -> &Cursor {
        &self.leaves[leaf].cursor
    }

    /// Fills `places` with the next records, up to the end of some frame, and tells how many they are. After
    /// the first call, [`Tree::pass`] must come before each.
    #[inline(never)]
    pub fn take(&mut self, places: &mut [RecordAt]) -> usize {
        tuned!({
            let (leaves, losers, shared) = (&mut self.leaves[..], &mut self.losers[..], self.shared);
            let (mut winner, mut count) = (self.winner, 0);
            while winner & DONE == 0 {
                let index = (winner & LEAF) as usize;
                let leaf = &mut leaves[index];
                places[count] = RecordAt { leaf: index as u32, start: leaf.start as u32 };
                count += 1;
                let next = leaf.ahead;
                if next & DONE != 0 || count == places.len() {
                    break;
                }
                leaf.look_ahead(index, shared);
                self.has_long |= next & LONG != 0;
                winner = match self.has_long {
                    true => replay(losers, index, next, |one, other| beats(leaves, one, other)),
                    false => replay(losers, index, next, |one, other| one < other),
                };
            }
            self.winner = winner;
            count
        })
    }

    /// Goes on at the first record that is not before `target`, which is past all that were taken. Only the cursors that
    /// are behind it move.
    pub fn seek(&mut self, target: Target) -> Result<()> {
        while self.winner & DONE == 0 {
            let Leaf { cursor, start, .. } = &mut self.leaves[(self.winner & LEAF) as usize];
            if !target.is_after(&cursor.frame, cursor.extent(*start)) {
                break;
            }
            let goes_on = cursor.seek(*start, target)?;
            self.replace_winner(goes_on);
        }
        Ok(())
    }

    /// Moves past the last record that was taken, which may read another frame.
    pub fn pass(&mut self) -> Result<()> {
        let leaf = &mut self.leaves[(self.winner & LEAF) as usize];
        let goes_on = leaf.ahead & DONE == 0 || leaf.cursor.advance()?;
        self.replace_winner(goes_on);
        Ok(())
    }

    /// Enters the record to which the winner's cursor has moved, if it `goes_on`.
    fn replace_winner(&mut self, goes_on: bool) {
        let index = (self.winner & LEAF) as usize;
        let next = if goes_on { self.leaves[index].enter(index, self.shared) } else { u128::MAX };
        self.has_long |= goes_on && next & LONG != 0;
        self.winner = replay(&mut self.losers, index, next, |one, other| beats(&self.leaves, one, other));
    }
}

impl Leaf {
    /// Returns the node of the cursor's record, which goes into the tree.
    fn enter(&mut self, index: usize, shared: usize) -> u128 {
        let node = self.node(self.cursor.extent(self.cursor.start), index, shared);
        self.look_ahead(index, shared);
        node
    }

    #[inline(always)]
    fn look_ahead(&mut self, index: usize, shared: usize) {
        self.start = self.cursor.start;
        prefetch(&self.cursor.frame, self.start + 192);
        self.ahead = match self.cursor.advance_in_frame() {
            Some(extent) => self.node(extent, index, shared),
            None => DONE,
        };
    }

    #[inline(always)]
    fn node(&self, extent: Extent, index: usize, shared: usize) -> u128 {
        let len = extent.key_len() - shared;
        let long = if len > PREFIX_BYTES { LONG } else { 0 };
        prefix::load(&self.cursor.frame, extent.key + shared, len.min(PREFIX_BYTES)) | long | index as u128
    }
}

/// Plays the matches from a leaf's new node up to the root.
#[inline(always)]
fn replay(losers: &mut [u128], leaf: usize, mut winner: u128, beats: impl Fn(u128, u128) -> bool) -> u128 {
    let mut node = (leaf + losers.len()) / 2;
    while node > 0 {
        let rival = losers[node];
        (winner, losers[node]) = u128::swapped_if(beats(rival, winner), winner, rival);
        node /= 2;
    }
    winner
}

#[inline(always)]
fn beats(leaves: &[Leaf], one: u128, other: u128) -> bool {
    // Zero when the two agree in prefix and flags, and are long but not done.
    if ((one ^ other) & !LEAF) | (one & (LONG | DONE) ^ LONG) == 0 {
        return beats_in_full(leaves, (one & LEAF) as usize, (other & LEAF) as usize);
    }
    one < other
}

#[cold]
fn beats_in_full(leaves: &[Leaf], one: usize, other: usize) -> bool {
    let key = |index: usize| {
        let Leaf { cursor, start, .. } = &leaves[index];
        cursor.extent(*start).of(&cursor.frame).key
    };
    key(one) < key(other)
}
