//! Drops, before they are sorted, the records that enough others of their source are known to come before.

use std::collections::BinaryHeap;

use super::{Keys, prefix};
use crate::value::{Extent, SLACK};

/// With a higher limit, keeping the leaders in order costs what it saves.
const MOST: u64 = 1 << 14;

/// The starts of the first keys so far, in a job that has only one group.
pub(super) struct Leaders {
    starts: BinaryHeap<[u128; 2]>,
    limit: usize,
}

impl Leaders {
    pub fn new(limit: u64) -> Option<Self> {
        (limit <= MOST).then(|| Self { starts: BinaryHeap::new(), limit: limit as usize })
    }

    /// Another source's records are dropped apart, so they displace none.
    pub fn clear(&mut self) {
        self.starts.clear();
    }

    /// Appends those of a `batch` that may matter, with its padding, and tells how many they are.
    pub fn pick(&mut self, batch: &[u8], program: &dyn Keys, out: &mut Vec<u8>) -> usize {
        let (mut next, mut count) = (0, 0);
        while next < batch.len() - SLACK {
            let extent = Extent::at(batch, next);
            let (key, len) = (extent.of(batch).key, extent.key_len());
            let later = len.checked_sub(16).map_or(0, |rest| prefix::load(batch, extent.key + 16, rest));
            if self.admits([prefix::load(batch, extent.key, len), later]) || program.outlasts_limit(key) {
                out.extend_from_slice(&batch[next..extent.end]);
                count += 1;
            }
            next = extent.end;
        }
        out.extend_from_slice(&[0; SLACK]);
        count
    }

    #[inline(always)]
    fn admits(&mut self, start: [u128; 2]) -> bool {
        if self.starts.len() < self.limit {
            self.starts.push(start);
            return true;
        }
        let Some(mut last) = self.starts.peek_mut().filter(|last| start <= **last) else { return false };
        *last = start;
        true
    }
}
