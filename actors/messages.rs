//! What actors send each other. A message with data holds credit in its receiver's mailbox until it is dropped.

use std::ops::Range;
use std::sync::{Arc, mpsc};

use futures::channel::mpsc::UnboundedSender;
use tokio::sync::OwnedSemaphorePermit;

use super::runtime::Permit;
use super::status::Outcome;
use crate::catalog::{Compacted, Compaction};
use crate::format;
use crate::plan::{Job, MapTask};
use crate::shuffle::{KeyRange, Origins, Owner, Sizes, Slice, Version};

/// To the supervisor: something may be due sooner than it knows.
pub(super) struct Wake;

/// To the supervisor: asks for a round that looks everywhere and waits for no last line. Each group replies.
pub(super) struct Sync(pub UnboundedSender<Outcome>);

/// To a reader: the places of some files among the pipeline's.
pub(super) struct Read(pub Range<usize>);

/// What one mapper of a program serves: some or all of the rows whose records belong to one version.
pub(crate) struct Split {
    pub version: Version,
    pub origin: Origin,
}

/// The same rows as a split of each consumer. Chunks are of the same splits if they share this `Arc`.
pub(super) type Splits = Arc<[Split]>;

pub(crate) enum Origin {
    /// An input's rows. The task's number is its place in the pending commit.
    Input {
        task: MapTask,
        /// How many rejects the version had before.
        rejects: usize,
        /// The version that the file's rejection would go to.
        spare: Version,
        /// How many bytes of its file are to be read.
        bytes: u64,
    },
    /// The rows of the stage with this number.
    Stage(usize),
    /// The rows of this other job, as it is planned, by way of the input with this number.
    Job(Arc<Job>, usize),
}

impl Origin {
    pub fn of_records(&self) -> Origins {
        match self {
            Self::Input { task: MapTask { input, .. }, .. } | Self::Job(_, input) => Origins::input(*input),
            Self::Stage(stage) => Origins::stage(*stage),
        }
    }
}

/// To a mapper, from a reader or from a stage's reducer. An empty file has no rows, and may still need a mapper.
pub(super) struct MapChunk {
    pub splits: Splits,
    pub rows: Option<format::Chunk>,
    pub _permit: Permit,
}

/// Mapper to combiner: records in no order, then padding.
pub(super) struct Batch {
    pub splits: Splits,
    pub consumer: usize,
    pub bytes: Vec<u8>,
    pub records: u64,
    pub _permit: Permit,
}

/// Combiner to router, and router to reducer: the next frames of what a lane has sorted.
pub(super) struct SortedSlice {
    pub lane: usize,
    pub consumer: usize,
    pub slice: Slice,
    /// About how much of the sort came before it, from 0 to 1, if that may be divided among several runs.
    pub progress: Option<f64>,
    pub permit: Permit,
}

/// Follows the last slice of a sort, and says whose records it held.
#[derive(Clone)]
pub(super) struct Seal {
    pub lane: usize,
    pub consumer: usize,
    pub owners: Arc<[Owner]>,
    pub origins: Origins,
}

/// Follows a long row to every reducer. The next such row is read when every copy has been dropped.
#[derive(Clone)]
pub(super) struct Flush {
    pub _turn: Arc<OwnedSemaphorePermit>,
}

/// There is no more work for a reader, so what its lanes hold can be sorted while the others read on.
pub(super) struct Idle;

/// Follows each lane's data to every reducer. The pipeline's work is done when every copy has been dropped.
#[derive(Clone)]
pub(super) struct End {
    /// A reducer says here that it has stored all that came before.
    pub stored: mpsc::Sender<()>,
}

/// To a reducer: asks for the rows of the key range with this number to be counted, or written.
pub(super) struct CountRange(pub usize);
pub(super) struct Write(pub usize);

/// To a reducer: asks for the rows of a part's key range to be sent to mappers.
pub(super) struct Give(pub (usize, KeyRange));

/// To a compactor.
pub(super) struct Compact {
    pub compaction: Compaction,
    pub sizes: Sizes,
    pub done: mpsc::Sender<Compacted>,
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

replies!(MapChunk => (), Batch => (), SortedSlice => (), Seal => (), Flush => (), Idle => (), End => ());
replies!(Wake => (), Sync => (), Read => (), CountRange => (), Write => (), Give => (), Compact => ());
