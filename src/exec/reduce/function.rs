//! The aggregate functions, and the states of those that need only a few bytes for a group.

use super::{Stored, sum};
use crate::value::{Type, Value, key};

/// The state of a count of one.
pub(crate) const ONE: [u8; 8] = 1u64.to_le_bytes();

#[derive(Clone, Debug)]
pub(crate) enum Function {
    Count,
    Sum(Type),
    Average(Type),
    /// The first value in some order, as a key encodes it. NULL comes last in both.
    First(Stored),
    /// Has a record for each value.
    CountDistinct,
    /// Has a record for each value, after the columns to sort it by. Its count says how often it came.
    Concatenate {
        sorted_by: Vec<Stored>,
        kind: Type,
        separator: String,
    },
}

impl Function {
    /// Whether it needs every value, and so has records of its own in place of a state.
    pub fn has_records(&self) -> bool {
        matches!(self, Self::CountDistinct | Self::Concatenate { .. })
    }

    pub fn result(&self) -> Stored {
        match *self {
            Self::Count | Self::CountDistinct => Stored::ascending(Type::Int),
            Self::Sum(kind) => Stored::ascending(kind),
            Self::Average(_) => Stored::ascending(Type::Decimal),
            Self::First(stored) => stored,
            Self::Concatenate { .. } => Stored::ascending(Type::Text),
        }
    }

    /// Appends the state of one value.
    #[inline]
    pub fn start(&self, out: &mut Vec<u8>, value: Value) {
        match *self {
            Self::Count => out.extend_from_slice(&u64::from(value != Value::Null).to_le_bytes()),
            Self::Sum(kind) | Self::Average(kind) => sum::start(out, kind, value),
            Self::First(stored) => key::put(out, value, stored.order),
            Self::CountDistinct | Self::Concatenate { .. } => {}
        }
    }

    /// Takes its state off the front of `states`.
    #[inline]
    pub fn take<'a>(&self, states: &mut &'a [u8]) -> &'a [u8] {
        let len = match *self {
            Self::Count => ONE.len(),
            Self::Sum(kind) | Self::Average(kind) => sum::len(kind),
            Self::First(stored) => stored.len(states),
            Self::CountDistinct | Self::Concatenate { .. } => 0,
        };
        let state;
        (state, *states) = states.split_at(len);
        state
    }

    /// Folds `state` into the one at `at` in `totals`, and returns where that then ends.
    #[inline]
    pub(super) fn fold(&self, totals: &mut Vec<u8>, at: usize, state: &[u8]) -> usize {
        let Self::First(stored) = self else {
            sum::add(&mut totals[at..], state);
            return at + state.len();
        };
        let first = at..at + stored.len(&totals[at..]);
        if *state >= totals[first.clone()] {
            return first.end;
        }
        // Unlike `splice`, this never allocates for a moment.
        totals.extend_from_slice(state);
        totals[at..].rotate_right(state.len());
        totals.drain(first.start + state.len()..first.end + state.len());
        at + state.len()
    }

    /// Appends the result of a state, as a column.
    #[inline]
    pub fn finish(&self, state: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        let order = key::Order::Ascending;
        match *self {
            Self::Count => key::put_int(out, sum::count(state) as i64, order),
            Self::Sum(kind) => key::put(out, sum::total(state, kind)?, order),
            Self::Average(kind) => key::put(out, sum::average(state, kind)?, order),
            Self::First(_) => out.extend_from_slice(state),
            Self::CountDistinct | Self::Concatenate { .. } => {}
        }
        Ok(())
    }
}
