//! Gathers a lane's batches, then sorts and combines them into slices.

use std::sync::Arc;

use actix::{Actor, Context, Handler};

use super::context::{Consumer, PipelineContext};
use super::messages::{Batch, End, Flush, Idle, Origin, Seal, SortedSlice};
use super::router::Router;
use super::runtime::{Inlet, Worker};
use crate::Result;
use crate::catalog::Totals;
use crate::shuffle::{self, Origins, Slice, Sorter, Version};

/// With fewer slices than this, a sort is not worth more than one run.
const DIVISIBLE_SLICES: usize = 16;

pub(super) struct Combiner {
    /// One for each consumer.
    sorts: Vec<Sort>,
    outlet: SliceOutlet,
}

struct Sort {
    consumer: usize,
    sorter: Sorter,
    /// Whether the job has a combiner, beside the sort.
    combines: bool,
    /// Of the records in the sorter. Those of other origins go into another run.
    origins: Origins,
}

struct SliceOutlet {
    worker: Worker,
    pipeline: Arc<PipelineContext>,
    lane: usize,
    router: Arc<Inlet<Router>>,
}

impl Actor for Combiner {
    type Context = Context<Self>;
}

impl Handler<Batch> for Combiner {
    type Result = ();

    fn handle(&mut self, batch: Batch, _: &mut Self::Context) {
        let Batch { splits, consumer, mut bytes, records, _permit } = batch;
        self.make_room();
        let (sort, split, outlet) = (&mut self.sorts[consumer], &splits[consumer], &self.outlet);
        outlet.worker.work(|| {
            let (version, origins) = (split.version, split.origin.of_records());
            let large = outlet.pipeline.sizes.sorter as u64 / 4;
            let is_large = matches!(split.origin, Origin::Input { bytes, .. } if bytes > large);
            let is_foreign = origins != sort.origins && !sort.sorter.is_empty();
            if sort.sorter.is_due_before(version, is_large) || is_foreign {
                outlet.drain(sort)?;
            }
            sort.origins = origins;
            sort.sorter.push(&bytes, records as usize, version);
            if sort.combines {
                let totals = Totals { combine_input: records, ..Totals::default() };
                outlet.pipeline.pending[consumer].lock().count(version, &totals);
            }
            bytes.clear();
            outlet.pipeline.batch_buffers.give(bytes, 4 * outlet.pipeline.sizes.batch);
            Ok(())
        });
    }
}

impl Handler<Flush> for Combiner {
    type Result = ();

    fn handle(&mut self, flush: Flush, _: &mut Self::Context) {
        let half = self.outlet.pipeline.sizes.sorter / 2;
        self.drain_if(|sorter| sorter.bytes() > half);
        self.outlet.router.send(flush);
    }
}

impl Handler<Idle> for Combiner {
    type Result = ();

    fn handle(&mut self, _: Idle, _: &mut Self::Context) {
        self.drain_if(Sorter::is_worth_a_run);
    }
}

impl Handler<End> for Combiner {
    type Result = ();

    fn handle(&mut self, end: End, _: &mut Self::Context) {
        self.drain_if(|_| true);
        self.outlet.router.send(end);
    }
}

impl Combiner {
    pub fn new(
        worker: Worker,
        pipeline: Arc<PipelineContext>,
        lane: usize,
        router: Arc<Inlet<Router>>,
    ) -> Self {
        let sort = |(consumer, Consumer { context, .. }): (usize, &Consumer)| {
            let program = context.planned().program.clone();
            let combines = !matches!(program.combiner(), shuffle::Combiner::None);
            let sorter = Sorter::new(program, pipeline.sizes.sorter, pipeline.sizes.sorted);
            Sort { consumer, sorter, combines, origins: Origins::default() }
        };
        let sorts = pipeline.consumers.iter().enumerate().map(sort).collect();
        Self { sorts, outlet: SliceOutlet { worker, pipeline, lane, router } }
    }

    /// Consumers whose records combine well leave their room to the others, which then combine more of theirs.
    fn make_room(&mut self) {
        let consumers = self.sorts.len();
        if self.sorts.iter().map(|sort| sort.sorter.fill()).sum::<f64>() >= consumers as f64
            && let Some(fullest) =
                self.sorts.iter_mut().max_by(|a, b| a.sorter.fill().total_cmp(&b.sorter.fill()))
        {
            self.outlet.worker.work(|| self.outlet.drain(fullest));
        }
    }

    fn drain_if(&mut self, is_due: impl Fn(&Sorter) -> bool) {
        for sort in self.sorts.iter_mut().filter(|sort| is_due(&sort.sorter)) {
            self.outlet.worker.work(|| self.outlet.drain(sort));
        }
    }
}

impl SliceOutlet {
    fn drain(&self, &mut Sort { consumer, ref mut sorter, combines, origins }: &mut Sort) -> Result<()> {
        let (total, mut sent) = (sorter.bytes(), 0);
        let is_divisible =
            sorter.has_one_owner() && total > DIVISIBLE_SLICES * self.pipeline.sizes.sorted.slice;
        let mut send = |slice: Slice| {
            self.worker.meter.count(slice.records, slice.frames.len());
            let permit = self.router.reserve(slice.frames.len(), &self.worker);
            let progress = is_divisible.then(|| sent as f64 / total as f64);
            sent += slice.frames.len();
            self.router.send(SortedSlice { lane: self.lane, consumer, slice, progress, permit });
            self.worker.kill.check()
        };
        let count = |version: Version, totals| {
            if combines {
                self.pipeline.pending[consumer].lock().count(version, &totals);
            }
        };
        let mut count_own = |version, counters| count(version, Totals { counters, ..Totals::default() });
        let owners = sorter.drain(&mut send, &mut count_own)?;
        for owner in &owners {
            count(owner.version, Totals { combine_output: owner.records, ..Totals::default() });
        }
        if self.pipeline.consumers.len() > 1 {
            sorter.release();
        }
        self.router.send(Seal { lane: self.lane, consumer, owners: owners.into(), origins });
        Ok(())
    }
}
