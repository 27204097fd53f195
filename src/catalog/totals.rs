//! What the map side counts.

use serde::{Deserialize, Serialize};

use crate::value::Counters;

/// Sums wrap, so a difference of totals may stand for a negative amount.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub map_input: u64,
    pub map_output: u64,
    pub combine_input: u64,
    pub combine_output: u64,
    pub rejected: u64,
    pub counters: Counters,
}

impl Totals {
    pub fn add(&mut self, other: &Self) {
        self.add_built_in(other, 1);
        self.counters.add_all(&other.counters);
    }

    /// Adds all but the job's own counters, so many `times`.
    pub fn add_built_in(&mut self, other: &Self, times: i64) {
        let add = |total: &mut u64, amount: u64| {
            *total = total.wrapping_add(amount.wrapping_mul(times.cast_unsigned()))
        };
        add(&mut self.map_input, other.map_input);
        add(&mut self.map_output, other.map_output);
        add(&mut self.combine_input, other.combine_input);
        add(&mut self.combine_output, other.combine_output);
        add(&mut self.rejected, other.rejected);
    }
}
