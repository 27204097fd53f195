//! A task's local copy of a run in a store. It has only the blocks that were read, since a task wants one range of
//! keys of every run.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::disk::WriteFile;
use crate::shuffle::{Run, Supply};
use crate::stores::RangeReader;
use crate::{Result, stores};

const BLOCK_BYTES: u64 = 256 << 10;
/// The most for one request. One who reads in order gets as many more as it has read.
const MOST_BLOCKS: u64 = 16;

struct Mirror {
    path: PathBuf,
    len: u64,
    fetch: RangeReader,
    held: Mutex<HashSet<u64>>,
}

/// Opens the run at `url`, by way of a new file at `path`.
pub(super) fn open(url: &Path, id: u64, path: PathBuf) -> Result<Run> {
    let (len, fetch) = stores::at(url)?.open(url)?;
    WriteFile::create(&path)?.truncate(len)?;
    Run::open_at(path.clone(), id, Some(Box::new(Mirror { path, len, fetch, held: Mutex::default() })))
}

impl Supply for Mirror {
    fn fill(&self, bytes: Range<u64>) -> Result<()> {
        let mut held = self.held.lock();
        for first in bytes.start / BLOCK_BYTES..bytes.end.min(self.len).div_ceil(BLOCK_BYTES) {
            let behind =
                (0..first).rev().take(MOST_BLOCKS as usize).take_while(|it| held.contains(it)).count();
            let missing = (first..).take(behind.max(1)).take_while(|it| !held.contains(it)).count() as u64;
            if missing > 0 {
                let wanted = first * BLOCK_BYTES..self.len.min((first + missing) * BLOCK_BYTES);
                WriteFile::open(&self.path)?.write_at(&(self.fetch)(wanted.clone())?, wanted.start)?;
                held.extend(first..first + missing);
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;
    use std::sync::Arc;

    use super::*;

    #[test]
    fn fetches_little_for_a_glance_and_each_byte_once_in_few_requests_for_a_scan() {
        let (dir, requests) = (tempfile::tempdir().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let content = bytes::Bytes::from_iter((0..10_000_001u32).map(|place| (place % 251) as u8));
        let (path, len, noted, original) =
            (dir.path().join("run"), content.len() as u64, requests.clone(), content.clone());
        let fetch = Box::new(move |range: Range<u64>| {
            noted.lock().push(range.end - range.start);
            Ok(original.slice(range.start as usize..range.end as usize))
        });
        let file = std::fs::File::create_new(&path).unwrap();
        let mirror = Mirror { path, len, fetch, held: Mutex::default() };
        let read = |start: u64, bytes: u64| {
            let mut found = vec![0; bytes.min(len - start) as usize];
            mirror.fill(start..start + bytes).unwrap();
            file.read_exact_at(&mut found, start).unwrap();
            assert!(found == content[start as usize..][..found.len()], "at {start}");
        };
        read(20 * BLOCK_BYTES - 1, 2);
        assert_eq!(*requests.lock(), [BLOCK_BYTES; 2]);
        (0..len).step_by(60_000).for_each(|start| read(start, 60_000));
        assert_eq!(requests.lock().iter().sum::<u64>(), len);
        assert!(requests.lock().len() <= 10, "{requests:?}");
    }
}
