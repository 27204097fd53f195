//! A file being written, by any number of threads.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::write_behind::WriteBehind;
use super::{Step, step};
use crate::Result;
use crate::error::At;

#[derive(Debug)]
pub(crate) struct WriteFile {
    file: File,
    path: PathBuf,
    behind: WriteBehind,
}

impl WriteFile {
    /// Fails if the file exists.
    pub fn create(path: &Path) -> Result<Self> {
        let file = step(Step::Create, path, || File::create_new(path)).at(path)?;
        Ok(Self { file, path: path.to_owned(), behind: WriteBehind::default() })
    }

    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options().read(true).write(true).open(path).at(path)?;
        Ok(Self { file, path: path.to_owned(), behind: WriteBehind::default() })
    }

    /// Goes by the name that the file is about to be given.
    pub fn destined_for(self, path: &Path) -> Self {
        Self { path: path.to_owned(), ..self }
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        step(Step::Write, &self.path, || self.file.write_all_at(bytes, offset)).at(&self.path)?;
        self.behind.after_write(&self.file, offset, bytes.len() as u64).at(&self.path)
    }

    /// Adds all of another file at the end. The kernel or the file server does the copying, where it can.
    pub fn append_file(&self, other: &Path) -> Result<()> {
        let (mut from, mut to) = (File::open(other).at(other)?, &self.file);
        let copy = || to.seek(SeekFrom::End(0)).and_then(|_| io::copy(&mut from, &mut to));
        step(Step::Write, &self.path, copy).map(drop).at(&self.path)
    }

    pub fn truncate(&self, len: u64) -> Result<()> {
        step(Step::Write, &self.path, || self.file.set_len(len)).at(&self.path)
    }

    pub fn sync(&self) -> Result<()> {
        self.behind.wait().and_then(|()| super::sync(&self.file, &self.path)).at(&self.path)
    }
}

impl redb::StorageBackend for WriteFile {
    fn len(&self) -> Result<u64, redb::BackendError> {
        Ok(self.file.metadata()?.len())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), redb::BackendError> {
        Ok(self.file.read_exact_at(out, offset)?)
    }

    fn set_len(&self, len: u64) -> Result<(), redb::BackendError> {
        Ok(step(Step::Write, &self.path, || self.file.set_len(len))?)
    }

    fn sync_data(&self) -> Result<(), redb::BackendError> {
        Ok(super::sync(&self.file, &self.path)?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), redb::BackendError> {
        Ok(step(Step::Write, &self.path, || self.file.write_all_at(data, offset))?)
    }
}
