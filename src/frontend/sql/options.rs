//! How a query is to be planned, and its limits.

use crate::format::DEFAULT_MAX_LINE;
use crate::plan::Settings;
use crate::plan::relational::StoredFormat;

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
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_iterations: 1000,
            max_text: DEFAULT_MAX_LINE,
            memory: Settings::MEMORY,
            format: StoredFormat::default(),
            takes_parameters: false,
        }
    }
}
