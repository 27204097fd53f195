//! The version token of a file: what its metadata says about whether to look at it again.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

const SECOND: i64 = 1_000_000_000;
/// File times come from a clock that ticks at least this often.
const LONGEST_TICK: i64 = SECOND / 100;

/// What stays the same when a file is renamed. Device numbers do not last from one boot to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub inode: u64,
    pub born: Option<i64>,
}

/// What two identities say about being one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Likeness {
    Same,
    /// They cannot tell, so it is the same file if it starts with the old bytes.
    Unsure,
    Other,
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
    pub modified: i64,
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
