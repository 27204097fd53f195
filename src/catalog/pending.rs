//! Gathers what a pipeline's actors report, and turns it into one commit.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::committed::Change;
use super::files::{Edits, ReadOutcome, ReadTask, spool_reject};
use super::totals::Totals;
use crate::Result;
use crate::disk::Spool;
use crate::plan::Reject;
use crate::shuffle::{Run, Version, View};

const SPOOL_BYTES: usize = 256 << 10;

pub(crate) struct PendingCommit {
    scratch: PathBuf,
    pub(super) totals: HashMap<Version, Totals, foldhash::fast::RandomState>,
    /// The versions with a record that names their file.
    pub(super) cited: HashSet<Version>,
    pub(super) rejects: Spool,
    pub(super) runs: Vec<Arc<Run>>,
    /// By the tasks' places.
    pub(super) outcomes: Vec<Option<ReadOutcome>>,
    failed: HashSet<usize>,
    /// The tasks whose files are rejected whole, each with the version that has the reject.
    rejected: HashMap<usize, Version>,
}

/// What came of some tasks.
pub(crate) struct Ingested {
    pub change: Change,
    /// The places of the tasks whose mappers failed.
    pub failed: HashSet<usize>,
    /// Whether some file was left out, and must be looked for again.
    pub incomplete: bool,
    /// The places of the tasks whose files could not be had as they were listed.
    pub missed: Vec<usize>,
}

impl PendingCommit {
    pub fn new(scratch: &Path, tasks: usize) -> Self {
        let (totals, cited, runs, failed, rejected) = Default::default();
        let rejects = Spool::new(scratch, SPOOL_BYTES);
        let outcomes = std::iter::repeat_with(|| None).take(tasks).collect();
        Self { scratch: scratch.to_owned(), totals, cited, rejects, runs, outcomes, failed, rejected }
    }

    pub fn count(&mut self, version: Version, totals: &Totals) {
        self.totals.entry(version).or_default().add(totals);
    }

    pub fn cite(&mut self, version: Version) {
        self.cited.insert(version);
    }

    /// Lists a reject, which is counted separately.
    pub fn reject(&mut self, version: Version, reject: &Reject) -> Result<()> {
        spool_reject(&mut self.rejects, version, reject)
    }

    /// Gives up all rows of a task's file, before or after the task has ended. The first cause is listed, under
    /// the task's spare `version`.
    pub fn reject_file(&mut self, place: usize, version: Version, cause: String) -> Result<()> {
        if self.rejected.insert(place, version).is_some() {
            return Ok(());
        }
        self.count(version, &Totals { rejected: 1, ..Totals::default() });
        self.reject(version, &Reject { line: 0, cause, text: Vec::new() })
    }

    /// The runs must be synced.
    pub fn add_runs(&mut self, runs: impl IntoIterator<Item = Arc<Run>>) {
        self.runs.extend(runs);
    }

    /// All its records.
    pub fn views(&self) -> Vec<View> {
        self.runs.iter().filter_map(|run| View::of(run, |_| true)).collect()
    }

    pub fn end_task(&mut self, place: usize, outcome: ReadOutcome) {
        self.outcomes[place] = Some(outcome);
    }

    pub fn fail_task(&mut self, place: usize) {
        self.failed.insert(place);
    }

    pub fn has_failed(&self, place: usize) -> bool {
        self.failed.contains(&place)
    }

    pub(super) fn take_outcome(&mut self, place: usize) -> ReadOutcome {
        let mut outcome = self.outcomes[place].take().unwrap_or(ReadOutcome::Moved);
        if let (Some(&version), ReadOutcome::Read(state) | ReadOutcome::Torn(state)) =
            (self.rejected.get(&place), &mut outcome)
        {
            state.reject(version);
        }
        outcome
    }

    /// With `settle`, unterminated rows count at once. With `insist`, so do files that changed as they were
    /// read, until they are read again.
    pub fn close(mut self, tasks: &[ReadTask], settle: bool, insist: bool) -> Result<Ingested> {
        let (mut edits, mut visible, mut incomplete) = (Edits::new(&self.scratch), false, false);
        let is_missed = |place: &usize| {
            matches!(self.outcomes[*place], Some(ReadOutcome::Moved | ReadOutcome::Cut(_)))
                && !self.failed.contains(place)
        };
        let missed = Vec::from_iter((0..tasks.len()).filter(is_missed));
        for (place, task) in tasks.iter().enumerate() {
            let (mut state, is_sound) = match self.take_outcome(place) {
                ReadOutcome::Read(state) => (state, true),
                ReadOutcome::Torn(state) => (state, insist),
                ReadOutcome::Cut(state) => (state, false),
                ReadOutcome::Same(state) => {
                    edits.put(task.id, Some(*state))?;
                    continue;
                }
                ReadOutcome::Rewritten(state) => {
                    edits.put(task.id, Some(*state))?;
                    incomplete = true;
                    continue;
                }
                ReadOutcome::Moved => {
                    incomplete = true;
                    continue;
                }
            };
            if !is_sound || self.failed.contains(&place) {
                // Appended records cannot be told from the good ones before them.
                if !task.is_fresh(state.body.version) {
                    let change = Change::default();
                    return Ok(Ingested { change, failed: self.failed, incomplete: true, missed });
                }
                incomplete = true;
                continue;
            }
            let tail = state.tail.as_mut().map(|tail| &mut tail.portion);
            for portion in [&mut state.body].into_iter().chain(tail) {
                portion.totals.add(&self.totals.remove(&portion.version).unwrap_or_default());
                state.is_cited |= self.cited.contains(&portion.version);
            }
            edits.put(task.id, Some(if settle { state.settled() } else { *state }))?;
            visible = true;
        }
        edits.abandoned = self.totals.iter().filter(|(_, it)| it.rejected > 0).map(|(it, _)| *it).collect();
        edits.rejects = Some(self.rejects);
        let change = Change { files: Some(edits), runs: self.runs, visible };
        Ok(Ingested { change, failed: self.failed, incomplete, missed })
    }
}
