//! Why a query is refused, and where in its text.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct SqlError {
    pub message: String,
    /// Bytes of the query's text.
    pub span: Range<usize>,
}
