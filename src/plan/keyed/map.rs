//! What is done with the rows of one input: explode, count, filter, partition and encode.

use std::fmt;
use std::sync::Arc;

use super::column::{KeyColumn, Stored};
use crate::format::Reading;
use crate::plan::Parts;
use crate::plan::expr::{Expr, Syntax};
use crate::plan::unnest::Splitter;

pub(crate) struct MapPlan {
    pub reading: Arc<Reading>,
    pub explode: Option<Explode>,
    pub counters: Vec<(String, Condition)>,
    pub filter: Option<Condition>,
    /// Each makes a record of a row. A self-join has two.
    pub recipes: Vec<Recipe>,
}

pub(crate) struct Explode {
    pub spelling: String,
    pub text: KeyColumn,
    pub splitter: Splitter,
}

pub(crate) struct Condition {
    pub spelling: String,
    pub expr: Expr,
}

/// The key of one kind of record, after the part's number.
pub(crate) struct Recipe {
    /// What `explain` calls such a record, where a job has several kinds.
    pub title: Option<String>,
    pub columns: Vec<KeyColumn>,
}

/// Chooses a record's part.
pub(crate) struct Partition {
    pub parts: usize,
    pub rule: PartitionRule,
}

pub(crate) enum PartitionRule {
    /// The engine cuts the sorted keys, so records do not say where they go.
    Range,
    /// Of the key, which has these columns.
    Hash(Vec<Stored>),
    Computed(Syntax, Expr),
}

impl Partition {
    pub fn parts(&self) -> Parts {
        if self.is_numbered() { Parts::Numbered(self.parts) } else { Parts::Range(self.parts) }
    }

    /// Whether every record starts with its part's number.
    #[inline(always)]
    pub fn is_numbered(&self) -> bool {
        !matches!(self.rule, PartitionRule::Range)
    }
}

/// All that decides the numbers.
impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.rule {
            PartitionRule::Range => f.write_str("range"),
            PartitionRule::Hash(_) => write!(f, "hash of {}", self.parts),
            PartitionRule::Computed(syntax, _) => write!(f, "({syntax}) of {}", self.parts),
        }
    }
}
