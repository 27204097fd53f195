//! How a query is to be planned, and its limits.

use crate::format::DEFAULT_MAX_LINE;
use crate::plan::Settings;
use crate::plan::relational::StoredFormat;
use crate::value::Timestamp;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    /// After so many, a recursion fails.
    pub max_iterations: u64,
    /// The length of the longest text that may be computed.
    pub max_text: usize,
    /// The process's, which bounds the lists in the text.
    pub memory: usize,
    pub format: StoredFormat,
    /// Whether it may have `$1` and so on, as a live query may.
    pub takes_parameters: bool,
    /// The time, for a query that runs once and so needs no clock.
    pub now: Option<Timestamp>,
    /// Whether it selects the rows of a table that meet its `retain`.
    pub retains: bool,
    /// Whether its rows are to be kept current, rather than given once.
    pub is_kept: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_iterations: 1000,
            max_text: DEFAULT_MAX_LINE,
            memory: Settings::MEMORY,
            format: StoredFormat::default(),
            takes_parameters: false,
            now: None,
            retains: false,
            is_kept: false,
        }
    }
}
