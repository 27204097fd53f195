//! Shares the process's memory among jobs, and derives every buffer's size from a share.
//!
//! One job at a time does heavy work, on all cores, with most of the memory. Small updates and compaction have
//! shares of their own, so they never queue behind it.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::allocator::limit_hoarding;
use super::crew::block_on;
use crate::format::ChunkLimits;
use crate::plan::{Feed, Settings};
use crate::publish::MergeSizes;
use crate::shuffle;
use crate::shuffle::{Sizes, View};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Load {
    Heavy,
    Light,
    Background,
}

/// For each load, how many shares there are and how many sixteenths of the memory each has.
const SHARES: [(usize, usize); 3] = [(1, 11), (3, 1), (1, 2)];

pub(super) struct Budget {
    pub memory: usize,
    pub threads: usize,
    free: [Arc<Semaphore>; 3],
}

/// Memory that is taken until this is dropped.
pub(super) struct Share {
    pub bytes: usize,
    _permit: OwnedSemaphorePermit,
}

/// How a pipeline spends its share.
#[derive(Clone, Copy)]
pub(super) struct IngestSizes {
    pub lanes: usize,
    pub chunk: ChunkLimits,
    /// Rows longer than this go through the pipeline one at a time.
    pub long_row: usize,
    pub batch: usize,
    /// The mailboxes of a mapper, of a combiner, and of a reducer.
    pub chunks: usize,
    pub batches: usize,
    pub slices: usize,
    pub sorter: usize,
    pub sorted: Sizes,
    /// For a reducer to merge its runs, once it has more than that can merge.
    pub merge: usize,
}

/// One more than there are cores, since at any time one is likely to wait for its turn or for the disk.
pub(super) fn reducers(threads: usize) -> usize {
    threads + 1
}

/// How sorted data is cut up by an actor with `memory`. The smaller the frames, the more runs one merge takes.
pub(super) fn sorted_sizes(memory: usize) -> Sizes {
    let frame = (memory / 8192).clamp(128, 16 * KIB);
    Sizes { frame, slice: (memory / 32).clamp(256, MIB), read: 2 * frame }
}

impl Budget {
    pub fn new(settings: &Settings) -> Self {
        limit_hoarding(settings.memory);
        let free = SHARES.map(|(count, _)| Arc::new(Semaphore::new(count)));
        Self { memory: settings.memory, threads: settings.threads, free }
    }

    pub fn size(&self, load: Load) -> usize {
        self.memory / 16 * SHARES[load as usize].1
    }

    pub fn reserved(&self) -> usize {
        let taken = |((count, sixteenths), free): (_, &Arc<Semaphore>)| {
            (count - free.available_permits()) * sixteenths * (self.memory / 16)
        };
        SHARES.into_iter().zip(&self.free).map(taken).sum()
    }

    /// Waits in line for a share.
    pub fn take(&self, load: Load) -> Share {
        let permit = block_on(self.free[load as usize].clone().acquire_owned()).expect("it stays open");
        Share { bytes: self.size(load), _permit: permit }
    }

    /// What a decompressor may take. It decides which files are rejected, so it is the same in every share.
    pub fn window(&self) -> usize {
        (self.memory / 4).max(8 * MIB)
    }

    /// A share for reading `files` files with `bytes` in all.
    pub fn for_ingest(&self, files: usize, bytes: u64, feed: Feed) -> (Share, IngestSizes) {
        let is_light = bytes <= self.size(Load::Light) as u64 / 4;
        let share = self.take(if is_light { Load::Light } else { Load::Heavy });
        let chunk = (share.bytes / self.threads / 64).clamp(64, 256 * KIB);
        let lanes = match feed {
            Feed::Spread => (bytes + (files * 4 * KIB) as u64).div_ceil(2 * chunk as u64),
            Feed::Splits(split) => bytes / split + files as u64,
        };
        let lanes = lanes.clamp(1, self.threads as u64) as usize;
        let each = share.bytes / lanes;
        let sorted = sorted_sizes(each);
        let chunks = match feed {
            Feed::Spread => 0,
            // A reader can turn to another mapper only when one has room for the whole split.
            Feed::Splits(split) => split.min(each as u64 / 8) as usize,
        };
        let sizes = IngestSizes {
            lanes,
            chunk: ChunkLimits { chunk_bytes: chunk, window_bytes: self.window() },
            long_row: (each / 32).max(4 * chunk),
            chunks: chunks.max(4 * chunk),
            // Buffers grow by doubling, and a batch ends a record past this.
            batch: chunk - chunk / 16,
            batches: 4 * chunk,
            slices: 3 * sorted.slice,
            sorter: (each / 2).min(96 * MIB),
            sorted,
            merge: each / 8,
        };
        (share, sizes)
    }

    /// What each reducer has for its cursors, under `load`.
    pub fn cursor_bytes(&self, load: Load) -> usize {
        self.size(load) / reducers(self.threads) * 3 / 8
    }

    /// A share for merging `bytes` of `views`, and how many reducers it is enough for.
    pub fn for_merge(&self, views: &[View], bytes: u64) -> (Share, usize, MergeSizes) {
        let needed = shuffle::merge_bytes(views);
        let is_light = bytes <= self.size(Load::Light) as u64 && needed <= self.cursor_bytes(Load::Light);
        let share = self.take(if is_light { Load::Light } else { Load::Heavy });
        let reducers = (share.bytes * 3 / 8 / needed.max(1)).clamp(1, reducers(self.threads));
        let each = share.bytes / reducers;
        let (block, held) = ((each / 64).clamp(64, 512 * KIB), each * 3 / 8);
        // Opening a range reads a frame or two of every run in vain.
        let range = (bytes / (4 * reducers) as u64).min(4 * MIB as u64).max(8 * needed.max(block) as u64);
        let read = (held / views.len().max(1) / 2).min(64 * KIB);
        let sizes =
            MergeSizes { range: range.min(held as u64 * 2 / 3), read, block, held, program: each / 8 };
        (share, reducers, sizes)
    }
}
