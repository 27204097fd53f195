//! Parquet's hybrid of repeated and bit-packed numbers, indexed so that any of them can be had without the others.

use bytes::Bytes;

/// The most bits that one unaligned word is sure to hold.
const WINDOW: usize = 56;

#[derive(Clone, Copy)]
enum Run {
    Repeated(u32),
    /// From this byte on.
    Packed(u32),
}

/// The places in its dictionary of a page's values.
pub(super) struct Numbers {
    data: Bytes,
    width: usize,
    /// Each with the position of its first number. The last only says where they end.
    runs: Vec<(u32, Run)>,
}

/// Which rows of a page have a value.
pub(super) struct Presence {
    bits: Vec<u64>,
    /// For each word, how many bits are set before it.
    ranks: Vec<u32>,
}

impl Numbers {
    /// `None` if the page has fewer than `count`.
    pub fn new(data: Bytes, count: usize) -> Option<Self> {
        let width = data.first().map_or(0, |&width| width.into());
        let (data, mut runs) = (data.slice(data.len().min(1)..), Vec::new());
        for_each_run(&data, width, count, |start, _, run| runs.push((start as u32, run)))?;
        runs.push((count as u32, Run::Repeated(0)));
        Some(Self { data, width, runs })
    }

    /// The place of the run that has a position.
    pub fn run_at(&self, position: u32) -> usize {
        self.runs.partition_point(|&(start, _)| start <= position) - 1
    }

    /// `run` is that of the position or of one before it, and is moved on.
    #[inline(always)]
    pub fn get(&self, position: u32, run: &mut usize) -> u32 {
        while self.runs.get(*run + 1).is_some_and(|&(start, _)| start <= position) {
            *run += 1;
        }
        match self.runs[*run] {
            (_, Run::Repeated(number)) => number,
            (start, Run::Packed(at)) => {
                self.unpack(8 * at as usize + (position - start) as usize * self.width)
            }
        }
    }

    /// All from a position on.
    #[inline(always)]
    pub fn fill(&self, mut position: u32, mut out: &mut [u32]) {
        for pair in self.runs[self.run_at(position)..].windows(2) {
            let (start, run) = pair[0];
            let (part, rest) = out.split_at_mut(out.len().min((pair[1].0 - position) as usize));
            match run {
                Run::Repeated(number) => part.fill(number),
                Run::Packed(at) => self.unpack_all(at as usize, (position - start) as usize, part),
            }
            if rest.is_empty() {
                return;
            }
            (position, out) = (pair[1].0, rest);
        }
    }

    /// Those of the packed run `at` some byte, from the `first` on.
    #[inline(always)]
    fn unpack_all(&self, at: usize, first: usize, out: &mut [u32]) {
        let head = (first.wrapping_neg() % 8).min(out.len());
        let groups = out[head..].as_chunks_mut().0;
        let bytes = self.data.get(at + (first + head) / 8 * self.width..).unwrap_or_default();
        let done = head + 8 * UNPACKERS.get(self.width).map_or(0, |unpack| unpack(bytes, groups));
        for place in (0..head).chain(done..out.len()) {
            out[place] = self.unpack(8 * at + (first + place) * self.width);
        }
    }

    #[inline(always)]
    fn unpack(&self, bit: usize) -> u32 {
        (word_at(&self.data, bit / 8) >> (bit % 8) & !(u64::MAX << self.width)) as u32
    }
}

macro_rules! unpackers {
    ($($width:literal)*) => { [$(unpack_groups::<$width>),*] };
}

/// By the width. With a constant one, each number is a load and two shifts.
const UNPACKERS: [Unpacker; 22] = unpackers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21);
type Unpacker = fn(&[u8], &mut [[u32; 8]]) -> usize;

/// Tells how many it has filled, which is not those near the end of the `bytes`.
fn unpack_groups<const WIDTH: usize>(bytes: &[u8], groups: &mut [[u32; 8]]) -> usize {
    for (done, group) in groups.iter_mut().enumerate() {
        let Some(bytes) = bytes.get(done * WIDTH..).and_then(<[u8]>::first_chunk::<24>) else { return done };
        for (place, number) in group.iter_mut().enumerate() {
            let word = bytes[place * WIDTH / 8..].first_chunk().expect("the widest ends within them");
            *number = u32::from_le_bytes(*word) >> (place * WIDTH % 8) & !(u32::MAX << WIDTH);
        }
    }
    groups.len()
}

/// For each eight bits, how many are set before each, and which are not set.
static SPREADS: [([u8; 8], [bool; 8]); 256] = {
    let (mut all, mut at) = ([([0; 8], [false; 8]); 256], 0);
    while at < 8 * 256 {
        let (byte, bit) = (at / 8, at % 8);
        all[byte].0[bit] = (byte & !(usize::MAX << bit)).count_ones() as u8;
        all[byte].1[bit] = byte >> bit & 1 == 0;
        at += 1;
    }
    all
};

impl Presence {
    /// Gives each of the rows from `first` on the next of the `values` if it has one, and else any. There are eight
    /// values to spare.
    #[inline(always)]
    pub fn spread(&self, first: usize, mut values: &[u32], out: &mut [[u32; 8]], nulls: &mut [[bool; 8]]) {
        for ((row, out), nulls) in (first..).step_by(8).zip(out).zip(nulls) {
            let pair = u128::from(self.bits[row / 64]) | u128::from(self.bits[row / 64 + 1]) << 64;
            let byte = (pair >> (row % 64)) as u8;
            let (offsets, absent) = &SPREADS[usize::from(byte)];
            let Some(next) = values.first_chunk::<8>() else { return };
            (*out, *nulls) = (offsets.map(|offset| next[usize::from(offset) % 8]), *absent);
            values = &values[byte.count_ones() as usize..];
        }
    }

    /// `None` if the definition levels are fewer than the `rows`.
    pub fn new(levels: &[u8], rows: usize) -> Option<Self> {
        let mut bits = vec![0u64; rows / 64 + 2];
        for_each_run(levels, 1, rows, |start, len, run| {
            for done in (0..len).step_by(WINDOW) {
                let some = match run {
                    Run::Repeated(level) => u64::from(level & 1).wrapping_neg(),
                    Run::Packed(at) => word_at(levels, at as usize + done / 8),
                };
                let (some, row) = (some & !(u64::MAX << (len - done).min(WINDOW)), start + done);
                bits[row / 64] |= some << (row % 64);
                bits[row / 64 + 1] |= some >> 1 >> (63 - row % 64);
            }
        })?;
        let rank = |total: &mut u32, word: &u64| Some(std::mem::replace(total, *total + word.count_ones()));
        Some(Self { ranks: bits.iter().scan(0, rank).collect(), bits })
    }

    #[inline(always)]
    pub fn has(&self, row: usize) -> bool {
        self.bits[row / 64] >> (row % 64) & 1 == 1
    }

    /// How many rows before this one have a value.
    #[inline(always)]
    pub fn rank(&self, row: usize) -> u32 {
        self.ranks[row / 64] + (self.bits[row / 64] & !(u64::MAX << (row % 64))).count_ones()
    }
}

/// Visits the start, the length and the form of the runs of the first `count` numbers. `None` if there are fewer.
#[inline(always)]
fn for_each_run(
    data: &[u8],
    width: usize,
    count: usize,
    mut visit: impl FnMut(usize, usize, Run),
) -> Option<()> {
    let (mut at, mut start) = (0, 0);
    if width > 32 {
        return None;
    }
    while start < count {
        let (mut header, mut shift) = (0usize, 0);
        loop {
            let byte = *data.get(at).filter(|_| shift <= 35)?;
            (header, shift, at) = (header | usize::from(byte & 0x7F) << shift, shift + 7, at + 1);
            if byte < 0x80 {
                break;
            }
        }
        let is_packed = header & 1 == 1;
        let len = (header >> 1 << if is_packed { 3 } else { 0 }).min(count - start);
        // A last run may stop short of its last group of eight.
        let end = at + if is_packed { len * width } else { width }.div_ceil(8);
        data.get(at..end)?;
        let repeated = || Run::Repeated((word_at(data, at) & !(u64::MAX << width)) as u32);
        visit(start, len, if is_packed { Run::Packed(at as u32) } else { repeated() });
        (start, at) = (start + len, end);
    }
    Some(())
}

/// Past the end come zeros.
#[inline(always)]
fn word_at(data: &[u8], at: usize) -> u64 {
    match data.get(at..at + 8) {
        Some(word) => u64::from_le_bytes(word.try_into().expect("it has eight bytes")),
        None => last_word(data, at),
    }
}

#[cold]
fn last_word(data: &[u8], at: usize) -> u64 {
    data.iter().skip(at).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}
