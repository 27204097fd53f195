//! How a job's state must change to follow its input.

use std::time::{Duration, Instant};

use super::files::{Backlog, Hints, Moment, Overlap, Survey};
use super::store::{Change, Store};
use crate::Result;
use crate::plan::Job;
use crate::source::FileSet;

pub(crate) struct Changes {
    /// Renames and deletions, to commit before the tasks.
    pub edits: Change,
    pub tasks: Backlog,
}

impl Changes {
    /// `window` is the memory that a decompressor may take.
    pub fn find(job: &Job, store: &mut Store, hints: &Hints, moment: &Moment, window: usize) -> Result<Self> {
        let survey = Survey::take(job, &store.files, &store.catalog, hints, moment, window)?;
        let (edits, visible, tasks) = survey.conclude(&mut || store.head.take_number())?;
        if tasks.files() == 0 {
            store.files.warn_if_all_skipped(job);
        }
        Ok(Self { edits: Change { files: Some(edits), visible, ..Change::default() }, tasks })
    }

    pub fn is_empty(&self) -> bool {
        self.tasks.files() == 0 && self.edits.files.as_ref().is_none_or(|edits| edits.states.is_empty())
    }
}

impl Store {
    /// Lets the unterminated last rows count whose files have been quiet for `quiet`. `since` is when they
    /// were read, at the latest. Returns how long the next one has yet to wait.
    pub fn settle(&mut self, quiet: Duration, since: Instant) -> Result<Option<Duration>> {
        let (edits, wait) = self.files.settle(&self.catalog, quiet, since)?;
        self.commit(Change { files: Some(edits), visible: true, ..Change::default() })?;
        Ok(wait)
    }

    /// What one of the job's inputs holds of the files that `other` takes too. Only the first call for a pair
    /// walks the files.
    pub fn overlap(&mut self, job: &Job, input: usize, other: &FileSet) -> Result<Overlap> {
        self.files.overlap(&self.catalog, input, &job.inputs[input].files, other)
    }
}
