//! The directory of the next generation, and what has yet to be synced in it.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::marker::Entry;
use crate::disk::{Appender, WriteFile};
use crate::{Error, Result, disk};

const BUFFER_BYTES: usize = 256 << 10;
const SYNCED_AT_ONCE: usize = 4096;

/// Its methods take paths below the directory, and make the folders in those.
pub(super) struct Staging {
    pub dir: PathBuf,
    /// The generation that is to be replaced.
    pub current: PathBuf,
    folders: Mutex<BTreeSet<PathBuf>>,
    /// The names of the files that are new.
    written: Mutex<Vec<Box<str>>>,
}

impl Staging {
    pub fn new(dir: PathBuf, current: PathBuf) -> Self {
        Self { folders: Mutex::new([dir.clone()].into()), written: Mutex::default(), dir, current }
    }

    /// Makes way for a file.
    pub fn place(&self, name: &str) -> Result<PathBuf> {
        let (mut folders, mut folder) = (self.folders.lock(), self.dir.clone());
        for level in Path::new(name).parent().into_iter().flatten() {
            folder.push(level);
            if folders.insert(folder.clone()) {
                disk::create_dir(&folder)?;
            }
        }
        Ok(self.dir.join(name))
    }

    /// Notes a file that is written and closed.
    pub fn add(&self, name: &str) -> Result<Entry> {
        self.written.lock().push(name.into());
        Entry::of(&self.dir, name)
    }

    /// Close the file, and then [`Self::add`] it.
    pub fn create(&self, name: &str) -> Result<WriteFile> {
        WriteFile::create(&self.place(name)?)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<Entry> {
        self.write_with(name, |file| file.write_all(bytes))
    }

    /// For a file that may be too large to hold.
    pub fn write_with(
        &self,
        name: &str,
        fill: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
    ) -> Result<Entry> {
        let file = self.create(name)?;
        let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, Appender::new(&file));
        let filled = fill(&mut buffered).and_then(|()| buffered.flush());
        filled.map_err(|cause| cause.downcast().unwrap_or_else(|cause| Error::failed(cause).within(name)))?;
        file.close()?;
        self.add(name)
    }

    /// Links a file of the current generation, or copies it on a file system without hard links.
    pub fn keep(&self, entry: &Entry, name: &str) -> Result<Entry> {
        let original = self.current.join(&entry.name);
        if disk::link(&original, &self.place(name)?).is_ok() {
            return Ok(Entry { name: name.to_owned(), ..entry.clone() });
        }
        let file = self.create(name)?;
        file.copy_at(&original, 0..entry.bytes, 0)?;
        file.close()?;
        Ok(Entry { content: entry.content, ..self.add(name)? })
    }

    pub fn sync(self) -> Result<()> {
        let files = self.written.into_inner().into_iter().map(|name| self.dir.join(&*name));
        let mut paths = self.folders.into_inner().into_iter().chain(files).peekable();
        while paths.peek().is_some() {
            disk::sync_all(&Vec::from_iter(paths.by_ref().take(SYNCED_AT_ONCE)))?;
        }
        Ok(())
    }
}
