//! An output directory, and the switch from one generation to the next.
//!
//! ```text
//! out/               the current generation
//! .out.mrstream/     the lock, the next generation, and those just replaced
//! ```

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Marker;
use crate::error::At;
use crate::storage;
use crate::storage::Lock;
use crate::{Error, Result};

pub(crate) struct OutputDir {
    path: PathBuf,
    work: PathBuf,
    /// The directories in `work` that are done with, and since when.
    retired: VecDeque<(PathBuf, Instant)>,
    /// Whether the last switch, which another process may have made, is known to outlast a power loss.
    synced: bool,
    _lock: Lock,
}

impl OutputDir {
    /// Locks the directory, and refuses one that is not ours to replace.
    pub fn claim(path: &Path) -> Result<Self> {
        let name = path.file_name().ok_or_else(|| refusal(path, "is the root directory"))?;
        let work = path.with_file_name([".".as_ref(), name, ".mrstream".as_ref()].join(OsStr::new("")));
        read_marker(path)?;
        let lock = Lock::take(&work, &format!("the output {}", path.display()))?;
        let left = storage::list(&work)?.into_iter().filter(|name| name != Lock::FILE);
        let retired = left.map(|name| (work.join(name), Instant::now())).collect();
        let mut this = Self { path: path.to_owned(), work, retired, synced: false, _lock: lock };
        this.sweep(Duration::ZERO);
        Ok(this)
    }

    /// Refuses what [`Self::claim`] would for its content, whoever holds the lock.
    pub fn check(path: &Path) -> Result<()> {
        read_marker(path).map(drop)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What is published, unless that is nothing or unknown.
    pub fn marker(&self) -> Result<Option<Marker>> {
        read_marker(&self.path)
    }

    /// Makes an empty directory for the next generation. Unless it is switched to, [`Self::discard`] it.
    pub fn stage(&self) -> Result<PathBuf> {
        storage::create_dirs(&self.work)?;
        let staging = self.unused_name();
        storage::create_dir(&staging)?;
        if let Ok(current) = self.path.metadata() {
            fs::set_permissions(&staging, current.permissions()).at(&staging)?;
        }
        Ok(staging)
    }

    fn unused_name(&self) -> PathBuf {
        let last = self.retired.back().and_then(|(path, _)| path.file_name()?.to_str()?.parse().ok());
        let mut names = (last.unwrap_or(0u64)..).map(|number| self.work.join(number.to_string()));
        names.find(|path| !path.exists()).expect("some number is free")
    }

    pub fn discard(&mut self, staging: PathBuf) {
        // A switch that failed at its last step has left the replaced generation under this name.
        let is_retired = self.retired.iter().any(|(path, _)| *path == staging);
        if !is_retired && storage::remove(&staging).is_err() {
            self.retired.push_back((staging, Instant::now()));
        }
    }

    /// Puts `staging`, which is synced, in the place of the current generation.
    pub fn switch(&mut self, staging: &Path) -> Result<()> {
        // Something may have been put there while the parts were written.
        self.marker()?;
        self.synced = false;
        if !self.path.exists() {
            storage::rename(staging, &self.path)?;
        } else if storage::exchange(staging, &self.path)? {
            self.retired.push_back((staging.to_owned(), Instant::now()));
        } else {
            let aside = self.unused_name();
            storage::rename(&self.path, &aside)?;
            self.retired.push_back((aside, Instant::now()));
            storage::rename(staging, &self.path)?;
        }
        self.sync()
    }

    /// Makes the last switch durable.
    pub fn sync(&mut self) -> Result<()> {
        if !self.synced {
            storage::sync_dir(self.work.parent().expect("it is beside the output"))?;
            self.synced = true;
        }
        Ok(())
    }

    /// Removes the generations replaced more than `grace` ago, but for those that are still being printed.
    /// Returns whether any is left.
    pub fn sweep(&mut self, grace: Duration) -> bool {
        let try_remove = |path: &Path| {
            let handle = File::open(path);
            let in_use =
                handle.as_ref().is_ok_and(|it| matches!(it.try_lock(), Err(TryLockError::WouldBlock)));
            !in_use && storage::remove(path).is_ok()
        };
        // A full disk may fail every sync until something is removed, so this one is only tried.
        if !self.retired.is_empty() {
            let _ = self.sync();
        }
        self.retired.retain(|(path, since)| since.elapsed() < grace || !try_remove(path));
        !self.retired.is_empty()
    }
}

impl Drop for OutputDir {
    fn drop(&mut self) {
        self.sweep(Duration::ZERO);
    }
}

fn refusal(path: &Path, problem: &str) -> Error {
    Error::usage(format!(
        "the output {} {problem}; mrstream replaces an output whole, so give it a directory of its own",
        path.display()
    ))
}

/// Fails unless all that is at `path` is ours.
fn read_marker(path: &Path) -> Result<Option<Marker>> {
    let metadata = match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        metadata => metadata.at(path)?,
    };
    if !metadata.is_dir() {
        return Err(refusal(path, "is not a directory"));
    }
    if is_mount_point(path, metadata.dev())? {
        return Err(refusal(path, "is a mount point"));
    }
    let (names, file) = (storage::list(path)?, path.join(Marker::FILE));
    let is_marked = names.iter().any(|name| name == Marker::FILE);
    let marker = if is_marked { Marker::parse(&fs::read(&file).at(&file)?, path)? } else { None };
    let listed: HashSet<_> = marker.iter().flat_map(Marker::entries).map(|entry| &entry.name[..]).collect();
    let is_ours = |name: &str| {
        listed.contains(name)
            || [Marker::FILE, ".DS_Store"].contains(&name)
            || is_marked && marker.is_none() && looks_written(name)
    };
    match names.iter().find(|name| !name.to_str().is_some_and(is_ours)) {
        Some(name) => Err(refusal(path, &format!("holds {}, which mrstream did not write", name.display()))),
        None => Ok(marker),
    }
}

/// Whether a name is of a kind that we write: all there is to go by when the marker is damaged.
fn looks_written(name: &str) -> bool {
    let number = name.strip_prefix("part-").map(|rest| rest.trim_start_matches(['r', 'm', '-']));
    super::reports::FILES.contains(&name)
        || number.is_some_and(|number| number.trim_end_matches(".gz").parse::<u32>().is_ok())
}

fn is_mount_point(path: &Path, device: u64) -> Result<bool> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
        // A bind mount may be on its parent's device.
        let status = statx(CWD, path, AtFlags::empty(), StatxFlags::empty());
        if status.is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)) {
            return Ok(true);
        }
    }
    Ok(path.join("..").metadata().at(path)?.dev() != device)
}
