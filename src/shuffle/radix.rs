//! Sorts integers by their leading bits, into ever smaller buckets that soon fit the cache.

use std::hint::select_unpredictable;
use std::ops::{BitOr, BitXor};

use crate::cpu::tuned;

/// Buckets this small go to the standard library's branch-free sort.
const SMALL: usize = 32;
/// Words in buckets this small are so near their places that [`settle`] is quicker.
const TINY: usize = 12;
/// From this many words on, a sample decides how many bits to look at.
const SAMPLED: usize = 1 << 14;

pub(super) trait Word:
    Into<u128> + Copy + Ord + Default + BitOr<Output = Self> + BitXor<Output = Self>
{
    /// The place of the highest set bit, plus one.
    fn width(self) -> u32 {
        u128::BITS - self.into().leading_zeros()
    }
    /// The low bits after a shift to the right.
    fn bits_from(self, shift: u32) -> usize;
    /// The two, exchanged if `swap`, without a branch.
    fn swapped_if(swap: bool, one: Self, other: Self) -> (Self, Self);
}

impl Word for u64 {
    #[inline(always)]
    fn bits_from(self, shift: u32) -> usize {
        (self >> shift) as usize
    }

    #[inline(always)]
    fn swapped_if(swap: bool, one: Self, other: Self) -> (Self, Self) {
        (select_unpredictable(swap, other, one), select_unpredictable(swap, one, other))
    }
}

impl Word for u128 {
    #[inline(always)]
    fn bits_from(self, shift: u32) -> usize {
        (self >> shift) as usize
    }

    /// With a mask, since the compiler makes a branch of any choice between words this wide.
    #[inline(always)]
    fn swapped_if(swap: bool, one: Self, other: Self) -> (Self, Self) {
        let half = Self::from(u64::from(swap).wrapping_neg());
        let difference = (one ^ other) & (half << 64 | half);
        (one ^ difference, other ^ difference)
    }
}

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

#[inline(never)]
fn distribute<W: Word>(here: &mut [W], there: &mut [W], home: Home, ignored: u32, counts: &mut Vec<u32>) {
    tuned!(distribute_once(here, there, home, ignored, counts));
}

#[inline(always)]
fn distribute_once<W: Word>(
    here: &mut [W],
    there: &mut [W],
    home: Home,
    ignored: u32,
    counts: &mut Vec<u32>,
) {
    let differing = here.iter().fold(W::default(), |bits, &word| bits | (word ^ here[0])).width();
    if differing <= ignored {
        if home == Home::There {
            there.copy_from_slice(here);
        }
        return;
    }
    let bits = digit_bits(here, differing).min(differing - ignored);
    let (shift, mask) = (differing - bits, (1 << bits) - 1);

    // Each level keeps its buckets' ends on top of `counts`.
    let base = counts.len();
    counts.resize(base + mask + 1, 0);
    let ends = &mut counts[base..][..=mask];
    here.iter().for_each(|word| ends[word.bits_from(shift) & mask] += 1);
    let largest = ends.iter().copied().max().unwrap_or(0) as usize;
    ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
    for &word in &*here {
        let end = &mut ends[word.bits_from(shift) & mask];
        there[*end as usize] = word;
        *end += 1;
    }

    let finish = |here: &mut [W], there: &mut [W], sort: fn(&mut [W])| {
        sort(there);
        if home == Home::Here {
            here.copy_from_slice(there);
        }
    };
    let (mut done, mut start) = (0, 0);
    for bucket in (base..=base + mask).take_while(|_| largest > TINY) {
        let end = counts[bucket] as usize;
        if end - start > TINY {
            finish(&mut here[done..start], &mut there[done..start], settle);
            if end - start > SMALL {
                let home = if home == Home::Here { Home::There } else { Home::Here };
                distribute(&mut there[start..end], &mut here[start..end], home, ignored, counts);
            } else {
                finish(&mut here[start..end], &mut there[start..end], <[W]>::sort_unstable);
            }
            done = end;
        }
        start = end;
    }
    finish(&mut here[done..], &mut there[done..], settle);
    counts.truncate(base);
}

/// How many bits to distribute by. Leading bits of text and of ints say little, so it may take many to fill
/// the few hundred buckets that the cache can write to at once.
fn digit_bits<W: Word>(words: &[W], differing: u32) -> u32 {
    const SAMPLE: usize = 256;
    if words.len() < SAMPLED {
        return words.len().ilog2().clamp(6, 12);
    }
    let mut sample: [W; SAMPLE] = std::array::from_fn(|index| words[index * (words.len() / SAMPLE)]);
    sample.sort_unstable();
    let mut shared: [u32; SAMPLE - 1] =
        std::array::from_fn(|index| differing - (sample[index] ^ sample[index + 1]).width());
    let (_, &mut parting_most, _) = shared.select_nth_unstable(SAMPLE * 2 / 3);
    parting_most.clamp(8, (words.len().ilog2() - 4).min(18))
}

/// An insertion sort that keeps the two largest words in registers, so that it seldom has to branch.
fn settle<W: Word>(words: &mut [W]) {
    let order = |one: W, other: W| W::swapped_if(other < one, one, other);
    let &mut [first, second, ..] = words else { return };
    let (mut middle, mut high) = order(first, second);
    for next in 2..words.len() {
        let mut low;
        (low, high) = order(high, words[next]);
        (low, middle) = order(middle, low);
        let mut place = next - 2;
        while place > 0 && words[place - 1] > low {
            words[place] = words[place - 1];
            place -= 1;
        }
        words[place] = low;
    }
    *words.last_chunk_mut().expect("there are two") = [middle, high];
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_of_any_spread_are_sorted_but_for_their_ignored_bits() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in [0, 33, 100, 3000, SAMPLED + 5, 70_000] {
            for mask in [u64::MAX, 0xFF00_0000_FFFF_FFFF, 0x0303_0303_0303_03FF, 0x1FF] {
                let mut words: Vec<_> =
                    (0..len).map(|_| (random.u64(..) >> random.u32(..9)) & mask).collect();
                let mut expected = words.clone();
                sort(&mut words, &mut Vec::new(), 8);
                assert!(words.is_sorted_by_key(|word| word >> 8), "{len} {mask:x}");
                expected.sort_unstable();
                words.sort_unstable();
                assert_eq!(words, expected);
            }
        }
    }
}
