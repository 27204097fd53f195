//! What a query may name in `FROM`.

use std::sync::Arc;

use crate::format::Reading;

/// A table of files, or another job's rows. Its columns are its reading's fields.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub name: String,
    /// What stands for it in `FROM 'PATH'`, if anything does.
    pub path: Option<String>,
    pub reading: Arc<Reading>,
    /// About how many bytes it has. Joins are ordered by this.
    pub size: u64,
}

impl Table {
    /// A guess, from a typical field's width.
    pub fn row_bytes(reading: &Reading) -> f64 {
        (8 * reading.fields().len().max(4)) as f64
    }

    pub(super) fn rows(&self) -> f64 {
        self.size as f64 / Self::row_bytes(&self.reading)
    }
}
