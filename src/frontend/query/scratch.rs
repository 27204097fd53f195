//! A query's temporary directory. All in it is a copy of the input, which may be private, and none of it is synced.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tempfile::TempDir;

use crate::Result;
use crate::disk::{self, Private};
use crate::error::At;

/// The name of its copy, and of its table.
pub(super) const STANDARD_INPUT: &str = "stdin";

pub(crate) struct Scratch {
    dir: TempDir,
    /// Held while files are made here.
    writer: Arc<Mutex<()>>,
    _private: Private,
}

impl Scratch {
    pub fn new(parent: &Path) -> Result<Self> {
        // Inputs leave out a hidden name, so a query can read the folder that holds this one.
        let dir = disk::scratch_dir(parent, ".mrstream-query-")?;
        Ok(Self { _private: Private::scratch(dir.path()), dir, writer: Arc::default() })
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// Gives a call that waits until no files are being made, and lets none be made afterwards. It is for a process
    /// that is about to remove the directory and exit.
    pub fn freezer(&self) -> impl FnOnce() + Send + use<> {
        let writer = self.writer.clone();
        move || std::mem::forget(writer.lock())
    }

    /// Standard input may be read more than once, so it must be a file.
    pub(super) fn save(&self, input: &mut impl Read) -> Result<PathBuf> {
        let path = self.path().join(STANDARD_INPUT);
        // A query may name it in two ways.
        if path.exists() {
            return Ok(path);
        }
        let file = self.writing(|| File::options().write(true).create_new(true).mode(0o600).open(&path));
        file.and_then(|mut file| io::copy(input, &mut file)).at(&path).map(|_| path)
    }

    /// Removes the folders that a run has made.
    pub(super) fn clear(&self) -> Result<()> {
        let remove = |path: PathBuf| if path.is_dir() { fs::remove_dir_all(path) } else { Ok(()) };
        self.writing(|| fs::read_dir(self.path())?.try_for_each(|entry| remove(entry?.path())))
            .at(self.path())
    }

    /// Runs work that makes files here. It must be short, or heed the kill switch.
    pub fn writing<T>(&self, work: impl FnOnce() -> T) -> T {
        let writer = self.writer.lock();
        let done = work();
        MutexGuard::unlock_fair(writer);
        done
    }
}

/// Once frozen, the directory is the freezer's to remove.
impl Drop for Scratch {
    fn drop(&mut self) {
        drop(self.writer.lock());
    }
}
