//! Which versions a state holds, and which of those count.

use super::id_set::IdSet;
use crate::shuffle::Version;

#[derive(Clone, Debug, Default)]
pub(super) struct Versions {
    held: IdSet,
    /// Held, but not counting yet.
    waiting: IdSet,
}

impl Versions {
    pub fn holds(&self, version: Version) -> bool {
        self.held.contains(version.0)
    }

    pub fn counts(&self, version: Version) -> bool {
        self.holds(version) && !self.waiting.contains(version.0)
    }

    pub fn hold(&mut self, version: Version, counts: bool) {
        self.held.insert(version.0);
        self.waiting.set(version.0, !counts);
    }

    pub fn release(&mut self, version: Version) {
        self.held.remove(version.0);
        self.waiting.remove(version.0);
    }
}
