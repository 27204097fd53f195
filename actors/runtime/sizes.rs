//! Derives every buffer's size from a share of the budget.

use super::budget::{Budget, Load};
use crate::format::ChunkLimits;
use crate::plan::Feed;
use crate::publish::MergeSizes;
use crate::shuffle::{self, Sizes, View};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// How a pipeline spends its share.
#[derive(Clone, Copy)]
pub struct PipelineSizes {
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

impl PipelineSizes {
    /// Divides what each consumer needs for itself.
    pub fn shared_by(self, consumers: usize) -> Self {
        let batch = self.batch.min(self.sorter / consumers / 16).max(self.batch / consumers);
        Self { batch, sorter: self.sorter / consumers, merge: self.merge / consumers, ..self }
    }
}

/// How sorted data is cut up by an actor with `memory`. The smaller the frames, the more runs one merge takes.
pub fn sorted_sizes(memory: usize) -> Sizes {
    let frame = (memory / 8192).clamp(128, 8 * KIB);
    Sizes { frame, slice: (memory / 32).clamp(256, MIB), read: 2 * frame }
}

impl Budget {
    /// What a decompressor may take. A file that needs more fails its job, so it is the same in every share.
    pub fn window(&self) -> usize {
        (self.memory / 4).max(8 * MIB)
    }

    /// One more than there are lanes, since at any time one is likely to wait for its turn or for the disk.
    fn reducers(&self) -> usize {
        self.lanes + 1
    }

    /// How many jobs one pipeline serves at most. With less memory for each, their runs would be too short.
    pub fn most_consumers(&self) -> usize {
        (self.size(Load::Heavy) / self.lanes / (512 * KIB)).clamp(2, 64)
    }

    /// Whether a share of `load` is enough to send so many `bytes` through a pipeline.
    pub fn pipeline_fits(&self, load: Load, bytes: u64) -> bool {
        // A script may print many records for a line, and each further sort would start its combiner again.
        bytes <= self.size(load) as u64 / if load == Load::Script { 64 } else { 4 }
    }

    /// How a pipeline with `memory` takes `files` files with `bytes` in all.
    pub fn pipeline_sizes(&self, memory: usize, files: usize, bytes: u64, feed: Feed) -> PipelineSizes {
        let chunk = (memory / self.lanes / 64).clamp(64, 256 * KIB);
        let lanes = match feed {
            Feed::Spread => (bytes + (files * 4 * KIB) as u64).div_ceil(2 * chunk as u64),
            Feed::Splits(split) => bytes / split + files as u64,
        };
        let lanes = lanes.clamp(1, self.lanes as u64) as usize;
        let each = memory / lanes;
        let sorted = sorted_sizes(each);
        let chunks = match feed {
            Feed::Spread => 0,
            // A reader can turn to another mapper only when one has room for the whole split.
            Feed::Splits(split) => split.min(each as u64 / 8) as usize,
        };
        PipelineSizes {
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
        }
    }

    /// What each reducer has for its cursors, under `load`.
    pub fn cursor_bytes(&self, load: Load) -> usize {
        self.size(load) / self.reducers() * 3 / 8
    }

    /// Whether a share of `load` is enough to merge `bytes` of `views`.
    pub fn merge_fits(&self, load: Load, views: &[View], bytes: u64) -> bool {
        bytes <= self.size(load) as u64 && shuffle::merge_bytes(views) <= self.cursor_bytes(load)
    }

    /// How many reducers can merge `bytes` of `views` in `memory`, and how each spends its part.
    pub fn merge_sizes(&self, memory: usize, views: &[View], bytes: u64) -> (usize, MergeSizes) {
        let needed = shuffle::merge_bytes(views);
        let reducers = (memory * 3 / 8 / needed.max(1)).clamp(1, self.reducers());
        let each = memory / reducers;
        let (block, held) = ((each / 64).clamp(64, 512 * KIB), each * 3 / 8);
        // Opening a range reads a frame or two of every run in vain.
        let range = (bytes / (4 * reducers) as u64).min(4 * MIB as u64).max(8 * needed.max(block) as u64);
        let read = (held / views.len().max(1) / 2).min(64 * KIB);
        (reducers, MergeSizes { range: range.min(held as u64 * 2 / 3), read, block, held, program: each / 8 })
    }
}
