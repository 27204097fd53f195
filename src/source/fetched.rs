//! A file in a store, whose ranges are fetched: one at a time, or one ahead of a reader that goes in order.

use std::io;
use std::ops::Range;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::object::Object;
use super::stamp::Stamp;
use crate::stores::Reply;

/// A reader can always have one small block.
const SMALL_BLOCK: u64 = 2 << 20;
/// Servers keep objects in pieces of about this size, and some read a whole piece for any range of it.
const LARGE_BLOCK: u64 = 8 << 20;
/// For the whole process.
static LARGE_BLOCKS: Semaphore = Semaphore::const_new(3);

/// `F` asks for a range of the one version, and fails if that is gone.
pub(super) struct Fetched<F> {
    stamp: Stamp,
    is_immutable: bool,
    fetch: F,
    window: Mutex<ReadAhead>,
}

#[derive(Default)]
struct ReadAhead {
    /// The bytes from `position` on.
    current: Bytes,
    position: u64,
    permit: Permit,
    /// The block after those, which ends at `requested`.
    ahead: Option<(Reply<Bytes>, Permit)>,
    requested: u64,
}

/// Held with a large block, and with one that is ahead.
type Permit = Option<SemaphorePermit<'static>>;

impl<F: Fn(Range<u64>) -> Reply<Bytes>> Fetched<F> {
    pub fn new(stamp: Stamp, is_immutable: bool, fetch: F) -> Self {
        Self { stamp, is_immutable, fetch, window: Mutex::default() }
    }

    fn request(&self, window: &mut ReadAhead, end: u64, permit: Permit) -> (Reply<Bytes>, Permit) {
        let size = if permit.is_some() { LARGE_BLOCK } else { SMALL_BLOCK };
        let block = window.requested..end.min((window.requested + 1).next_multiple_of(size));
        window.requested = block.end;
        ((self.fetch)(block), permit)
    }

    fn next_block(&self, window: &mut ReadAhead, end: u64) -> io::Result<Bytes> {
        window.permit = None;
        let next;
        (next, window.permit) = window.ahead.take().unwrap_or_else(|| {
            let is_large = end - window.requested > SMALL_BLOCK;
            self.request(window, end, is_large.then(|| LARGE_BLOCKS.try_acquire().ok()).flatten())
        });
        if window.requested < end
            && let Ok(permit) = LARGE_BLOCKS.try_acquire()
        {
            window.ahead = Some(self.request(window, end, Some(permit)));
        }
        Ok(next.wait()?)
    }
}

impl<F: Fn(Range<u64>) -> Reply<Bytes> + Send + Sync> Object for Fetched<F> {
    fn stamp(&self) -> Stamp {
        self.stamp
    }

    fn is_immutable(&self) -> bool {
        self.is_immutable
    }

    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.stamp.size.saturating_sub(offset).min(into.len() as u64);
        if len > 0 {
            (self.fetch)(offset..offset + len).wait()?.copy_to_slice(&mut into[..len as usize]);
        }
        Ok(len as usize)
    }

    fn read_on(&self, into: &mut [u8], offset: u64, end: u64) -> io::Result<usize> {
        let (mut window, end) = (self.window.lock(), end.min(self.stamp.size));
        if window.position != offset {
            *window = ReadAhead { position: offset, requested: offset, ..ReadAhead::default() };
        }
        if window.current.is_empty() && offset < end {
            window.current = Bytes::new();
            window.current =
                self.next_block(&mut window, end).inspect_err(|_| *window = ReadAhead::default())?;
        }
        let len = into.len().min(window.current.len());
        window.current.copy_to_slice(&mut into[..len]);
        window.position += len as u64;
        Ok(len)
    }

    fn is_unchanged(&self) -> io::Result<bool> {
        Ok(true)
    }
}
