//! An output on HDFS, which looks as it does on disk.
//!
//! ```text
//! out/                    the current generation
//! .out.mrstream/next/     the next one, without the parts that stay
//! .out.mrstream/moves     which those are
//! .out.mrstream/aside/    the current one, during the switch
//! ```
//!
//! HDFS can neither exchange folders nor link files. So the output is moved aside, gives the parts that stay to the
//! next generation, and that takes its place. For that long it is missing, but it is never incomplete.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::folder::TRANSFERS;
use super::location::{Contents, Location};
use super::upload::Upload;
use crate::publish::marker::Marker;
use crate::{Error, Result, disk};

const NEXT: &str = "next";
const ASIDE: &str = "aside";
const MOVES: &str = "moves-1.json";
const LOCK: &str = "lock";

/// For each file that stays, its old name and its new one.
pub(super) type Moves = BTreeMap<String, String>;

fn work(output: &Path) -> PathBuf {
    let output = output.to_string_lossy();
    let (folder, name) = output.rsplit_once('/').expect("it is a URL");
    format!("{folder}/.{name}.mrstream").into()
}

pub(super) fn lock(output: &Path) -> PathBuf {
    work(output).join(LOCK)
}

pub(super) fn upload(location: &Location, upload: &Upload) -> Result<Moves> {
    let work = work(&location.url);
    // A file can be moved only once, so its twin is sent.
    let moves: Moves = upload.originals.iter().map(|(new, old)| (old.to_string(), new.to_string())).collect();
    let (moved, next): (HashSet<_>, _) = (moves.values().collect(), work.join(NEXT));
    upload
        .each(|entry| if moved.contains(&entry.name) { Ok(()) } else { upload.send(&entry.name, &next) })?;
    upload.send(Marker::FILE, &next)?;
    if !moves.is_empty() {
        let listed = serde_json::to_vec(&moves).expect("names can be encoded");
        location.store.put(&work.join(MOVES), listed.into())?;
    }
    Ok(moves)
}

/// Once the output is aside, the next generation counts.
pub(super) fn switch(location: &Location, contents: &Contents, moves: &Moves) -> Result<()> {
    if !contents.top.files.is_empty() {
        location.store.rename(&location.url, &work(&location.url).join(ASIDE))?;
    }
    complete(location, moves)
}

fn complete(location: &Location, moves: &Moves) -> Result<()> {
    let (aside, next) = (work(&location.url).join(ASIDE), work(&location.url).join(NEXT));
    let rename = |(old, new): &(&String, &String)| location.store.rename(&aside.join(old), &next.join(new));
    disk::side_by_side(&Vec::from_iter(moves), TRANSFERS, rename)?;
    location.store.rename(&next, &location.url)
}

/// Completes a switch that has begun, and removes all else.
pub(super) fn settle(location: &Location) -> Result<()> {
    let (store, work) = (location.store, work(&location.url));
    let (files, folders) = store.children(&work)?;
    if [ASIDE, NEXT].iter().all(|name| folders.iter().any(|folder| folder == name)) {
        let moves = store.get(&work.join(MOVES))?.map(|(bytes, _)| serde_json::from_slice::<Moves>(&bytes));
        let moves = moves.transpose().map_err(|cause| Error::failed(cause).within(work.display()))?;
        let mut moves = moves.unwrap_or_default();
        let left: HashSet<_> = store.list(&work.join(ASIDE))?.into_iter().map(|file| file.name).collect();
        moves.retain(|old, _| left.contains(old));
        complete(location, &moves)?;
    }
    folders.iter().try_for_each(|name| store.remove_folder(&work.join(name)))?;
    let others = files.iter().filter(|file| file.name != LOCK);
    store.remove(&Vec::from_iter(others.map(|file| work.join(&file.name))))
}
