//! The files of one generation in a store, and their local copy.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;

use crate::error::At;
use crate::publish::directory::OutputDir;
use crate::publish::marker::{Entry, Marker};
use crate::publish::ownership::{has_lost_marker, is_dropping, looks_written, lost_marker, refusal};
use crate::publish::staging::Staging;
use crate::stores::{self, Listed};
use crate::{Result, disk};

/// So many files are sent or fetched at a time.
pub(super) const TRANSFERS: usize = 8;

pub(in crate::publish) struct RemoteFolder {
    pub(super) url: PathBuf,
    pub(super) files: HashMap<String, Listed>,
    /// With its bytes. `None` if it is missing or damaged.
    pub(super) marker: Option<(Arc<Marker>, Bytes)>,
}

impl RemoteFolder {
    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.marker.iter().flat_map(|(marker, _)| marker.entries())
    }

    pub(super) fn has(&self, entry: &Entry) -> bool {
        self.files.get(&entry.name).is_some_and(|file| file.bytes == entry.bytes)
    }

    /// Fails unless all that is in it is ours. Empty files are let pass, as tools mark folders with them.
    pub(super) fn check(&self) -> Result<()> {
        if has_lost_marker(|name| self.files.contains_key(name)) {
            return Err(lost_marker(&self.url));
        }
        let listed: HashSet<_> = self.entries().map(|entry| &entry.name[..]).chain([Marker::FILE]).collect();
        let is_marked = self.files.contains_key(Marker::FILE);
        let is_ours = |file: &Listed| {
            let name = file.name.rsplit('/').next().unwrap_or_default();
            listed.contains(&file.name[..])
                || is_dropping(name, is_marked)
                || is_marked && self.marker.is_none() && looks_written(name)
        };
        match self.files.values().filter(|file| file.bytes > 0 && !is_ours(file)).map(|file| &file.name).min()
        {
            Some(name) => Err(refusal(&self.url, &format!("holds {name}, which mrstream did not write"))),
            None => Ok(()),
        }
    }

    /// Whether `dir` has the same generation, and lacks the same files of it.
    pub fn is_copied(&self, dir: &Path) -> bool {
        fs::read(dir.join(Marker::FILE)).ok().as_deref() == self.marker.as_ref().map(|(_, bytes)| &bytes[..])
            && self.entries().all(|entry| entry.is_intact(dir) == self.has(entry))
    }

    /// Fetches only the files that the copy lacks.
    pub fn copy_to(&self, copy: &mut OutputDir) -> Result<()> {
        if self.is_copied(copy.path()) {
            return Ok(());
        }
        let Some((marker, bytes)) = &self.marker else { return copy.clear() };
        let dir = copy.stage()?;
        let staging = Staging::new(dir.clone(), copy.path().to_owned());
        let entries = Vec::from_iter(self.entries().filter(|entry| self.has(entry)));
        disk::side_by_side(&entries, TRANSFERS, |entry| self.fetch(entry, &staging))
            .and_then(|_| staging.write(Marker::FILE, bytes))
            .and_then(|_| staging.sync())
            .and_then(|()| copy.switch(&dir, marker))
            .inspect_err(|_| copy.discard(dir))
    }

    /// The file gets the time that the marker knows it by.
    fn fetch(&self, entry: &Entry, staging: &Staging) -> Result<Entry> {
        if entry.is_intact(&staging.current) {
            return staging.keep(entry, &entry.name);
        }
        let (path, (seconds, nanoseconds)) = (staging.place(&entry.name)?, entry.modified);
        stores::at(&self.url)?.download(&self.url.join(&entry.name), &path)?;
        let modified = UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        File::open(&path).and_then(|file| file.set_modified(modified)).at(&path)?;
        staging.add(&entry.name)
    }
}
