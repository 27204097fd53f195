//! HDFS as a source.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use hdfs_native::Client;
use hdfs_native::client::{FileStatus, ListStatusIterator};
use hdfs_native::file::FileReader;
use twox_hash::XxHash3_64;

use super::fetched::Fetched;
use super::object::{Entry, Likeness, Listing, Object, Source};
use super::stamp::{Identity, Stamp};
use crate::Result;
use crate::error::At;
use crate::stores::hdfs::{self, in_time};
use crate::stores::{Fault, Reply, Scheme, Url};

/// So many entries of a listing are handed over at a time. A name node's pages have as many by default.
const PAGE: usize = 1000;
const MILLISECOND: i64 = 1_000_000;

#[derive(Debug)]
pub(super) struct Hdfs;

/// A file or folder on one name node.
#[derive(Clone)]
struct Place {
    client: Arc<Client>,
    path: Arc<str>,
}

impl Place {
    fn of(path: &Path) -> Result<Self> {
        let url = Url::of(path).expect("HDFS's paths are URLs");
        Ok(Self { client: hdfs::client(url.authority).at(path)?, path: format!("/{}", url.key).into() })
    }

    /// Starts a request, of which `call` makes each try.
    fn ask<T: Send + 'static, F>(&self, call: impl Fn(Self) -> F + Send + 'static) -> Reply<T>
    where
        F: Future<Output = Result<T, Fault>> + Send + 'static,
    {
        let this = self.clone();
        Reply::to(Scheme::Hdfs, move || call(this.clone()))
    }

    async fn has(self, seen: Stamp) -> Result<bool, Fault> {
        Ok(self.status().await?.is_some_and(|status| stamp(&status) == seen))
    }

    async fn status(self) -> Result<Option<FileStatus>, Fault> {
        unless_absent(in_time(self.client.get_file_info(&self.path)).await)
    }
}

/// A folder that is being listed.
struct Level {
    place: Place,
    below: PathBuf,
    page: std::vec::IntoIter<FileStatus>,
    cursor: Cursor,
    is_done: bool,
}

/// How far a listing has come. The client's iterator ends at an error, so a retry starts another and skips to
/// `last`, as entries come in the order of their names.
#[derive(Clone, Default)]
struct Cursor {
    entries: Arc<parking_lot::Mutex<Option<ListStatusIterator>>>,
    last: String,
}

impl Cursor {
    async fn page(self, place: Place) -> Result<Vec<FileStatus>, Fault> {
        let entries = self.entries.lock().take();
        let entries = entries.unwrap_or_else(|| place.client.list_status_iter(&place.path, false));
        let mut page = Vec::new();
        while page.len() < PAGE
            && let Some(entry) = in_time(async { entries.next().await.transpose() }).await?
        {
            page.extend(Some(entry).filter(|entry| entry.path > self.last));
        }
        *self.entries.lock() = Some(entries);
        Ok(page)
    }
}

impl Level {
    fn new(place: Place, below: PathBuf) -> Self {
        Self { place, below, page: Vec::new().into_iter(), cursor: Cursor::default(), is_done: false }
    }

    fn next(&mut self) -> Result<Option<FileStatus>, Fault> {
        if self.page.len() == 0 && !self.is_done {
            let cursor = self.cursor.clone();
            let page = unless_absent(self.place.ask(move |place| cursor.clone().page(place)).wait())?
                .unwrap_or_default();
            self.cursor.last = page.last().map(|entry| entry.path.clone()).unwrap_or_default();
            (self.is_done, self.page) = (page.len() < PAGE, page.into_iter());
        }
        Ok(self.page.next())
    }
}

impl Source for Hdfs {
    fn stat(&self, _root: &Path, path: &Path) -> Result<Option<Entry>> {
        let status = Place::of(path)?.ask(Place::status).wait().at(path)?;
        Ok(status.map(|it| {
            if it.isdir { Entry::Folder(Identity { inode: 0, born: None }) } else { Entry::File(stamp(&it)) }
        }))
    }

    fn list(&self, root: &Path, below: &Path, listing: &mut Listing) -> Result<()> {
        let mut levels = vec![Level::new(Place::of(&root.join(below))?, below.to_owned())];
        while let Some(level) = levels.last_mut() {
            let Some(entry) = level.next().at(root)? else {
                levels.pop();
                continue;
            };
            let below = level.below.join(entry.path.rsplit('/').next().unwrap_or_default());
            // A file that has taken a folder's place lists itself.
            if *entry.path == *level.place.path || !(listing.admits)(&below) {
                continue;
            }
            if entry.isdir {
                let place = Place { client: level.place.client.clone(), path: entry.path.into() };
                levels.push(Level::new(place, below));
            } else {
                (listing.offer)(root.join(&below), below, stamp(&entry))?;
            }
        }
        Ok(())
    }

    /// Takes the file's blocks, which stay those of one version, and then makes sure of which.
    fn open(&self, path: &Path, seen: &Stamp) -> Result<Option<Arc<dyn Object>>> {
        let (place, seen) = (Place::of(path)?, *seen);
        let opened = place.ask(move |place| async move {
            let blocks = unless_absent(in_time(place.client.read(&place.path)).await)?;
            let is_seen = place.has(seen).await?;
            Ok(blocks.filter(|blocks| is_seen && blocks.file_length() as u64 >= seen.size))
        });
        let Some(blocks) = opened.wait().at(path)?.map(Arc::new) else { return Ok(None) };
        let fetch = move |range: Range<u64>| {
            let (place, blocks, len) = (place.clone(), blocks.clone(), range.end - range.start);
            Reply::to_read(Scheme::Hdfs, len, move || {
                fetch(place.clone(), blocks.clone(), range.clone(), seen)
            })
        };
        Ok(Some(Arc::new(Fetched::new(seen, false, fetch))))
    }

    /// An append gives a file another identity.
    fn likeness(&self, _: &Path, _: Identity, _: Identity) -> Likeness {
        Likeness::Unsure
    }
}

async fn fetch(
    place: Place,
    blocks: Arc<FileReader>,
    range: Range<u64>,
    seen: Stamp,
) -> Result<Bytes, Fault> {
    match in_time(blocks.read_range(range.start as usize, (range.end - range.start) as usize)).await {
        // The blocks of a deleted file go some time after it.
        Err(fault) => Err(if place.has(seen).await? { fault } else { Fault::Changed }),
        bytes => bytes,
    }
}

fn unless_absent<T>(result: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match result {
        Err(Fault::Absent(_)) => Ok(None),
        result => result.map(Some),
    }
}

/// The client does not give a file's id, so what stays when a file is renamed stands in for it.
fn stamp(status: &FileStatus) -> Stamp {
    let (size, modified) =
        (status.length as u64, status.modification_time.cast_signed().wrapping_mul(MILLISECOND));
    let inode = XxHash3_64::oneshot([size, status.modification_time].map(u64::to_le_bytes).as_flattened());
    Stamp { identity: Identity { inode, born: None }, size, modified, changed: modified }
}
