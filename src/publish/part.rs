//! A part file that several reducers write at once.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;
use parking_lot::Mutex;

use super::marker::{Entry, Part};
use crate::Result;
use crate::plan::{Output, Tally};
use crate::storage::WriteFile;
use crate::value::Counters;

pub(super) struct PartFile {
    dir: PathBuf,
    name: String,
    omit_if_empty: bool,
    progress: Mutex<Progress>,
}

struct Progress {
    /// Open only while ranges of it are written, so that no number of parts exhausts the limit on open files.
    file: Option<Arc<WriteFile>>,
    ranges_left: usize,
    len: u64,
    part: Part,
}

impl PartFile {
    pub fn new(dir: &Path, output: &Output, number: usize, start: Option<&[u8]>, ranges: usize) -> Self {
        let part = Part { start: start.map(hex::encode), ..Part::default() };
        Self {
            dir: dir.to_owned(),
            name: format!("{}{number:05}{}", output.part_prefix, if output.gzip { ".gz" } else { "" }),
            omit_if_empty: output.omit_empty_parts,
            progress: Mutex::new(Progress { file: None, ranges_left: ranges, len: 0, part }),
        }
    }

    fn file(&self, progress: &mut Progress) -> Result<Arc<WriteFile>> {
        match &mut progress.file {
            Some(file) => Ok(file.clone()),
            none => Ok(none.insert(Arc::new(WriteFile::create(&self.dir.join(&self.name))?)).clone()),
        }
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        let file = self.file(&mut self.progress.lock())?;
        file.write_at(bytes, offset)
    }

    /// Uses up a file of the rows that come next. The first becomes the part, so it is not copied.
    pub fn append_file(&self, rows: &Path) -> Result<()> {
        let (mut progress, path) = (self.progress.lock(), self.dir.join(&self.name));
        if let Some(file) = &progress.file {
            return file.append_file(rows).and_then(|()| crate::storage::remove(rows));
        }
        crate::storage::rename(rows, &path)?;
        progress.file = Some(Arc::new(WriteFile::open(&path)?));
        Ok(())
    }

    /// Takes back what a failed reducer wrote. Nothing that follows it has been written yet.
    pub fn rewind(&self, offset: u64) -> Result<()> {
        self.progress.lock().file.as_ref().map_or(Ok(()), |file| file.truncate(offset))
    }

    /// Notes that a range is written, up to `end`. The last to be completes the file.
    pub fn end_range(&self, end: u64, tally: Tally, counters: &Counters) -> Result<()> {
        let mut progress = self.progress.lock();
        progress.ranges_left -= 1;
        progress.len = progress.len.max(end);
        progress.part.tally = progress.part.tally + tally;
        progress.part.counters.add_all(counters);
        if progress.ranges_left > 0 {
            return Ok(());
        }
        if progress.len == 0 && self.omit_if_empty {
            return progress
                .file
                .take()
                .map_or(Ok(()), |_| crate::storage::remove(&self.dir.join(&self.name)));
        }
        let file = self.file(&mut progress)?;
        if progress.len == 0 && self.name.ends_with(".gz") {
            file.write_at(&gzip(&[]), 0)?;
        }
        file.sync()?;
        (progress.file, progress.part.file) = (None, Some(Entry::of(&self.dir, &self.name)?));
        Ok(())
    }

    pub fn part(&self) -> Part {
        self.progress.lock().part.clone()
    }
}

/// One gzip member. Members in a row are one gzip file, so each reducer can compress its own rows.
pub(super) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory succeeds")
}
