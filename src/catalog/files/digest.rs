//! A digest of an input's files' names and stamps, in whatever order they are added.
//!
//! Most scans find nothing changed, and comparing sums of hashes costs them far less than looking up each file.
//! There is a sum for each of some buckets of names, so after a change only a few files are looked up.

use twox_hash::{XxHash3_64, XxHash3_128};

use crate::source::{Identity, Stamp};

const BUCKETS: usize = 256;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct DigestBucket {
    sum: u128,
    files: u64,
}

#[derive(Clone)]
pub(super) struct ListingDigest(Vec<DigestBucket>);

impl Default for ListingDigest {
    fn default() -> Self {
        Self(vec![DigestBucket::default(); BUCKETS])
    }
}

impl ListingDigest {
    /// Adds a file so many `times`, which is 1 or -1. One that is `suspect` matches none that a scan finds.
    pub fn add(&mut self, name: &[u8], stamp: Stamp, suspect: bool, times: i64) {
        let Stamp { identity: Identity { inode, born }, size, modified, changed } = stamp;
        let [born, modified, changed] = [born.unwrap_or(0), modified, changed].map(i64::cast_unsigned);
        let name = XxHash3_64::oneshot(name);
        let words = [name, inode, size, born, modified, changed, suspect.into()];
        let hash = XxHash3_128::oneshot(words.map(u64::to_le_bytes).as_flattened());
        let bucket = &mut self.0[name as usize % BUCKETS];
        bucket.sum = bucket.sum.wrapping_add(hash.wrapping_mul(i128::from(times).cast_unsigned()));
        bucket.files = bucket.files.wrapping_add_signed(times);
    }

    pub fn differences(&self, other: &Self) -> Buckets {
        Buckets(std::array::from_fn(|bucket| self.0[bucket] != other.0[bucket]))
    }

    pub fn files_in(&self, buckets: &Buckets) -> u64 {
        self.0.iter().zip(buckets.0).filter(|(_, is_in)| *is_in).map(|(bucket, _)| bucket.files).sum()
    }
}

/// Some of the buckets.
pub(super) struct Buckets([bool; BUCKETS]);

impl Buckets {
    pub const ALL: Self = Self([true; BUCKETS]);

    pub fn is_empty(&self) -> bool {
        !self.0.contains(&true)
    }

    pub fn have(&self, name: &[u8]) -> bool {
        self.0[XxHash3_64::oneshot(name) as usize % BUCKETS]
    }
}
