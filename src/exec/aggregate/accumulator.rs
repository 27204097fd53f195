//! One state of many groups, gathered a vector at a time.
//!
//! Most sums fit in 128 bits. Whatever does not is folded in the state's stored form, as a combiner would.

use std::convert::Infallible;

use super::state::State;
use super::total::{self, QUICK_FLOAT_PLACES, SHORT_PLACES};
use crate::value::key::Order;
use crate::value::{Data, TENS, Type, Value, Vector, float};

/// A quick sum takes floats below two to this power.
const FLOAT_BITS: isize = 40;

pub(super) struct Accumulator {
    state: State,
    /// For each group, its quick sum. Of a first value, one that is no better, so that most rows need no folding.
    numbers: Vec<i128>,
    /// For each group, how many of its rows are not in the quick sum or count, if any group has such rows.
    left_out: Vec<i64>,
    /// The same for the stored state of those that are folded.
    folded: Vec<Vec<u8>>,
    folded_bytes: usize,
    one: Vec<u8>,
}

impl Accumulator {
    pub fn new(state: State) -> Self {
        Self {
            state,
            numbers: Vec::new(),
            left_out: Vec::new(),
            folded: Vec::new(),
            folded_bytes: 0,
            one: Vec::new(),
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.numbers)
            + size_of_val(&*self.left_out)
            + size_of_val(&*self.folded)
            + self.folded_bytes
    }

    pub fn clear(&mut self) {
        self.numbers.clear();
        self.left_out.clear();
        self.folded.clear();
        self.folded_bytes = 0;
    }

    /// Takes rows that are in these `groups`, of which there are now `count` in all.
    pub fn add(&mut self, count: usize, groups: &[u32], arguments: &[Vector]) {
        let rows = Rows { groups, arguments };
        match self.state {
            State::Rows => {}
            State::Count(index) => {
                let nulls = groups.iter().zip(arguments[index].nulls.unwrap_or_default());
                nulls.filter(|(_, is_null)| **is_null).for_each(|(&group, _)| self.leave_out(group));
            }
            State::Sum(index, _) => {
                self.numbers.resize(count, 0);
                match arguments[index].data {
                    Data::Words(Type::Int | Type::Bool | Type::Timestamp, ints) => {
                        self.sum(rows, index, ints, |int| Some(int.into()));
                    }
                    Data::Words(Type::Float, ranks) => self.sum(rows, index, ranks, quick_float),
                    Data::Decimals(scale @ ..=SHORT_PLACES, units) => {
                        self.sum(rows, index, units, quick_decimal(scale))
                    }
                    _ => (0..groups.len()).for_each(|row| self.fold(rows, row)),
                }
            }
            State::First(ref columns) => {
                self.numbers.resize(count, i128::MAX);
                let (by, is_alone) = (columns[0], columns.len() == 1);
                match arguments[by.index].data {
                    Data::Words(_, words) => {
                        self.first(rows, (by.order, is_alone), words, |word| Some(word.into()))
                    }
                    Data::Decimals(scale @ ..=SHORT_PLACES, units) => {
                        self.first(rows, (by.order, is_alone), units, quick_decimal(scale));
                    }
                    _ => (0..groups.len()).for_each(|row| self.fold(rows, row)),
                }
            }
            State::Squares(..) => (0..groups.len()).for_each(|row| self.fold(rows, row)),
        }
    }

    #[inline(always)]
    fn sum(&mut self, rows: Rows, index: usize, words: &[i64], quick: impl Fn(i64) -> Option<i128>) {
        let argument = rows.arguments[index];
        for (row, (&group, &word)) in rows.groups.iter().zip(words).enumerate() {
            match quick(word) {
                _ if argument.is_null(row) => self.leave_out(group),
                Some(number) => self.numbers[group as usize] += number,
                None => self.fold(rows, row),
            }
        }
    }

    /// A tie needs folding only where further columns may break it.
    #[inline(always)]
    fn first(
        &mut self,
        rows: Rows,
        (order, is_alone): (Order, bool),
        words: &[i64],
        quick: impl Fn(i64) -> Option<i128>,
    ) {
        let State::First(columns) = &self.state else { unreachable!("only that has a first") };
        let nullable = Vec::from_iter(columns.iter().filter_map(|column| rows.arguments[column.index].nulls));
        for (row, (&group, &word)) in rows.groups.iter().zip(words).enumerate() {
            let number = quick(word).map_or(i128::MIN, |it| if order == Order::Ascending { it } else { -it });
            let best = &mut self.numbers[group as usize];
            if number < *best + i128::from(!is_alone && *best < i128::MAX)
                && !nullable.iter().any(|nulls| nulls[row])
            {
                *best = number;
                self.fold(rows, row);
            }
        }
    }

    #[inline]
    fn leave_out(&mut self, group: u32) {
        self.left_out.resize(self.left_out.len().max(group as usize + 1), 0);
        self.left_out[group as usize] += 1;
    }

    #[inline(never)]
    fn fold(&mut self, rows: Rows, row: usize) {
        let group = rows.groups[row] as usize;
        self.leave_out(group as u32);
        self.one.clear();
        let Ok(()) = self
            .state
            .put(&mut self.one, 1, &mut |index| Ok::<_, Infallible>(rows.arguments[index].value(row)));
        self.folded.resize(self.folded.len().max(group + 1), Vec::new());
        let folded = &mut self.folded[group];
        self.folded_bytes -= folded.capacity();
        if folded.is_empty() {
            folded.extend_from_slice(&self.one);
        } else {
            self.state.fold(folded, 0, &self.one);
        }
        self.folded_bytes += folded.capacity();
    }

    /// Appends the state of a group that has so many `rows`.
    #[inline]
    pub fn put(&self, group: usize, rows: i64, out: &mut Vec<u8>) {
        let (start, count) = (out.len(), rows - self.left_out.get(group).unwrap_or(&0));
        match self.state {
            State::Rows | State::Count(_) => out.extend_from_slice(&count.to_le_bytes()),
            State::Sum(_, total) => {
                out.extend_from_slice(&count.to_le_bytes());
                total.put_quick(out, self.numbers[group]);
            }
            _ => {
                let Ok(()) = self.state.put(out, 0, &mut |_| Ok::<_, Infallible>(Value::Null));
            }
        }
        if let Some(folded) = self.folded.get(group).filter(|folded| !folded.is_empty()) {
            self.state.fold(out, start, folded);
        }
    }
}

#[derive(Clone, Copy)]
struct Rows<'a> {
    groups: &'a [u32],
    arguments: &'a [Vector<'a>],
}

#[inline(always)]
fn quick_decimal(scale: u32) -> impl Fn(i64) -> Option<i128> {
    let factor = i128::from(TENS[(SHORT_PLACES - scale) as usize]);
    move |units| Some(i128::from(units) * factor)
}

#[inline(always)]
fn quick_float(rank: i64) -> Option<i128> {
    let (mantissa, exponent) = total::decompose(float::of_rank(rank));
    match QUICK_FLOAT_PLACES.checked_add_signed(exponent) {
        Some(shift) if exponent + f64::MANTISSA_DIGITS as isize <= FLOAT_BITS => {
            Some(i128::from(mantissa) << shift)
        }
        _ => (mantissa == 0).then_some(0),
    }
}
