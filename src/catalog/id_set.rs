//! A set of the numbers that files and versions get. These lie close together, so each takes a few bits.

use std::collections::HashMap;

#[derive(Clone, Debug, Default)]
pub(super) struct IdSet {
    /// Bit `n % 64` of the word `n / 64`. No word is zero.
    words: HashMap<u64, u64, foldhash::fast::RandomState>,
}

impl IdSet {
    pub fn contains(&self, id: u64) -> bool {
        self.words.get(&(id / 64)).is_some_and(|word| word >> (id % 64) & 1 == 1)
    }

    /// Returns whether it is new.
    pub fn insert(&mut self, id: u64) -> bool {
        let (word, bit) = (self.words.entry(id / 64).or_default(), 1 << (id % 64));
        std::mem::replace(word, *word | bit) & bit == 0
    }

    pub fn remove(&mut self, id: u64) {
        if let Some(word) = self.words.get_mut(&(id / 64)) {
            *word &= !(1 << (id % 64));
            if *word == 0 {
                self.words.remove(&(id / 64));
            }
        }
    }

    pub fn set(&mut self, id: u64, is_member: bool) {
        if is_member {
            self.insert(id);
        } else {
            self.remove(id);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u64> + use<> {
        let mut words: Vec<_> = self.words.iter().map(|(&place, &word)| (place, word)).collect();
        words.sort_unstable();
        let bits = |(place, word): (u64, u64)| {
            (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| place * 64 + bit)
        };
        words.into_iter().flat_map(bits)
    }
}
