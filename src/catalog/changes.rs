//! How a job's state must change to follow its input.

use std::time::{Duration, Instant};

use super::files::{Backlog, Hints, Moment, Reach, Survey};
use super::store::{Change, Store};
use crate::Result;
use crate::plan::Job;

pub(crate) struct InputChanges {
    /// Renames and deletions, to commit before the tasks.
    pub edits: Change,
    pub tasks: Backlog,
}

impl InputChanges {
    /// `window` is the memory that a decompressor may take.
    pub fn find(
        job: &Job,
        store: &mut Store,
        hints: &Hints,
        reach: Reach,
        moment: &Moment,
        window: usize,
    ) -> Result<Self> {
        let survey = Survey::take(job, &store.files, &store.catalog, hints, reach, moment)?;
        let (edits, visible, tasks) =
            survey.conclude(&store.catalog, window, &mut || store.head.take_number())?;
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
}

/// For each job, whether one of its inputs holds another version of some file than another input does that takes
/// the file too. Other jobs' parts are left out.
pub(crate) fn disagreeing(jobs: &[(&Job, &Store)]) -> Result<Vec<bool>> {
    let inputs = jobs.iter().enumerate().flat_map(|(place, &(job, store))| {
        job.inputs.iter().enumerate().map(move |(input, it)| (place, store, input, &it.files))
    });
    let (inputs, mut disagrees): (Vec<_>, _) = (inputs.collect(), vec![false; jobs.len()]);
    let overlap = |&(_, store, input, own): &(_, &Store, _, _), other| {
        store.files.overlap(&store.catalog, input, own, other)
    };
    for (count, one) in inputs.iter().enumerate() {
        for other in inputs[..count].iter().filter(|other| one.3.may_overlap(other.3)) {
            if overlap(one, other.3)? != overlap(other, one.3)? {
                (disagrees[one.0], disagrees[other.0]) = (true, true);
            }
        }
    }
    Ok(disagrees)
}
