//! A hash table for short keys that are only counted, such as words. Each lies in its slot, so finding one
//! touches a single cache line:
//!
//! ```text
//! 12 bytes of key │ its length: 4 bits │ the count: 28 bits, never 0
//! ```

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use super::{pages, prefix};
use crate::cpu::prefetch;
use crate::value::{Extent, Short};

const KEY_BYTES: usize = 12;
const COUNT_BITS: u32 = 28;
const COUNT: u128 = (1 << COUNT_BITS) - 1;
const VALUE_BYTES: usize = size_of::<u64>();

/// What a key takes at most once it is a record.
pub(super) const RECORD_BYTES: usize = 2 + KEY_BYTES + VALUE_BYTES;

pub(super) struct Counts {
    slots: Vec<u128>,
    pub keys: usize,
    hasher: RandomState,
    /// 0 where keys are only told apart.
    value_len: usize,
}

/// A key with a count, and where the search for its slot starts.
#[derive(Clone, Copy, Default)]
pub(super) struct CountProbe {
    entry: u128,
    home: usize,
}

impl Counts {
    pub fn new(has_values: bool) -> Self {
        let value_len = if has_values { VALUE_BYTES } else { 0 };
        Self { slots: Vec::new(), keys: 0, hasher: RandomState::default(), value_len }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.slots)
    }

    /// Comes before the probes for up to `more` records.
    pub fn reserve(&mut self, more: usize) {
        if (self.keys + more) * 8 > self.slots.len() * 5 {
            let (old, len) = (std::mem::take(&mut self.slots), (2 * (self.keys + more)).next_power_of_two());
            pages::reserve(&mut self.slots, len);
            self.slots.resize(len, 0);
            self.keys = 0;
            old.into_iter().filter(|&entry| entry != 0).for_each(|entry| _ = self.add(self.aim(entry)));
        }
    }

    /// Starts fetching a record's slot, if the record fits in one.
    #[inline(always)]
    pub fn probe(&self, padded: &[u8], record: Extent) -> Option<CountProbe> {
        let value = u64::from_le_bytes(*padded[record.value..].first_chunk()?);
        let (len, count) = (record.key_len(), if self.value_len == 0 { 1 } else { u128::from(value) });
        if len > KEY_BYTES || record.end - record.value != self.value_len || !(1..=COUNT).contains(&count) {
            return None;
        }
        let probe = self.aim(prefix::load(padded, record.key, len) | (len as u128) << COUNT_BITS | count);
        prefetch(&self.slots, probe.home);
        Some(probe)
    }

    #[inline(always)]
    fn aim(&self, entry: u128) -> CountProbe {
        CountProbe { entry, home: self.hasher.hash_one(entry & !COUNT) as usize & (self.slots.len() - 1) }
    }

    /// Returns an entry that must make way, since its count would overflow.
    #[inline(always)]
    pub fn add(&mut self, CountProbe { entry, home: mut index }: CountProbe) -> Option<u128> {
        loop {
            let slot = &mut self.slots[index];
            if *slot == 0 {
                (*slot, self.keys) = (entry, self.keys + 1);
                return None;
            }
            if *slot ^ entry <= COUNT {
                if (*slot & COUNT) + (entry & COUNT) > COUNT {
                    return Some(std::mem::replace(slot, entry));
                }
                *slot += entry & COUNT;
                return None;
            }
            index = (index + 1) & (self.slots.len() - 1);
        }
    }

    /// Appends an entry as a record.
    #[inline(always)]
    pub fn put(&self, entry: u128, out: &mut Vec<u8>) {
        let (len, count) = ((entry as u32 >> COUNT_BITS) as usize, (entry & COUNT) as u64);
        Short::append_record(out, |short| {
            short.put(&entry.to_be_bytes(), len)?;
            short.put(&count.to_le_bytes(), self.value_len).map(|()| self.value_len)
        });
    }

    /// Appends every key as a record, and forgets it. The next source is likely to need as many slots.
    pub fn drain(&mut self, out: &mut Vec<u8>) {
        self.slots.iter().filter(|&&entry| entry != 0).for_each(|&entry| self.put(entry, out));
        let len = self.slots.len().min((4 * std::mem::take(&mut self.keys)).next_power_of_two());
        self.slots.clear();
        self.slots.resize(len, 0);
    }
}
