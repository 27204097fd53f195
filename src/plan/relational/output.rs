//! What only a job's last stage may do: number its rows, and whatever the computing keys ask for beyond a query.

use serde::{Deserialize, Serialize};

/// Numbers the rows through all parts.
#[derive(Serialize, Deserialize)]
pub(crate) struct Numbers {
    /// Each is a further column of the operator's rows.
    pub used: Vec<Number>,
    /// Rows tie if they agree in the key, and in so many of the operator's columns.
    pub peers: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Number {
    Row,
    Rank,
    DenseRank,
}

impl Number {
    pub const COUNT: usize = 3;

    pub fn named(name: &str) -> Option<Self> {
        match name {
            "row_number" => Some(Self::Row),
            "rank" => Some(Self::Rank),
            "dense_rank" => Some(Self::DenseRank),
            _ => None,
        }
    }
}

impl Numbers {
    pub fn has_ranks(&self) -> bool {
        self.used.iter().any(|number| *number != Number::Row)
    }
}

/// How rows are looked up in a stage whose records are not sorted just as its output is.
#[derive(Serialize, Deserialize)]
pub(crate) struct FoundBy {
    /// The output's columns that are its sort keys.
    pub columns: Vec<usize>,
    /// How many of those its records start with, and can be sought by.
    pub leading: usize,
}

/// Makes a stage Hadoop's kind, in which no key is divided among parts.
pub(crate) struct Keyed {
    pub partition: Option<Partition>,
    /// How many of a key's rows are given, where the operator does not see to that.
    pub limit: Option<u64>,
    pub combines: bool,
    /// How many of a record's columns rows are sorted by on purpose, and so can be looked up by.
    pub sort_keys: usize,
    /// The output's columns that are an input's line, which text never quotes.
    pub lines: Vec<usize>,
}

/// Puts its part's number before the key of each record.
#[derive(Clone, Copy)]
pub(crate) struct Partition {
    pub parts: usize,
    /// The slot that has the number. Without one, it is Hadoop's hash of the key.
    pub slot: Option<usize>,
}
