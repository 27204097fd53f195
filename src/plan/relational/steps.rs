//! What is done with each row by itself.

use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::Encoding;
use crate::plan::expr::Expr;
use crate::plan::unnest::Splitter;

/// The slots of a table's row. Its fields come last.
pub(crate) const TABLE_FILE: usize = 0;
pub(crate) const TABLE_LINE: usize = 1;
pub(crate) const TABLE_FIELDS: usize = 2;

/// A row's columns are the first slots, and each value that a step makes takes the next.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Steps {
    pub reads: Vec<Encoding>,
    pub steps: Vec<Step>,
    /// How many of the steps make a value.
    pub made: usize,
    /// The slots that make up the result, and how each is written.
    pub gives: Vec<(usize, Encoding)>,
}

#[derive(Clone, Serialize)]
pub(crate) enum Step {
    Filter(Scalar),
    Compute(Scalar),
    /// Goes on once for each item of a text.
    Unnest(Scalar, #[serde(serialize_with = "spell")] Splitter),
    /// Goes on as many times as this slot says.
    Repeat(usize),
    /// Fails the job at once if this is a fault.
    Require(Scalar),
}

/// An expression over slots.
#[derive(Clone, Serialize)]
pub(crate) struct Scalar {
    pub spelling: String,
    /// The same with the columns' names, for messages.
    #[serde(skip)]
    pub label: String,
    #[serde(skip)]
    pub expr: Arc<Expr>,
    /// The names and slots of the columns that it reads.
    #[serde(skip)]
    pub operands: Vec<(String, usize)>,
    /// Whether it may be a fault where none of those is.
    #[serde(skip)]
    pub can_fail: bool,
}

impl Steps {
    /// Whether a sound row may come out with a fault or a doubt.
    pub fn can_fail(&self) -> bool {
        self.steps.iter().any(|step| match step {
            Step::Filter(scalar) | Step::Compute(scalar) => scalar.can_fail,
            Step::Unnest(scalar, splitter) => scalar.can_fail || matches!(splitter, Splitter::JsonArray),
            Step::Repeat(_) | Step::Require(_) => false,
        })
    }

    pub fn unnests(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Unnest(..)))
    }
}

fn spell<S: Serializer>(splitter: &Splitter, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&match splitter {
        Splitter::Words => "words".into(),
        Splitter::Separator(separator) => format!("split at {}", separator.needle().escape_ascii()),
        Splitter::Characters => "characters".into(),
        Splitter::Matches(regex, group) => format!("group {group} of {regex}"),
        Splitter::JsonArray => "JSON array".into(),
    })
}
