//! One state of many groups, gathered a vector at a time.
//!
//! Most sums fit in 128 bits. Whatever does not is folded in the state's stored form, as a combiner would.

use std::convert::Infallible;

use rust_decimal::Decimal;

use super::state::PartialState;
use super::total::{self, QUICK_FLOAT_PLACES, SHORT_PLACES, Total};
use crate::value::key::{self, Order};
use crate::value::{Data, TENS, Type, Value, Vector, float};

/// A quick sum takes floats below two to this power.
const FLOAT_BITS: isize = 40;

#[derive(Default)]
pub(super) struct Accumulator {
    state: PartialState,
    /// For each group, its quick sum, or the least number that stands for a first value.
    numbers: Vec<i128>,
    /// What such a number stands for, where it is the whole state. Otherwise it only spares most rows the folding.
    kind: Option<Type>,
    /// For each group, how many of its rows are not in the quick sum or count, if any group has such rows.
    left_out: Vec<i64>,
    /// The same for the stored state of those that are folded.
    folded: Vec<Vec<u8>>,
    folded_bytes: usize,
    one: Vec<u8>,
}

impl Accumulator {
    pub fn new(state: PartialState) -> Self {
        Self { state, ..Self::default() }
    }

    pub fn bytes(&self) -> usize {
        let lists = size_of_val(&*self.numbers) + size_of_val(&*self.left_out) + size_of_val(&*self.folded);
        lists + self.folded_bytes
    }

    pub fn clear(&mut self) {
        self.numbers.clear();
        self.left_out.clear();
        self.folded.clear();
        self.folded_bytes = 0;
    }

    /// Takes rows that are in these `groups`, of which there are now `count` in all.
    pub fn add(&mut self, count: usize, groups: &[u32], arguments: &[Vector]) {
        let rows = GroupedRows { groups, arguments };
        match self.state {
            PartialState::Rows => {}
            PartialState::Count(index) => {
                let nulls = groups.iter().zip(arguments[index].nulls.unwrap_or_default());
                nulls.filter(|(_, is_null)| **is_null).for_each(|(&group, _)| self.leave_out(group));
            }
            PartialState::Sum(index, _) => {
                self.numbers.resize(count, 0);
                match arguments[index].data {
                    Data::Words(Type::Int | Type::Bool | Type::Timestamp, ints) => {
                        self.sum(rows, index, ints, |int| Some(int.into()));
                    }
                    Data::Words(Type::Float, ranks) => self.sum(rows, index, ranks, quick_float),
                    Data::Decimals(scale @ ..=SHORT_PLACES, units) => {
                        self.sum(rows, index, units, |units| Some(quick_decimal(scale)(units)))
                    }
                    _ => (0..groups.len()).for_each(|row| self.fold(rows, row)),
                }
            }
            PartialState::First(ref columns) => {
                self.numbers.resize(count, i128::MAX);
                let order = columns[0].order;
                match arguments[columns[0].index].data {
                    Data::Words(kind, words) => self.first(rows, (kind, order), words, i128::from),
                    Data::Decimals(scale @ ..=SHORT_PLACES, units) => {
                        self.first(rows, (Type::Decimal, order), units, quick_decimal(scale));
                    }
                    _ => (0..groups.len()).for_each(|row| self.fold(rows, row)),
                }
            }
            PartialState::Squares(index, Total::IntSquares) => {
                self.numbers.resize(count, 0);
                match arguments[index].data {
                    Data::Words(Type::Int, ints) => {
                        self.sum(rows, index, ints, |int| Some(i128::from(i32::try_from(int).ok()?).pow(2)));
                    }
                    _ => (0..groups.len()).for_each(|row| self.fold(rows, row)),
                }
            }
            PartialState::Squares(..) | PartialState::Product(_) | PartialState::Pairs { .. } => {
                (0..groups.len()).for_each(|row| self.fold(rows, row))
            }
        }
    }

    #[inline(always)]
    fn sum(&mut self, rows: GroupedRows, index: usize, words: &[i64], quick: impl Fn(i64) -> Option<i128>) {
        let (argument, numbers, mut done) = (rows.arguments[index], &mut self.numbers[..], 0);
        if argument.nulls.is_none() {
            for (&group, &word) in rows.groups.iter().zip(words) {
                let Some(number) = quick(word) else { break };
                numbers[group as usize] += number;
                done += 1;
            }
        }
        for (row, (&group, &word)) in rows.groups.iter().zip(words).enumerate().skip(done) {
            match quick(word) {
                _ if argument.is_null(row) => self.leave_out(group),
                Some(number) => self.numbers[group as usize] += number,
                None => self.fold(rows, row),
            }
        }
    }

    #[inline(always)]
    fn first(
        &mut self,
        rows: GroupedRows,
        (kind, order): (Type, Order),
        words: &[i64],
        quick: impl Fn(i64) -> i128,
    ) {
        let PartialState::First(columns) = &self.state else { unreachable!("only that has a first") };
        let nullable = Vec::from_iter(columns.iter().filter_map(|column| rows.arguments[column.index].nulls));
        self.kind = (columns.len() == 1).then_some(kind);
        if self.kind.is_some() && nullable.is_empty() {
            let numbers = &mut self.numbers[..];
            for (&group, &word) in rows.groups.iter().zip(words) {
                numbers[group as usize] = numbers[group as usize].min(signed(quick(word), order));
            }
            return;
        }
        for (row, (&group, &word)) in rows.groups.iter().zip(words).enumerate() {
            if nullable.iter().any(|nulls| nulls[row]) {
                continue;
            }
            let (number, best) = (signed(quick(word), order), &mut self.numbers[group as usize]);
            *best = number.min(*best);
            if self.kind.is_none() && number == *best {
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
    fn fold(&mut self, rows: GroupedRows, row: usize) {
        let group = rows.groups[row] as usize;
        self.leave_out(group as u32);
        self.one.clear();
        let argument = &mut |index: usize| Ok::<_, Infallible>(rows.arguments[index].value(row));
        let Ok(()) = self.state.put(&mut self.one, 1, argument);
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
            PartialState::Rows | PartialState::Count(_) => out.extend_from_slice(&count.to_le_bytes()),
            PartialState::Sum(_, total) => {
                out.extend_from_slice(&count.to_le_bytes());
                total.put_quick(out, self.numbers[group]);
            }
            PartialState::Squares(_, total @ Total::IntSquares) => total.put_quick(out, self.numbers[group]),
            _ => {
                let Ok(()) = self.state.put(out, 0, &mut |_| Ok::<_, Infallible>(self.quick_first(group)));
            }
        }
        if let Some(folded) = self.folded.get(group).filter(|folded| !folded.is_empty()) {
            self.state.fold(out, start, folded);
        }
    }

    /// The first of the values that were not folded.
    fn quick_first(&self, group: usize) -> Value<'static> {
        let (PartialState::First(columns), Some(kind)) = (&self.state, self.kind) else { return Value::Null };
        if self.numbers[group] == i128::MAX {
            return Value::Null;
        }
        match signed(self.numbers[group], columns[0].order) {
            units if kind == Type::Decimal => Value::Decimal(decimal_of(units, SHORT_PLACES)),
            word => key::of_word(kind, word as i64),
        }
    }
}

#[derive(Clone, Copy)]
struct GroupedRows<'a> {
    groups: &'a [u32],
    arguments: &'a [Vector<'a>],
}

#[inline(always)]
fn signed(number: i128, order: Order) -> i128 {
    if order == Order::Ascending { number } else { -number }
}

#[inline(always)]
fn quick_decimal(scale: u32) -> impl Fn(i64) -> i128 {
    let factor = i128::from(TENS[(SHORT_PLACES - scale) as usize]);
    move |units| i128::from(units) * factor
}

/// Undoes [`quick_decimal`], whose zeros may be too many for a decimal.
fn decimal_of(units: i128, scale: u32) -> Decimal {
    Decimal::try_from_i128_with_scale(units, scale).unwrap_or_else(|_| decimal_of(units / 10, scale - 1))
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
