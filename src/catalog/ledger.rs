//! Gathers what a pipeline's actors report, and turns it into one commit.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::source::Totals;
use super::{Change, Reading, Task, tables};
use crate::Result;
use crate::plan::Reject;
use crate::shuffle::{Run, Version};
use crate::storage::Spool;

const SPOOL_BYTES: usize = 256 << 10;

pub(crate) struct Ledger {
    pub(super) totals: HashMap<Version, Totals, foldhash::fast::RandomState>,
    pub(super) rejects: Spool,
    pub(super) runs: Vec<Arc<Run>>,
    /// By the tasks' places.
    pub(super) readings: Vec<Option<Reading>>,
    pub(super) failed: HashSet<usize>,
}

/// What came of some tasks.
pub(crate) struct Report {
    pub change: Change,
    /// The places of the tasks whose mappers failed.
    pub failed: HashSet<usize>,
    /// Whether some file was left out, and must be looked for again.
    pub incomplete: bool,
}

impl Ledger {
    pub fn new(scratch: &Path, tasks: usize) -> Self {
        Self {
            totals: HashMap::default(),
            rejects: Spool::new(scratch, SPOOL_BYTES),
            runs: Vec::new(),
            readings: std::iter::repeat_with(|| None).take(tasks).collect(),
            failed: HashSet::new(),
        }
    }

    pub fn count(&mut self, version: Version, totals: &Totals) {
        self.totals.entry(version).or_default().add(totals);
    }

    /// Lists a reject, which is counted separately.
    pub fn reject(&mut self, version: Version, reject: &Reject) -> Result<()> {
        tables::spool_reject(&mut self.rejects, version, reject)
    }

    /// The runs must be synced.
    pub fn add_runs(&mut self, runs: impl IntoIterator<Item = Arc<Run>>) {
        self.runs.extend(runs);
    }

    pub fn end_task(&mut self, place: usize, reading: Reading) {
        self.readings[place] = Some(reading);
    }

    pub fn fail_task(&mut self, place: usize) {
        self.failed.insert(place);
    }

    pub fn has_failed(&self, place: usize) -> bool {
        self.failed.contains(&place)
    }

    /// With `settle`, unterminated rows count at once. With `insist`, so do files that changed as they were
    /// read, until they are read again.
    pub fn close(mut self, tasks: &[Task], settle: bool, insist: bool) -> Report {
        let (mut change, mut incomplete) = (Change::default(), false);
        for (place, (task, reading)) in tasks.iter().zip(self.readings).enumerate() {
            let (mut source, is_sound) = match reading {
                Some(Reading::Read(source)) => (source, true),
                Some(Reading::Torn(source)) => (source, insist),
                Some(Reading::Same(source)) => {
                    change.sources.push((task.id, Some(*source)));
                    continue;
                }
                Some(Reading::Moved) | None => {
                    incomplete = true;
                    continue;
                }
            };
            if !is_sound || self.failed.contains(&place) {
                // Appended records cannot be told from the good ones before them.
                if !task.fresh.contains(&source.body.version) {
                    return Report { change: Change::default(), failed: self.failed, incomplete: true };
                }
                incomplete = true;
                continue;
            }
            for portion in
                [&mut source.body].into_iter().chain(source.tail.iter_mut().map(|it| &mut it.portion))
            {
                portion.totals.add(&self.totals.remove(&portion.version).unwrap_or_default());
            }
            change.sources.push((task.id, Some(if settle { source.settled() } else { *source })));
            change.visible = true;
        }
        change.abandoned = self.totals.iter().filter(|(_, it)| it.rejected > 0).map(|(it, _)| *it).collect();
        (change.runs, change.rejects) = (self.runs, Some(self.rejects));
        Report { change, failed: self.failed, incomplete }
    }
}
