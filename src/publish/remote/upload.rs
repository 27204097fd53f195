//! The files of the next generation, and which of them a store has already.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::folder::{RemoteFolder, TRANSFERS};
use super::lease::Lease;
use crate::error::At;
use crate::publish::marker::{Entry, Marker};
use crate::stores::Store;
use crate::{Result, disk};

pub(super) struct Upload<'a> {
    store: &'static dyn Store,
    lease: &'a Lease,
    pub staging: &'a Path,
    pub marker: &'a Marker,
    /// For each part that stays as it is, its name in the current generation.
    pub originals: HashMap<&'a str, &'a str>,
}

impl<'a> Upload<'a> {
    /// `copy` has the files of `current`. Those that stay are links to them, or have come out the same again.
    pub fn new(
        store: &'static dyn Store,
        lease: &'a Lease,
        staging: &'a Path,
        marker: &'a Marker,
        copy: &Path,
        current: &'a RemoteFolder,
    ) -> Result<Self> {
        let inode = |path: &Path| path.metadata().map(|it| it.ino()).at(path);
        let (mut by_inode, mut by_name, mut originals) = (HashMap::new(), HashMap::new(), HashMap::new());
        for old in current.entries().filter(|old| current.has(old) && old.is_intact(copy)) {
            by_inode.insert(inode(&copy.join(&old.name))?, &old.name[..]);
            by_name.insert((&old.name, old.bytes), &old.name[..]);
        }
        for new in marker.entries().filter(|new| marker.reports.iter().all(|report| report.name != new.name))
        {
            let path = staging.join(&new.name);
            let original = match (by_inode.get(&inode(&path)?), by_name.get(&(&new.name, new.bytes))) {
                (Some(linked), _) => linked,
                (None, Some(name)) if are_equal(&path, &copy.join(name)).at(&path)? => name,
                _ => continue,
            };
            originals.insert(&new.name[..], *original);
        }
        Ok(Self { store, lease, staging, marker, originals })
    }

    /// Sends a file to the same name in `folder`.
    pub fn send(&self, name: &str, folder: &Path) -> Result<()> {
        self.lease.hold()?;
        self.store.upload(&self.staging.join(name), &folder.join(name))
    }

    /// Works on the files that the marker lists, several at a time.
    pub fn each(&self, work: impl Fn(&Entry) -> Result<()> + Sync) -> Result<()> {
        let entries = Vec::from_iter(self.marker.entries());
        disk::side_by_side(&entries, TRANSFERS, |entry| self.lease.hold().and_then(|()| work(entry)))
            .map(drop)
    }
}

/// Of two files of one size.
fn are_equal(one: &Path, other: &Path) -> io::Result<bool> {
    const BLOCK_BYTES: usize = 64 << 10;
    let (mut one, mut other) = (BufReader::with_capacity(BLOCK_BYTES, File::open(one)?), File::open(other)?);
    let mut block = vec![0; BLOCK_BYTES];
    loop {
        let bytes = one.fill_buf()?;
        let len = bytes.len();
        other.read_exact(&mut block[..len])?;
        if len == 0 || *bytes != block[..len] {
            return Ok(len == 0);
        }
        one.consume(len);
    }
}
