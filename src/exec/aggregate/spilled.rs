//! The values of a frame in order, on disk, for an aggregate that needs them all when they do not fit in memory.

use std::path::{Path, PathBuf};

use redb::{Database, ReadableTable, TableDefinition, WriteTransaction};

use crate::error::At;
use crate::{Error, Result};

/// How often each value is there.
const COUNTS: TableDefinition<&[u8], i64> = TableDefinition::new("counts");

/// One transaction, which is never committed, on a file that loses its name once it is open.
pub(super) struct Spilled {
    /// Dropped before its database.
    transaction: WriteTransaction,
    _database: Database,
    dir: PathBuf,
}

impl Spilled {
    pub fn new(dir: &Path, memory: usize) -> Result<Self> {
        let path = tempfile::NamedTempFile::new_in(dir).at(dir)?.into_temp_path();
        at(dir, || {
            let database = Database::builder().set_cache_size(memory).create(&path)?;
            Ok(Self { transaction: database.begin_write()?, _database: database, dir: dir.into() })
        })
    }

    /// Tells by how much the number of different values has changed.
    pub fn add(&mut self, value: &[u8], weight: i64) -> Result<i64> {
        at(&self.dir, || {
            let mut counts = self.transaction.open_table(COUNTS)?;
            let before = counts.get(value)?.map_or(0, |times| times.value());
            match before + weight {
                0 => counts.remove(value)?,
                times => counts.insert(value, times)?,
            };
            Ok(i64::from(before == 0) - i64::from(before + weight == 0))
        })
    }

    /// Visits each value and how often it is there, as long as `visit` wants more.
    pub fn read(&self, mut visit: impl FnMut(&[u8], i64) -> bool) -> Result<()> {
        at(&self.dir, || {
            for entry in self.transaction.open_table(COUNTS)?.iter()? {
                let (value, times) = entry?;
                if !visit(value.value(), times.value()) {
                    break;
                }
            }
            Ok(())
        })
    }
}

fn at<T>(dir: &Path, work: impl FnOnce() -> Result<T, redb::Error>) -> Result<T> {
    work().or_else(|error| match error {
        redb::Error::Io(cause) => Err(cause).at(dir),
        error => Err(Error::failed(error).within(dir.display())),
    })
}
