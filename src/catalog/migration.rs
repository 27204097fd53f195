//! Brings a catalog of an earlier format up to date, in one transaction. Runs and rejects stay as they are.
//!
//! Earlier releases read some files and computed some values wrongly. So each file is marked to be read again if it is
//! still there, and all that was computed from the files' records is computed again. A deleted file's kept rows stay.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use serde::Deserialize;

use super::database::{Catalog, FORMAT, META, Reader, TableName, Transaction};
use super::files::{Edits, FILES, FileId, FileRegistry, FileState, Portion, Tail};
use super::head::Head;
use super::pin::PinRow;
use super::senders::Senders;
use super::versions::Versions;
use crate::Result;
use crate::format::Resume;
use crate::source::{Checksums, Mount, Stamp};

/// Format 1 had its files here, with no index.
const SOURCES: TableName = TableName::new("sources");

/// Format 1 had one checksum, of the whole file.
#[derive(Deserialize)]
struct EarlierFile<C> {
    input: usize,
    name: Vec<u8>,
    present: bool,
    stamp: Stamp,
    _suspect: bool,
    checksums: C,
    resume: Option<Resume>,
    _window: Option<usize>,
    body: Portion,
    tail: Option<Box<Tail>>,
}

impl<C> EarlierFile<C> {
    fn outdated(self, convert: impl FnOnce(C) -> Checksums) -> FileState {
        let Self { input, name, present, stamp, checksums, resume, body, tail, .. } = self;
        let checksums = convert(checksums);
        FileState {
            input,
            name,
            present,
            stamp,
            suspect: true,
            checksums,
            decoded: None,
            resume,
            is_outdated: true,
            is_cited: false,
            body,
            tail,
        }
    }
}

pub(super) fn migrate(catalog: &Catalog) -> Result<()> {
    let old = catalog.read()?;
    let format = old.format()?;
    if format == FORMAT {
        return Ok(());
    }
    let transaction = catalog.begin()?;
    if format == 1 {
        index_files(catalog, &old, &transaction)?;
    } else {
        let mut files = transaction.table(FILES)?;
        for row in old.table(FILES)?.numbered()? {
            let (id, file): (_, EarlierFile<Checksums>) = row?;
            files.put(&id.to_be_bytes(), &file.outdated(|checksums| checksums))?;
        }
    }
    PinRow::migrate(&old, &transaction)?;
    Senders::read(&old)?.ask_again(&transaction)?;
    let mut head = Head::read(&old)?;
    head.lineage.revision += 1;
    head.write(&transaction)?;
    transaction.set_format()?;
    transaction.commit()
}

fn index_files(catalog: &Catalog, old: &Reader, transaction: &Transaction) -> Result<()> {
    let mut edits = Edits::new(catalog.dir());
    for row in old.table(SOURCES)?.numbered()? {
        let (id, file): (_, EarlierFile<Option<u128>>) = row?;
        edits.put(FileId(id), Some(file.outdated(|whole| Checksums { whole, ends: None })))?;
    }
    // The head went on with the inputs' roots that were mount points.
    let (_, roots): (Head, Vec<Vec<u8>>) = old.table(META)?.expect(Head::ROW)?;
    let mount =
        |root: PathBuf| Mount { point: root.canonicalize().unwrap_or_else(|_| root.clone()), entrance: root };
    edits.mounts = Some(roots.into_iter().map(|root| mount(OsString::from_vec(root).into())).collect());
    FileRegistry::default().apply(edits, transaction, &mut Versions::default())?;
    transaction.remove_table(SOURCES)
}
