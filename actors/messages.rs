//! What flows through a pipeline. Each message holds credit in its receiver's mailbox until it is dropped.

use std::sync::{Arc, mpsc};

use tokio::sync::OwnedSemaphorePermit;

use super::credit::Permit;
use crate::format;
use crate::shuffle::{Owner, Slice, Version};

/// What one call of [`crate::plan::Program::mapper`] serves: some or all of one version of a source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Split {
    /// The place among the pipeline's tasks.
    pub task: usize,
    pub version: Version,
    pub number: u64,
}

/// Reader to mapper. An empty file has no rows, and may still need a mapper.
pub(super) struct Chunk {
    pub split: Split,
    pub rows: Option<format::Chunk>,
    pub _permit: Permit,
}

/// Mapper to combiner: records in no order, then padding.
pub(super) struct Batch {
    pub version: Version,
    pub bytes: Vec<u8>,
    pub records: u64,
    pub _permit: Permit,
}

/// Combiner to router, and router to reducer: the next frames of what a lane has sorted.
pub(super) struct Sorted {
    pub lane: usize,
    pub slice: Slice,
    /// Whether these records may be divided among several runs.
    pub divisible: bool,
    pub permit: Permit,
}

/// Follows the last slice of a sort, and says whose records it held.
#[derive(Clone)]
pub(super) struct Seal {
    pub lane: usize,
    pub owners: Arc<[Owner]>,
}

/// Follows a long row to every reducer. The next such row is read when every copy has been dropped.
#[derive(Clone)]
pub(super) struct Flush {
    pub _turn: Arc<OwnedSemaphorePermit>,
}

/// A lane's reader has no more files, so what the lane holds can be sorted while the others read on.
pub(super) struct Lull;

/// Follows each lane's data to every reducer. The pipeline's work is done when every copy has been dropped.
#[derive(Clone)]
pub(super) struct End {
    /// A reducer says here that it has stored all that came before.
    pub stored: mpsc::Sender<()>,
}

/// Declares what the handlers of some messages return.
macro_rules! replies {
    ($($message:ty => $reply:ty),* $(,)?) => {
        $(impl actix::Message for $message {
            type Result = $reply;
        })*
    };
}
pub(super) use replies;

replies!(Chunk => (), Batch => (), Sorted => (), Seal => (), Flush => (), Lull => (), End => ());
