//! A job's committed state, and the commit in which its files and its runs change together.

use std::sync::Arc;

use super::database::{Catalog, TableName, Transaction};
use super::files::{Edits, Files};
use super::head::Head;
use super::runs::Runs;
use super::versions::Versions;
use crate::error::At;
use crate::shuffle::{Run, RunDir};
use crate::source::Stamp;
use crate::{Result, storage};

/// Each run's ctime when it was last known to be sound.
pub(super) const RUNS: TableName = TableName::new("runs");

/// What one commit does.
#[derive(Default)]
pub(crate) struct Change {
    pub(super) files: Option<Edits>,
    /// Synced runs of new records.
    pub(super) runs: Vec<Arc<Run>>,
    /// Whether the output can differ afterwards.
    pub(super) visible: bool,
}

/// After any error it must be dropped and opened again.
pub(crate) struct Store {
    pub(super) catalog: Arc<Catalog>,
    pub(super) head: Head,
    pub(super) files: Files,
    pub(super) versions: Versions,
    pub(super) runs: Runs,
    pub(super) run_dir: Arc<RunDir>,
    /// The revision that `runs.unpublished` starts from.
    pub(super) published: u64,
}

impl Store {
    pub fn run_dir(&self) -> &Arc<RunDir> {
        &self.run_dir
    }

    pub fn meaning(&self) -> &str {
        &self.head.meaning
    }

    /// How many runs there are, and their size.
    pub fn run_sizes(&self) -> (u64, u64) {
        let stored = self.runs.stored.values();
        (stored.len() as u64, stored.map(|stored| stored.live.run.bytes()).sum())
    }

    pub fn commit(&mut self, change: Change) -> Result<()> {
        let Some(edits) = change.files.filter(|edits| !edits.is_empty()) else { return Ok(()) };
        let transaction = self.catalog.begin()?;
        let touched = self.files.apply(edits, &transaction, &mut self.versions)?;
        let emptied = self.runs.revise(&touched, &self.versions);
        change.runs.iter().for_each(|run| self.runs.add(run, &self.versions));
        self.head.lineage.revision += u64::from(change.visible);
        self.write(transaction, &change.runs, &emptied)
    }

    /// Commits the head together with a change of runs, which is already made in memory.
    pub(super) fn write(
        &self,
        transaction: Transaction,
        added: &[Arc<Run>],
        removed: &[Arc<Run>],
    ) -> Result<()> {
        let added: Vec<_> = added.iter().filter(|run| self.runs.stored.contains_key(&run.id)).collect();
        let mut table = transaction.table(RUNS)?;
        for run in &added {
            // A commit that reports failure may still have happened.
            run.keep();
            table.put(&run.id.to_be_bytes(), &ctime(run)?)?;
        }
        if !added.is_empty() {
            storage::sync_dir(&self.run_dir.path)?;
        }
        removed.iter().try_for_each(|run| table.remove(&run.id.to_be_bytes()))?;
        drop(table);
        self.head.write(&transaction)?;
        transaction.commit()?;
        removed.iter().for_each(|run| run.retire());
        Ok(())
    }

    /// Notes that the output is left behind, so that the runs by which it differs need not be kept.
    pub fn mark_withheld(&mut self) {
        self.runs.unpublished = None;
    }

    /// Notes that the output shows the state as it is now.
    pub fn mark_published(&mut self) {
        (self.published, self.runs.unpublished) = (self.head.lineage.revision, Some(Vec::new()));
    }
}

pub(super) fn ctime(run: &Run) -> Result<i64> {
    Ok(Stamp::of(&run.path().metadata().at(run.path())?).changed)
}
