//! The files' side of a state: what it holds of each input file, and how that follows the input.
//!
//! There may be millions of files, so they stay in the catalog's tables, and whatever has an item for each of
//! them is a queue on disk or a set of their numbers.

mod agreement;
mod copies;
mod counters;
mod digest;
mod emptied;
mod hints;
mod index;
mod listings;
mod lost_mounts;
mod matching;
mod misses;
mod overlap;
mod queue;
mod reader;
mod registry;
mod rejects;
mod splits;
mod state;
mod sums;
mod survey;
mod task;

pub(crate) use agreement::Disagreement;
pub(super) use agreement::HeldInput;
pub(crate) use hints::{Hints, Reach};
pub(super) use index::FILES;
pub(crate) use listings::Listings;
pub(crate) use misses::Misses;
pub(crate) use reader::{FileReader, Opened, ReadOutcome};
pub(super) use registry::{Edits, FileRegistry};
pub(super) use rejects::{RejectingFile, Rejects, spool_reject};
pub(crate) use splits::SplitPlan;
pub(super) use state::{FileId, FileState, Portion, Tail};
pub(super) use sums::InputSums;
pub(super) use survey::Survey;
pub(crate) use task::{Backlog, ReadTask};
