//! HDFS as a source.

use std::path::Path;
use std::sync::Arc;

use hdfs_native::client::FileStatus;
use twox_hash::XxHash3_64;

use super::fetched::Fetched;
use super::object::{DirEntry, Likeness, Listing, Object, Source};
use super::stamp::{Identity, Stamp};
use crate::Result;
use crate::error::At;
use crate::stores::RequestError;
use crate::stores::hdfs::{Entries, HdfsPath, OpenFiles, name, version};
use crate::stores::names::MARKER;

const MILLISECOND: i64 = 1_000_000;

#[derive(Debug)]
pub(super) struct HdfsSource;

impl Source for HdfsSource {
    fn stat(&self, _root: &Path, path: &Path) -> Result<Option<DirEntry>> {
        let status = HdfsPath::of(path)?.readable().at(path)?;
        Ok(status.map(|it| {
            if it.isdir {
                DirEntry::Folder(Identity { inode: 0, born: None })
            } else {
                DirEntry::File(stamp(&it))
            }
        }))
    }

    fn list(&self, root: &Path, below: &Path, listing: &mut Listing) -> Result<()> {
        let mut levels = vec![(Entries::of(HdfsPath::of(&root.join(below))?), below.to_owned(), None)];
        let mut markers = Vec::new();
        while let Some((entries, folder, open)) = levels.last_mut() {
            let entry = match entries.next() {
                Err(RequestError::Absent(_)) if *folder != Path::new("") => None,
                entry => entry.at(root)?,
            };
            let Some(entry) = entry else {
                levels.pop();
                continue;
            };
            let (below, place) = (folder.join(name(&entry)), entries.place.at(&entry.path));
            if below.ends_with(MARKER) {
                markers.push((place.clone(), entry.clone()));
            }
            if !(listing.admits)(&below) {
                continue;
            }
            if entry.isdir {
                levels.push((Entries::of(place), below, None));
                continue;
            }
            let open = match open {
                Some(open) => open,
                none => none.insert(OpenFiles::of(&entries.place).at(root)?),
            };
            let path = root.join(&below);
            let entry = open.correct(&place, entry).at(&path)?;
            (listing.offer)(path, below, stamp(&entry))?;
        }
        // Had an output been switched meanwhile, its files would be of two generations, or seem to be gone.
        for (place, seen) in markers {
            if !place.ask(move |place| place.has(version(&seen))).wait().at(root)? {
                return Err(RequestError::Changed).at(root);
            }
        }
        Ok(())
    }

    fn has_name(&self, folder: &Path, wanted: &dyn Fn(&str) -> bool) -> Result<bool> {
        let mut entries = Entries::of(HdfsPath::of(folder)?);
        loop {
            match entries.next() {
                Ok(Some(entry)) if wanted(name(&entry)) => return Ok(true),
                Ok(Some(_)) => {}
                Ok(None) | Err(RequestError::Absent(_) | RequestError::Denied(_)) => return Ok(false),
                Err(fault) => return Err(fault).at(folder),
            }
        }
    }

    fn open(&self, path: &Path, seen: &Stamp) -> Result<Option<Arc<dyn Object>>> {
        let version = (seen.size, (seen.modified / MILLISECOND).cast_unsigned());
        let fetch = HdfsPath::of(path)?.open(version).at(path)?;
        Ok(fetch.map(|fetch| Arc::new(Fetched::new(*seen, false, fetch)) as _))
    }

    /// An append gives a file another identity.
    fn likeness(&self, _: &Path, _: Identity, _: Identity) -> Likeness {
        Likeness::Unsure
    }

    fn loses_track(&self) -> bool {
        true
    }
}

/// The client does not give a file's id, so what stays when a file is renamed stands in for it.
fn stamp(status: &FileStatus) -> Stamp {
    let (size, modified) =
        (status.length as u64, status.modification_time.cast_signed().wrapping_mul(MILLISECOND));
    let inode = XxHash3_64::oneshot([size, status.modification_time].map(u64::to_le_bytes).as_flattened());
    Stamp { identity: Identity { inode, born: None }, size, modified, changed: modified }
}
