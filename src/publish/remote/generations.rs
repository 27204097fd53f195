//! An output in a bucket: a folder for each generation, and `_LATEST` with the name of one.
//!
//! A folder's marker comes first and goes last, so that whatever a crash leaves is known to be ours.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use super::lease::Lease;
use super::location::{Commit, Contents, Location};
use super::upload::Upload;
use crate::Result;
use crate::publish::marker::Marker;
use crate::publish::ownership::refusal;
use crate::publish::reports::SUCCESS;
use crate::stores::names::{LATEST, generation_folder};

/// How long a replaced generation stays, for those who are still reading it.
const GRACE: Duration = Duration::from_secs(600);
const AFTER_A_FAULT: Duration = Duration::from_secs(60);

pub(super) fn upload(location: &Location, contents: &Contents, upload: &Upload) -> Result<Commit> {
    let number = upload.marker.generation;
    let folder = location.generation(number);
    if contents.generations.contains(&number) && !remove(location, number)? {
        let problem = format!("holds {}, which mrstream did not write", generation_folder(number));
        return Err(refusal(&location.url, &problem));
    }
    upload.send(Marker::FILE, &folder)?;
    upload.each(|entry| {
        let original = upload.originals.get(&entry.name[..]).map(|name| contents.current().url.join(name));
        match original.filter(|original| !original.starts_with(&folder)) {
            Some(original) if location.store.copy(&original, &folder.join(&entry.name), entry.bytes)? => {
                Ok(())
            }
            _ if entry.name == SUCCESS => Ok(()),
            _ => upload.send(&entry.name, &folder),
        }
    })?;
    upload.send(SUCCESS, &folder)?;
    let replaces = contents.latest.as_ref().map(|latest| latest.version.clone());
    Ok(Commit { file: location.url.join(LATEST), bytes: generation_folder(number).into(), replaces })
}

/// Removes the folders that were never switched to. Returns what is to become of the others.
pub(super) fn settle(location: &Location, contents: &Contents, earlier: Retention) -> Result<Retention> {
    let is_shown = |number: &u64| contents.latest.as_ref().is_some_and(|latest| *number <= latest.number);
    let (shown, abandoned): (VecDeque<_>, _) = contents.generations.iter().copied().partition(is_shown);
    abandoned.into_iter().try_for_each(|number| remove(location, number).map(drop))?;
    Ok(Retention { due: earlier.due.filter(|_| earlier.shown.front() == shown.front()), shown })
}

/// Returns false for a folder that is not ours.
fn remove(location: &Location, number: u64) -> Result<bool> {
    let folder = location.generation(number);
    let (marker, others): (Vec<_>, Vec<_>) =
        location.store.list(&folder)?.into_iter().partition(|it| it.name == Marker::FILE);
    if marker.is_empty() {
        return Ok(others.iter().all(|file| file.bytes == 0));
    }
    location.store.remove(&Vec::from_iter(others.iter().map(|file| folder.join(&file.name))))?;
    location.store.remove(&[folder.join(Marker::FILE)]).map(|()| true)
}

#[derive(Default)]
pub(super) struct Retention {
    /// The folders that have been current, up to the one that is.
    shown: VecDeque<u64>,
    /// When the first of them is to go, if that is known.
    due: Option<SystemTime>,
}

impl Retention {
    /// Returns whether a replaced generation is left.
    pub fn sweep(&mut self, location: &Location, lease: &Lease) -> bool {
        if let Err(error) = self.remove_expired(location, lease) {
            tracing::warn!("an old generation stays for now: {error}");
            self.due = Some(SystemTime::now() + AFTER_A_FAULT);
        }
        self.shown.len() > 1
    }

    /// A generation was replaced when the next was complete, which the store remembers from one run to the next.
    fn remove_expired(&mut self, location: &Location, lease: &Lease) -> Result<()> {
        let is_due = |due: Option<SystemTime>| due.is_none_or(|due| due <= SystemTime::now());
        while self.shown.len() > 1 && is_due(self.due) {
            let (files, _) = location.store.children(&location.generation(self.shown[1]))?;
            self.due = files.iter().find(|file| file.name == SUCCESS).map(|file| file.modified + GRACE);
            if is_due(self.due) {
                lease.hold()?;
                remove(location, self.shown[0])?;
                self.shown.pop_front();
            }
        }
        Ok(())
    }
}
