//! What the catalog holds for one input file.

use serde::{Deserialize, Serialize};

use crate::catalog::totals::Totals;
use crate::format::Resume;
use crate::shuffle::Version;
use crate::source::{Checksums, Decoded, Stamp};

/// Stays with a file through renames and edits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct FileId(pub u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileState {
    /// Which of the job's inputs holds it.
    pub input: usize,
    pub name: Vec<u8>,
    /// False once the file is deleted and its rows are kept.
    pub present: bool,
    /// Taken just before the file was read.
    pub stamp: Stamp,
    /// Set when the file may have changed though its stamp has not.
    pub suspect: bool,
    /// Of the first `stamp.size` bytes.
    pub checksums: Checksums,
    /// What those bytes hold, if they are compressed. It is valid only as long as there are `checksums`.
    pub decoded: Option<Decoded>,
    pub resume: Option<Resume>,
    /// Set when reading it now may give other records: an earlier release has read it, or its rows were looked up in
    /// a table that has changed. It is `suspect` too.
    pub is_outdated: bool,
    /// Set when a record holds a message that names the file, and that a rename would make wrong.
    pub is_cited: bool,
    /// The terminated rows. An append adds to them under the same version.
    pub body: Portion,
    pub tail: Option<Box<Tail>>,
}

/// A last row without an ending. An append may make it another row, so it has a version of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tail {
    pub portion: Portion,
    /// Whether the file has been quiet for long enough that the row counts.
    pub settled: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Portion {
    pub version: Version,
    pub totals: Totals,
}

impl Portion {
    pub fn new(version: Version) -> Self {
        Self { version, totals: Totals::default() }
    }
}

impl FileState {
    pub fn has_rejects(&self) -> bool {
        self.counted().any(|portion| portion.totals.rejected > 0)
    }

    /// Gives up every row, for a `version` that holds only the reject.
    pub fn reject(&mut self, version: Version) {
        (self.body, self.tail, self.resume, self.checksums) =
            (Portion::new(version), None, None, Checksums::default());
    }

    /// Each portion, and whether it counts.
    pub fn portions(&self) -> impl Iterator<Item = (&Portion, bool)> {
        [(&self.body, true)].into_iter().chain(self.tail.iter().map(|tail| (&tail.portion, tail.settled)))
    }

    pub fn counted(&self) -> impl Iterator<Item = &Portion> {
        self.portions().filter_map(|(portion, counts)| counts.then_some(portion))
    }

    pub fn is_settled(&self) -> bool {
        self.tail.as_ref().is_none_or(|tail| tail.settled)
    }

    pub fn settled(mut self) -> Self {
        self.tail.iter_mut().for_each(|tail| tail.settled = true);
        self
    }
}
