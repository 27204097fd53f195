//! Places in a partition from which its results can be computed without the rows far before.
//!
//! ```text
//!        first            position        reach
//! rows ────┴─────────────────┴──────────────┴────
//! ```
//!
//! The results before `position` depend on no row from `reach` on. Those after it depend on no row before `first`, but
//! for what the calls carry, such as a running total.
//!
//! There is one after each row that has a certain hash. So they follow from the rows alone, and a pass over the old
//! rows makes again just those that were stored. A change to how they are chosen or spelt needs a new format.
//!
//! Each is stored in a memo whose label is the *next* one's last row in reach. So the first memo from a changed row
//! on holds the last checkpoint that the change leaves alone.

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::exec::relational::memos::Memo;

/// One row in so many is followed by a checkpoint.
const SPACING: u64 = 128;
/// Long rows make none, since a memo holds some of them.
pub(super) const LONGEST_MEMO: usize = 16 << 10;
/// Sorts after the label of any row.
pub(super) const LAST_LABEL: [u8; 1] = [1];

/// Its positions count from `first`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub first: Vec<u8>,
    pub position: i64,
    pub reach: i64,
    /// One for each call.
    pub carries: Vec<Carry>,
}

/// What a call knows of the rows that it has passed.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Carry {
    Nothing,
    Rank(Rank),
    /// Of a frame from the partition's start to `end`.
    Pick {
        end: i64,
        seen: i64,
        value: Vec<u8>,
    },
    Totals {
        end: i64,
        states: Vec<u8>,
        fault: Option<Vec<u8>>,
    },
}

/// It counts no more than its function needs, so that a change ends where the results are the same again.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Rank {
    pub number: i64,
    pub rows: i64,
    pub peers: Vec<u8>,
}

#[inline]
pub(super) fn follows(row: &[u8]) -> bool {
    !row.is_empty() && XxHash3_64::oneshot(row).is_multiple_of(SPACING)
}

pub(super) fn label(row: &[u8]) -> Vec<u8> {
    [&[0], row].concat()
}

/// The first memo has no checkpoint, and stands for the partition's start.
pub(super) fn memo(label: Vec<u8>, checkpoint: Option<&Checkpoint>) -> Memo {
    Memo::new(label, &checkpoint)
}
