//! Drops the rows on their way to a side that some later join would drop.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::key_set::KeySet;
use crate::value::{Block, Extremes, Vector};

/// One that keeps more than so many rows in a thousand is tried only for one block in so many.
const FUTILE_SHARE: u64 = 850;
const TRIED_ONE_IN: u64 = 16;

pub(super) struct Sieve {
    /// Of its columns, among those that a route gives.
    pub places: Vec<usize>,
    keys: Arc<KeySet>,
    /// A moving mean of how many rows in a thousand it keeps. The lanes race for it, at no harm.
    kept_share: AtomicU64,
    turns: AtomicU64,
}

impl Sieve {
    pub fn new(places: Vec<usize>, keys: Arc<KeySet>) -> Self {
        Self { places, keys, kept_share: 0.into(), turns: 0.into() }
    }

    /// Those that are worth applying to the next block, with the one that keeps least first.
    pub fn ordered(all: &[Self]) -> Vec<&Self> {
        let mut worth = Vec::new();
        for sieve in all {
            let share = sieve.kept_share.load(Relaxed);
            if share < FUTILE_SHARE || sieve.turns.fetch_add(1, Relaxed).is_multiple_of(TRIED_ONE_IN) {
                worth.push((share, sieve));
            }
        }
        worth.sort_by_key(|&(share, _)| share);
        worth.into_iter().map(|(_, sieve)| sieve).collect()
    }

    /// The rows to keep of a block that has some.
    pub fn sift<'a>(&self, columns: &[Vector<'a>], block: &Block<'a>) -> &'a [u32] {
        let (kept, known) = (self.keys.find(columns, block), self.kept_share.load(Relaxed));
        // Few rows say little.
        let weight = block.rows.min(256) as u64;
        let share = (known * (1024 - weight) + 1000 * kept.len() as u64 / block.rows as u64 * weight) / 1024;
        // A write takes the cache line from the other lanes.
        if share.abs_diff(known) > 8 {
            self.kept_share.store(share, Relaxed);
        }
        kept
    }

    /// Whether it would drop all rows whose columns lie within these `extremes`.
    pub fn rules_out(&self, extremes: &[Extremes]) -> bool {
        !self.keys.may_meet(extremes[self.places[0]])
    }
}
