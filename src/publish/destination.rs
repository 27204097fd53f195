//! Where a job publishes: a directory, or a store together with a local copy of what that shows.
//!
//! The next generation is made from the copy and beside it, as for any directory, and whoever looks for rows reads
//! the copy. But the store alone says what is published: it is switched first, and the copy is made to follow it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::directory::OutputDir;
use super::marker::Marker;
use super::remote::{Location, Remote};
use crate::Result;
use crate::error::Kind;
use crate::plan::Output;

pub(crate) struct Destination {
    /// Dropped first, since the directory's lock is what makes this process the store's writer.
    remote: Option<Remote>,
    local: OutputDir,
}

impl Destination {
    /// Refuses an output that has another writer. A store that does not answer only fails the job's rounds.
    pub fn claim(output: &Output) -> Result<Self> {
        let local = OutputDir::claim(&output.dir)?;
        let remote = output.url.as_deref().map(|url| Remote::new(url, &output.dir)).transpose()?;
        match remote.as_ref().map(Remote::lock) {
            Some(Err(error)) if error.kind() == Kind::Usage => Err(error),
            _ => Ok(Self { remote, local }),
        }
    }

    /// Brings the copy of an output in a store up to date for a reader, unless a writer here is seeing to that.
    pub fn fetch(output: &Output) -> Result<()> {
        let Some(mut location) = output.url.as_deref().map(Location::new).transpose()? else { return Ok(()) };
        if location.contents()?.current().is_copied(&output.dir) {
            return Ok(());
        }
        match OutputDir::claim(&output.dir) {
            Ok(mut local) => location.contents()?.current().copy_to(&mut local),
            Err(error) if error.kind() == Kind::Usage => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Completes or undoes what was cut short in a store, and learns what that shows now.
    pub fn refresh(&mut self) -> Result<()> {
        self.remote.as_mut().map_or(Ok(()), |remote| remote.refresh()?.copy_to(&mut self.local))
    }

    /// What is published, unless that is nothing or unknown.
    pub fn marker(&self) -> Result<Option<Arc<Marker>>> {
        self.local.marker()
    }

    /// Makes an empty directory for the next generation. Unless it is switched to, [`Self::discard`] it.
    pub fn stage(&mut self) -> Result<PathBuf> {
        self.local.stage()
    }

    /// Does all that the switch to `staging`, which holds `new`, needs and that readers do not see.
    pub fn prepare(&mut self, staging: &Path, new: &Marker) -> Result<()> {
        self.remote.as_mut().map_or(Ok(()), |remote| remote.upload(staging, self.local.path(), new))
    }

    pub fn switch(&mut self, staging: &Path, new: &Marker) -> Result<()> {
        self.remote.as_mut().map_or(Ok(()), Remote::switch)?;
        self.local.switch(staging, new)?;
        self.refresh()
    }

    pub fn discard(&mut self, staging: PathBuf) {
        self.local.discard(staging);
        self.remote.iter_mut().for_each(Remote::discard);
    }

    /// Makes the last switch durable.
    pub fn sync(&mut self) -> Result<()> {
        self.local.sync()
    }

    /// Removes replaced generations: local ones after `grace`. Returns whether any is left.
    pub fn sweep(&mut self, grace: Duration) -> bool {
        self.remote.as_mut().is_some_and(Remote::sweep) | self.local.sweep(grace)
    }
}
