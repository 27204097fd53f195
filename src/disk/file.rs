//! A file being written, by any number of threads.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::private::file_mode;
use super::write_behind::WriteBehind;
use super::{DiskChange, step};
use crate::Result;
use crate::cancel::KillSwitch;
use crate::error::At;

const COPIED_AT_ONCE: u64 = 4 << 20;
const BUFFER_BYTES: usize = 128 << 10;

#[derive(Debug)]
pub(crate) struct WriteFile {
    file: File,
    path: PathBuf,
    behind: WriteBehind,
}

impl WriteFile {
    /// Fails if the file exists.
    pub fn create(path: &Path) -> Result<Self> {
        let create =
            || File::options().read(true).write(true).create_new(true).mode(file_mode(path)).open(path);
        let file = step(DiskChange::Create, path, create).at(path)?;
        Ok(Self { file, path: path.to_owned(), behind: WriteBehind::of(path) })
    }

    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options().read(true).write(true).open(path).at(path)?;
        Ok(Self { file, path: path.to_owned(), behind: WriteBehind::of(path) })
    }

    /// Goes by the name that the file is about to be given.
    pub fn destined_for(self, path: &Path) -> Self {
        Self { path: path.to_owned(), ..self }
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        step(DiskChange::Write, &self.path, || self.file.write_all_at(bytes, offset)).at(&self.path)?;
        self.behind.after_write(&self.file, offset, bytes.len() as u64).at(&self.path)
    }

    /// Writes a stretch of another file. The kernel or the file server does the copying, where it can.
    pub fn copy_at(&self, other: &Path, stretch: Range<u64>, offset: u64) -> Result<()> {
        let (from, mut start) = (File::open(other).at(other)?, stretch.start);
        while start < stretch.end {
            KillSwitch::check_current()?;
            let (at, len) = (offset + (start - stretch.start), (stretch.end - start).min(COPIED_AT_ONCE));
            let copy = || copy_some(&from, start, &self.file, at, len as usize);
            let copied = step(DiskChange::Write, &self.path, copy).at(&self.path)? as u64;
            if copied == 0 {
                return Err(io::ErrorKind::UnexpectedEof).at(other);
            }
            self.behind.after_write(&self.file, at, copied).at(&self.path)?;
            start += copied;
        }
        Ok(())
    }

    pub fn truncate(&self, len: u64) -> Result<()> {
        step(DiskChange::Write, &self.path, || self.file.set_len(len)).at(&self.path)
    }

    /// Ends the writing of a file that [`super::sync_all`] will make durable.
    pub fn close(&self) -> Result<()> {
        self.behind.close(&self.file).at(&self.path)
    }

    pub fn sync(&self) -> Result<()> {
        self.behind.wait().and_then(|()| super::sync(&self.file, &self.path)).at(&self.path)
    }
}

/// Copies up to `len` bytes without moving either file's position, and tells how many.
fn copy_some(from: &File, start: u64, to: &File, at: u64, len: usize) -> io::Result<usize> {
    // File systems refuse this with many different errors. A real failure is met again below.
    #[cfg(target_os = "linux")]
    if let Ok(copied @ 1..) =
        rustix::fs::copy_file_range(from, Some(&mut { start }), to, Some(&mut { at }), len)
    {
        return Ok(copied);
    }
    let mut buffer = vec![0; len.min(BUFFER_BYTES)];
    let read = from.read_at(&mut buffer, start)?;
    to.write_all_at(&buffer[..read], at).map(|()| read)
}

/// Writes a file from its start on.
pub(crate) struct Appender<'a> {
    file: &'a WriteFile,
    len: u64,
}

impl<'a> Appender<'a> {
    pub fn new(file: &'a WriteFile) -> Self {
        Self { file, len: 0 }
    }
}

impl io::Write for Appender<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_at(bytes, self.len).map_err(io::Error::other)?;
        self.len += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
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
        Ok(step(DiskChange::Write, &self.path, || self.file.set_len(len))?)
    }

    fn sync_data(&self) -> Result<(), redb::BackendError> {
        Ok(super::sync(&self.file, &self.path)?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), redb::BackendError> {
        Ok(step(DiskChange::Write, &self.path, || self.file.write_all_at(data, offset))?)
    }
}
