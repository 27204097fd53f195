//! Keeps a second process out of a directory.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::private::is_shared;
use crate::error::At;
use crate::{Error, Result};

/// Held until dropped or until the process dies. Dropping removes the lock file, and the directory if empty.
pub(crate) struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    pub const FILE: &str = "lock";

    /// Locks `dir`, making it if need be. `what` names it in the refusal.
    pub fn take(dir: &Path, what: &str) -> Result<Self> {
        let (path, mode) = (dir.join(Self::FILE), if is_shared(dir) { 0o660 } else { 0o600 });
        loop {
            super::create_dirs(dir)?;
            let file = match File::options().create(true).append(true).mode(mode).open(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => continue,
                opened => opened.at(&path)?,
            };
            if let Err(refusal) = file.try_lock() {
                let TryLockError::WouldBlock = refusal else { return Err(refusal).at(&path) };
                return Err(Error::usage(format!(
                    "{what} is locked: another mrstream process is already using it; stop that process, or have \
                     it catch up with `mrstream sync`"
                )));
            }
            // The last holder may have removed the file between our opening and locking it.
            let held = file.metadata().at(&path)?.ino();
            if fs::metadata(&path).is_ok_and(|named| named.ino() == held) {
                return Ok(Self { path, _file: file });
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        let _ = self.path.parent().map(fs::remove_dir);
    }
}
