//! An output directory, and the switch from one generation to the next.
//!
//! ```text
//! out/               the current generation
//! .out.mrstream/     the lock, the next generation, and those just replaced
//! ```

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::marker::Marker;
use super::ownership::{has_lost_marker, lost_marker, read_marker, refusal};
use super::staging::Staging;
use crate::disk::{Exchange, Lock};
use crate::{Result, disk};

/// Where the current generation waits while the next takes its place, if the two cannot be exchanged.
const ASIDE: &str = "aside";
/// The most that replaced generations may hold, beside the last of them.
const RETIRED_BYTES: u64 = 48 << 20;
const RETIRED_GENERATIONS: usize = 256;

pub(crate) struct OutputDir {
    path: PathBuf,
    work: PathBuf,
    /// The directories in `work` that are done with, oldest first.
    retired: VecDeque<Retired>,
    /// What the last switch has replaced, as a guess at what the next will need.
    replaced_bytes: u64,
    /// Whether the last switch, which another process may have made, is known to outlast a power loss.
    synced: bool,
    _lock: Lock,
}

struct Retired {
    path: PathBuf,
    since: Instant,
    /// Of the files that no later generation has.
    bytes: u64,
}

impl OutputDir {
    /// Locks the directory, unless [`Self::check`] refuses it.
    pub fn claim(path: &Path) -> Result<Self> {
        let name = path.file_name().ok_or_else(|| refusal(path, "is the root directory"))?;
        let work = path.with_file_name([".".as_ref(), name, ".mrstream".as_ref()].join(OsStr::new("")));
        Self::check(path)?;
        let _lock = Lock::take(&work, &format!("the output {}", path.display()))?;
        disk::keep_private(&work);
        let (path, retired) = (path.to_owned(), VecDeque::new());
        let mut this = Self { path, work, retired, replaced_bytes: 0, synced: false, _lock };
        let mut left = disk::list(&this.work)?;
        left.retain(|name| name != Lock::FILE && name != ASIDE);
        left.iter().for_each(|name| this.retire(this.work.join(name), 0));
        this.clear_aside()?;
        this.sweep(Duration::ZERO);
        Ok(this)
    }

    /// Refuses a directory that has never been ours, which is a mistake in the config. What has happened to one that
    /// has been concerns only its job, which [`Self::marker`] tells.
    pub fn check(path: &Path) -> Result<()> {
        let was_ours = path.join(Marker::FILE).exists() || Self::check_marked(path).is_err();
        if was_ours { Ok(()) } else { read_marker(path).map(drop) }
    }

    /// Fails if there is a generation, but its marker was deleted.
    pub fn check_marked(path: &Path) -> Result<()> {
        if has_lost_marker(|name| path.join(name).exists()) { Err(lost_marker(path)) } else { Ok(()) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Leaves nothing published.
    pub fn clear(&mut self) -> Result<()> {
        let name = self.marker().map(|_| self.unused_name())?;
        disk::rename(&self.path, &name).map(|()| self.retire(name, 0))
    }

    /// What is published, unless that is nothing or unknown.
    pub fn marker(&self) -> Result<Option<Arc<Marker>>> {
        read_marker(&self.path)
    }

    /// Makes an empty directory for the next generation. Unless it is switched to, [`Self::discard`] it.
    pub fn stage(&mut self) -> Result<PathBuf> {
        self.trim();
        disk::create_dirs(&self.work)?;
        disk::keep_private(&self.work);
        let staging = self.unused_name();
        disk::create_dir(&staging)?;
        disk::copy_access(&self.path, &staging).inspect_err(|_| self.discard(staging.clone()))?;
        Ok(staging)
    }

    fn unused_name(&self) -> PathBuf {
        let last = self.retired.back().and_then(|last| last.path.file_name()?.to_str()?.parse().ok());
        let mut names = (last.unwrap_or(0u64)..).map(|number| self.work.join(number.to_string()));
        names.find(|path| !path.exists()).expect("some number is free")
    }

    /// Gives up a generation that has failed. A full disk or quota may be why, so the replaced ones go too.
    pub fn discard(&mut self, staging: PathBuf) {
        // A switch that failed at its last step has left the replaced generation under this name.
        if self.retired.iter().all(|retired| retired.path != staging) {
            self.retire(staging, 0);
        }
        self.sweep(Duration::ZERO);
    }

    fn retire(&mut self, path: PathBuf, bytes: u64) {
        self.retired.push_back(Retired { path, since: Instant::now(), bytes });
    }

    /// Puts `staging`, which is synced and holds `new`, in the place of the current generation.
    pub fn switch(&mut self, staging: &Path, new: &Marker) -> Result<()> {
        self.clear_aside()?;
        // Something may have been put there while the parts were written.
        let old = self.marker()?;
        let staying: HashSet<_> = new.entries().map(|entry| (entry.bytes, entry.modified)).collect();
        let going =
            old.iter().flat_map(|old| old.entries()).filter(|it| !staying.contains(&(it.bytes, it.modified)));
        (self.replaced_bytes, self.synced) = (going.map(|entry| entry.bytes).sum(), false);
        if !self.path.exists() {
            disk::rename(staging, &self.path)?;
            return self.sync();
        }
        match disk::exchange(staging, &self.path)? {
            Exchange::Done => self.retire(staging.to_owned(), self.replaced_bytes),
            Exchange::Unsupported => {
                disk::rename(&self.path, &self.work.join(ASIDE))?;
                self.replace_aside(staging)?;
            }
            Exchange::Immovable => {
                self.copy_aside(old.as_deref())?;
                self.replace_aside(staging)?;
            }
        }
        self.sync()
    }

    fn replace_aside(&mut self, staging: &Path) -> Result<()> {
        let renamed = disk::rename(staging, &self.path);
        let cleared = self.clear_aside();
        renamed.and(cleared)
    }

    /// Puts a generation that was moved aside back, or retires it if another has taken its place.
    fn clear_aside(&mut self) -> Result<()> {
        let aside = self.work.join(ASIDE);
        if !aside.exists() {
            return Ok(());
        }
        if !self.path.exists() {
            return disk::rename(&aside, &self.path);
        }
        let name = self.unused_name();
        disk::rename(&aside, &name).map(|()| self.retire(name, self.replaced_bytes))
    }

    /// Moves the current generation file by file. Its marker goes last, so what a crash leaves is still ours.
    fn copy_aside(&self, marker: Option<&Marker>) -> Result<()> {
        let aside = self.work.join(ASIDE);
        disk::create_dir(&aside)?;
        disk::copy_access(&self.path, &aside)?;
        if let Some(marker) = marker {
            let copy = Staging::new(aside, self.path.clone());
            for entry in marker.entries().filter(|entry| entry.is_intact(&self.path)) {
                copy.keep(entry, &entry.name)?;
            }
            marker.write(&copy)?;
            copy.sync()?;
            disk::sync_dir(&self.work)?;
        }
        let mut names = disk::list(&self.path)?.into_iter().filter(|name| name != Marker::FILE);
        names.try_for_each(|name| disk::remove(&self.path.join(name)))?;
        disk::remove(&self.path)
    }

    /// Makes the last switch durable.
    pub fn sync(&mut self) -> Result<()> {
        if !self.synced {
            disk::sync_dir(self.work.parent().expect("it is beside the output"))?;
            self.synced = true;
        }
        Ok(())
    }

    /// Removes the generations replaced more than `grace` ago, but for those that are still being printed.
    /// Returns whether any is left.
    pub fn sweep(&mut self, grace: Duration) -> bool {
        // A full disk may fail every sync until something is removed, so this one is only tried.
        if !self.retired.is_empty() {
            let _ = self.sync();
        }
        self.retired.retain(|retired| retired.since.elapsed() < grace || !try_remove(&retired.path));
        self.trim();
        !self.retired.is_empty()
    }

    /// Removes the oldest generations early: those past the limits, and all that the disk has no room for.
    fn trim(&mut self) {
        let (mut count, mut bytes) =
            (self.retired.len(), self.retired.iter().map(|it| it.bytes).sum::<u64>());
        let mut free = disk::free_bytes(&self.work).unwrap_or(u64::MAX);
        self.retired.retain(|retired| {
            let is_short = free < bytes + 2 * self.replaced_bytes;
            let is_excess = count > RETIRED_GENERATIONS || count > 1 && bytes > RETIRED_BYTES;
            if !is_short && !is_excess {
                return true;
            }
            (count, bytes, free) = (count - 1, bytes - retired.bytes, free.saturating_add(retired.bytes));
            !try_remove(&retired.path)
        });
    }
}

fn try_remove(generation: &Path) -> bool {
    let handle = File::open(generation);
    let in_use = handle.as_ref().is_ok_and(|it| matches!(it.try_lock(), Err(TryLockError::WouldBlock)));
    !in_use && disk::remove(generation).is_ok()
}

impl Drop for OutputDir {
    fn drop(&mut self) {
        self.sweep(Duration::ZERO);
    }
}
