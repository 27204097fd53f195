//! The stages of a job, each of which is one shuffle.
//!
//! All stages keep their records in the same runs. Where there are several, every key starts with its stage's
//! number, so a stage's state is a range of keys.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::shuffle::{Cut, KeyRange};
use crate::value::Column;

/// Numbers from this one on take two bytes.
const FIRST_LONG: usize = 0xF0;

#[derive(Clone, Debug)]
pub(crate) struct Stage {
    /// What it does, in a few words. Only those of a query have one.
    pub title: String,
    /// What its keys start with.
    pub prefix: Vec<u8>,
    /// Of the rows that it gives.
    pub columns: Vec<Column>,
    /// The job's inputs whose rows it takes, and the stages. Those come before it, except in a recursion.
    pub inputs: Vec<usize>,
    pub stages: Vec<usize>,
    /// Unless it is the last, whose program's [`super::Shape`] says.
    pub cut: Cut,
    /// Whether, when it is reduced whole and is not the last, it can be cut at any key.
    pub is_spread: bool,
    pub recursion: Option<Recursion>,
    /// Whether its rows may have faults or doubts, or reducing it may fail the job.
    pub can_fail: bool,
}

/// Makes its stage the last of a loop. That stage is reduced again and again, until it gives no rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recursion {
    /// The first stage of the loop.
    pub first: usize,
    pub max_iterations: u64,
    /// Whether it can follow a change. If not, it is computed afresh, and its last stage is reduced whole.
    pub has_levels: bool,
}

/// What the last stage of a loop is to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Iteration {
    /// Add all the rows that are missing from the result.
    #[default]
    First,
    /// Add those that follow from the iteration before.
    Later,
    /// Take back those that no longer follow.
    Retracting,
}

impl Recursion {
    pub fn endless(max_iterations: u64) -> Error {
        Error::failed(format!(
            "the recursion goes on after {max_iterations} iterations; give it a condition that ends it, use UNION if \
             it runs in a circle, or raise max_iterations"
        ))
    }
}

impl Iteration {
    pub fn next(self) -> Self {
        if self == Self::First { Self::Later } else { self }
    }
}

/// That of a program which is one map and one reduce.
pub(super) static SOLE: Stage = Stage {
    title: String::new(),
    prefix: Vec::new(),
    columns: Vec::new(),
    inputs: Vec::new(),
    stages: Vec::new(),
    cut: Cut::Parts,
    is_spread: false,
    recursion: None,
    can_fail: false,
};

impl Stage {
    pub const MAX: usize = FIRST_LONG + (0xFF - FIRST_LONG) * 256;

    /// What the keys of the stage with this number start with.
    pub fn prefix(number: usize) -> Vec<u8> {
        match number.checked_sub(FIRST_LONG) {
            None => vec![number as u8],
            Some(rest) => vec![(FIRST_LONG + rest / 256) as u8, rest as u8],
        }
    }

    /// The number of a key's stage, and the length of its prefix.
    #[inline]
    pub fn of(key: &[u8]) -> (usize, usize) {
        match usize::from(key[0]).checked_sub(FIRST_LONG) {
            None => (key[0].into(), 1),
            Some(high) => (FIRST_LONG + high * 256 + usize::from(key[1]), 2),
        }
    }

    pub fn keys(&self) -> KeyRange {
        KeyRange::starting_with(&self.prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stages_sort_by_number() {
        assert!(
            (0..Stage::MAX).map(Stage::prefix).is_sorted_by(|one, next| one < next && !next.starts_with(one))
        );
        assert!((0..Stage::MAX).all(|it| Stage::of(&Stage::prefix(it)) == (it, Stage::prefix(it).len())));
    }
}
