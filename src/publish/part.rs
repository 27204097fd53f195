//! A part that several reducers write at once.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::manifest::Index;
use crate::disk::WriteFile;
use crate::{Result, disk};

pub(super) struct PartFile {
    path: PathBuf,
    progress: Mutex<Progress>,
}

struct Progress {
    /// Open only while it is written, so that no number of parts exhausts the limit on open files.
    file: Option<Arc<WriteFile>>,
    pieces: usize,
    len: u64,
    /// The ranges of each piece that is written, by its place.
    written: BTreeMap<usize, Index>,
}

/// All of a part's rows as reducers wrote them, under a name for the meantime.
pub(super) struct Written {
    pub path: PathBuf,
    pub len: u64,
    pub index: Index,
}

/// A stretch of a published file, which belongs after so many bytes of a piece's own rows.
#[derive(Serialize, Deserialize)]
pub(super) struct Insert {
    pub after: u64,
    pub file: String,
    pub stretch: Range<u64>,
}

impl PartFile {
    pub fn new(path: PathBuf, pieces: usize) -> Self {
        Self { path, progress: Mutex::new(Progress { file: None, pieces, len: 0, written: BTreeMap::new() }) }
    }

    fn file(&self) -> Result<Arc<WriteFile>> {
        match &mut self.progress.lock().file {
            Some(file) => Ok(file.clone()),
            none => Ok(none.insert(Arc::new(WriteFile::create(&self.path)?)).clone()),
        }
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.file()?.write_at(bytes, offset)
    }

    pub fn copy_at(&self, from: &Path, stretch: Range<u64>, offset: u64) -> Result<()> {
        self.file()?.copy_at(from, stretch, offset)
    }

    /// Uses up a file of the rows that come next, with `inserts` from the files in `published`. The first becomes the
    /// part, if it needs none.
    pub fn append(&self, place: usize, rows: Written, inserts: &[Insert], published: &Path) -> Result<()> {
        if inserts.is_empty() && self.progress.lock().file.is_none() {
            disk::rename(&rows.path, &self.path)?;
            self.progress.lock().file = Some(Arc::new(WriteFile::open(&self.path)?));
            return self.end_piece(place, rows.len, rows.index);
        }
        let (mut end, mut taken) = (self.progress.lock().len, 0);
        let mut copy = |from: &Path, stretch: Range<u64>| {
            let start = end;
            end += stretch.end - stretch.start;
            self.copy_at(from, stretch, start)
        };
        for Insert { after, file, stretch } in inserts {
            copy(&rows.path, std::mem::replace(&mut taken, *after)..*after)?;
            copy(&published.join(file), stretch.clone())?;
        }
        copy(&rows.path, taken..rows.len)?;
        disk::remove(&rows.path)?;
        self.end_piece(place, end, rows.index)
    }

    /// Takes back what a failed reducer wrote. Nothing that follows it has been written yet.
    pub fn rewind(&self, offset: u64) -> Result<()> {
        self.file()?.truncate(offset)
    }

    /// Notes that a piece is written, up to `end`. The last to be closes the file.
    pub fn end_piece(&self, place: usize, end: u64, ranges: Index) -> Result<()> {
        let (file, mut progress) = (self.file()?, self.progress.lock());
        progress.len = progress.len.max(end);
        progress.written.insert(place, ranges);
        if progress.written.len() < progress.pieces {
            return Ok(());
        }
        progress.file = None;
        file.close()
    }

    pub fn finish(self) -> Written {
        let (Progress { len, written, .. }, mut index) = (self.progress.into_inner(), Index::default());
        written.values().for_each(|ranges| index.append(ranges));
        Written { path: self.path, len, index }
    }
}
