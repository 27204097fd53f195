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
mod site;
mod swap;
mod table;
mod upload;

use std::path::Path;

use self::folder::Folder;
use self::generations::Retention;
use self::lease::Lease;
pub(super) use self::site::Site;
use self::site::Survey;
use self::upload::Upload;
use super::marker::Marker;
use crate::Result;
use crate::stores::names::LOCK;

/// The one writer of an output in a store.
pub(super) struct Remote {
    site: Site,
    lease: Lease,
    /// As of the last refresh.
    survey: Option<Survey>,
    pending: Option<Pending>,
    retention: Retention,
}

/// An upload that has begun, and what will show it.
enum Pending {
    Unfinished,
    Generation(u64),
    Swap(swap::Moves),
    Table(table::Commit),
}

impl Remote {
    /// This process has locked the local `copy`.
    pub fn new(url: &Path, copy: &Path) -> Result<Self> {
        let site = Site::new(url)?;
        let lock = if site.is_bucket { url.join(LOCK) } else { swap::lock(url) };
        let lease = Lease::new(url, lock, copy)?;
        Ok(Self { site, lease, survey: None, pending: None, retention: Retention::default() })
    }

    pub fn lock(&self) -> Result<()> {
        self.lease.hold()
    }

    /// Returns the current generation.
    pub fn refresh(&mut self) -> Result<&Folder> {
        (self.survey, self.pending) = (None, None);
        self.lease.hold()?;
        let site = &mut self.site;
        if !site.is_bucket {
            swap::settle(site)?;
        }
        let mut survey = site.survey()?;
        if table::settle(site, &survey)? {
            survey = site.survey()?;
        }
        survey.check()?;
        self.retention = generations::settle(site, &survey, std::mem::take(&mut self.retention))?;
        self.sweep();
        Ok(self.survey.insert(survey).current())
    }

    /// `staging` holds `new`, and `copy` the current generation.
    pub fn upload(&mut self, staging: &Path, copy: &Path, new: &Marker) -> Result<()> {
        let (site, survey) = (&self.site, self.survey.as_ref().expect("a round refreshes it first"));
        self.pending = Some(Pending::Unfinished);
        let upload = Upload::new(site.store, &self.lease, staging, new, copy, survey.current())?;
        self.pending = Some(match &new.table {
            Some(it) if site.is_bucket || it.version > 0 => {
                Pending::Table(table::upload(site, survey, &upload)?)
            }
            _ if site.is_bucket => Pending::Generation(generations::upload(site, survey, &upload)?),
            _ => Pending::Swap(swap::upload(site, &upload)?),
        });
        Ok(())
    }

    /// Refresh it afterwards.
    pub fn switch(&mut self) -> Result<()> {
        self.lease.hold()?;
        match (self.pending.take(), self.survey.take()) {
            (Some(Pending::Generation(number)), Some(survey)) => {
                generations::switch(&self.site, &survey, number)
            }
            (Some(Pending::Swap(moves)), Some(survey)) => swap::switch(&self.site, &survey, &moves),
            (Some(Pending::Table(commit)), _) => table::switch(&self.site, commit),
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
        self.retention.sweep(&self.site, &self.lease)
    }
}
