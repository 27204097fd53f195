//! Finds what has changed in a job's input, and commits it to the state.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use super::{Driver, State};
use crate::Result;
use crate::actors::status::JobState;
use crate::catalog::{Hints, InputChanges, Misses, Moment, Reach, Store};
use crate::error::Kind;

/// A crash costs at most one commit's work: for each process, this many files or this many times the memory.
const COMMIT_FILES: usize = 10_000;
const COMMIT_MEMORIES: u64 = 16;
/// How often a round looks again for files that moved or changed as they were read.
const PASSES: u32 = 3;

/// The times that a round goes by.
#[derive(Clone, Copy)]
pub(in crate::actors) struct Timing {
    /// When its changes were first noticed.
    pub since: SystemTime,
    /// An unterminated last line counts once its file has been left alone for this long.
    pub quiet: Duration,
}

impl Driver {
    /// Commits every change to the job's own files, as they are at this `moment`.
    pub fn ingest(&mut self, hints: Hints, moment: &Moment, timing: Timing) -> Result<()> {
        self.state().catch_up(hints, Reach::Plain, moment, timing)
    }

    /// `None` while it is closed.
    pub fn store(&self) -> Option<&Store> {
        self.state.as_ref().map(|state| &state.store)
    }

    /// Lets the unterminated last lines count that are due to. Returns how long the next has yet to wait.
    pub fn settle(&mut self, timing: Timing) -> Result<Option<Duration>> {
        let state = self.state();
        state.store.settle(timing.quiet, state.last_ingest)
    }
}

impl State {
    /// A file that will not hold still is left to the next round.
    pub(super) fn catch_up(
        &mut self,
        mut hints: Hints,
        reach: Reach,
        moment: &Moment,
        timing: Timing,
    ) -> Result<()> {
        let context = self.context.clone();
        // How often each file's mapper has failed.
        let mut attempts = HashMap::<PathBuf, u32>::new();
        let mut misses = Misses::default();
        for pass in 1.. {
            let (job, window) = (context.planned(), context.budget.window());
            let found = InputChanges::find(&job, &mut self.store, &hints, reach, moment, window);
            context.status().input_missing = found.as_ref().is_err_and(|error| error.kind() == Kind::Missing);
            let changes = found?;
            if !changes.is_empty() {
                self.begin(&changes, timing)?;
            }
            self.store.commit(changes.edits)?;

            let (mut tasks, mut incomplete, mut retrying) = (changes.tasks, false, false);
            while tasks.files() > 0 {
                let processes = self.executor.processes()?;
                let bytes = COMMIT_MEMORIES * (context.budget.memory * processes) as u64;
                let group = tasks.next_group(bytes, COMMIT_FILES * processes)?;
                let tried = group.iter().map(|task| attempts.get(&task.path).copied().unwrap_or(0)).collect();
                let (group, pending) = self.executor.ingest(&context, self.store.run_dir(), group, tried)?;
                let report = pending.close(&group, timing.quiet.is_zero(), pass >= PASSES)?;
                report
                    .failed
                    .iter()
                    .for_each(|&task| *attempts.entry(group[task].path.clone()).or_default() += 1);
                if report.incomplete {
                    moment.release(group.iter().map(|task| &*task.path));
                }
                (incomplete, retrying) =
                    (incomplete || report.incomplete, retrying || !report.failed.is_empty());
                self.store.commit(report.change)?;
                self.narrow()?;
                (self.has_ingested, self.last_ingest) = (true, Instant::now());
                report.missed.iter().try_for_each(|&task| misses.note(&group[task]))?;
            }
            if !incomplete {
                break;
            }
            if pass >= PASSES && !retrying {
                context.hint(Hints::Everywhere);
                break;
            }
            hints = Hints::Everywhere;
        }
        Ok(())
    }

    fn begin(&mut self, changes: &InputChanges, timing: Timing) -> Result<()> {
        let mut status = self.context.status();
        status.begin(JobState::Ingesting);
        status.stale_since.get_or_insert(timing.since);
        status.pending_files = changes.tasks.files();
        status.pending_bytes = changes.tasks.bytes();
        drop(status);
        self.compact_leftovers()
    }
}
