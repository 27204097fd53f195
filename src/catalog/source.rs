//! What the catalog holds for one input file.

use serde::{Deserialize, Serialize};

use super::stamp::Stamp;
use crate::format::Resume;
use crate::shuffle::Version;
use crate::value::Counters;

/// Stays with a source through renames and edits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct SourceId(pub u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    /// Which of the job's inputs holds it.
    pub input: usize,
    pub name: Vec<u8>,
    /// False once the file is deleted and its rows are kept.
    pub present: bool,
    /// Taken just before the file was read.
    pub stamp: Stamp,
    /// Set when the file may have changed though its stamp has not.
    pub suspect: bool,
    /// Of the first `stamp.size` bytes. Without it, a file that may have changed is read afresh.
    pub hash: Option<u128>,
    pub resume: Option<Resume>,
    /// For a file rejected whole, the memory that its decompressor was allowed.
    pub window: Option<usize>,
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

impl Source {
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

/// What the map side counted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub map_input: u64,
    pub map_output: u64,
    pub combine_input: u64,
    pub combine_output: u64,
    pub rejected: u64,
    pub counters: Counters,
}

impl Totals {
    pub fn add(&mut self, other: &Self) {
        self.map_input += other.map_input;
        self.map_output += other.map_output;
        self.combine_input += other.combine_input;
        self.combine_output += other.combine_output;
        self.rejected += other.rejected;
        self.counters.add_all(&other.counters);
    }
}
