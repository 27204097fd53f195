//! Named totals, as they appear in `_COUNTERS`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A job's own counters. Of more than [`Counters::MAX`] names, the first in sort order are kept, so which
/// survive does not depend on the order of counting.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Counters(BTreeMap<String, i64>);

impl Counters {
    pub const MAX: usize = 1000;
    /// The names that every job has in `_COUNTERS`, beside its own.
    pub const BUILT_IN: [&str; 6] = [
        "MAP_INPUT_RECORDS",
        "MAP_OUTPUT_RECORDS",
        "COMBINE_INPUT_RECORDS",
        "COMBINE_OUTPUT_RECORDS",
        "REDUCE_OUTPUT_RECORDS",
        "REJECTED_RECORDS",
    ];

    pub fn add(&mut self, name: &str, amount: i64) {
        if let Some(total) = self.0.get_mut(name) {
            *total = total.saturating_add(amount);
            return;
        }
        self.0.insert(name.to_owned(), amount);
        if self.0.len() > Self::MAX {
            self.0.pop_last();
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        other.iter().for_each(|(name, amount)| self.add(name, amount));
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, i64)> {
        self.0.iter().map(|(name, total)| (name.as_str(), *total))
    }
}
