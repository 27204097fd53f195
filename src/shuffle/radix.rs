//! Sorts integers by their leading bits, into ever smaller buckets that soon fit the cache.

use std::ops::{BitOr, BitXor};

/// Buckets this small go to the standard library's branch-free sort.
const SMALL: usize = 48;
const MAX_DIGIT_BITS: u32 = 12;

pub(super) trait Word: Copy + Ord + Default + BitOr<Output = Self> + BitXor<Output = Self> {
    /// The place of the highest set bit, plus one.
    fn width(self) -> u32;
    /// The low bits after a shift to the right.
    fn bits_from(self, shift: u32) -> usize;
}

macro_rules! word {
    ($type:ty) => {
        impl Word for $type {
            #[inline(always)]
            fn width(self) -> u32 {
                Self::BITS - self.leading_zeros()
            }

            #[inline(always)]
            fn bits_from(self, shift: u32) -> usize {
                (self >> shift) as usize
            }
        }
    };
}
word!(u64);
word!(u128);

/// Sorts `words`, except that those which differ only in their `ignored` low bits stay in any order.
pub(super) fn sort<W: Word>(words: &mut [W], spare: &mut Vec<W>, ignored: u32) {
    if words.len() <= SMALL {
        return words.sort_unstable();
    }
    if words.is_sorted() {
        return;
    }
    if words.iter().rev().is_sorted() {
        return words.reverse();
    }
    if spare.len() < words.len() {
        spare.resize(words.len(), W::default());
    }
    let spare = &mut spare[..words.len()];
    distribute(words, spare, Home::Here, ignored, &mut Vec::new());
}

/// Which of two buffers the sorted words must end up in.
#[derive(Clone, Copy, PartialEq)]
enum Home {
    Here,
    There,
}

fn distribute<W: Word>(here: &mut [W], there: &mut [W], home: Home, ignored: u32, counts: &mut Vec<u32>) {
    let differing = here.iter().fold(W::default(), |bits, &word| bits | (word ^ here[0])).width();
    if differing <= ignored {
        if home == Home::There {
            there.copy_from_slice(here);
        }
        return;
    }
    let bits = (here.len().ilog2() - 1).clamp(6, MAX_DIGIT_BITS).min(differing - ignored);
    let (shift, mask) = (differing - bits, (1 << bits) - 1);

    // Each level keeps its buckets' ends on top of `counts`.
    let base = counts.len();
    counts.resize(base + mask + 1, 0);
    let ends = &mut counts[base..][..=mask];
    here.iter().for_each(|word| ends[word.bits_from(shift) & mask] += 1);
    ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
    for &word in &*here {
        let end = &mut ends[word.bits_from(shift) & mask];
        there[*end as usize] = word;
        *end += 1;
    }

    // Neighbouring small buckets are sorted together, since a call for each would cost more.
    let finish = |here: &mut [W], there: &mut [W]| {
        there.sort_unstable();
        if home == Home::Here {
            here.copy_from_slice(there);
        }
    };
    let (mut done, mut start) = (0, 0);
    for bucket in base..=base + mask {
        let end = counts[bucket] as usize;
        if end - done > SMALL / 3 {
            finish(&mut here[done..start], &mut there[done..start]);
            done = start;
        }
        if end - start > SMALL {
            let home = if home == Home::Here { Home::There } else { Home::Here };
            distribute(&mut there[start..end], &mut here[start..end], home, ignored, counts);
            done = end;
        }
        start = end;
    }
    finish(&mut here[done..], &mut there[done..]);
    counts.truncate(base);
}
