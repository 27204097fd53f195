//! Combines equal keys as they arrive, in a hash table, for as long as that pays.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use super::prefix::{self, prefetch};
use super::{combine, pages};
use crate::job::Combiner;
use crate::record::{self, Extent, SLACK};

/// Records are hashed this many at a time, so that their slots are in the cache when they are probed.
const STRIDE: usize = 128;
const FIRST_SLOTS: usize = 2 * STRIDE;
/// A table with more different keys than this misses the cache so often that sorting is as quick.
const WORTHWHILE_KEYS: u64 = 800_000;
const TRIAL_RECORDS: u64 = 32_768;

/// Finds records in a sorter's buffer by their keys. A slot is 32 bits of hash and an offset plus one.
pub(super) struct Table {
    slots: Vec<u64>,
    keys: usize,
    hasher: RandomState,
    seen: u64,
    hits: u64,
    total: Vec<u8>,
}

impl Table {
    pub fn new() -> Self {
        let hasher = RandomState::default();
        Self { slots: vec![0; FIRST_SLOTS], keys: 0, hasher, seen: 0, hits: 0, total: Vec::new() }
    }

    pub fn bytes(&self) -> usize {
        self.slots.len() * size_of::<u64>()
    }

    /// Forgets every key. The next source is likely to need as many slots as the last.
    pub fn clear(&mut self) {
        self.slots.clear();
        self.slots.resize((self.keys * 2).next_power_of_two().max(FIRST_SLOTS), 0);
        (self.keys, self.seen, self.hits) = (0, 0, 0);
    }

    /// Whether keys have repeated enough. Among n draws from d keys, about n²/2d are repeats.
    pub fn pays(&self) -> bool {
        let expected = (self.seen.saturating_mul(self.seen) / (2 * WORTHWHILE_KEYS)).min(self.seen / 4);
        self.seen < TRIAL_RECORDS || self.hits >= expected
    }

    /// Combines the records of `batch` into `buffer`, and returns how many it had to append. Both end in
    /// [`SLACK`] bytes of padding.
    pub fn absorb(&mut self, batch: &[u8], buffer: &mut Vec<u8>, combiner: &Combiner) -> usize {
        let (mut next, mut appended) = (0, 0);
        let mut hashed = [(Extent::default(), 0); STRIDE];
        while next < batch.len() - SLACK {
            if (self.keys + STRIDE) * 2 > self.slots.len() {
                self.grow();
            }
            let mut count = 0;
            while count < STRIDE && next < batch.len() - SLACK {
                let extent = Extent::at(batch, next);
                let hash = self.hash(batch, extent);
                prefetch(&self.slots, hash as usize & (self.slots.len() - 1));
                hashed[count] = (extent, hash);
                (count, next) = (count + 1, extent.end);
            }
            for &(_, hash) in &hashed[..count] {
                prefetch(buffer, self.slots[hash as usize & (self.slots.len() - 1)] as u32 as usize);
            }
            for &(extent, hash) in &hashed[..count] {
                appended += usize::from(self.upsert(batch, extent, hash, buffer, combiner));
            }
            self.seen += count as u64;
        }
        self.hits = self.seen - self.keys as u64;
        appended
    }

    #[inline(always)]
    fn hash(&self, batch: &[u8], extent: Extent) -> u32 {
        match extent.key_len() {
            len @ ..=16 => self.hasher.hash_one(prefix::load(batch, extent.key, len)) as u32,
            _ => self.hasher.hash_one(extent.of(batch).key) as u32,
        }
    }

    /// Returns whether a record was appended.
    #[inline(always)]
    fn upsert(&mut self, batch: &[u8], new: Extent, hash: u32, buffer: &mut Vec<u8>, how: &Combiner) -> bool {
        let mask = self.slots.len() - 1;
        let mut index = hash as usize & mask;
        loop {
            let slot = self.slots[index];
            if slot == 0 {
                self.keys += 1;
                break;
            }
            if (slot >> 32) as u32 == hash {
                let old = Extent::at(buffer, slot as u32 as usize - 1);
                if same_key(buffer, old, batch, new) {
                    if self.fold_in_place(buffer, old, new.of(batch).value, how) {
                        return false;
                    }
                    break;
                }
            }
            index = (index + 1) & mask;
        }
        buffer.truncate(buffer.len() - SLACK);
        self.slots[index] = u64::from(hash) << 32 | (buffer.len() as u64 + 1);
        let new = new.of(batch);
        record::put(buffer, new.key, new.value);
        buffer.extend_from_slice(&[0; SLACK]);
        true
    }

    /// Fails if the folded value has another length. The two records then meet again in the sort.
    #[inline(always)]
    fn fold_in_place(&mut self, buffer: &mut [u8], old: Extent, value: &[u8], how: &Combiner) -> bool {
        match how {
            Combiner::Sum => combine::add(&mut buffer[old.value..old.end], value),
            Combiner::Fold(fold) => {
                self.total.clear();
                self.total.extend_from_slice(old.of(buffer).value);
                fold.fold(old.of(buffer).key, &mut self.total, value);
                if self.total.len() != old.end - old.value {
                    return false;
                }
                buffer[old.value..old.end].copy_from_slice(&self.total);
            }
            _ => {}
        }
        true
    }

    fn grow(&mut self) {
        let mask = self.slots.len() * 2 - 1;
        let old = std::mem::take(&mut self.slots);
        pages::reserve(&mut self.slots, mask + 1);
        self.slots.resize(mask + 1, 0);
        for slot in old {
            if slot != 0 {
                let mut index = (slot >> 32) as usize & mask;
                while self.slots[index] != 0 {
                    index = (index + 1) & mask;
                }
                self.slots[index] = slot;
            }
        }
    }
}

#[inline(always)]
fn same_key(buffer: &[u8], old: Extent, batch: &[u8], new: Extent) -> bool {
    match new.key_len() {
        len @ ..=16 => prefix::load(buffer, old.key, len) == prefix::load(batch, new.key, len),
        _ => old.of(buffer).key == new.of(batch).key,
    }
}
