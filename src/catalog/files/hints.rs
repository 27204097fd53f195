//! Where a survey looks.

use std::collections::BTreeSet;
use std::path::PathBuf;

/// Where changes may be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Hints {
    /// Files or folders, which may be gone.
    Paths(BTreeSet<PathBuf>),
    Everywhere,
}

/// Which files are compared with the state. The others are neither looked at nor taken for deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Those that no job has written.
    Plain,
    /// All parts of other jobs, whatever the hints.
    Parts,
    /// The files at just the hinted paths, whatever has become of their folders.
    Hinted,
}
