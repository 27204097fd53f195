//! A temporary directory that goes at the end, also when a signal brings that about.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::TempDir;

use crate::daemon::Signals;
use crate::error::At;
use crate::storage::{self, Private};
use crate::{Error, Result};

pub(super) struct Scratch {
    path: PathBuf,
    _private: Private,
    dir: Arc<Mutex<Option<TempDir>>>,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let cannot = |cause| Error::failed(format!("cannot wait for signals: {cause}"));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().map_err(cannot)?;
        let mut signals = runtime.block_on(async { Signals::listen() })?;
        // Inputs leave out a hidden name, so a query can read the folder that holds this one.
        let dir = storage::scratch_dir(&std::env::temp_dir(), ".mrstream-query-")?;
        let (path, _private) = (dir.path().to_owned(), Private::scratch(dir.path()));
        let this = Self { path, _private, dir: Arc::new(Mutex::new(Some(dir))) };
        let dir = this.dir.clone();
        // The main thread may be waiting for standard input or for a pager, which no signal ends.
        let remove_and_exit = move || {
            runtime.block_on(signals.stop());
            let mut dir = dir.lock();
            drop(dir.take());
            tracing::error!("{}", Error::cancelled());
            std::process::exit(1)
        };
        std::thread::Builder::new().name("signals".into()).spawn(remove_and_exit).map_err(cannot)?;
        Ok(this)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes the folders that a run has made.
    pub fn clear(&self) -> Result<()> {
        self.writing(|| {
            fs::read_dir(&self.path)?.try_for_each(|entry| match entry?.path() {
                path if path.is_dir() => fs::remove_dir_all(path),
                _ => Ok(()),
            })
        })
        .at(&self.path)
    }

    /// Runs work that makes files here. It must be short, or stop at a signal by itself.
    pub fn writing<T>(&self, work: impl FnOnce() -> T) -> T {
        let _stays = self.dir.lock();
        work()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        drop(self.dir.lock().take());
    }
}
