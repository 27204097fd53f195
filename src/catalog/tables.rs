//! The redb database that says which sources and runs make up a job's state.
//!
//! Keys and rows are bytes of our own, since redb's encodings of Rust types have changed before. A row is
//! postcard followed by its CRC-32.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Lineage;
use super::source::{Source, SourceId};
use crate::error::catch_panic;
use crate::plan::Reject;
use crate::shuffle::Version;
use crate::storage;
use crate::storage::{Spool, WriteFile};
use crate::{Error, Result};

/// The version of everything in a job's state directory.
const FORMAT: u32 = 1;
const CACHE_BYTES: usize = 1 << 20;

type Table = TableDefinition<'static, &'static [u8], &'static [u8]>;
/// The rows `format` and `head`.
const META: Table = Table::new("meta");
const SOURCES: Table = Table::new("sources");
/// Each run's ctime when it was last known to be sound.
const RUNS: Table = Table::new("runs");
/// Keyed by version, line, and a number that tells the rejects of one line apart.
const REJECTS: Table = Table::new("rejects");

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Head {
    pub lineage: Lineage,
    pub meaning: String,
    /// No source or version has this number or a higher one.
    pub next_number: u64,
    /// The inputs that were mount points at the last scan.
    pub mounts: Vec<Vec<u8>>,
}

/// What one transaction writes. `None` removes a row.
#[derive(Default)]
pub(super) struct Rows<'a> {
    pub sources: &'a [(SourceId, Option<Source>)],
    pub runs: Vec<(u64, Option<i64>)>,
    /// Filled by [`spool_reject`].
    pub rejects: Option<&'a Spool>,
    /// The versions whose rejects go.
    pub forgotten: Vec<Version>,
}

pub(super) struct Catalog {
    database: Database,
    path: PathBuf,
}

impl Catalog {
    pub const FILE: &str = "catalog.redb";

    /// The file gets its name only when it is whole, so one that does not open is always damaged.
    pub fn create(dir: &Path, head: &Head) -> Result<Self> {
        let (draft, path) = (dir.join("catalog.new"), dir.join(Self::FILE));
        storage::remove(&draft)?;
        let catalog = Self::on(WriteFile::create(&draft)?.destined_for(&path), path.clone())?;
        catalog.write(head, Rows::default())?;
        storage::rename(&draft, &path)?;
        storage::sync_dir(dir)?;
        Ok(catalog)
    }

    pub fn open(dir: &Path) -> Result<(Self, Head)> {
        let path = dir.join(Self::FILE);
        let catalog = Self::on(WriteFile::open(&path)?, path)?;
        let format: u32 = catalog.meta(b"format")?;
        if format != FORMAT {
            let path = catalog.path.display();
            return Err(Error::usage(format!("{path} has format {format}, which needs a newer mrstream")));
        }
        let head = catalog.meta(b"head")?;
        Ok((catalog, head))
    }

    fn on(file: WriteFile, path: PathBuf) -> Result<Self> {
        let mut builder = Database::builder();
        builder.set_cache_size(CACHE_BYTES).set_check_integrity_on_open(true);
        Ok(Self { database: guard(&path, || Ok(builder.create_with_backend(file)?))?, path })
    }

    fn meta<T: DeserializeOwned>(&self, key: &[u8]) -> Result<T> {
        guard(&self.path, || {
            let table = self.database.begin_read()?.open_table(META)?;
            let row = table.get(key)?;
            decode(row.as_ref().map_or(&[], |row| row.value()))
        })
    }

    pub fn sources(&self, mut visit: impl FnMut(SourceId, Source)) -> Result<()> {
        self.numbered(SOURCES, |id, source| visit(SourceId(id), source))
    }

    pub fn runs(&self) -> Result<Vec<(u64, i64)>> {
        let mut runs = Vec::new();
        self.numbered(RUNS, |id, changed| runs.push((id, changed)))?;
        Ok(runs)
    }

    fn numbered<T: DeserializeOwned>(&self, table: Table, mut visit: impl FnMut(u64, T)) -> Result<()> {
        guard(&self.path, || {
            for row in self.database.begin_read()?.open_table(table)?.iter()? {
                let (key, row) = row?;
                let id = key.value().try_into().map_err(|_| unreadable())?;
                visit(u64::from_be_bytes(id), decode(row.value())?);
            }
            Ok(())
        })
    }

    /// A version's first `limit` rejects, by line.
    pub fn rejects(&self, version: Version, limit: usize) -> Result<Vec<Reject>> {
        guard(&self.path, || {
            let table = self.database.begin_read()?.open_table(REJECTS)?;
            let (start, end) = (version.0.to_be_bytes(), (version.0 + 1).to_be_bytes());
            table.range(&start[..]..&end[..])?.take(limit).map(|row| decode(row?.1.value())).collect()
        })
    }

    /// Writes all of it durably, or none.
    pub fn write(&self, head: &Head, rows: Rows) -> Result<()> {
        let transaction = guard(&self.path, || Ok(self.database.begin_write()?))?;
        let mut rejects = guard(&self.path, || Ok(transaction.open_table(REJECTS)?))?;
        let mut count = 0u64;
        let mut insert = |mut spooled: &[u8]| {
            while !spooled.is_empty() {
                let (version, reject): (Version, Reject);
                ((version, reject), spooled) =
                    postcard::take_from_bytes(spooled).map_err(|_| unreadable())?;
                let key = [version.0, reject.line, count].map(u64::to_be_bytes);
                rejects.insert(key.as_flattened(), &encode(&reject)[..])?;
                count += 1;
            }
            Ok(())
        };
        if let Some(spool) = rows.rejects {
            spool.replay(|spooled| guard(&self.path, || insert(spooled)))?;
        }
        guard(&self.path, || {
            for version in rows.forgotten {
                let (start, end) = (version.0.to_be_bytes(), (version.0 + 1).to_be_bytes());
                rejects.retain_in(&start[..]..&end[..], |_, _| false)?;
            }
            let mut meta = transaction.open_table(META)?;
            meta.insert(&b"format"[..], &encode(&FORMAT)[..])?;
            meta.insert(&b"head"[..], &encode(head)[..])?;
            let sources = rows.sources.iter().map(|(id, source)| (id.0, source.as_ref()));
            put(transaction.open_table(SOURCES)?, sources)?;
            put(transaction.open_table(RUNS)?, rows.runs.into_iter())
        })?;
        drop(rejects);
        guard(&self.path, || Ok(transaction.commit()?))
    }
}

pub(super) fn spool_reject(spool: &mut Spool, version: Version, reject: &Reject) -> Result<()> {
    spool.push(|bytes| {
        postcard::to_io(&(version, reject), bytes).expect("a reject can be encoded");
    })
}

fn put(
    mut table: redb::Table<&[u8], &[u8]>,
    rows: impl Iterator<Item = (u64, Option<impl Serialize>)>,
) -> Result<(), redb::Error> {
    for (id, row) in rows {
        match row {
            Some(row) => table.insert(&id.to_be_bytes()[..], &encode(&row)[..])?,
            None => table.remove(&id.to_be_bytes()[..])?,
        };
    }
    Ok(())
}

fn encode(row: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_stdvec(row).expect("a row can be encoded");
    bytes.extend_from_slice(&crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, redb::Error> {
    let checked = bytes.split_last_chunk().filter(|(row, sum)| crc32fast::hash(row).to_le_bytes() == **sum);
    checked.and_then(|(row, _)| postcard::from_bytes(row).ok()).ok_or_else(unreadable)
}

fn unreadable() -> redb::Error {
    redb::Error::Corrupted("a row is unreadable".into())
}

/// Tells a failing disk from a damaged file, on which redb may also panic.
fn guard<T>(path: &Path, work: impl FnOnce() -> Result<T, redb::Error>) -> Result<T> {
    let is_damage = |error: &redb::Error| match error {
        redb::Error::Io(error) => matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof),
        error => !matches!(error, redb::Error::PreviousIo),
    };
    match catch_panic(work).map_err(|message| Error::damaged(path, message))? {
        Ok(result) => Ok(result),
        Err(error) if is_damage(&error) => Err(Error::damaged(path, error)),
        Err(error) => Err(Error::failed(format!("{}: {error}", path.display()))),
    }
}
