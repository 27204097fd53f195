//! A job as stages, each of which is one shuffle.
//!
//! ```text
//! a table or a stage ── Route: Steps ──▶ Side ─┐
//! a table or a stage ── Route: Steps ──▶ Side ─┴─ sorted by the stage's key ──▶ Operator ──▶ rows
//! ```
//!
//! Operators of one stage can be nested, since they all work on the rows of one key.
//!
//! A query's state holds its plan in JSON, so the names of these types' fields and variants are a stored format. Those
//! that start with `_` there have no say in which records are stored.

mod compiled;
mod encoding;
pub(crate) mod fault;
mod operator;
mod output;
mod seek;
mod side;
mod steps;
mod usage;
mod window;

use serde::{Deserialize, Serialize};

pub(crate) use self::compiled::{Compiled, Formula};
pub(crate) use self::encoding::Encoding;
pub(crate) use self::operator::{Join, JoinKind, JoinOrder, Limit, Loop, Operator};
pub(crate) use self::output::{FoundBy, Keyed, Number, Numbers, Partition};
pub(crate) use self::seek::{AsOf, Bounds, Overlap, Seek, Shape};
pub(crate) use self::side::{Grouping, Route, Side, Source};
pub(crate) use self::steps::{
    Scalar, Step, Steps, TABLE_COLUMNS, TABLE_FIELDS, TABLE_FILE, TABLE_LINE, TABLE_ROW,
};
pub(crate) use self::window::{Bound, Frame, Window, WindowCall, WindowFunction};
use crate::value::Column;

/// That of the state which a plan must fit. Kept rows cannot be read again, so they stay in the stages that they were
/// stored for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum StoredFormat {
    /// A subquery's order ends with it, joins' keys are not required ahead, and some sides have no room for a fault.
    Two,
    #[default]
    Three,
}

/// All that the executor needs beside the tables.
#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub shuffles: Vec<Shuffle>,
    /// For each table, whether anything looks at each of its fields.
    pub used: Vec<Vec<bool>>,
    pub uses_file_name: bool,
    #[serde(default)]
    pub uses_row_number: bool,
    /// No computed text may be longer.
    pub max_text: usize,
    pub format: StoredFormat,
}

/// One stage of a job. The last gives the output.
#[derive(Serialize, Deserialize)]
pub(crate) struct Shuffle {
    #[serde(rename = "_title")]
    pub title: String,
    /// What each record starts with, and each row too unless there is an `output`.
    pub key: Vec<Encoding>,
    #[serde(rename = "_key_names")]
    pub key_names: Vec<String>,
    pub operator: Operator,
    /// Whether it stores notes on its large groups, so that a change reads only some of their rows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_memos: bool,
    /// Makes the job's rows of the operator's. Only the last stage has this.
    pub output: Option<Steps>,
    #[serde(rename = "_columns")]
    pub columns: Vec<Column>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub numbers: Option<Numbers>,
    #[serde(rename = "_found_by")]
    pub found_by: Option<FoundBy>,
    #[serde(skip)]
    pub keyed: Option<Keyed>,
}

impl Shuffle {
    /// With a column for each of `key`, and then the operator's.
    pub fn new(title: String, key: Vec<Encoding>, operator: Operator, columns: Vec<Column>) -> Self {
        let key_names = columns[..key.len()].iter().map(|column| column.name.clone()).collect();
        Self {
            title,
            key,
            key_names,
            operator,
            has_memos: false,
            output: None,
            columns,
            numbers: None,
            found_by: None,
            keyed: None,
        }
    }
}
