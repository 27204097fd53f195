//! Work on many files at once. Syncs that run side by side share the file system's journal commit.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::cancel::KillSwitch;
use crate::{Error, Result};

const SYNCING_THREADS: usize = 8;

/// Maps `items` on up to `threads` threads, this one included, and stops at the first error.
pub(crate) fn side_by_side<T: Sync, U: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let (next, kill) = (AtomicUsize::new(0), KillSwitch::below([&KillSwitch::current()]));
    let take_all = || {
        let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let results = places.map_while(|place| {
            let item = items.get(place)?;
            let result = kill.check().and_then(|()| work(item));
            result.map(|result| (place, result)).map_err(|error| kill.throw(error)).ok()
        });
        results.collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let help = || {
            kill.enter();
            take_all()
        };
        // Without a thread to spare, this one does all the work.
        let spawn = |_| thread::Builder::new().name("files".into()).spawn_scoped(scope, help).ok();
        let helpers: Vec<_> = (1..threads.min(items.len())).map_while(spawn).collect();
        let mut results = take_all();
        for helper in helpers {
            results.extend(helper.join().map_err(|_| Error::failed("a thread panicked as it wrote files"))?);
        }
        kill.check().map(|()| results)
    })?;
    results.sort_by_key(|(place, _)| *place);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Makes files that are closed, and the names in directories, durable.
pub(crate) fn sync_all(paths: &[PathBuf]) -> Result<()> {
    let sync = |path: &PathBuf| {
        if path.is_dir() { super::sync_dir(path) } else { super::WriteFile::open(path)?.sync() }
    };
    side_by_side(paths, SYNCING_THREADS, sync).map(drop)
}
