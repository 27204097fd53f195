//! What every store can do with whole files.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytes::Bytes;

use super::names::UNFINISHED;
use super::transfer::{BLOCK_BYTES, in_blocks};
use crate::Result;
use crate::disk::WriteFile;

/// Each call blocks, retries passing faults, and gives up when the thread's work is abandoned. A file appears
/// whole or not at all, and the folders on its way are made.
pub(crate) trait Store: Send + Sync {
    /// A small file, if there is one.
    fn get(&self, url: &Path) -> Result<Option<(Bytes, ObjectVersion)>>;

    fn put(&self, url: &Path, bytes: Bytes) -> Result<()>;

    /// Writes only in the place of the `expected` version, or of nothing. Returns whether the file has these bytes
    /// now. HDFS can only look first whether it has a version, and then replace it.
    fn put_if(&self, url: &Path, bytes: Bytes, expected: Option<&ObjectVersion>) -> Result<bool>;

    /// Sends a local file of any size.
    fn upload(&self, file: &Path, url: &Path) -> Result<()>;

    /// Fetches one version of a file of any size. The local file is not synced.
    fn download(&self, url: &Path, file: &Path) -> Result<()> {
        let ((len, fetch), file) = (self.open(url)?, WriteFile::create(file)?);
        in_blocks(len, BLOCK_BYTES, |_, block| file.write_at(&fetch(block.clone())?, block.start))?;
        file.close()
    }

    /// The length of a file, and a way to read ranges of that version.
    fn open(&self, url: &Path) -> Result<(u64, RangeReader)>;

    /// An address from which a program without a client can fetch the file over HTTP for a day, if the store has
    /// such. It is as secret as a key.
    fn link(&self, _url: &Path) -> Result<Option<String>> {
        Ok(None)
    }

    /// Copies a file of this size within the store. Returns false where the store cannot.
    fn copy(&self, from: &Path, to: &Path, bytes: u64) -> Result<bool>;

    /// Replaces a file at `to`. On HDFS it is one step, and moves folders too.
    fn rename(&self, from: &Path, to: &Path) -> Result<()>;

    /// All files below a folder, which need not exist.
    fn list(&self, folder: &Path) -> Result<Vec<Listed>>;

    /// The files right in a folder, and the names of the folders.
    fn children(&self, folder: &Path) -> Result<(Vec<Listed>, Vec<String>)>;

    /// Those that are not there are passed over. Removing what an unfinished upload has left ends that upload.
    fn remove(&self, files: &[PathBuf]) -> Result<()>;

    /// With all that is in it, unfinished uploads too.
    fn remove_folder(&self, folder: &Path) -> Result<()>;

    /// Removes a folder if it is empty.
    fn prune(&self, _folder: &Path) -> Result<()> {
        Ok(())
    }
}

pub(crate) type RangeReader = Box<dyn Fn(Range<u64>) -> Result<Bytes> + Send + Sync>;

/// Tells one content of a file from another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ObjectVersion(pub(super) String);

#[derive(Clone, Debug)]
pub(crate) struct Listed {
    /// Its path below the folder.
    pub name: String,
    pub bytes: u64,
    pub modified: SystemTime,
    pub version: ObjectVersion,
}

impl Listed {
    /// Whether an upload has left it.
    pub fn is_unfinished(&self) -> bool {
        self.name.ends_with(UNFINISHED)
    }
}
