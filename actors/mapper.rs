//! Turns chunks of rows into batches of encoded records.

use std::sync::Arc;

use actix::{Actor, Context, Handler};

use super::combiner::Combiner;
use super::credit::Inlet;
use super::crew::Desk;
use super::messages::{Batch, Chunk, End, Flush, Lull, Split};
use super::pipeline::Work;
use crate::Result;
use crate::catalog::Totals;
use crate::plan::{Map, MapOutput, MapTask, Reject};
use crate::value::SLACK;

pub(super) struct Mapper {
    outlet: Outlet,
    current: Option<Mapping>,
}

struct Outlet {
    desk: Desk,
    work: Arc<Work>,
    combiner: Arc<Inlet<Combiner>>,
}

struct Mapping {
    split: Split,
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

    fn handle(&mut self, Chunk { split, rows, _permit }: Chunk, _: &mut Self::Context) {
        let Self { outlet, current } = self;
        outlet.desk.work(|| {
            outlet.finish(current.take_if(|mapping| mapping.split != split))?;
            let mapping = match current {
                Some(mapping) => mapping,
                None => current.insert(outlet.begin(split)?),
            };
            let Some(rows) = rows else { return Ok(()) };
            outlet.step(mapping, |map, out| map.map(&rows, out))?;
            outlet
                .work
                .chunk_buffers
                .give(rows.into_buffer(), 2 * outlet.work.sizes.chunk.chunk_bytes + 8192);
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

impl Handler<Lull> for Mapper {
    type Result = ();

    fn handle(&mut self, lull: Lull, _: &mut Self::Context) {
        self.finish();
        self.outlet.combiner.send(lull);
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
    pub fn new(desk: Desk, work: Arc<Work>, combiner: Arc<Inlet<Combiner>>) -> Self {
        Self { outlet: Outlet { desk, work, combiner }, current: None }
    }

    fn finish(&mut self) {
        let current = self.current.take();
        self.outlet.desk.work(|| self.outlet.finish(current));
    }
}

impl Outlet {
    fn begin(&self, split: Split) -> Result<Mapping> {
        let (task, attempt) = (&self.work.tasks[split.task], self.work.attempts[split.task]);
        let (path, name) = (task.path.clone(), task.name.clone());
        let about = MapTask { input: task.input, path, name, number: split.task, attempt };
        let map = self.work.site.job.program.clone().mapper(&about)?;
        Ok(Mapping {
            split,
            map: Some(map),
            room: Reject::MAX_PER_FILE.saturating_sub(task.rejects_in(split.version)),
        })
    }

    fn finish(&self, mapping: Option<Mapping>) -> Result<()> {
        mapping.map_or(Ok(()), |mut mapping| self.step(&mut mapping, |map, out| map.finish(out)))
    }

    /// Calls the program, sends its records on, and reports what it counted.
    fn step(
        &self,
        mapping: &mut Mapping,
        call: impl FnOnce(&mut dyn Map, &mut MapOutput) -> Result<()>,
    ) -> Result<()> {
        let (Some(map), Split { task, version, .. }) = (&mut mapping.map, mapping.split) else {
            return Ok(());
        };
        let mut send = |bytes: &mut Vec<u8>, records| {
            self.desk.meter.count(records, bytes.len());
            bytes.extend_from_slice(&[0; SLACK]);
            let permit = self.combiner.reserve(bytes.capacity(), &self.desk);
            let bytes = std::mem::replace(bytes, self.work.batch_buffers.take());
            self.combiner.send(Batch { version, bytes, records, _permit: permit });
            self.desk.kill.check()
        };
        let batch_bytes = self.work.sizes.batch;
        let mut out = MapOutput::new(self.work.batch_buffers.take(), batch_bytes, &mut send);
        if let Err(error) = call(&mut **map, &mut out).and_then(|()| out.flush()) {
            mapping.map = None;
            return self.retry_or_fail(task, error);
        }
        let mut ledger = self.work.ledger.lock();
        out.rejects.iter().take(mapping.room).try_for_each(|reject| ledger.reject(version, reject))?;
        mapping.room = mapping.room.saturating_sub(out.rejects.len());
        let MapOutput {
            input_records: map_input, output_records: map_output, rejected, counters, bytes, ..
        } = out;
        ledger.count(version, &Totals { map_input, map_output, rejected, counters, ..Totals::default() });
        self.work.batch_buffers.give(bytes, 4 * batch_bytes);
        Ok(())
    }

    fn retry_or_fail(&self, place: usize, error: crate::Error) -> Result<()> {
        self.desk.kill.check()?;
        let (job, task) = (&self.work.site.job, &self.work.tasks[place]);
        let file = job.inputs[task.input].files.display(&task.name);
        let error = if error.to_string().starts_with(&file) { error } else { error.within(file) };
        if self.work.attempts[place] >= job.program.shape().map_retries {
            return Err(error);
        }
        tracing::warn!(job = job.name, "{}: {error}; trying again", job.name);
        self.work.ledger.lock().fail_task(place);
        Ok(())
    }
}
