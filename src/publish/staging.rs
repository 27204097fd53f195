//! The directory of the next generation, and what has yet to be synced in it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::marker::Entry;
use crate::storage::WriteFile;
use crate::{Result, storage};

/// Its methods take paths below the directory, and make the folders in those.
pub(super) struct Staging {
    pub dir: PathBuf,
    /// The generation that is to be replaced.
    pub current: PathBuf,
    unsynced: Mutex<BTreeSet<PathBuf>>,
}

impl Staging {
    pub fn new(dir: PathBuf, current: PathBuf) -> Self {
        Self { unsynced: Mutex::new([dir.clone()].into()), dir, current }
    }

    /// Makes way for a file.
    pub fn place(&self, name: &str) -> Result<PathBuf> {
        let (mut unsynced, mut folder) = (self.unsynced.lock(), self.dir.clone());
        for level in Path::new(name).parent().into_iter().flatten() {
            folder.push(level);
            if unsynced.insert(folder.clone()) {
                storage::create_dir(&folder)?;
            }
        }
        Ok(self.dir.join(name))
    }

    /// Notes a file that is written and closed.
    pub fn add(&self, name: &str) -> Result<Entry> {
        self.unsynced.lock().insert(self.dir.join(name));
        Entry::of(&self.dir, name)
    }

    /// Close the file, and then [`Self::add`] it.
    pub fn create(&self, name: &str) -> Result<WriteFile> {
        WriteFile::create(&self.place(name)?)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<Entry> {
        let file = self.create(name)?;
        file.write_at(bytes, 0)?;
        file.close()?;
        self.add(name)
    }

    /// Links a file of the current generation, or copies it on a file system without hard links.
    pub fn keep(&self, entry: &Entry, name: &str) -> Result<Entry> {
        let original = self.current.join(&entry.name);
        if storage::link(&original, &self.place(name)?).is_ok() {
            return Ok(Entry { name: name.to_owned(), ..entry.clone() });
        }
        let file = self.create(name)?;
        file.copy_at(&original, 0..entry.bytes, 0)?;
        file.close()?;
        Ok(Entry { content: entry.content.clone(), ..self.add(name)? })
    }

    pub fn sync(self) -> Result<()> {
        storage::sync_all(&Vec::from_iter(self.unsynced.into_inner()))
    }
}
