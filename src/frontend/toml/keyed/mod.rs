//! Turns a job's computing keys into a [`Program`].
//!
//! Everything that decides the order of rows goes into the key of a record, and nothing goes in twice:
//!
//! ```text
//! [part]  key  [tag]  order  what else `emit` uses  what only `having` uses
//! ```
//!
//! Tags tell apart the two sides of a join, and an aggregate's kinds of record. Only aggregates have values.

mod aggregate;
mod column;
mod explode;
mod grouped;
mod map;
mod names;
mod options;
mod partition;
mod planner;
mod program;
mod recipe;
mod sorting;

use std::sync::Arc;

pub(crate) use options::{JoinOptions, PlanOptions, Reduce, ScriptOptions};
pub(crate) use planner::plan;

pub(crate) use crate::exec::reduce::JoinKind;
use crate::format::{Delimited, Upstream};
use crate::plan::{Parts, Program};

/// A mistake in the config key at this dotted path below the job, such as `emit`, `join.key` or
/// `counters.NAME`; `item` is the place in its list.
#[derive(Debug)]
pub(crate) struct PlanError {
    pub key: String,
    pub item: Option<usize>,
    pub message: String,
}

pub(crate) struct Planned {
    pub program: Arc<dyn Program>,
    pub parts: Parts,
    pub format: Delimited,
    pub header: Option<Vec<u8>>,
    /// How a job further down a chain reads the output.
    pub upstream: Upstream,
}

impl PlanError {
    fn new(key: &str, message: impl Into<String>) -> Self {
        Self { key: key.into(), item: None, message: message.into() }
    }
}

/// Plans each item of the list under `key`.
fn each<T>(
    key: &str,
    items: &[String],
    mut plan: impl FnMut(&str) -> Result<T, String>,
) -> Result<Vec<T>, PlanError> {
    let at = |item, message| PlanError { item: Some(item), ..PlanError::new(key, message) };
    items.iter().enumerate().map(|(item, text)| plan(text).map_err(|message| at(item, message))).collect()
}

/// Plans the value of `key`, if it has one.
fn given<T>(
    key: &str,
    text: Option<&str>,
    plan: impl FnOnce(&str) -> Result<T, String>,
) -> Result<Option<T>, PlanError> {
    text.map(plan).transpose().map_err(|message| PlanError::new(key, message))
}
