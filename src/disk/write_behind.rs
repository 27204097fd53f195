//! Sends a large file to the disk while it is being written, so that its final sync finds little left to do.

use std::fs::File;
use std::io;
use std::path::Path;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

/// Writes this large go on to the device at once.
const EAGER_BYTES: u64 = 128 << 10;
/// Each time a file grows by this much, the device is asked to empty its own cache.
const FLUSH_BYTES: u64 = 32 << 20;

#[derive(Debug, Default)]
pub(super) struct WriteBehind {
    /// Such a file need never reach the disk.
    is_scratch: bool,
    flush: Mutex<Option<JoinHandle<io::Result<()>>>>,
}

impl WriteBehind {
    pub fn of(path: &Path) -> Self {
        Self { is_scratch: super::private::is_scratch(path), ..Self::default() }
    }

    /// Follows a write, and does not wait for the disk.
    pub fn after_write(&self, file: &File, offset: u64, len: u64) -> io::Result<()> {
        if self.is_scratch {
            return Ok(());
        }
        if len >= EAGER_BYTES {
            start_writeback(file, offset, len);
        }
        if offset % FLUSH_BYTES + len < FLUSH_BYTES {
            return Ok(());
        }
        let mut flush = self.flush.lock();
        outcome(flush.take_if(|flush| flush.is_finished()))?;
        if flush.is_none() {
            let file = file.try_clone()?;
            // The final sync has another way, where this one is refused.
            let sync = move || {
                file.sync_data().or_else(|it| if super::refuses_full_sync(&it) { Ok(()) } else { Err(it) })
            };
            *flush = Some(thread::Builder::new().name("flush".into()).spawn(sync)?);
        }
        Ok(())
    }

    /// Sends the rest on its way, when the final sync is left to another handle.
    pub fn close(&self, file: &File) -> io::Result<()> {
        if !self.is_scratch {
            // A length of 0 means all that there is.
            start_writeback(file, 0, 0);
        }
        self.wait()
    }

    /// Must precede the final sync, since the kernel reports a failed write to one sync only.
    pub fn wait(&self) -> io::Result<()> {
        outcome(self.flush.lock().take())
    }
}

fn outcome(flush: Option<JoinHandle<io::Result<()>>>) -> io::Result<()> {
    flush.map_or(Ok(()), |flush| flush.join().expect("syncing does not panic"))
}

#[cfg(target_os = "linux")]
fn start_writeback(file: &File, offset: u64, len: u64) {
    use std::os::fd::AsRawFd;
    // SAFETY: the descriptor is open, and the call touches no memory. It is a hint, so failure is harmless.
    unsafe { libc::sync_file_range(file.as_raw_fd(), offset as _, len as _, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
fn start_writeback(_: &File, _: u64, _: u64) {}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_failure_of_an_early_flush_is_reported() {
        let (unsyncable, behind) = (File::open("/dev/null").unwrap(), WriteBehind::default());
        behind.after_write(&unsyncable, 0, FLUSH_BYTES - 1).unwrap();
        behind.wait().unwrap();
        behind.after_write(&unsyncable, FLUSH_BYTES - 1, 1).unwrap();
        assert_eq!(behind.wait().unwrap_err().kind(), io::ErrorKind::InvalidInput);
    }
}
