//! A job's logic, as the engine sees it. Configs, scripts, Hadoop's command line and Rust code all come
//! down to a [`Program`].

use std::sync::Arc;

use super::{Counters, Map, MapTask, ReduceOutput};
use crate::Result;
use crate::record::Record;
use crate::shuffle::Merge;

/// The engine sorts by key bytes alone, so whatever affects the order of rows must be in the key, and no
/// key may be a prefix of another. Only [`Combiner::Sum`] and [`Combiner::Fold`] programs have values.
pub(crate) trait Program: Send + Sync {
    /// Everything that decides which records are stored. When it changes, the job is rebuilt.
    fn meaning(&self) -> String;

    /// Everything else that decides the rows. When it changes, the job is published again.
    fn presentation(&self) -> String;

    fn shape(&self) -> Shape;

    /// Counters to list even while they are zero.
    fn counter_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Starts mapping one source. Called for every file, so it should be cheap.
    fn mapper(self: Arc<Self>, task: &MapTask) -> Result<Box<dyn Map>>;

    fn combiner(&self) -> Combiner;

    /// How many leading bytes of `key`, its part's number included, name its group.
    fn group_len(&self, key: &[u8]) -> usize;

    /// Turns the records of one key range into rows. Equal keys may arrive uncombined.
    fn reduce(&self, records: &mut Merge, out: &mut ReduceOutput) -> Result<()>;

    /// A record in words, for `explain`.
    fn describe(&self, record: Record) -> String;
}

/// What the engine must know of a program to spread its work.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shape {
    pub feed: Feed,
    pub cut: Cut,
    pub numbering: Numbering,
    /// Whether records depend on their file's name, so that a renamed file must be mapped again.
    pub uses_file_name: bool,
    /// How often a source whose mapper failed is tried again before the job fails.
    pub map_retries: u32,
    /// The same for a key range whose reducer failed.
    pub reduce_retries: u32,
}

/// How a source's chunks reach mappers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Feed {
    /// Any mapper may get any chunk.
    #[default]
    Spread,
    /// One mapper gets each stretch of about this many bytes, in order, and an empty file gets a mapper too.
    Splits(u64),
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

/// What a reducer needs to know about the rows before its range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Numbering {
    #[default]
    None,
    /// How many there are, where every record gives exactly one row.
    Records,
    /// The whole [`super::Tally`], which takes a counting pass.
    Counted,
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
    /// The first so many records of each group are kept.
    Limit(u64),
    /// Users' code replaces sorted records by others.
    Rewrite(Arc<dyn Rewrite>),
}

pub(crate) trait Fold: Send + Sync {
    /// Folds `value` into `total`, another value of `key`. Must be associative and commutative.
    fn fold(&self, key: &[u8], total: &mut Vec<u8>, value: &[u8]);
}

pub(crate) trait Rewrite: Send + Sync {
    /// Appends to `out`, in any order, the records that replace the sorted `records` of one source.
    fn rewrite(&self, records: &[u8], out: &mut Vec<u8>, counters: &mut Counters) -> Result<()>;
}
