//! Brings a catalog of format 1 up to date, in one transaction. Runs and rejects stay as they are.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use serde::Deserialize;

use super::database::{Catalog, FORMAT, META, TableName};
use super::files::{Edits, FileId, FileState, Files, Portion, Tail};
use super::head::Head;
use super::versions::Versions;
use crate::Result;
use crate::format::Resume;
use crate::source::{Checksums, Mount, Stamp};

/// Format 1 had its files here, with no index.
const SOURCES: TableName = TableName::new("sources");

#[derive(Deserialize)]
struct FileState1 {
    input: usize,
    name: Vec<u8>,
    present: bool,
    stamp: Stamp,
    suspect: bool,
    hash: Option<u128>,
    resume: Option<Resume>,
    window: Option<usize>,
    body: Portion,
    tail: Option<Box<Tail>>,
}

pub(super) fn migrate(catalog: &Catalog) -> Result<()> {
    let old = catalog.read()?;
    if old.format()? == FORMAT {
        return Ok(());
    }
    let mut edits = Edits::new(catalog.dir());
    for row in old.table(SOURCES)?.numbered()? {
        let (id, FileState1 { input, name, present, stamp, suspect, hash, resume, window, body, tail }) =
            row?;
        let checksums = Checksums { whole: hash, ends: None };
        let state = FileState { input, name, present, stamp, suspect, checksums, resume, window, body, tail };
        edits.put(FileId(id), Some(state))?;
    }
    // The head went on with the inputs' roots that were mount points.
    let (head, roots): (Head, Vec<Vec<u8>>) = old.table(META)?.expect(Head::ROW)?;
    let mount =
        |root: PathBuf| Mount { point: root.canonicalize().unwrap_or_else(|_| root.clone()), entrance: root };
    edits.mounts = Some(roots.into_iter().map(|root| mount(OsString::from_vec(root).into())).collect());
    drop(old);

    let transaction = catalog.begin()?;
    Files::default().apply(edits, &transaction, &mut Versions::default())?;
    transaction.remove_table(SOURCES)?;
    head.write(&transaction)?;
    transaction.set_format()?;
    transaction.commit()
}
