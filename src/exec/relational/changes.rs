//! The records that were added or removed, as one sorted list.

use super::weights;
use crate::Result;
use crate::shuffle::{Delta, KeyRange, Merge};

pub(super) struct ChangedRecords {
    added: Merge,
    removed: Merge,
}

impl ChangedRecords {
    pub fn open(delta: &Delta, keys: &KeyRange, read_bytes: usize) -> Result<Self> {
        let open = |views| Merge::open(views, keys, read_bytes);
        Ok(Self { added: open(&delta.added)?, removed: open(&delta.removed)? })
    }

    /// The smallest key not yet passed.
    pub fn key(&self) -> Option<&[u8]> {
        [&self.added, &self.removed].into_iter().filter_map(|it| Some(it.current()?.key)).min()
    }

    /// Passes the records of `key`, if they come next, and tells by how much they change its weight.
    pub fn take(&mut self, key: &[u8]) -> Result<i64> {
        Ok(take_weight(&mut self.added, key)? - take_weight(&mut self.removed, key)?)
    }

    pub fn reach(&mut self, key: &[u8]) -> Result<()> {
        reach(&mut self.added, key)?;
        reach(&mut self.removed, key)
    }

    pub fn pass(&mut self, prefix: &[u8]) -> Result<()> {
        pass(&mut self.added, prefix)?;
        pass(&mut self.removed, prefix)
    }
}

/// Passes the records of `key`, if they come next, and adds up their weights.
#[inline(always)]
pub(in crate::exec) fn take_weight(records: &mut Merge, key: &[u8]) -> Result<i64> {
    let mut total = 0i64;
    while let Some(record) = records.current().filter(|record| record.key == key) {
        total = total.wrapping_add(weights::read(record.value));
        records.advance()?;
    }
    Ok(total)
}

/// Passes every record before `key`.
#[inline]
pub(super) fn reach(records: &mut Merge, key: &[u8]) -> Result<()> {
    if records.current().is_some_and(|record| record.key < key) { records.seek(key) } else { Ok(()) }
}

/// Passes the next records, as long as they start with `prefix`.
#[inline]
pub(super) fn pass(records: &mut Merge, prefix: &[u8]) -> Result<()> {
    /// So many are passed more quickly than the index is asked.
    const NEAR: usize = 32;
    for _ in 0..NEAR {
        if !records.current().is_some_and(|record| record.key.starts_with(prefix)) {
            return Ok(());
        }
        records.advance()?;
    }
    records.seek_past(prefix)
}
