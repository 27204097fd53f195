//! Keeps runs' files open for a piece of work that reads them many times.
//!
//! Opening a file takes longer than reading a frame of it. But a process may have any number of runs, so only a share
//! of its limit on open files is spent on them. Any other run is opened for each read.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

const SHARE_OF_LIMIT: u64 = 16;
static DESCRIPTORS: AtomicU64 = AtomicU64::new(0);

/// While it lives, each of the runs is opened at most once.
pub(crate) struct KeptOpen {
    _descriptors: Vec<Arc<Descriptor>>,
}

/// A run's way to its descriptor, if anything keeps one.
#[derive(Debug, Default)]
pub(super) struct Opener(Mutex<Weak<Descriptor>>);

/// Counts against the limit from the start, and is opened by the first read.
#[derive(Debug)]
struct Descriptor(OnceLock<File>);

impl KeptOpen {
    pub(super) fn new<'a>(openers: impl Iterator<Item = &'a Opener>) -> Self {
        let most = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / SHARE_OF_LIMIT;
        Self { _descriptors: openers.filter_map(|opener| opener.keep(most)).collect() }
    }
}

impl Opener {
    fn keep(&self, most: u64) -> Option<Arc<Descriptor>> {
        let mut kept = self.0.lock();
        kept.upgrade().or_else(|| {
            let descriptor = Arc::new(Descriptor(OnceLock::new()));
            *kept = Arc::downgrade(&descriptor);
            (DESCRIPTORS.fetch_add(1, Relaxed) < most).then_some(descriptor)
        })
    }

    pub fn read_exact_at(&self, path: &Path, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let kept = self.0.lock().upgrade();
        if let Some(file) = kept.as_ref().and_then(|descriptor| descriptor.0.get()) {
            return file.read_exact_at(buffer, offset);
        }
        let file = File::open(path)?;
        file.read_exact_at(buffer, offset)?;
        if let Some(descriptor) = kept {
            descriptor.0.get_or_init(|| file);
        }
        Ok(())
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        DESCRIPTORS.fetch_sub(1, Relaxed);
    }
}
