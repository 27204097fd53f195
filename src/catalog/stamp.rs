//! What a file's metadata says about whether to look at it again.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

const SECOND: i64 = 1_000_000_000;
/// File times come from a clock that ticks at least this often.
const LONGEST_TICK: i64 = SECOND / 100;

/// What stays the same when a file is renamed. Device numbers do not last from one boot to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Identity {
    inode: u64,
    born: Option<i64>,
}

impl Identity {
    pub fn of(metadata: &Metadata) -> Self {
        // Some file systems report 1970 where they have no birth time.
        Self { inode: metadata.ino(), born: metadata.created().ok().map(nanoseconds).filter(|&it| it > 0) }
    }

    /// Without a birth time, a new file that got a recycled inode looks like the old one.
    pub fn is_unique(self) -> bool {
        self.born.is_some()
    }
}

/// Times are nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub identity: Identity,
    pub size: u64,
    modified: i64,
    /// The ctime, which no program can set.
    pub changed: i64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let time = |seconds: i64, nanoseconds| seconds.wrapping_mul(SECOND).wrapping_add(nanoseconds);
        Self {
            identity: Identity::of(metadata),
            size: metadata.len(),
            modified: time(metadata.mtime(), metadata.mtime_nsec()),
            changed: time(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// Whether this can be `original` after a copy or a restore that kept its times, perhaps only to the second.
    pub fn may_copy(&self, original: &Self) -> bool {
        let whole_seconds = original.modified - original.modified.rem_euclid(SECOND);
        self.size == original.size && [original.modified, whole_seconds].contains(&self.modified)
    }

    /// How long the file has been left alone.
    pub fn age(&self) -> Duration {
        Duration::from_nanos(nanoseconds(SystemTime::now()).saturating_sub(self.changed).max(0) as u64)
    }

    /// Waits until any further change must give another stamp, and returns true; or returns false where that
    /// would take seconds. Two changes within one tick of the file system's clock get the same times.
    pub fn outwait(&self) -> bool {
        if self.changed % SECOND == 0 {
            return self.age() > Duration::from_secs(2);
        }
        while (0..2 * LONGEST_TICK).contains(&self.changed.wrapping_sub(file_clock())) {
            std::thread::sleep(Duration::from_micros(500));
        }
        true
    }
}

/// A digest of files' names and stamps, in whatever order they are added.
#[derive(Default, PartialEq, Eq)]
pub(super) struct Census(u128);

impl Census {
    pub fn add(&mut self, input: usize, name: &[u8], stamp: Stamp) {
        self.0 = self.0.wrapping_add(Self::hash(input, name, stamp));
    }

    pub fn remove(&mut self, input: usize, name: &[u8], stamp: Stamp) {
        self.0 = self.0.wrapping_sub(Self::hash(input, name, stamp));
    }

    fn hash(input: usize, name: &[u8], stamp: Stamp) -> u128 {
        let Stamp { identity: Identity { inode, born }, size, modified, changed } = stamp;
        let name = XxHash3_128::oneshot_with_seed(input as u64, name);
        let [born, modified, changed] = [born.unwrap_or(0), modified, changed].map(i64::cast_unsigned);
        let words = [name as u64, (name >> 64) as u64, inode, size, born, modified, changed];
        XxHash3_128::oneshot(words.map(u64::to_le_bytes).as_flattened())
    }
}

/// A time no later than what a file changed now would be given.
fn file_clock() -> i64 {
    #[cfg(target_os = "linux")]
    {
        let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
        now.tv_sec * SECOND + now.tv_nsec
    }
    #[cfg(not(target_os = "linux"))]
    (nanoseconds(SystemTime::now()) - LONGEST_TICK)
}

fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}
