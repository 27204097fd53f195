//! Turns chunks of rows into batches of encoded records.

use std::sync::Arc;

use actix::{Actor, Context, Handler};

use super::combiner::Combiner;
use super::context::PipelineContext;
use super::messages::{Batch, Chunk, End, Flush, Idle, Origin, Splits};
use super::runtime::{Inlet, Worker};
use crate::catalog::Totals;
use crate::error::Kind;
use crate::plan::{Map, MapOutput, MapTask, Reject};
use crate::value::SLACK;
use crate::{Error, Result};

/// How often a file that changes under its mapper is read again, before the job fails.
const REREADS: u32 = 3;

pub(super) struct Mapper {
    outlet: Outlet,
    /// One for each consumer, or none.
    current: Vec<OpenSplit>,
}

struct Outlet {
    worker: Worker,
    pipeline: Arc<PipelineContext>,
    combiner: Arc<Inlet<Combiner>>,
}

struct OpenSplit {
    splits: Splits,
    consumer: usize,
    /// `None` once it has failed.
    map: Option<Box<dyn Map>>,
    /// How many more rejects may be listed.
    room: usize,
}

impl Actor for Mapper {
    type Context = Context<Self>;
}

impl Handler<Chunk> for Mapper {
    type Result = ();

    fn handle(&mut self, Chunk { splits, rows, _permit }: Chunk, _: &mut Self::Context) {
        let Self { outlet, current } = self;
        outlet.worker.work(|| {
            if !current.first().is_some_and(|open| Arc::ptr_eq(&open.splits, &splits)) {
                outlet.finish(std::mem::take(current))?;
                *current = (0..splits.len())
                    .map(|consumer| outlet.begin(&splits, consumer))
                    .collect::<Result<_>>()?;
            }
            let Some(rows) = rows else { return Ok(()) };
            current.iter_mut().try_for_each(|open| outlet.step(open, |map, out| map.map(&rows, out)))?;
            let PipelineContext { chunk_buffers, sizes, .. } = &*outlet.pipeline;
            chunk_buffers.give(rows.into_buffer(), 2 * sizes.chunk.chunk_bytes + 8192);
            Ok(())
        });
    }
}

impl Handler<Flush> for Mapper {
    type Result = ();

    fn handle(&mut self, flush: Flush, _: &mut Self::Context) {
        self.outlet.combiner.send(flush);
    }
}

impl Handler<Idle> for Mapper {
    type Result = ();

    fn handle(&mut self, idle: Idle, _: &mut Self::Context) {
        self.finish();
        self.outlet.combiner.send(idle);
    }
}

impl Handler<End> for Mapper {
    type Result = ();

    fn handle(&mut self, end: End, _: &mut Self::Context) {
        self.finish();
        self.outlet.combiner.send(end);
    }
}

impl Mapper {
    pub fn new(worker: Worker, pipeline: Arc<PipelineContext>, combiner: Arc<Inlet<Combiner>>) -> Self {
        Self { outlet: Outlet { worker, pipeline, combiner }, current: Vec::new() }
    }

    fn finish(&mut self) {
        let current = std::mem::take(&mut self.current);
        self.outlet.worker.work(|| self.outlet.finish(current));
    }
}

impl Outlet {
    fn begin(&self, splits: &Splits, consumer: usize) -> Result<OpenSplit> {
        let program = self.pipeline.consumers[consumer].context.planned().program.clone();
        let (map, rejects) = match &splits[consumer].origin {
            Origin::Input { task, rejects, .. } => (program.mapper(task)?, *rejects),
            Origin::Job(_, input) => (program.mapper(&MapTask { input: *input, ..MapTask::default() })?, 0),
            Origin::Stage(stage) => (program.stage_mapper(*stage), 0),
        };
        Ok(OpenSplit {
            splits: splits.clone(),
            consumer,
            map: Some(map),
            room: Reject::MAX_PER_FILE.saturating_sub(rejects),
        })
    }

    fn finish(&self, open: Vec<OpenSplit>) -> Result<()> {
        open.into_iter().try_for_each(|mut open| self.step(&mut open, |map, out| map.finish(out)))
    }

    /// Calls the program, sends its records on, and reports what it counted.
    fn step(
        &self,
        open: &mut OpenSplit,
        call: impl FnOnce(&mut dyn Map, &mut MapOutput) -> Result<()>,
    ) -> Result<()> {
        let (consumer, split) = (open.consumer, &open.splits[open.consumer]);
        let (Some(map), version) = (&mut open.map, split.version) else { return Ok(()) };
        let PipelineContext { sizes, pending, batch_buffers, .. } = &*self.pipeline;
        let mut send = |bytes: &mut Vec<u8>, records| {
            self.worker.meter.count(records, bytes.len());
            bytes.extend_from_slice(&[0; SLACK]);
            let permit = self.combiner.reserve(bytes.capacity(), &self.worker);
            let bytes = std::mem::replace(bytes, batch_buffers.take());
            self.combiner.send(Batch {
                splits: open.splits.clone(),
                consumer,
                bytes,
                records,
                _permit: permit,
            });
            self.worker.kill.check()
        };
        let mut out = MapOutput::new(batch_buffers.take(), sizes.batch, &mut send);
        out.memory = sizes.sorter / 4;
        if let Err(error) = call(&mut **map, &mut out).and_then(|()| out.flush()) {
            open.map = None;
            return self.retry_or_fail(open, error);
        }
        if let (Origin::Stage(_) | Origin::Job(..), [Reject { cause, .. }, ..]) =
            (&split.origin, &*out.rejects)
        {
            let place = match &split.origin {
                Origin::Job(sender, _) => format!("in a row of `{}`: ", sender.name),
                _ => String::new(),
            };
            return Err(Error::failed(place + cause));
        }
        let mut pending = pending[consumer].lock();
        out.rejects.iter().take(open.room).try_for_each(|reject| pending.reject(version, reject))?;
        open.room = open.room.saturating_sub(out.rejects.len());
        let MapOutput {
            input_records: map_input, output_records: map_output, rejected, counters, bytes, ..
        } = out;
        let totals = Totals { map_input, map_output, rejected, counters, ..Totals::default() };
        pending.count(version, &Totals { combine_input: out.folded, ..totals });
        if out.cites_file {
            pending.cite(version);
        }
        batch_buffers.give(bytes, 4 * sizes.batch);
        Ok(())
    }

    fn retry_or_fail(&self, open: &OpenSplit, error: Error) -> Result<()> {
        self.worker.kill.check()?;
        let (job, pending) =
            (&self.pipeline.consumers[open.consumer].context.job, &self.pipeline.pending[open.consumer]);
        let Origin::Input { task, spare, .. } = &open.splits[open.consumer].origin else {
            return Err(error);
        };
        let retries = match error.kind() {
            Kind::BadFile => {
                return pending.lock().reject_file(task.number, *spare, error.to_string());
            }
            Kind::Changed => REREADS,
            _ => job.program.shape().map_retries,
        };
        let error = error.within(job.inputs[task.input].files.display(&task.name));
        if task.attempt >= retries {
            return Err(error);
        }
        tracing::warn!(job = job.name, "{}: {error}; trying again", job.name);
        pending.lock().fail_task(task.number);
        Ok(())
    }
}
