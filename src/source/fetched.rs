//! A file in a store, whose ranges are fetched: one at a time, or several ahead of a reader that goes in order.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::object::Object;
use super::stamp::Stamp;
use crate::stores::Reply;

const BLOCK_BYTES: u64 = 2 << 20;
const MOST_AHEAD: usize = 4;
/// A reader can always have one block. These are the others, for the whole process.
static SPARE_BLOCKS: Semaphore = Semaphore::const_new(8);

/// `F` asks for a range of the one version, and fails if that is gone.
pub(super) struct Fetched<F> {
    stamp: Stamp,
    is_immutable: bool,
    fetch: F,
    window: Mutex<Window>,
}

#[derive(Default)]
struct Window {
    /// The bytes from `position` on.
    current: Bytes,
    position: u64,
    /// The blocks after those, up to `requested`.
    ahead: VecDeque<Reply<Bytes>>,
    requested: u64,
    /// One for each block that is ahead.
    permits: Vec<SemaphorePermit<'static>>,
}

impl<F: Fn(Range<u64>) -> Reply<Bytes>> Fetched<F> {
    pub fn new(stamp: Stamp, is_immutable: bool, fetch: F) -> Self {
        Self { stamp, is_immutable, fetch, window: Mutex::default() }
    }

    fn request(&self, window: &mut Window, end: u64) {
        let block = window.requested..end.min(window.requested + BLOCK_BYTES);
        window.requested = block.end;
        window.ahead.push_back((self.fetch)(block));
    }

    fn next_block(&self, window: &mut Window, end: u64) -> io::Result<Bytes> {
        if window.ahead.is_empty() {
            self.request(window, end);
        }
        let next = window.ahead.pop_front().expect("one was requested");
        window.permits.truncate(window.ahead.len());
        while window.requested < end
            && window.ahead.len() < MOST_AHEAD
            && let Ok(permit) = SPARE_BLOCKS.try_acquire()
        {
            window.permits.push(permit);
            self.request(window, end);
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
            *window = Window { position: offset, requested: offset, ..Window::default() };
        }
        if window.current.is_empty() && offset < end {
            window.current = Bytes::new();
            window.current =
                self.next_block(&mut window, end).inspect_err(|_| *window = Window::default())?;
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
