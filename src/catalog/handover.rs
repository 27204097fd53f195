//! Passes runs and pending commits between the process that owns the state and tasks that work for it elsewhere.
//!
//! A task writes into a directory of its own. Nothing there counts until the owner has moved it into the state
//! and committed it.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::files::ReadOutcome;
use super::pending::PendingCommit;
use super::totals::Totals;
use crate::error::At;
use crate::shuffle::{Run, RunDir, Version};
use crate::{Result, disk};

impl RunDir {
    /// Moves a synced run here from a task's directory. As with any new run, it stays only if it is committed.
    pub fn take_over(&self, task_dir: &Path, id: u64) -> Result<Arc<Run>> {
        let (from, id) = (Self::new(task_dir.to_owned(), 0).file(id), self.next_id());
        disk::rename(&from, &self.file(id))?;
        let run = Run::open(self, id)?;
        run.retire();
        Ok(Arc::new(run))
    }
}

/// A pending commit whose runs and rejects are files in a task's directory.
#[derive(Serialize, Deserialize)]
pub(crate) struct Handover {
    totals: Vec<(Version, Totals)>,
    cited: Vec<Version>,
    reject_files: usize,
    runs: Vec<u64>,
    /// For each task, how it ended and whether its mapper failed.
    endings: Vec<(ReadOutcome, bool)>,
}

fn reject_file(task_dir: &Path, number: usize) -> std::path::PathBuf {
    task_dir.join(format!("{number}.rejects"))
}

impl PendingCommit {
    pub fn take_runs(&mut self) -> Vec<Arc<Run>> {
        std::mem::take(&mut self.runs)
    }

    pub fn hand_over(mut self, task_dir: &Path) -> Result<Handover> {
        let mut reject_files = 0;
        if !self.rejects.is_empty() {
            self.rejects.replay(|rejects| {
                reject_files += 1;
                disk::write(&reject_file(task_dir, reject_files), rejects)?.sync()
            })?;
        }
        self.runs.iter().for_each(|run| run.keep());
        let places = 0..self.outcomes.len();
        let endings = places.map(|place| (self.take_outcome(place), self.has_failed(place))).collect();
        let runs = self.runs.iter().map(|run| run.id).collect();
        let (totals, cited) = (self.totals.into_iter().collect(), self.cited.into_iter().collect());
        Ok(Handover { totals, cited, reject_files, runs, endings })
    }

    /// Adds another process's runs, totals and rejects. Returns how its tasks ended, which is yet to be entered.
    pub fn take_over(
        &mut self,
        other: Handover,
        task_dir: &Path,
        take_run: impl Fn(u64) -> Result<Arc<Run>>,
    ) -> Result<Vec<(ReadOutcome, bool)>> {
        other.totals.iter().for_each(|(version, totals)| self.count(*version, totals));
        self.cited.extend(other.cited);
        for path in (1..=other.reject_files).map(|number| reject_file(task_dir, number)) {
            let rejects = std::fs::read(&path).at(&path)?;
            self.rejects.push(|spool| spool.extend_from_slice(&rejects))?;
        }
        for id in other.runs {
            self.runs.push(take_run(id)?);
        }
        Ok(other.endings)
    }
}
