//! Sums up a long list by stretches of values. Quantiles and aggregates with `DISTINCT` then read only the stretches
//! that have changed, those that hold a value which they pick, and the values after the last.
//!
//! The more stretches a group has, the longer are the next. So their number and their length both grow with the root of
//! its size.

use serde::{Deserialize, Serialize};

use crate::value::key::{self, Order};

/// The first stretch has so many different values.
const SHORTEST: i64 = 256;
/// A list is not cut between values that have so many bytes in common.
pub(super) const LONGEST_END: usize = 1024;

/// The values of a list from the end of the stretch before.
pub(crate) struct Stretch {
    /// What follows the group's key in the first record past it, or enough of that: the list's tag, and a value.
    pub end: Vec<u8>,
    pub summary: Summary,
    /// Whether its values have changed since, so that the summary is of no use.
    pub is_stale: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(super) values: i64,
    pub(super) different: i64,
    /// For each reader that has `DISTINCT` and needs more than their number, the states of the different values.
    pub(super) states: Vec<Vec<u8>>,
}

impl Stretch {
    /// What its list's records start with, after the group's key.
    pub fn tag(&self) -> &[u8] {
        let mut value = &self.end[..];
        key::take_int(&mut value, Order::Ascending);
        &self.end[..self.end.len() - value.len()]
    }
}

/// A group's stretches: those that are stored, in order, and those that are made as it is read.
#[derive(Default)]
pub(crate) struct Stretches {
    pub stored: Vec<Stretch>,
    /// `None` while none are to be made.
    pub made: Option<Vec<Stretch>>,
}

impl Stretches {
    /// How many different values the next is to have.
    pub(super) fn length(&self) -> i64 {
        SHORTEST + (self.stored.len() + self.made.as_ref().map_or(0, Vec::len)) as i64
    }
}
