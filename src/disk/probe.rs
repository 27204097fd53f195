//! Lets a test stand between the engine and one directory tree.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use rustix::io::Errno;

use super::DiskChange;

pub(crate) type Change<'a> = &'a mut dyn FnMut() -> io::Result<()>;

pub(crate) trait Probe: Send + Sync {
    /// Decides whether and when `change` happens.
    fn step(&self, step: DiskChange, path: &Path, change: Change) -> io::Result<()>;

    /// Stands in for syncing a file or directory: what is durable is the probe's to remember.
    fn sync(&self, file: &File, path: &Path) -> io::Result<()>;
}

impl<F: Fn(Option<DiskChange>, &Path) -> Option<Errno> + Send + Sync> Probe for F {
    fn step(&self, step: DiskChange, path: &Path, change: Change) -> io::Result<()> {
        self(Some(step), path).map_or_else(change, |errno| Err(errno.into()))
    }

    fn sync(&self, _: &File, path: &Path) -> io::Result<()> {
        self(None, path).map_or(Ok(()), |errno| Err(errno.into()))
    }
}

static PROBES: RwLock<Vec<(PathBuf, Arc<dyn Probe>)>> = RwLock::new(Vec::new());

/// Removes its probe when dropped.
pub(crate) struct Attached(PathBuf);

pub(crate) fn attach(root: &Path, probe: Arc<dyn Probe>) -> Attached {
    PROBES.write().push((root.to_owned(), probe));
    Attached(root.to_owned())
}

/// Has `refuse` give the error of each step, and of each sync, which has no step and is left undone.
pub(crate) fn intercept(
    root: &Path,
    refuse: impl Fn(Option<DiskChange>, &Path) -> Option<Errno> + Send + Sync + 'static,
) -> Attached {
    attach(root, Arc::new(refuse))
}

impl Drop for Attached {
    fn drop(&mut self) {
        PROBES.write().retain(|(root, _)| *root != self.0);
    }
}

fn find(path: &Path) -> Option<Arc<dyn Probe>> {
    PROBES.read().iter().find(|(root, _)| path.starts_with(root)).map(|(_, probe)| probe.clone())
}

pub(super) fn sync(file: &File, path: &Path) -> io::Result<()> {
    find(path).map_or_else(|| file.sync_all(), |probe| probe.sync(file, path))
}

pub(super) fn step<T>(
    step: DiskChange,
    path: &Path,
    change: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    let Some(probe) = find(path) else { return change() };
    let (mut change, mut changed) = (Some(change), None);
    probe.step(step, path, &mut || {
        changed = Some(change.take().expect("a step happens once")()?);
        Ok(())
    })?;
    Ok(changed.expect("a probe that reports success makes the change"))
}
