//! Finds out what a store has at an output's URL.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::folder::RemoteFolder;
use crate::publish::marker::Marker;
use crate::publish::ownership::refusal;
use crate::stores::names::{self, LATEST, LOCK};
use crate::stores::{self, Listed, ObjectVersion, Scheme, Store, Url};
use crate::{Error, Result};

/// In a table: the files of the next version that have to wait for its commit, and its marker.
pub(super) const NEXT: &str = "_next/";

pub(in crate::publish) struct Location {
    pub(super) url: PathBuf,
    pub(super) store: &'static dyn Store,
    pub(super) is_bucket: bool,
    /// The small files that this look has read, and the one before: an output that has not changed is only listed.
    known: HashMap<PathBuf, (Bytes, ObjectVersion)>,
    earlier: HashMap<PathBuf, (Bytes, ObjectVersion)>,
}

/// The conditional write that shows a generation.
pub(super) struct Commit {
    pub file: PathBuf,
    pub bytes: Bytes,
    pub replaces: Option<ObjectVersion>,
}

pub(in crate::publish) struct Contents {
    /// All that is at the URL, but for a bucket's generations and what goes with them.
    pub(super) top: RemoteFolder,
    /// Of a table's next version.
    pub(super) next: Option<Arc<Marker>>,
    pub(super) latest: Option<Latest>,
    /// The numbers of a bucket's folders, in order.
    pub(super) generations: Vec<u64>,
}

/// What `_LATEST` names.
pub(super) struct Latest {
    pub version: ObjectVersion,
    pub number: u64,
    pub folder: RemoteFolder,
}

impl Contents {
    pub fn current(&self) -> &RemoteFolder {
        self.latest.as_ref().map_or(&self.top, |latest| &latest.folder)
    }

    /// Fails unless all is ours.
    pub(super) fn check(&self) -> Result<()> {
        self.top.check().and_then(|()| self.latest.iter().try_for_each(|latest| latest.folder.check()))
    }
}

impl Location {
    pub fn new(url: &Path) -> Result<Self> {
        let is_bucket = Url::of(url).is_some_and(|url| url.scheme == Scheme::S3);
        let (known, earlier) = Default::default();
        Ok(Self { url: url.to_owned(), store: stores::at(url)?, is_bucket, known, earlier })
    }

    pub fn contents(&mut self) -> Result<Contents> {
        self.earlier = std::mem::take(&mut self.known);
        let (mut files, generations) = self.list()?;
        let pointer = files.extract_if(.., |file| self.is_bucket && file.name == LATEST).next();
        let top = self.folder(self.url.clone(), files)?;
        let next = self.read(&top.url, top.files.get(&format!("{NEXT}{}", Marker::FILE)))?;
        let next = next.map(|(bytes, _)| Marker::parse(&bytes, &top.url)).transpose()?.flatten();
        let latest = self.read(&top.url, pointer.as_ref())?.map(|(content, version)| {
            let number = names::latest_number(&content)
                .ok_or_else(|| refusal(&top.url, &format!("holds {LATEST}, which mrstream did not write")))?;
            let url = self.generation(number);
            let files = self.store.list(&url)?;
            self.folder(url, files).map(|folder| Latest { version, number, folder })
        });
        let latest = latest.transpose()?;
        self.earlier.clear();
        Ok(Contents { latest, top, next, generations })
    }

    pub(super) fn generation(&self, number: u64) -> PathBuf {
        self.url.join(names::generation_folder(number))
    }

    pub(super) fn commit(&self, Commit { file, bytes, replaces }: Commit) -> Result<()> {
        if self.store.put_if(&file, bytes, replaces.as_ref())? {
            return Ok(());
        }
        let url = self.url.display();
        Err(Error::failed(format!(
            "another writer has changed the output {url} meanwhile; let only one job write to it"
        )))
    }

    /// Does not go into the generations, which may be many.
    fn list(&self) -> Result<(Vec<Listed>, Vec<u64>)> {
        if !self.is_bucket {
            return Ok((self.store.list(&self.url)?, Vec::new()));
        }
        let (mut files, folders) = self.store.children(&self.url)?;
        let mut generations =
            Vec::from_iter(folders.iter().filter_map(|name| names::generation_number(name)));
        if generations.is_empty() && !folders.is_empty() {
            files = self.store.list(&self.url)?;
        } else {
            for folder in folders.iter().filter(|name| names::generation_number(name).is_none()) {
                let below = self.store.list(&self.url.join(folder))?.into_iter();
                files.extend(below.map(|file| Listed { name: format!("{folder}/{}", file.name), ..file }));
            }
        }
        files.retain(|file| file.name != LOCK);
        generations.sort_unstable();
        Ok((files, generations))
    }

    fn folder(&mut self, url: PathBuf, files: Vec<Listed>) -> Result<RemoteFolder> {
        let files: HashMap<_, _> = files.into_iter().map(|file| (file.name.clone(), file)).collect();
        let bytes = self.read(&url, files.get(Marker::FILE))?.map(|(bytes, _)| bytes);
        let marker = bytes.as_ref().map(|bytes| Marker::parse(bytes, &url)).transpose()?.flatten();
        Ok(RemoteFolder { url, files, marker: marker.zip(bytes) })
    }

    fn read(&mut self, folder: &Path, file: Option<&Listed>) -> Result<Option<(Bytes, ObjectVersion)>> {
        let Some(file) = file else { return Ok(None) };
        let url = folder.join(&file.name);
        let read = match self.earlier.remove(&url).filter(|(_, version)| *version == file.version) {
            None => self.store.get(&url)?,
            known => known,
        };
        self.known.extend(read.clone().map(|read| (url, read)));
        Ok(read)
    }
}
