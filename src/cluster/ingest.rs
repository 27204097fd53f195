//! One commit's files as tasks of similar size, each of which runs a pipeline.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::compact;
use super::order::{Work, unshared};
use super::remote::ClusterJob;
use super::stage::{self, Attempt};
use crate::Result;
use crate::actors::{Consumer, Executor, JobContext, Load, Local, Role};
use crate::catalog::{Handover, PendingCommit, ReadOutcome, ReadTask, SplitPlan};
use crate::shuffle::RunDir;
use crate::spelling::count;
use crate::stores::Url;

/// Opening a file takes about as long as reading this much.
const FILE_BYTES: u64 = 16 << 10;

/// A file or a stretch of one, after the place of the whole file among the commit's.
type Placed = (usize, ReadTask);

impl ClusterJob<'_> {
    /// Does what [`Executor::ingest`] does.
    pub fn ingest(
        &self,
        context: &Arc<JobContext>,
        files: Vec<ReadTask>,
        attempts: Vec<u32>,
    ) -> Result<(Vec<ReadTask>, PendingCommit)> {
        let bytes = files.iter().filter(|file| self.tasks_see(file)).map(ReadTask::bytes).sum();
        let share = self.load_of(bytes);
        let plans = self.divide(&files, share)?;
        let mut splits: Vec<Placed> = Vec::new();
        for (place, (file, plan)) in files.iter().zip(&plans).enumerate() {
            let tasks = plan.as_ref().map_or_else(|| vec![file.clone()], |it| it.tasks(file));
            splits.extend(tasks.into_iter().map(|task| (place, task)));
        }
        let (seen, own): (Vec<_>, Vec<_>) = (0..splits.len()).partition(|&it| self.tasks_see(&splits[it].1));
        // Whole waves, so that no core idles through the last.
        let loads = deal(&splits, seen, (bytes.div_ceil(share) as usize).max(1).next_multiple_of(self.cores));
        let tasks =
            |load: &[usize]| load.iter().map(|&it| (splits[it].1.clone(), attempts[splits[it].0])).collect();
        let works = loads.iter().map(|load| (Work::Ingest(tasks(load), self.room(loads.len())), Vec::new()));
        let stage = self.stage("map and sort", &self.run_dir.path, works)?;

        let own_dir = stage::directory_in(&self.run_dir.path)?;
        let here = Attempt { dir: own_dir.path().to_owned(), in_store: None };
        let read_here = (!own.is_empty()).then(|| {
            let (job, files) = (&context.job.name, count(own.len(), "file"));
            tracing::info!(job, "{job}: reading {files} here, as executors read only from stores");
            let dir = Arc::new(RunDir::new(here.dir.clone(), 0));
            (&own, ingest(context, tasks(&own), usize::MAX, &dir).map(|handover| (&here, handover)))
        });

        let mut pending = PendingCommit::new(&self.run_dir.path, files.len());
        let mut readings: Vec<_> = splits.iter().map(|_| ReadOutcome::Moved).collect();
        for (load, receipt) in loads.iter().zip(stage.receipts()).chain(read_here) {
            let (attempt, handover) = receipt?;
            let endings = pending.take_over(handover, &attempt.dir, |id| self.take_run(attempt, id))?;
            for (&split, (reading, has_failed)) in load.iter().zip(endings) {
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
        for (place, (file, plan)) in files.iter().zip(plans).enumerate() {
            let mut own = std::iter::from_fn(|| Some(readings.next_if(|(split, _)| split.0 == place)?.1));
            let reading = match plan {
                Some(plan) => plan.conclude(&self.context.job, file, own.collect())?,
                None => own.next().expect("every file has a split"),
            };
            pending.end_task(place, reading);
        }
        self.context.metrics.meter(Role::Reader).count(0, bytes as usize);
        Ok((files, pending))
    }

    /// Reading a file of this machine takes about as long as uploading it for a task would.
    fn tasks_see(&self, file: &ReadTask) -> bool {
        self.scratch.is_none() || Url::of(&file.path).is_some()
    }

    /// For each file, its division into stretches of about `share`, if it needs and allows one.
    fn divide(&self, files: &[ReadTask], share: u64) -> Result<Vec<Option<SplitPlan>>> {
        let is_large = |file: &&ReadTask| {
            file.bytes() > share + share / 2
                && self.tasks_see(file)
                && self.context.job.inputs[file.input].reading.is_resumable(&file.name)
        };
        let works = files.iter().filter(is_large).map(|file| (Work::Divide(file.clone(), share), Vec::new()));
        let stage = self.stage("divide large files", &self.run_dir.path, works)?;
        let mut found = stage.receipts().map(|receipt| Ok(receipt?.1));
        files.iter().map(|file| is_large(&file).then(|| found.next()).flatten().unwrap_or(Ok(None))).collect()
    }
}

/// Deals some `places` among the splits out into at most `count` loads: the largest first, each to the lightest load.
fn deal(splits: &[Placed], mut places: Vec<usize>, count: usize) -> Vec<Vec<usize>> {
    places.sort_by_key(|&place| Reverse(splits[place].1.bytes()));
    let mut loads = vec![Vec::new(); count.min(places.len())];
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
    let is_light = context.budget.pipeline_fits(Load::Light, file.bytes());
    let memory = context.budget.size(if is_light { Load::Light } else { Load::Heavy });
    let sizes = context.budget.pipeline_sizes(memory, 1, file.bytes(), context.job.program.shape().feed);
    SplitPlan::find(&context.job, file, bytes, sizes.chunk)
}

/// The task's side of ingesting.
pub(super) fn ingest(
    context: &Arc<JobContext>,
    tasks: Vec<(ReadTask, u32)>,
    room: usize,
    dir: &Arc<RunDir>,
) -> Result<Handover> {
    let (tasks, attempts) = tasks.into_iter().unzip();
    compact::hand_over(context, Local.ingest(Consumer::new(context, dir), tasks, attempts)?.1, room, dir)
}
