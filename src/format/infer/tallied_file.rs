//! Where a column or a member was first met.

use std::sync::Arc;

/// A file, in the order in which columns are listed: the samples come first, so that the rest only add to them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TalliedFile {
    pub rank: usize,
    pub shown: Arc<str>,
}
