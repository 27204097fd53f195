//! A digest of the versions that an input holds of the files that it shares with another. The two agree if their
//! digests are equal.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use twox_hash::XxHash3_128;

use super::state::FileState;
use crate::source::{FileSet, Stamp};

/// It follows each commit.
pub(super) struct RunningOverlap {
    input: usize,
    own: FileSet,
    /// The path of the one file that `own` is, if it is no folder.
    file: Option<PathBuf>,
    other: FileSet,
    pub sum: u128,
}

impl RunningOverlap {
    pub fn new(input: usize, own: &FileSet, other: &FileSet) -> Self {
        let file = own.one_file().map(Path::to_owned);
        Self { input, own: own.clone(), file, other: other.clone(), sum: 0 }
    }

    pub fn is_of_same_files(&self, other: &Self) -> bool {
        (self.input, &self.file, &self.own, &self.other)
            == (other.input, &other.file, &other.own, &other.other)
    }

    pub fn add(&mut self, state: &FileState, times: i64) {
        if state.input != self.input {
            return;
        }
        let path = self.file.clone().unwrap_or_else(|| self.own.path_in_folder(&state.name));
        if is_shared(&path, &self.own, &self.other) {
            let words = version_of(state).map(u64::to_le_bytes);
            let bytes =
                [words.as_flattened(), &[state.is_settled().into()], path.as_os_str().as_bytes()].concat();
            let amount = XxHash3_128::oneshot(&bytes).wrapping_mul(i128::from(times).cast_unsigned());
            self.sum = self.sum.wrapping_add(amount);
        }
    }
}

/// Whether `other` takes a file of `own` too. Other jobs' parts do not change during a round.
pub(super) fn is_shared(path: &Path, own: &FileSet, other: &FileSet) -> bool {
    other.name_of(path).is_some() && !own.is_part(path) && !other.is_part(path)
}

pub(super) fn version_of(state: &FileState) -> [u64; 3] {
    let Stamp { identity, size, modified, .. } = state.stamp;
    [identity.inode, size, modified.cast_unsigned()]
}
