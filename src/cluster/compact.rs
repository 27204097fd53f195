//! Merges of runs: as tasks of their own, and at the end of tasks that have made many.

use std::sync::Arc;

use super::order::Work;
use super::remote::ClusterJob;
use crate::actors::{Consumer, Executor, JobContext, Load, Local};
use crate::catalog::{Compacted, Compaction, Handover, PendingCommit, ViewName};
use crate::shuffle::{KeyRange, Run, RunDir, View};
use crate::{Result, disk, shuffle};

impl ClusterJob<'_> {
    pub fn compact(&self, compactions: Vec<Compaction>) -> Result<Vec<Compacted>> {
        let work = |it: &Compaction| {
            (Work::Compact(ViewName::all(it.views()), it.expired.clone()), it.views().to_vec())
        };
        let stage = self.stage("merge runs", &self.run_dir.path, compactions.iter().map(work))?;
        let take_over = |(compaction, receipt): (Compaction, Result<_>)| {
            let (attempt, run) = receipt?;
            Ok(compaction.done_elsewhere(self.take_run(attempt, run)?))
        };
        compactions.into_iter().zip(stage.receipts()).map(take_over).collect()
    }
}

/// The task's side. Returns the number of the run that it has left in `dir`.
pub(super) fn compact(
    context: &Arc<JobContext>,
    views: Vec<View>,
    expired: Option<KeyRange>,
    dir: &Arc<RunDir>,
) -> Result<u64> {
    let run = merge(context, views, expired, dir)?;
    run.keep();
    Ok(run.id)
}

/// Leaves a task's runs in `dir`, synced. Those that outgrow their `room` are merged here, where every core has work
/// and they are still cached, and not later by the few tasks of a narrowing.
pub(super) fn hand_over(
    context: &Arc<JobContext>,
    mut pending: PendingCommit,
    room: usize,
    dir: &Arc<RunDir>,
) -> Result<Handover> {
    let mut views: Vec<_> = pending.take_runs().into_iter().map(View::whole).collect();
    if views.len() > 1 && shuffle::merge_bytes(&views) > room {
        let merged = views.drain(..shuffle::fan_in(&views, context.budget.size(Load::Heavy) / 2)).collect();
        views.push(View::whole(merge(context, merged, None, dir)?));
    }
    disk::sync_all(&Vec::from_iter(views.iter().map(|view| view.run.path().to_owned())))?;
    pending.add_runs(views.into_iter().map(|view| view.run));
    pending.hand_over(&dir.path)
}

fn merge(
    context: &Arc<JobContext>,
    views: Vec<View>,
    expired: Option<KeyRange>,
    dir: &Arc<RunDir>,
) -> Result<Arc<Run>> {
    let mut compaction = Compaction::of(views, dir.clone());
    compaction.expired = expired;
    Ok(Local.compact(Consumer::new(context, dir), vec![compaction])?.remove(0).run)
}
