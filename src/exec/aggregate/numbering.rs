//! Numbers the distinct keys of blocks, in the order in which they come.
//!
//! A short key lies in its slot of the hash table, and all slots of a block are fetched before the first is
//! needed. So a large table costs little more than a small one.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::cpu::prefetch;
use crate::exec::block_keys::BlockKeys;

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
    /// The latest block's keys, with their tags and hashes.
    block: Keys,
    tags: Vec<(u128, usize)>,
}

/// Keys one after another, and where each ends.
#[derive(Default)]
struct Keys {
    bytes: Vec<u8>,
    ends: Vec<u32>,
}

impl GroupNumbers {
    pub fn len(&self) -> usize {
        self.known.ends.len()
    }

    pub fn bytes(&self) -> usize {
        // The old table is still there while it grows.
        size_of_val(&*self.slots) / 2 * 3 + self.known.bytes.len() + size_of_val(&*self.known.ends)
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
        let Self { slots, hasher, known, block, tags } = self;
        block.clear();
        keys.put_all(rows, &mut block.bytes, &mut block.ends);
        block.bytes.extend_from_slice(&[0; size_of::<u128>()]);
        let (mask, mut start) = (slots.len() - 1, 0);
        tags.clear();
        tags.extend(block.ends.iter().map(|&end| {
            let padded = &block.bytes[start..];
            let len = end as usize - std::mem::replace(&mut start, end as usize);
            let tag = match padded.first_chunk() {
                Some(&word) if len <= SHORT => u128::from_le_bytes(word) & !(u128::MAX << (8 * len)),
                _ => IS_LONG | u128::from(hasher.hash_one(&padded[..len])),
            };
            let place = hasher.hash_one(tag) as usize & mask;
            prefetch(slots, place);
            (tag, place)
        }));
        numbers.clear();
        numbers.extend(tags.iter().enumerate().map(|(row, &(tag, mut place))| {
            loop {
                let slot = &mut slots[place];
                let Some(number) = ((*slot >> TAG_BITS) as u32).checked_sub(1) else {
                    known.bytes.extend_from_slice(block.get(row));
                    known.ends.push(known.bytes.len() as u32);
                    *slot = (known.ends.len() as u128) << TAG_BITS | tag;
                    return known.ends.len() as u32 - 1;
                };
                if tag_of(*slot) == tag
                    && (tag & IS_LONG == 0 || known.get(number as usize) == block.get(row))
                {
                    return number;
                }
                place = (place + 1) & mask;
            }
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

impl Keys {
    #[inline(always)]
    fn get(&self, number: usize) -> &[u8] {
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
