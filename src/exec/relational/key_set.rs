//! The values that some columns of an operand have, as a bitmap. It may take other values for them, but misses none.

use std::hash::BuildHasher;

use bumpalo::Bump;
use foldhash::fast::FixedState;

use crate::cpu::tuned;
use crate::plan::relational::{Encoding, fault};
use crate::value::{Block, Data, Extremes, Type, Value, Vector, key};

/// Words have a bit each if that takes at most so many for each value, or few. Hashes have a quarter as many.
const BITS_EACH: u64 = 64;
const FEW_BITS: u64 = 1 << 21;
const MIXER: u64 = 0x9E37_79B9_7F4A_7C15;

pub(super) struct KeySet {
    bits: Vec<u64>,
    /// A code's bit is at `(code - least) * factor >> shift`.
    least: u64,
    factor: u64,
    shift: u32,
    /// The least and the greatest word of the first column. They cross if it has no values.
    ends: [i64; 2],
}

impl KeySet {
    /// Equal values of these types have equal codes.
    pub fn takes(kind: Type) -> bool {
        matches!(kind, Type::Int | Type::Date | Type::Timestamp | Type::Text)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.bits)
    }

    /// Whether it has every word between its least and its greatest.
    pub fn is_gapless(&self) -> bool {
        let count: u64 = self.bits.iter().map(|word| u64::from(word.count_ones())).sum();
        self.factor == 1 && count > self.ends[1].abs_diff(self.ends[0])
    }

    #[inline(always)]
    fn place(&self, code: i64) -> u64 {
        (code as u64).wrapping_sub(self.least).wrapping_mul(self.factor) >> self.shift
    }

    #[inline(always)]
    fn has(&self, code: i64) -> bool {
        // The last word is empty, and stands for all beyond it.
        let place = self.place(code);
        self.bits[((place / 64) as usize).min(self.bits.len() - 1)] >> (place % 64) & 1 == 1
    }

    /// The rows of a block whose `columns` it may have.
    pub fn find<'a>(&self, columns: &[Vector<'a>], block: &Block<'a>) -> &'a [u32] {
        let codes = |column: &Vector<'a>| match column.data {
            Data::Words(_, words) => words,
            _ => block.arena.alloc_slice_fill_with(block.rows, |row| code(column.value(row))),
        };
        let mixed = |one: &[i64], other: &[i64]| {
            &*block.arena.alloc_slice_fill_iter(one.iter().zip(other).map(|(&one, &other)| mix(one, other)))
        };
        let codes =
            columns.iter().map(codes).reduce(|one, other| mixed(one, other)).expect("it has a column");
        let codes = &codes[..block.rows];
        tuned!(block.rows_where(
            #[inline(always)]
            |row| self.has(codes[row])
        ))
    }

    /// False if it has nothing whose first column lies within these extremes.
    pub fn may_meet(&self, extremes: Extremes) -> bool {
        let [first, last] = match extremes.map(|ends| ends.map(key::word)) {
            Some([Some(first), Some(last)]) => [first.max(self.ends[0]), last.min(self.ends[1])],
            _ => self.ends,
        };
        first <= last && (self.factor != 1 || (first..=last).any(|word| self.has(word)))
    }
}

#[inline(always)]
fn code(value: Value) -> i64 {
    match value {
        Value::Text(text) => FixedState::default().hash_one(text) as i64,
        value => key::word(value).unwrap_or(0),
    }
}

#[inline(always)]
fn mix(one: i64, other: i64) -> i64 {
    (one as u64).wrapping_mul(MIXER).rotate_left(29) as i64 ^ other
}

/// Gathers the values from an operand's rows.
pub(super) struct KeySetBuilder {
    /// Those of the operand's key, and of its other columns as far as they are needed.
    encodings: Vec<Encoding>,
    key_width: usize,
    columns: Vec<usize>,
    codes: Vec<i64>,
    ends: [i64; 2],
    arena: Bump,
}

impl KeySetBuilder {
    pub fn new(key: &[Encoding], others: &[Encoding], columns: Vec<usize>) -> Self {
        let needed = columns.iter().max().map_or(0, |last| last + 1);
        let (encodings, ends) =
            (key.iter().chain(others).take(needed).copied().collect(), [i64::MAX, i64::MIN]);
        Self { encodings, key_width: key.len(), columns, codes: Vec::new(), ends, arena: Bump::new() }
    }

    pub fn len(&self) -> usize {
        self.codes.len()
    }

    /// Tells whether the row is sound.
    pub fn add(&mut self, key: &[u8], row: &[u8]) -> bool {
        if row.starts_with(&fault::DOUBT) {
            return false;
        }
        self.arena.reset();
        let (mut whole, mut first) = (None, 0);
        for &column in &self.columns {
            let (mut rest, start) = if column < self.key_width { (key, 0) } else { (row, self.key_width) };
            self.encodings[start..column].iter().for_each(|encoding| _ = encoding.split(&mut rest));
            let encoded = self.encodings[column].split(&mut rest);
            let part = match self.encodings[column].decode(encoded, &self.arena) {
                Value::Null => return fault::of(encoded).is_none(),
                value => code(value),
            };
            first = if whole.is_none() { part } else { first };
            whole = Some(whole.map_or(part, |whole| mix(whole, part)));
        }
        self.ends = [self.ends[0].min(first), self.ends[1].max(first)];
        self.codes.extend(whole.filter(|whole| self.codes.last() != Some(whole)));
        true
    }

    pub fn finish(self) -> KeySet {
        let (count, [least, greatest]) = (self.codes.len() as u64, self.ends);
        let span = Some(greatest.abs_diff(least)).filter(|&span| span < FEW_BITS.max(BITS_EACH * count));
        let (len, least, factor, shift) = match span.filter(|_| self.columns.len() == 1) {
            Some(span) => (span + 1, least as u64, 1, 0),
            None => {
                let len = (BITS_EACH / 4 * count).next_power_of_two().max(1 << 12);
                (len, 0, MIXER, len.leading_zeros() + 1)
            }
        };
        let mut set =
            KeySet { bits: vec![0; len.div_ceil(64) as usize + 1], least, factor, shift, ends: self.ends };
        for code in self.codes {
            let place = set.place(code);
            set.bits[(place / 64) as usize] |= 1 << (place % 64);
        }
        set
    }
}
