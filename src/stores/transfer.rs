//! Moves files in blocks, of which the whole process holds only so many at a time.

use std::ops::Range;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Result, disk};

/// The least that S3 takes for a part of an upload.
pub(super) const BLOCK_BYTES: u64 = 5 << 20;
const BLOCKS: usize = 3;
const ROOM_BYTES: u64 = BLOCKS as u64 * BLOCK_BYTES;

/// Waits until so many more bytes may be held.
pub(super) fn room(bytes: u64) -> SemaphorePermit<'static> {
    static ROOM: Semaphore = Semaphore::const_new(ROOM_BYTES as usize);
    futures::executor::block_on(ROOM.acquire_many(bytes.min(ROOM_BYTES) as u32)).expect("it is never closed")
}

/// Maps the numbered blocks of a file, several at a time.
pub(super) fn in_blocks<T: Send>(
    len: u64,
    block_bytes: u64,
    work: impl Fn(usize, Range<u64>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let starts = Vec::from_iter((0..len).step_by(block_bytes as usize).enumerate());
    disk::side_by_side(&starts, BLOCKS, |&(number, start)| {
        let end = len.min(start + block_bytes);
        let _room = room(end - start);
        work(number, start..end)
    })
}
