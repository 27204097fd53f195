//! Bounds the memory of all the row groups that are being decoded, which their writers decide and not we.

use parking_lot::{Condvar, Mutex};

static TAKEN: Mutex<usize> = Mutex::new(0);
static FREED: Condvar = Condvar::new();

/// Memory that is taken until this is dropped.
pub(super) struct Allowance(usize);

impl Allowance {
    /// Waits until `bytes` more fit within `total`, or nothing else is taken.
    pub fn take(bytes: usize, total: usize) -> Self {
        let mut taken = TAKEN.lock();
        FREED.wait_while(&mut taken, |taken| *taken > 0 && *taken + bytes > total);
        *taken += bytes;
        Self(bytes)
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        *TAKEN.lock() -= self.0;
        FREED.notify_all();
    }
}
