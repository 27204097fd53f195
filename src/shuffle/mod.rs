//! Sorting, storing and merging records.

use crate::Result;
use crate::record::Record;

/// Sorted records, one at a time.
pub(crate) struct Merge {}

impl Merge {
    /// Sorts and combines a buffer of records in memory, for samples and tests.
    pub fn in_memory(_records: &[u8], _program: std::sync::Arc<dyn crate::job::Program>) -> Result<Self> {
        todo!()
    }

    /// The smallest record not yet passed.
    pub fn current(&self) -> Option<Record<'_>> {
        todo!()
    }

    /// The current record's key, followed by at least [`crate::record::SLACK`] more bytes.
    pub fn padded_key(&self) -> &[u8] {
        todo!()
    }

    pub fn advance(&mut self) -> Result<()> {
        todo!()
    }
}
