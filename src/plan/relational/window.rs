//! Functions of a row's place in its partition.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Encoding, Grouping, Scalar, Side};

/// Gives the side's columns, and then the calls' results. The partition is the stage's key.
#[derive(Serialize, Deserialize)]
pub(crate) struct Window {
    pub side: Arc<Side>,
    /// The key and the side's columns, which are the slots of arguments and bounds.
    pub columns: Vec<Encoding>,
    /// How many of the side's columns are its `ORDER BY`. Rows that agree in those are peers.
    pub ordered: usize,
    pub calls: Vec<WindowCall>,
    /// If set, only rows among this many sets of peers, from the front, are of any use.
    pub front: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WindowCall {
    pub function: WindowFunction,
    pub arguments: Vec<Scalar>,
    pub frame: Frame,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignores_nulls: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile,
    /// These two take a value, and perhaps a distance and a default.
    Lag,
    Lead,
    FirstValue,
    LastValue,
    NthValue,
    /// Of one call. The argument after its last is the row's position.
    Aggregate(Grouping),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub start: Bound,
    pub end: Bound,
}

/// One end of a frame, which includes it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Bound {
    Unbounded,
    /// So many rows after the current one.
    Rows(i64),
    Peers,
    /// Where the one sort key has the value of this slot. NULL stands for the peers.
    Value(usize),
    /// The same for a time that is some months away. Days are clipped, so a later row's may be up to a day earlier.
    Calendar(usize),
}

impl Bound {
    pub fn slot(self) -> Option<usize> {
        if let Self::Value(slot) | Self::Calendar(slot) = self { Some(slot) } else { None }
    }
}
