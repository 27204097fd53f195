//! Numbers the distinct keys of blocks, in the order in which they come.
//!
//! A short key lies in its slot of the hash table, and all slots of a block are fetched before the first is
//! needed. So a large table costs little more than a small one.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::cpu::prefetch;
use crate::exec::block_keys::BlockKeys;
use crate::value::Block;

/// A slot is a tag, and above it a number that is zero where the slot is empty.
const TAG_BITS: u32 = 97;
/// A key of at most so many bytes is its own tag: no key is the start of another, so the padding confuses none.
const SHORT: usize = 12;
/// Set in the tag of a longer key, which is otherwise its hash.
const IS_LONG: u128 = 1 << (8 * SHORT);

#[derive(Default)]
pub(super) struct GroupNumbers {
    /// A power of two of them, at most half in use.
    slots: Vec<u128>,
    hasher: RandomState,
    known: Keys,
    latest: Tagged,
}

/// Some keys, each with its tag and the place where the search for it starts.
#[derive(Default)]
struct Tagged {
    keys: Keys,
    tags: Vec<(u128, usize)>,
}

/// Keys one after another, and where each ends.
#[derive(Default)]
pub(super) struct Keys {
    bytes: Vec<u8>,
    ends: Vec<u32>,
}

impl GroupNumbers {
    /// The number of a key that has none.
    pub const NONE: u32 = u32::MAX;

    pub fn of(keys: &Keys) -> Self {
        let (mut this, mut numbers) = (Self::default(), Vec::new());
        this.reserve(keys.len());
        for start in (0..keys.len()).step_by(Block::MOST_ROWS) {
            this.latest.keys.clear();
            (start..keys.len()).take(Block::MOST_ROWS).for_each(|key| this.latest.keys.push(keys.get(key)));
            this.number_latest(&mut numbers);
        }
        this
    }

    pub fn len(&self) -> usize {
        self.known.len()
    }

    pub fn bytes(&self) -> usize {
        // The old table is still there while it grows.
        size_of_val(&*self.slots) / 2 * 3 + self.known.bytes()
    }

    pub fn key(&self, number: usize) -> &[u8] {
        self.known.get(number)
    }

    pub fn clear(&mut self) {
        self.slots.clear();
        self.known.clear();
    }

    /// Sets `numbers` to those of so many `rows`.
    pub fn number(&mut self, rows: usize, keys: &BlockKeys, numbers: &mut Vec<u32>) {
        self.reserve(rows);
        self.latest.keys.clear();
        keys.put_all(rows, &mut self.latest.keys.bytes, &mut self.latest.keys.ends);
        self.number_latest(numbers);
    }

    /// The same, but it learns no new keys.
    pub fn find(&self, rows: usize, keys: &BlockKeys) -> Vec<u32> {
        let mut sought = Tagged::default();
        keys.put_all(rows, &mut sought.keys.bytes, &mut sought.keys.ends);
        sought.tag(&self.slots, &self.hasher);
        (0..rows).map(|row| sought.seek(row, &self.slots, &self.known).unwrap_or(Self::NONE)).collect()
    }

    fn number_latest(&mut self, numbers: &mut Vec<u32>) {
        let Self { slots, hasher, known, latest } = self;
        latest.tag(slots, hasher);
        numbers.clear();
        numbers.extend((0..latest.tags.len()).map(|row| {
            latest.seek(row, slots, known).unwrap_or_else(|place| {
                known.push(latest.keys.get(row));
                slots[place] = (known.len() as u128) << TAG_BITS | latest.tags[row].0;
                known.len() as u32 - 1
            })
        }));
    }

    fn reserve(&mut self, more: usize) {
        let len = (2 * (self.len() + more)).next_power_of_two();
        if len <= self.slots.len() {
            return;
        }
        for slot in std::mem::replace(&mut self.slots, vec![0; len]).into_iter().filter(|&slot| slot != 0) {
            let mut place = self.hasher.hash_one(tag_of(slot)) as usize & (len - 1);
            while self.slots[place] != 0 {
                place = (place + 1) & (len - 1);
            }
            self.slots[place] = slot;
        }
    }
}

impl Tagged {
    fn tag(&mut self, slots: &[u128], hasher: &RandomState) {
        let (Self { keys, tags }, mask, mut start) = (self, slots.len() - 1, 0);
        keys.bytes.extend_from_slice(&[0; size_of::<u128>()]);
        tags.clear();
        tags.extend(keys.ends.iter().map(|&end| {
            let padded = &keys.bytes[start..];
            let len = end as usize - std::mem::replace(&mut start, end as usize);
            let tag = match padded.first_chunk() {
                Some(&word) if len <= SHORT => u128::from_le_bytes(word) & !(u128::MAX << (8 * len)),
                _ => IS_LONG | u128::from(hasher.hash_one(&padded[..len])),
            };
            let place = hasher.hash_one(tag) as usize & mask;
            prefetch(slots, place);
            (tag, place)
        }));
    }

    /// The number of a row's key, or the empty slot where that belongs.
    #[inline(always)]
    fn seek(&self, row: usize, slots: &[u128], known: &Keys) -> Result<u32, usize> {
        let (tag, mut place) = self.tags[row];
        loop {
            let number = ((slots[place] >> TAG_BITS) as u32).checked_sub(1).ok_or(place)?;
            if tag_of(slots[place]) == tag
                && (tag & IS_LONG == 0 || known.get(number as usize) == self.keys.get(row))
            {
                return Ok(number);
            }
            place = (place + 1) & (slots.len() - 1);
        }
    }
}

impl Keys {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.ends)
    }

    #[inline]
    pub fn push(&mut self, key: &[u8]) {
        self.bytes.extend_from_slice(key);
        self.ends.push(self.bytes.len() as u32);
    }

    #[inline(always)]
    pub fn get(&self, number: usize) -> &[u8] {
        let start = number.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start as usize..self.ends[number] as usize]
    }

    fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }
}

#[inline(always)]
fn tag_of(slot: u128) -> u128 {
    slot & !(u128::MAX << TAG_BITS)
}
