//! The plan of a keyed job: one map, shuffle and reduce.
//!
//! Everything that decides the order of rows goes into the key of a record, and nothing goes in twice:
//!
//! ```text
//! [part]  key  [tag]  order  what else `emit` uses  what only `having` uses
//! ```
//!
//! Tags tell apart the two sides of a join, and an aggregate's kinds of record.

mod column;
mod map;
mod projection;

pub(crate) use column::{KeyColumn, Leaf, Shortcut, Stored, Term};
pub(crate) use map::{Condition, Explode, MapPlan, Partition, PartitionRule, Recipe};
pub(crate) use projection::{Emit, Grouping, Number, Operand, Projection, Side};

use super::aggregate::Aggregate;

pub(crate) struct KeyedPlan {
    /// One for each input.
    pub maps: Vec<MapPlan>,
    pub partition: Partition,
    pub reduction: Reduction,
    /// What the aggregates' arguments are indexes into.
    pub arguments: Vec<KeyColumn>,
    pub projection: Projection,
    /// How many of this side's columns come from `key` and `order`.
    pub sort_keys: usize,
    pub combines: bool,
    pub uses_file_name: bool,
    pub presentation: String,
    pub warnings: Vec<String>,
}

/// What a group's records give.
pub(crate) enum Reduction {
    All,
    Distinct,
    Aggregate(Vec<Aggregate>),
    Join(Join),
}

pub(crate) struct Join {
    pub kind: JoinKind,
    /// How many of this side's columns decide the order of rows. The rest are there for `having`.
    pub sorting: usize,
    /// Those of them that `order` or `emit` uses.
    pub used: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum JoinKind {
    #[default]
    Inner,
    Left,
    Full,
}
