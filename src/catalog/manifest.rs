//! The catalog's rows for the parts of the last generation. Whoever publishes decides what they hold.

use std::collections::HashSet;

use super::database::{TableName, Transaction};
use super::snapshot::Snapshot;
use crate::Result;

/// By an id that no other content ever has, so a row is written once.
const MANIFEST: TableName = TableName::new("manifest");

impl Snapshot {
    pub fn manifest(&self) -> Result<Vec<(u64, Vec<u8>)>> {
        self.catalog.read()?.table(MANIFEST)?.numbered()?.collect()
    }
}

/// Leaves the table with just these rows.
pub(super) fn write(rows: &[(u64, &[u8])], transaction: &Transaction) -> Result<()> {
    let mut table = transaction.table(MANIFEST)?;
    let mut missing: HashSet<_> = rows.iter().map(|(id, _)| id.to_be_bytes()).collect();
    table.retain(|key| missing.remove(key))?;
    let mut new = rows.iter().filter(|(id, _)| missing.contains(&id.to_be_bytes()));
    new.try_for_each(|(id, row)| table.put(&id.to_be_bytes(), row))
}
