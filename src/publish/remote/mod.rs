//! Puts generations in a store, each with one write that readers go by.
//!
//! | What | Is uploaded to | And switched by |
//! |---|---|---|
//! | Parts in a bucket | `generation-N/` | A conditional write of `_LATEST` |
//! | Parts on HDFS | A folder beside the output | Renaming the folders |
//! | A Delta table | Its own folder | A conditional write of the log's next entry |
//!
//! Whatever follows that write, and the undoing of an upload that never came to it, is part of the next look at the
//! store. So a crash at any step leaves nothing that an ordinary round does not clear up.

mod folder;
mod generations;
mod lease;
mod location;
mod swap;
mod table;
mod upload;

use std::path::Path;

use self::folder::RemoteFolder;
use self::generations::Retention;
use self::lease::Lease;
pub(super) use self::location::Location;
use self::location::{Commit, Contents};
use self::upload::Upload;
use super::marker::Marker;
use crate::Result;
use crate::stores::names::LOCK;

/// The one writer of an output in a store.
pub(super) struct Remote {
    location: Location,
    lease: Lease,
    /// As of the last refresh.
    contents: Option<Contents>,
    pending: Option<Pending>,
    retention: Retention,
}

/// An upload that has begun, and what will show it.
enum Pending {
    Unfinished,
    Commit(Commit),
    Swap(swap::Moves),
}

impl Remote {
    /// This process has locked the local `copy`.
    pub fn new(url: &Path, copy: &Path) -> Result<Self> {
        let location = Location::new(url)?;
        let lock = if location.is_bucket { url.join(LOCK) } else { swap::lock(url) };
        let lease = Lease::new(url, lock, copy)?;
        Ok(Self { location, lease, contents: None, pending: None, retention: Retention::default() })
    }

    pub fn lock(&self) -> Result<()> {
        self.lease.hold()
    }

    /// Returns the current generation.
    pub fn refresh(&mut self) -> Result<&RemoteFolder> {
        (self.contents, self.pending) = (None, None);
        self.lease.hold()?;
        let location = &mut self.location;
        if !location.is_bucket {
            swap::settle(location)?;
        }
        let mut contents = location.contents()?;
        if table::settle(location, &contents)? {
            contents = location.contents()?;
        }
        contents.check()?;
        self.retention = generations::settle(location, &contents, std::mem::take(&mut self.retention))?;
        self.sweep();
        Ok(self.contents.insert(contents).current())
    }

    /// `staging` holds `new`, and `copy` the current generation.
    pub fn upload(&mut self, staging: &Path, copy: &Path, new: &Marker) -> Result<()> {
        let (location, contents) =
            (&self.location, self.contents.as_ref().expect("a round refreshes it first"));
        self.pending = Some(Pending::Unfinished);
        let upload = Upload::new(location.store, &self.lease, staging, new, copy, contents.current())?;
        let is_table = new.table.as_ref().is_some_and(|table| location.is_bucket || table.version > 0);
        self.pending = Some(match (is_table, location.is_bucket) {
            (true, _) => Pending::Commit(table::upload(location, contents, &upload)?),
            (_, true) => Pending::Commit(generations::upload(location, contents, &upload)?),
            _ => Pending::Swap(swap::upload(location, &upload)?),
        });
        Ok(())
    }

    /// Refresh it afterwards.
    pub fn switch(&mut self) -> Result<()> {
        self.lease.hold()?;
        match (self.pending.take(), self.contents.take()) {
            (Some(Pending::Commit(commit)), _) => self.location.commit(commit),
            (Some(Pending::Swap(moves)), Some(contents)) => swap::switch(&self.location, &contents, &moves),
            _ => unreachable!("a generation is uploaded first"),
        }
    }

    /// Tries to remove an upload. One whose switch has failed is left, since that write may yet arrive.
    pub fn discard(&mut self) {
        if self.pending.is_some() {
            let _ = self.refresh();
        }
    }

    /// Removes the generations whose time is up. Returns whether any is left.
    pub fn sweep(&mut self) -> bool {
        self.retention.sweep(&self.location, &self.lease)
    }
}
