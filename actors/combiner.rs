//! Gathers a lane's batches, then sorts and combines them into slices.

use std::cell::Cell;
use std::sync::Arc;

use actix::{Actor, Context, Handler};

use super::context::PipelineContext;
use super::messages::{Batch, End, Flush, Idle, Origin, Seal, Sorted};
use super::router::Router;
use super::runtime::{Inlet, Worker};
use crate::Result;
use crate::catalog::Totals;
use crate::shuffle;
use crate::shuffle::{Origins, Slice, Sorter, Version};

/// With fewer slices than this, a sort is not worth more than one run.
const DIVISIBLE_SLICES: usize = 16;

pub(super) struct Combiner {
    sorter: Sorter,
    outlet: Outlet,
}

struct Outlet {
    worker: Worker,
    pipeline: Arc<PipelineContext>,
    lane: usize,
    router: Arc<Inlet<Router>>,
    /// Whether the job has a combiner, beside the sort.
    combines: bool,
    /// Of the records in the sorter. Those of other origins go into another run.
    origins: Cell<Origins>,
}

impl Actor for Combiner {
    type Context = Context<Self>;
}

impl Handler<Batch> for Combiner {
    type Result = ();

    fn handle(&mut self, Batch { split, mut bytes, records, _permit }: Batch, _: &mut Self::Context) {
        let Self { sorter, outlet } = self;
        outlet.worker.work(|| {
            let (version, origins) = (split.version, split.origin.of_records());
            let is_large = matches!(split.origin, Origin::Input { bytes, .. } if bytes > outlet.pipeline.sizes.sorter as u64 / 4);
            if sorter.is_due(version, is_large) || origins != outlet.origins.get() && !sorter.is_empty() {
                outlet.drain(sorter)?;
            }
            outlet.origins.set(origins);
            sorter.push(&bytes, records as usize, version);
            outlet.count(version, Totals { combine_input: records, ..Totals::default() });
            bytes.clear();
            outlet.pipeline.batch_buffers.give(bytes, 4 * outlet.pipeline.sizes.batch);
            Ok(())
        });
    }
}

impl Handler<Flush> for Combiner {
    type Result = ();

    fn handle(&mut self, flush: Flush, _: &mut Self::Context) {
        if self.sorter.bytes() > self.outlet.pipeline.sizes.sorter / 2 {
            self.outlet.worker.work(|| self.outlet.drain(&mut self.sorter));
        }
        self.outlet.router.send(flush);
    }
}

impl Handler<Idle> for Combiner {
    type Result = ();

    fn handle(&mut self, _: Idle, _: &mut Self::Context) {
        if self.sorter.is_worth_a_run() {
            self.outlet.worker.work(|| self.outlet.drain(&mut self.sorter));
        }
    }
}

impl Handler<End> for Combiner {
    type Result = ();

    fn handle(&mut self, end: End, _: &mut Self::Context) {
        self.outlet.worker.work(|| self.outlet.drain(&mut self.sorter));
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
        let program = pipeline.context.planned().program.clone();
        let combines = !matches!(program.combiner(), shuffle::Combiner::None);
        let sorter = Sorter::new(program, pipeline.sizes.sorter, pipeline.sizes.sorted);
        Self { sorter, outlet: Outlet { worker, pipeline, lane, router, combines, origins: Cell::default() } }
    }
}

impl Outlet {
    fn drain(&self, sorter: &mut Sorter) -> Result<()> {
        let (total, mut sent) = (sorter.bytes(), 0);
        let is_divisible =
            sorter.has_one_owner() && total > DIVISIBLE_SLICES * self.pipeline.sizes.sorted.slice;
        let mut send = |slice: Slice| {
            self.worker.meter.count(slice.records, slice.frames.len());
            let permit = self.router.reserve(slice.frames.len(), &self.worker);
            let progress = is_divisible.then(|| sent as f64 / total as f64);
            sent += slice.frames.len();
            self.router.send(Sorted { lane: self.lane, slice, progress, permit });
            self.worker.kill.check()
        };
        let mut count = |version, counters| self.count(version, Totals { counters, ..Totals::default() });
        let owners = sorter.drain(&mut send, &mut count)?;
        for owner in &owners {
            self.count(owner.version, Totals { combine_output: owner.records, ..Totals::default() });
        }
        self.router.send(Seal { lane: self.lane, owners: owners.into(), origins: self.origins.get() });
        Ok(())
    }

    fn count(&self, version: Version, totals: Totals) {
        if self.combines {
            self.pipeline.pending.lock().count(version, &totals);
        }
    }
}
