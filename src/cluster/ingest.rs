//! One commit's files as tasks of similar size, each of which runs a pipeline.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::compact;
use super::order::{Work, unshared};
use super::remote::Remote;
use crate::Result;
use crate::actors::{Executor, JobContext, Load, Local, Role};
use crate::catalog::{Handover, PendingCommit, ReadOutcome, ReadTask, SplitPlan};
use crate::shuffle;
use crate::shuffle::{RunDir, View};

/// A retry costs at most one task's work: about this many times the memory.
const TASK_MEMORIES: u64 = 4;
/// Opening a file takes about as long as reading this much.
const FILE_BYTES: u64 = 16 << 10;

/// A file or a stretch of one, after the place of the whole file among the commit's.
type Split = (usize, ReadTask);

impl Remote<'_> {
    /// Does what [`Executor::ingest`] does.
    pub fn ingest(&self, files: Vec<ReadTask>, attempts: Vec<u32>) -> Result<(Vec<ReadTask>, PendingCommit)> {
        let bytes = files.iter().map(ReadTask::bytes).sum();
        let share = self.share_of(bytes).min(TASK_MEMORIES * self.context.budget.memory as u64);
        let divisions = self.divide(&files, share)?;
        let mut splits: Vec<Split> = Vec::new();
        for (place, (file, division)) in files.iter().zip(&divisions).enumerate() {
            let tasks = division.as_ref().map_or_else(|| vec![file.clone()], |it| it.tasks(file));
            splits.extend(tasks.into_iter().map(|task| (place, task)));
        }
        // Whole waves, so that no core idles through the last.
        let loads = deal(&splits, (bytes.div_ceil(share) as usize).max(1).next_multiple_of(self.cores));
        let room = self.context.budget.cursor_bytes(Load::Heavy) / loads.len();
        let work = |load: &Vec<usize>| {
            Work::Ingest(
                load.iter().map(|&it| (splits[it].1.clone(), attempts[splits[it].0])).collect(),
                room,
            )
        };
        let stage = self.stage("map and sort", &self.run_dir.path, loads.iter().map(work))?;

        let mut pending = PendingCommit::new(&self.run_dir.path, files.len());
        let mut readings: Vec<_> = splits.iter().map(|_| ReadOutcome::Moved).collect();
        for (load, receipt) in loads.iter().zip(stage.receipts()) {
            let (dir, handover) = receipt?;
            for (&split, (reading, has_failed)) in
                load.iter().zip(pending.take_over(handover, dir, &self.run_dir)?)
            {
                let (place, task) = &splits[split];
                // A round takes this for a file that was moved, and would publish without it.
                if matches!(reading, ReadOutcome::Moved) && task.is_in_place(&self.context.job) {
                    return Err(unshared(&task.path));
                }
                if has_failed {
                    pending.fail_task(*place);
                }
                readings[split] = reading;
            }
        }
        let mut readings = splits.iter().zip(readings).peekable();
        for (place, (file, division)) in files.iter().zip(divisions).enumerate() {
            let mut own = std::iter::from_fn(|| Some(readings.next_if(|(split, _)| split.0 == place)?.1));
            let reading = match division {
                Some(division) => division.conclude(&self.context.job, file, own.collect())?,
                None => own.next().expect("every file has a split"),
            };
            pending.end_task(place, reading);
        }
        self.context.metrics.meter(Role::Reader).count(0, bytes as usize);
        Ok((files, pending))
    }

    /// For each file, its division into stretches of about `share`, if it needs and allows one.
    fn divide(&self, files: &[ReadTask], share: u64) -> Result<Vec<Option<SplitPlan>>> {
        let is_large = |file: &&ReadTask| {
            file.bytes() > share + share / 2
                && self.context.job.inputs[file.input].reading.is_resumable(&file.name)
        };
        let works = files.iter().filter(is_large).map(|file| Work::Divide(file.clone(), share));
        let stage = self.stage("divide large files", &self.run_dir.path, works)?;
        let mut found = stage.receipts().map(|receipt| Ok(receipt?.1));
        files.iter().map(|file| is_large(&file).then(|| found.next()).flatten().unwrap_or(Ok(None))).collect()
    }
}

/// Deals the splits' places out into at most `count` loads: the largest first, each to the lightest load.
fn deal(splits: &[Split], count: usize) -> Vec<Vec<usize>> {
    let mut places: Vec<_> = (0..splits.len()).collect();
    places.sort_by_key(|&place| Reverse(splits[place].1.bytes()));
    let mut loads = vec![Vec::new(); count.min(splits.len())];
    let mut lightest: BinaryHeap<_> = (0..loads.len()).map(|load| Reverse((0, load))).collect();
    for place in places {
        let Reverse((bytes, load)) = &mut *lightest.peek_mut().expect("there is a load");
        *bytes += splits[place].1.bytes() + FILE_BYTES;
        loads[*load].push(place);
    }
    loads.iter_mut().for_each(|load| load.sort_unstable());
    loads
}

/// The task's side of dividing a file.
pub(super) fn divide(context: &JobContext, file: &ReadTask, bytes: u64) -> Result<Option<SplitPlan>> {
    let memory = context.budget.size(context.budget.pipeline_load(file.bytes()));
    let sizes = context.budget.pipeline_sizes(memory, 1, file.bytes(), context.job.program.shape().feed);
    SplitPlan::find(&context.job, file, bytes, sizes.chunk)
}

/// The task's side of ingesting. Runs that outgrow their `room` are merged here, where every core has work and
/// they are still cached, and not later by the few tasks of a narrowing.
pub(super) fn ingest(
    context: &Arc<JobContext>,
    tasks: Vec<(ReadTask, u32)>,
    room: usize,
    dir: &Arc<RunDir>,
) -> Result<Handover> {
    let (tasks, attempts) = tasks.into_iter().unzip();
    let (_, mut pending) = Local.ingest(context, dir, tasks, attempts)?;
    let mut views: Vec<_> = pending.take_runs().into_iter().map(View::whole).collect();
    if views.len() > 1 && shuffle::merge_bytes(&views) > room {
        let merged = views.drain(..shuffle::fan_in(&views, context.budget.size(Load::Heavy) / 2)).collect();
        views.push(View::whole(compact::merge(context, merged, dir.clone())?));
    }
    pending.add_runs(views.into_iter().map(|view| view.run));
    pending.hand_over(&dir.path)
}
