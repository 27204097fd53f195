//! Lets one unusually long row at a time through a pipeline.
//!
//! A mailbox admits a message larger than itself, so such rows would otherwise wait in every stage of every lane.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::crew::{Desk, block_on};
use super::messages::Flush;

pub(super) const LARGE_BUFFER: usize = 2 << 20;

pub(super) struct LongRows(Arc<Semaphore>);

impl LongRows {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(1)))
    }

    /// Waits until the last long row is stored. Send the result after the next.
    pub fn admit(&self, reader: &Desk) -> Flush {
        release_large_buffers();
        let turn = reader.wait(|| block_on(self.0.clone().acquire_owned())).expect("it stays open");
        Flush { _turn: Arc::new(turn) }
    }
}

/// glibc learns to keep freed buffers of up to 32 MiB, for each thread. That is quick, but with long rows it
/// doubles the resident memory, so from the first one on, large buffers go back to the system.
pub(super) fn release_large_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for parameter in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: it takes no pointers, and only changes where later allocations come from.
        unsafe { libc::mallopt(parameter, LARGE_BUFFER as i32) };
    }
}
