//! What sorting and merging must know of a job's keys.

use std::sync::Arc;

use crate::Result;
use crate::value::Counters;

/// Records are sorted by key bytes alone, so whatever affects the order of rows must be in the key, and no
/// key may be a prefix of another. Only records that a [`Combiner`] adds up or folds have values.
pub(crate) trait Keys: Send + Sync {
    fn combiner(&self) -> Combiner;

    /// How many leading bytes of `key`, its part's number included, name its group.
    fn group_len(&self, key: &[u8]) -> usize;

    fn has_one_group(&self) -> bool {
        false
    }

    /// Whether a record matters however many of its group come before it.
    fn outlasts_limit(&self, _key: &[u8]) -> bool {
        false
    }
}

/// Where the sorted keys may be cut, for reducers to work side by side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Cut {
    /// Between any two different keys.
    Keys,
    #[default]
    Groups,
    /// Only between parts.
    Parts,
}

/// How records are shrunk before they are stored. Results may not depend on how often this happens.
#[derive(Clone, Default)]
pub(crate) enum Combiner {
    #[default]
    None,
    /// One of each key is kept.
    Distinct,
    /// Values are little-endian `u64`s, as many in each record of a key, and are added up.
    Sum,
    /// Values of equal keys are folded into one.
    Fold(Arc<dyn Fold>),
    /// The same, where values can cancel: a total whose bytes are all zero is dropped.
    Signed(Arc<dyn Fold>),
    /// The first so many records of each group are kept.
    Limit(u64),
    /// Users' code replaces sorted records by others.
    Rewrite(Arc<dyn Rewrite>),
}

pub(crate) trait Fold: Send + Sync {
    /// Folds `value` into `total`, another value of `key`. Must be associative and commutative.
    fn fold(&self, key: &[u8], total: &mut Vec<u8>, value: &[u8]);

    /// Whether a key is a whole row, and so less likely to repeat than a group's.
    fn is_row(&self, _key: &[u8]) -> bool {
        false
    }
}

pub(crate) trait Rewrite: Send + Sync {
    /// Appends to `out`, in any order, the records that replace the sorted `records` of one source.
    fn rewrite(&self, records: &[u8], out: &mut Vec<u8>, counters: &mut Counters) -> Result<()>;
}
