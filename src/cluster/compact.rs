//! Compactions as tasks.

use std::sync::Arc;

use super::order::Work;
use super::remote::Remote;
use crate::Result;
use crate::actors::{Executor, JobContext, Local};
use crate::catalog::{Compacted, Compaction, ViewName};
use crate::shuffle::{Run, RunDir, View};

impl Remote<'_> {
    pub fn compact(&self, compactions: Vec<Compaction>) -> Result<Vec<Compacted>> {
        let works = compactions.iter().map(|compaction| Work::Compact(ViewName::all(compaction.views())));
        let stage = self.stage("merge runs", &self.run_dir.path, works)?;
        let take_over = |(compaction, receipt): (Compaction, Result<_>)| {
            let (dir, run) = receipt?;
            Ok(compaction.done_elsewhere(self.run_dir.take_over(dir, run)?))
        };
        compactions.into_iter().zip(stage.receipts()).map(take_over).collect()
    }
}

/// The task's side. Returns the number of the run that it has left in `dir`.
pub(super) fn compact(context: &Arc<JobContext>, views: Vec<View>, dir: Arc<RunDir>) -> Result<u64> {
    let run = merge(context, views, dir)?;
    run.keep();
    Ok(run.id)
}

pub(super) fn merge(context: &Arc<JobContext>, views: Vec<View>, dir: Arc<RunDir>) -> Result<Arc<Run>> {
    Ok(Local.compact(context, &dir, vec![Compaction::of(views, dir.clone())])?.remove(0).run)
}
