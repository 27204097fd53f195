//! A Delta table in a store, which grows in place: its readers see only the files that its log names.
//!
//! The next version's marker is sent first, so that whatever a crash leaves is known to be ours.

use std::collections::{BTreeSet, HashSet};
use std::fs;

use super::location::{Commit, Contents, Location, NEXT};
use super::upload::Upload;
use crate::Result;
use crate::error::At;
use crate::publish::delta::{LOG, is_commit};
use crate::publish::marker::{Entry, Marker};
use crate::stores::names::LATEST;

fn last_commit(marker: &Marker) -> Option<&Entry> {
    marker.table.as_ref()?.log.iter().map(|(entry, _)| entry).rfind(|entry| is_commit(entry))
}

pub(super) fn upload(location: &Location, contents: &Contents, upload: &Upload) -> Result<Commit> {
    let (commit, next) = (last_commit(upload.marker).expect("a table has a log"), location.url.join(NEXT));
    if upload.marker.table.as_ref().is_some_and(|table| table.version == 0) {
        // A table starts again if its log has lost a file.
        remove(location, contents.top.files.keys().filter(|name| name.starts_with(LOG)))?;
    }
    upload.send(Marker::FILE, &next)?;
    upload.each(|entry| {
        let stays =
            contents.latest.is_none() && upload.originals.get(&entry.name[..]) == Some(&&entry.name[..]);
        match &entry.name {
            name if stays || *name == commit.name => Ok(()),
            // A checkpoint or a report would tell of the version before it is there.
            name if name.starts_with(LOG) || !entry.is_parquet() => upload.send(name, &next),
            name => upload.send(name, &location.url),
        }
    })?;
    let path = upload.staging.join(&commit.name);
    let bytes = fs::read(&path).at(&path)?.into();
    Ok(Commit { file: location.url.join(&commit.name), bytes, replaces: None })
}

/// Completes a version that is committed, undoes one that is not, and removes a table that generations have replaced.
/// Returns whether there was anything to do.
pub(super) fn settle(location: &Location, contents: &Contents) -> Result<bool> {
    let top = &contents.top;
    let Some(next) = &contents.next else {
        if contents.latest.is_some() && top.marker.is_some() {
            remove(location, top.entries().map(|entry| &entry.name))?;
            return location.store.remove(&[location.url.join(Marker::FILE)]).map(|()| true);
        }
        // On HDFS, the next marker's own upload may have been cut short.
        let begun =
            Vec::from_iter(top.files.values().filter(|it| it.name.starts_with(NEXT) && it.is_unfinished()));
        return remove(location, begun.iter().map(|file| &file.name)).map(|()| !begun.is_empty());
    };
    let old: HashSet<_> = top.entries().map(|entry| &entry.name).collect();
    let new: HashSet<_> = next.entries().map(|entry| &entry.name).collect();
    let (marker, commit) = (format!("{NEXT}{}", Marker::FILE), last_commit(next));
    remove(location, top.files.values().filter(|file| file.is_unfinished()).map(|file| &file.name))?;
    let waiting =
        top.files.values().filter(|it| it.name.starts_with(NEXT) && it.name != marker && !it.is_unfinished());
    let waiting = waiting.map(|file| &file.name);
    if commit.is_some_and(|commit| top.has(commit)) {
        location.store.remove(&Vec::from_iter(contents.latest.iter().map(|_| location.url.join(LATEST))))?;
        remove(location, old.difference(&new).copied())?;
        for name in waiting.chain([&marker]) {
            location.store.rename(&location.url.join(name), &location.url.join(&name[NEXT.len()..]))?;
        }
    } else {
        // Another writer may have taken that place in the log.
        let sent =
            new.difference(&old).copied().filter(|name| commit.is_none_or(|commit| commit.name != **name));
        remove(location, sent.filter(|name| top.files.contains_key(*name)).chain(waiting))?;
        location.store.remove(&[location.url.join(marker)])?;
    }
    location.store.remove_folder(&location.url.join(NEXT)).map(|()| true)
}

/// Also the folders that this leaves empty.
fn remove<'a>(location: &Location, names: impl Iterator<Item = &'a String>) -> Result<()> {
    let files = Vec::from_iter(names.map(|name| location.url.join(name)));
    location.store.remove(&files)?;
    let folders = files.iter().flat_map(|file| file.ancestors().skip(1).take_while(|it| *it != location.url));
    BTreeSet::from_iter(folders).into_iter().rev().try_for_each(|folder| location.store.prune(folder))
}
