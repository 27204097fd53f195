//! Sorts a buffer of records, with a kernel chosen by the shape of their keys.
//!
//! | Records | What is sorted |
//! |---|---|
//! | keys of up to 7 bytes, no values | a `u64` that is the whole record |
//! | keys of up to 15 bytes, no values | a `u128` that is the whole record |
//! | any others | a `u128`: 12 bytes of the key, and the record's offset |
//!
//! Bytes that all keys start with are left out, and do not count.

use std::ops::Range;

use super::{pages, prefix, radix};
use crate::Result;
use crate::cpu::prefetch;
use crate::value::{Extent, SLACK};

const OFFSET_BITS: u32 = 32;
const PREFIX_BYTES: usize = 12;
/// How much of the keys [`take_whole`] spells out at a time.
const SPELT_BYTES: usize = 4096;

/// What sorting one record takes beside the record: an entry, and a spare place for it.
pub(super) const BYTES_PER_RECORD: usize = 32;

/// Takes records in order.
pub(super) trait Sorted {
    /// `padded` starts with the key, of `key_len` bytes, and the value. `offset` is where the record was,
    /// if the sort was asked to keep that.
    fn take(&mut self, padded: &[u8], key_len: usize, value_len: usize, offset: usize) -> Result<()>;
}

/// The kernels' buffers, kept from one sort to the next because fresh pages are costly.
#[derive(Default)]
pub(super) struct Kernels {
    narrow: [Vec<u64>; 2],
    wide: [Vec<u128>; 2],
}

impl Kernels {
    /// Sorts the records in `padded`, which ends in [`SLACK`] more bytes.
    pub fn sort(&mut self, padded: &[u8], keep_offsets: bool, out: &mut impl Sorted) -> Result<()> {
        let Some(first) = extents(padded).next() else { return Ok(()) };
        let (mut common, mut longest, mut value_bytes, mut count) = (first.1.of(padded).key, 0, 0, 0);
        for (_, extent) in extents(padded) {
            let key = extent.of(padded).key;
            if !common.is_empty() {
                common = &common[..prefix::shared(common, key)];
            }
            longest = longest.max(key.len());
            value_bytes |= extent.end - extent.value;
            count += 1;
        }
        let rest = longest - common.len();
        if keep_offsets || value_bytes != 0 || rest > 15 || common.len() > SPELT_BYTES {
            self.narrow = Default::default();
            return self.by_prefix(padded, count, common.len(), out);
        }
        let whole = extents(padded).map(|(_, extent)| {
            let len = extent.key_len() - common.len();
            (prefix::load(padded, extent.key + common.len(), len), len)
        });
        if rest <= 7 {
            self.wide = Default::default();
            let words = whole.map(|(key, len)| (key >> 64) as u64 | len as u64);
            take_whole(common, sorted(&mut self.narrow, count, words, 8), u64::to_be_bytes, out)
        } else {
            self.narrow = Default::default();
            let words = whole.map(|(key, len)| key | len as u128);
            take_whole(common, sorted(&mut self.wide, count, words, 8), u128::to_be_bytes, out)
        }
    }

    fn by_prefix(&mut self, padded: &[u8], count: usize, common: usize, out: &mut impl Sorted) -> Result<()> {
        let entries = extents(padded).map(|(start, extent)| entry(padded, start, extent, common));
        sorted(&mut self.wide, count, entries, OFFSET_BITS);
        let [entries, spare] = &mut self.wide;
        let (mut start, reach) = (0, (padded.len() / count.max(1)).clamp(SLACK + 1, 128));
        while start < entries.len() {
            let end = start + tied(&entries[start..]);
            if end - start > 1 {
                break_ties(padded, &mut entries[start..end], spare, common + PREFIX_BYTES);
            }
            for index in start..end {
                if let Some(&later) = entries.get(index + 32) {
                    prefetch(padded, offset(later));
                    prefetch(padded, offset(later) + reach / 2);
                    prefetch(padded, offset(later) + reach);
                }
                let extent = Extent::at(padded, offset(entries[index]));
                let value_len = extent.end - extent.value;
                out.take(&padded[extent.key..], extent.key_len(), value_len, offset(entries[index]))?;
            }
            start = end;
        }
        Ok(())
    }
}

fn sorted<W: radix::Word>(
    buffers: &mut [Vec<W>; 2],
    count: usize,
    words: impl Iterator<Item = W>,
    ignored: u32,
) -> &[W] {
    for buffer in buffers.iter_mut().filter(|buffer| buffer.capacity() < count) {
        *buffer = Vec::new();
        pages::reserve(buffer, count + count / 8);
    }
    let [sorted, spare] = buffers;
    sorted.clear();
    for word in words {
        sorted.push(word);
    }
    radix::sort(sorted, spare, ignored);
    sorted
}

/// Gives `out` the keys of words that end in their length. They are spelt out many at a time, since reading
/// one that was just written in pieces stalls the processor.
fn take_whole<W: Copy, const N: usize>(
    common: &[u8],
    words: &[W],
    spell: impl Fn(W) -> [u8; N],
    out: &mut impl Sorted,
) -> Result<()> {
    let stride = common.len() + N;
    let at_once = SPELT_BYTES.div_ceil(stride);
    let mut keys = [common, &[0; N]].concat().repeat(at_once);
    keys.extend_from_slice(&[0; SLACK]);
    for words in words.chunks(at_once) {
        for (key, &word) in keys.chunks_exact_mut(stride).zip(words) {
            *key.last_chunk_mut().expect("it has room for a word") = spell(word);
        }
        for (index, &word) in words.iter().enumerate() {
            out.take(&keys[index * stride..], common.len() + usize::from(spell(word)[N - 1]), 0, 0)?;
        }
    }
    Ok(())
}

/// Orders entries whose keys agree in their first `depth` bytes, 12 more bytes at a time.
fn break_ties(padded: &[u8], entries: &mut [u128], spare: &mut Vec<u128>, depth: usize) {
    let key = |entry: u128| Extent::at(padded, offset(entry)).of(padded).key;
    let mut pending: Vec<(Range<usize>, usize)> = Vec::new();
    let mut next = Some((0..entries.len(), depth));
    while let Some((range, depth)) = next.take().or_else(|| pending.pop()) {
        let ties = &mut entries[range.clone()];
        // A key that ends within the agreed bytes is the same key as all the others.
        let Some(mut common) = key(ties[0]).get(depth..).filter(|rest| !rest.is_empty()) else { continue };
        if ties.len() <= 4 {
            ties.sort_unstable_by_key(|&entry| &key(entry)[depth..]);
            continue;
        }
        for &entry in &*ties {
            if common.is_empty() {
                break;
            }
            common = &common[..prefix::shared(common, &key(entry)[depth..])];
        }
        let depth = depth + common.len();
        for index in 0..ties.len() {
            if let Some(&later) = ties.get(index + 16) {
                prefetch(padded, offset(later));
            }
            let start = offset(ties[index]);
            ties[index] = entry(padded, start, Extent::at(padded, start), depth);
        }
        radix::sort(ties, spare, OFFSET_BITS);
        let mut start = range.start;
        while start < range.end {
            let end = start + tied(&entries[start..range.end]);
            if end - start > 1 {
                pending.push((start..end, depth + PREFIX_BYTES));
            }
            start = end;
        }
    }
}

#[inline(always)]
fn entry(padded: &[u8], start: usize, extent: Extent, depth: usize) -> u128 {
    prefix::load(padded, extent.key + depth, (extent.key_len() - depth).min(PREFIX_BYTES)) | start as u128
}

#[inline(always)]
fn offset(entry: u128) -> usize {
    entry as u32 as usize
}

/// How many entries have the first one's prefix.
#[inline(always)]
fn tied(entries: &[u128]) -> usize {
    1 + entries[1..].iter().take_while(|&&entry| (entry ^ entries[0]) >> OFFSET_BITS == 0).count()
}

#[inline(always)]
fn extents(padded: &[u8]) -> impl Iterator<Item = (usize, Extent)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let extent = (next < padded.len() - SLACK).then(|| Extent::at(padded, next))?;
        Some((std::mem::replace(&mut next, extent.end), extent))
    })
}
