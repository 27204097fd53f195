//! Which inputs and stages a run's records may come from.
//!
//! A join looks for the partners of one input's rows only in the runs of the other.

use serde::{Deserialize, Serialize};

/// The bits of those that they do not come from, so that the default rules out nothing. Some share a bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Origins(u64);

impl Origins {
    pub const NONE: Self = Self(u64::MAX);

    pub fn input(number: usize) -> Self {
        Self(!(1 << (number % 32)))
    }

    pub fn stage(number: usize) -> Self {
        Self(!(1 << (32 + number % 32)))
    }

    /// Without the stages.
    pub fn of_inputs(self) -> Self {
        Self(self.0 | u64::MAX << 32)
    }

    pub fn meet(self, other: Self) -> bool {
        self.0 | other.0 != u64::MAX
    }

    pub fn of_all(each: impl IntoIterator<Item = Self>) -> Self {
        each.into_iter().fold(Self::NONE, |all, one| Self(all.0 & one.0))
    }
}
