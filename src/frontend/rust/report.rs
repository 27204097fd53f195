//! What a run tells its caller.

use std::collections::BTreeMap;
use std::fmt;

use crate::actors::{JobStatus, Outcome};
use crate::{Error, Result};

/// The totals of a published output. They cover all of the input, whichever run read it.
#[derive(Clone, Debug)]
pub struct Report {
    rows: u64,
    rejected: u64,
    counters: BTreeMap<String, i64>,
}

impl Report {
    pub(super) fn new(outcome: Outcome, status: JobStatus) -> Result<Self> {
        let JobStatus { name, error, parts, rejected, mut counters, built_in_counters, .. } = status;
        if outcome >= Outcome::Failed {
            let cause = error.map_or_else(Error::cancelled, Error::failed);
            return Err(cause.within(format!("job {name:?}")));
        }
        counters.extend(built_in_counters);
        Ok(Self { rows: parts.iter().map(|part| part.rows).sum(), rejected, counters })
    }

    /// How many rows the parts have.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// How many lines or whole files stand rejected. The output's `_REJECTED` file says which, and why.
    pub fn rejected(&self) -> u64 {
        self.rejected
    }

    /// A counter of the job's own, or a built-in one such as `MAP_INPUT_RECORDS`; 0 if nothing was counted.
    pub fn counter(&self, name: &str) -> i64 {
        self.counters.get(name).copied().unwrap_or(0)
    }
}

/// One line, such as `rows: 12, rejected: 0`.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rows: {}, rejected: {}", self.rows, self.rejected)
    }
}
