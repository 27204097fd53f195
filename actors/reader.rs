//! Sends the new bytes of the files that it is given to mappers, in chunks.

use std::ops::Range;
use std::sync::Arc;

use actix::{Actor, Context, Handler};
use parking_lot::Mutex;

use super::context::{Consumer, Mode, PipelineContext};
use super::messages::{Idle, MapChunk, Origin, Read, Split, Splits};
use super::pipeline::{Lane, Pipeline};
use super::reducer::Durability;
use super::runtime::Worker;
use super::status::Role;
use crate::Result;
use crate::catalog::{FileReader, Opened, PendingCommit, ReadOutcome, ReadTask, Totals};
use crate::format::{self, Chunker, ReadError, Resume};
use crate::plan::{Feed, Job, MapTask, Reject};
use crate::shuffle::Version;

/// Small files are dealt together, up to so many and so many bytes, which spares a message for each.
const DEALT_FILES: usize = 256;
const DEALT_BYTES: u64 = 1 << 20;
const LEAST_READ_AHEAD: usize = 16;

struct Reader {
    worker: Worker,
    pipeline: Arc<PipelineContext>,
    files: Arc<ReadTasks>,
    /// A reader has its lanes to itself. When it gets no more files, it leaves them to those that do.
    lanes: Vec<Lane>,
}

/// What a pipeline's readers share.
struct ReadTasks {
    /// The first consumer's, whose tasks are carried out for all.
    job: Arc<Job>,
    /// For each consumer.
    tasks: Vec<Vec<ReadTask>>,
    /// For each task, how often its mapper has failed.
    attempts: Vec<u32>,
    spare_lanes: Mutex<Vec<Lane>>,
}

impl ReadTasks {
    /// Small files that are not in the page cache would otherwise wait for the disk one by one.
    fn read_ahead(&self, places: Range<usize>) {
        let tasks = &self.tasks[0][places];
        for tasks in tasks.chunk_by(|one, next| one.input == next.input) {
            let paths = Vec::from_iter(tasks.iter().filter(|task| task.is_whole()).map(|task| &*task.path));
            if paths.len() >= LEAST_READ_AHEAD {
                self.job.inputs[tasks[0].input].files.read_ahead(&paths);
            }
        }
    }
}

impl Actor for Reader {
    type Context = Context<Self>;
}

impl Handler<Read> for Reader {
    type Result = ();

    fn handle(&mut self, Read(places): Read, _: &mut Self::Context) {
        let Self { worker, pipeline, files, lanes } = self;
        worker.work(|| {
            files.read_ahead(places.clone());
            for place in places {
                worker.kill.check()?;
                let outcome = Feeder { worker, pipeline, files, lanes, place }.read()?;
                for (tasks, pending) in files.tasks.iter().zip(&pipeline.pending).skip(1) {
                    pending.lock().end_task(place, outcome.for_twin(&files.tasks[0][place], &tasks[place]));
                }
                pipeline.pending[0].lock().end_task(place, outcome);
                for mut status in pipeline.consumers.iter().map(|consumer| consumer.context.status()) {
                    status.pending_files = status.pending_files.saturating_sub(1);
                }
            }
            Ok(())
        });
    }
}

impl Handler<Idle> for Reader {
    type Result = ();

    fn handle(&mut self, _: Idle, _: &mut Self::Context) {
        self.lanes.iter().for_each(|lane| lane.send(Idle));
        self.files.spare_lanes.lock().append(&mut self.lanes);
    }
}

/// A job's tasks, and what came of them.
pub(crate) type TasksRead = (Vec<ReadTask>, PendingCommit);

/// Stops the clocks that readers start, however the pipeline ends.
struct Timed<'a>(&'a [Consumer]);

impl Drop for Timed<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|consumer| consumer.context.status().reading.stop());
    }
}

/// Reads files into synced runs, through a pipeline of their own. The consumers' `tasks` are from backlogs with one
/// key, and `job` is the first one's.
pub(super) fn ingest(
    job: &Arc<Job>,
    consumers: &[Consumer],
    tasks: Vec<Vec<ReadTask>>,
    attempts: Vec<u32>,
) -> Result<Vec<TasksRead>> {
    let (budget, shape) = (&consumers[0].context.budget, job.program.shape());
    let (count, bytes) = (tasks[0].len(), tasks[0].iter().map(ReadTask::bytes).sum());
    let fits = |load| budget.pipeline_fits(load, bytes * consumers.len() as u64);
    let share = Consumer::least_share(consumers, shape.maps_by_script, fits)?;
    let held: usize =
        consumers.iter().flat_map(|consumer| &consumer.lookups).map(|lookups| lookups.bytes).sum();
    let sizes = budget.pipeline_sizes(share.bytes - held.min(share.bytes / 2), count, bytes, shape.feed);
    let _timed = Timed(consumers);
    let mut pipeline = Pipeline::start(consumers, sizes, count, Durability::Synced)?;

    let files = Arc::new(ReadTasks { job: job.clone(), tasks, attempts, spare_lanes: Mutex::default() });
    let Pipeline { scope, shared, lanes } = &mut pipeline;
    let start = |lane: &Lane| {
        let (pipeline, files, lanes) = (shared.clone(), files.clone(), vec![lane.clone()]);
        scope.start(Role::Reader, |worker| Reader { worker, pipeline, files, lanes })
    };
    let readers = lanes.iter().map(start).collect::<Result<Vec<_>>>()?;
    scope
        .deal(&readers, handfuls(&files.tasks[0], readers.len()).map(Read), |reader| reader.do_send(Idle))?;
    let pending = pipeline.finish()?;
    Ok(Arc::into_inner(files).expect("the readers have ended").tasks.into_iter().zip(pending).collect())
}

/// The tasks' places, a few at a time: ever fewer, so that the readers end together.
fn handfuls(tasks: &[ReadTask], readers: usize) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, mut bytes) = (next, tasks.get(next)?.bytes());
        let most = ((tasks.len() - start) / (4 * readers)).clamp(1, DEALT_FILES);
        let fits = |task: &&ReadTask| {
            bytes += task.bytes();
            bytes <= DEALT_BYTES
        };
        next += 1 + tasks[start + 1..start + most].iter().take_while(fits).count();
        Some(start..next)
    })
}

/// Feeds one file to the lanes.
struct Feeder<'a> {
    worker: &'a Worker,
    pipeline: &'a PipelineContext,
    files: &'a ReadTasks,
    lanes: &'a mut Vec<Lane>,
    place: usize,
}

impl Feeder<'_> {
    fn read(mut self) -> Result<ReadOutcome> {
        let task = &self.files.tasks[0][self.place];
        let (mut file, resume) = match FileReader::open(&self.files.job, task)? {
            Opened::Done(outcome) => return Ok(outcome),
            Opened::New(file, resume) => (file, resume),
        };
        match self.feed(&mut file, resume) {
            Ok((resume, has_tail)) => self.worker.kill.check().and_then(|()| file.finish(resume, has_tail)),
            Err(ReadError::Io(error)) => file.fail(error),
            Err(ReadError::Rejected(cause)) => {
                let (version, outcome) = file.reject();
                let reject = Reject { line: 0, cause, text: Vec::new() };
                for (tasks, pending) in self.files.tasks.iter().zip(&self.pipeline.pending) {
                    let (version, mut pending) =
                        (tasks[self.place].version_like(task, version), pending.lock());
                    pending.count(version, &Totals { rejected: 1, ..Totals::default() });
                    pending.reject(version, &reject)?;
                }
                Ok(outcome)
            }
        }
    }

    /// Returns how to go on when the file grows, and whether its last row got a version of its own.
    fn feed(
        &mut self,
        file: &mut FileReader,
        resume: Option<Resume>,
    ) -> Result<(Option<Resume>, bool), ReadError> {
        let PipelineContext { consumers, sizes, pending, chunk_buffers, .. } = self.pipeline;
        let context = &consumers[0].context;
        let (task, [body, tail]) = (&self.files.tasks[0][self.place], file.versions());
        let feed = context.job.program.shape().feed;
        // In a single run nothing waits to settle, and a script expects the last line with the others.
        let parts_tail = context.mode == Mode::Watch || feed == Feed::Spread;
        let (mut splits, mut lane, mut split_bytes, mut is_terminated) =
            (self.splits(body, task.bytes()), None, 0, true);
        let is_fresh = resume.is_none();

        let reading = &context.job.inputs[task.input].reading;
        let mut chunker = Chunker::open((file.object(), file), &task.name, reading, resume, sizes.chunk)?
            .numbering_rows(context.job.program.shape().uses_row_number);
        chunker.spill_to(&context.state_dir);
        loop {
            let mut flush = None;
            let mut admit = || _ = flush.get_or_insert_with(|| self.pipeline.admit_long_row(self.worker));
            let Some(chunk) = chunker.next_or_ask(chunk_buffers.take(), sizes.long_row, &mut admit)? else {
                break;
            };
            if self.worker.kill.check().is_err() || pending[0].lock().has_failed(self.place) {
                break;
            }
            is_terminated = !chunk.is_unterminated();
            let wanted = match feed {
                Feed::Spread => Some(chunk.len()),
                Feed::Splits(bytes) if is_terminated && split_bytes >= bytes => {
                    (splits, split_bytes) = (self.splits(body, task.bytes()), 0);
                    Some(sizes.chunks)
                }
                Feed::Splits(_) => lane.is_none().then_some(sizes.chunks),
            };
            lane = wanted.map(|bytes| self.choose_lane(bytes)).or(lane);
            if !is_terminated && parts_tail {
                splits = self.splits(tail, chunk.len() as u64);
            }
            split_bytes += chunk.len() as u64;
            let lane = lane.as_ref().expect("the first chunk chooses one");
            self.send(lane, &splits, Some(chunk));
            flush.into_iter().for_each(|flush| lane.send(flush));
        }
        if lane.is_none() && is_fresh && feed != Feed::Spread {
            let lane = self.choose_lane(0);
            self.send(&lane, &splits, None);
        }
        let (decoded, resume) = (chunker.decoded(), chunker.finish());
        file.decoded = decoded;
        Ok((resume.filter(|_| is_terminated || parts_tail), splits[0].version == tail))
    }

    /// `version` is the first consumer's.
    fn splits(&self, version: Version, bytes: u64) -> Splits {
        let (first, attempt) = (&self.files.tasks[0][self.place], self.files.attempts[self.place]);
        let shown = self.files.job.inputs[first.input].files.display(&first.name);
        let split = |file: &ReadTask| {
            let (path, name, shown) = (file.path.clone(), file.name.clone(), shown.clone());
            let task = MapTask { input: file.input, path, name, shown, number: self.place, attempt };
            let version = file.version_like(first, version);
            let (rejects, spare) = (file.rejects_in(version), file.spare_version());
            Split { version, origin: Origin::Input { task, rejects, spare, bytes } }
        };
        self.files.tasks.iter().map(|tasks| split(&tasks[self.place])).collect()
    }

    /// The lane with most room, or a spare one if that is less than `bytes`.
    fn choose_lane(&mut self, bytes: usize) -> Lane {
        if self.lanes.iter().all(|lane| lane.room() < bytes) {
            self.lanes.extend(self.files.spare_lanes.lock().pop());
        }
        self.lanes.iter().max_by_key(|lane| lane.room()).expect("a reader has a lane").clone()
    }

    fn send(&self, lane: &Lane, splits: &Splits, rows: Option<format::Chunk>) {
        let (lines, bytes, held) =
            rows.as_ref().map_or((0, 0, 0), |it| (it.lines(), it.len(), it.capacity()));
        let permit = lane.reserve(held, self.worker);
        lane.send(MapChunk { splits: splits.clone(), rows, _permit: permit });
        self.worker.meter.count(lines, bytes);
        for (consumer, tasks) in self.pipeline.consumers.iter().zip(&self.files.tasks) {
            consumer.context.status().reading.read(tasks[self.place].input, bytes as u64);
        }
    }
}
