//! Has inputs that share files see the same version of each, and tells whether they did.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use twox_hash::XxHash3_128;

use super::hints::Hints;
use super::state::FileState;
use crate::source::{FileSet, Stamp};
use crate::stores::Url;

/// A file beyond so many is seen by each scan for itself. The files that keep changing are few.
const MOST_PINS: usize = 4096;

/// One look at the files, which several scans share: a file that is changing keeps the stamp that the first of
/// them saw.
#[derive(Clone, Default)]
pub(crate) struct Moment {
    pins: Arc<Mutex<Pins>>,
}

#[derive(Default)]
struct Pins {
    /// `None` for a file that changed before the last moment, and is yet to be seen in this one.
    stamps: HashMap<PathBuf, Option<Stamp>, foldhash::fast::RandomState>,
    /// Those that some scan has found changed in this moment.
    changed: Vec<PathBuf>,
    has_advanced: bool,
}

impl Moment {
    /// Moves on after inputs have disagreed, and says where they should look. A file that was changing is now
    /// pinned by the first scan that sees it, also if that scan finds nothing new.
    pub fn advance(&self) -> Hints {
        let mut pins = self.pins.lock();
        let changed = std::mem::take(&mut pins.changed);
        pins.stamps = changed.iter().map(|path| (path.clone(), None)).collect();
        let is_first = !std::mem::replace(&mut pins.has_advanced, true);
        match changed.len() {
            1..MOST_PINS if is_first => Hints::Paths(changed.into_iter().collect()),
            _ => Hints::Everywhere,
        }
    }

    /// Has the next scan see these files as they are then. Their earlier versions could not be read after all.
    pub fn release<'a>(&self, paths: impl Iterator<Item = &'a Path>) {
        let stamps = &mut self.pins.lock().stamps;
        paths.for_each(|path| stamps.get_mut(path).into_iter().for_each(|pin| *pin = None));
    }

    /// The stamp that a file has in this moment, given the one that it has now.
    pub(super) fn stamp(&self, path: &Path, now: Stamp) -> Stamp {
        match self.pins.lock().stamps.get_mut(path).map(|pin| *pin.get_or_insert(now)) {
            // Only of a file that has grown can the earlier version still be read. In a store that is one which is
            // open for writing, and so keeps its time.
            Some(pinned) if pinned.size < now.size => match Url::of(path) {
                None if pinned.identity == now.identity => pinned,
                Some(_) if pinned.modified == now.modified => pinned,
                _ => now,
            },
            _ => now,
        }
    }

    /// Notes that a scan has found a file changed.
    pub(super) fn pin(&self, path: &Path, stamp: Stamp) {
        let mut pins = self.pins.lock();
        if pins.changed.len() < MOST_PINS {
            pins.changed.push(path.to_owned());
            pins.stamps.entry(path.to_owned()).or_insert(Some(stamp));
        }
    }
}

/// A digest of the versions that an input holds of the files that it shares with another. The two agree if their
/// digests are equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::catalog) struct Overlap {
    versions: u128,
    /// Of those whose last row does not count yet.
    unsettled: u128,
}

/// An overlap that follows each commit.
pub(super) struct RunningOverlap {
    input: usize,
    own: FileSet,
    /// The path of the one file that `own` is, if it is no folder.
    file: Option<PathBuf>,
    other: FileSet,
    pub sum: Overlap,
}

impl RunningOverlap {
    pub fn new(input: usize, own: &FileSet, other: &FileSet) -> Self {
        let file = own.one_file().map(Path::to_owned);
        Self { input, own: own.clone(), file, other: other.clone(), sum: Overlap::default() }
    }

    pub fn is_of_same_files(&self, other: &Self) -> bool {
        self.input == other.input
            && self.file == other.file
            && self.own == other.own
            && self.other == other.other
    }

    pub fn add(&mut self, state: &FileState, times: i64) {
        if state.input != self.input {
            return;
        }
        let path = self.file.clone().unwrap_or_else(|| self.own.path_in_folder(&state.name));
        if self.other.name_of(&path).is_none() || self.own.is_part(&path) || self.other.is_part(&path) {
            return;
        }
        let Stamp { identity, size, modified, .. } = state.stamp;
        let words = [identity.inode, size, modified.cast_unsigned()].map(u64::to_le_bytes);
        let hash = XxHash3_128::oneshot(&[words.as_flattened(), path.as_os_str().as_bytes()].concat());
        let amount = hash.wrapping_mul(i128::from(times).cast_unsigned());
        self.sum.versions = self.sum.versions.wrapping_add(amount);
        self.sum.unsettled = self.sum.unsettled.wrapping_add(if state.is_settled() { 0 } else { amount });
    }
}
