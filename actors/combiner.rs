//! Gathers a lane's batches, then sorts and combines them into slices.

use std::sync::Arc;

use actix::{Actor, Context, Handler};

use super::credit::Inlet;
use super::crew::Desk;
use super::messages::{Batch, End, Flush, Lull, Seal, Sorted};
use super::pipeline::Work;
use super::router::Router;
use crate::Result;
use crate::catalog::Totals;
use crate::shuffle;
use crate::shuffle::{Slice, Sorter, Version};

/// With fewer slices than this, a sort is not worth more than one run.
const DIVISIBLE_SLICES: usize = 16;

pub(super) struct Combiner {
    sorter: Sorter,
    outlet: Outlet,
}

struct Outlet {
    desk: Desk,
    work: Arc<Work>,
    lane: usize,
    router: Arc<Inlet<Router>>,
    /// Whether the job has a combiner, beside the sort.
    combines: bool,
}

impl Actor for Combiner {
    type Context = Context<Self>;
}

impl Handler<Batch> for Combiner {
    type Result = ();

    fn handle(&mut self, Batch { version, mut bytes, records, _permit }: Batch, _: &mut Self::Context) {
        let Self { sorter, outlet } = self;
        outlet.desk.work(|| {
            if sorter.is_due(version) {
                outlet.drain(sorter)?;
            }
            sorter.push(&bytes, records as usize, version);
            outlet.count(version, Totals { combine_input: records, ..Totals::default() });
            bytes.clear();
            outlet.work.batch_buffers.give(bytes, 4 * outlet.work.sizes.batch);
            Ok(())
        });
    }
}

impl Handler<Flush> for Combiner {
    type Result = ();

    fn handle(&mut self, flush: Flush, _: &mut Self::Context) {
        if self.sorter.bytes() > self.outlet.work.sizes.sorter / 2 {
            self.outlet.desk.work(|| self.outlet.drain(&mut self.sorter));
        }
        self.outlet.router.send(flush);
    }
}

impl Handler<Lull> for Combiner {
    type Result = ();

    fn handle(&mut self, _: Lull, _: &mut Self::Context) {
        if self.sorter.is_worth_a_run() {
            self.outlet.desk.work(|| self.outlet.drain(&mut self.sorter));
        }
    }
}

impl Handler<End> for Combiner {
    type Result = ();

    fn handle(&mut self, end: End, _: &mut Self::Context) {
        self.outlet.desk.work(|| self.outlet.drain(&mut self.sorter));
        self.outlet.router.send(end);
    }
}

impl Combiner {
    pub fn new(desk: Desk, work: Arc<Work>, lane: usize, router: Arc<Inlet<Router>>) -> Self {
        let program = work.site.job.program.clone();
        let combines = !matches!(program.combiner(), shuffle::Combiner::None);
        let sorter = Sorter::new(program, work.sizes.sorter, work.sizes.sorted);
        Self { sorter, outlet: Outlet { desk, work, lane, router, combines } }
    }
}

impl Outlet {
    fn drain(&self, sorter: &mut Sorter) -> Result<()> {
        let divisible =
            sorter.has_one_owner() && sorter.bytes() > DIVISIBLE_SLICES * self.work.sizes.sorted.slice;
        let mut send = |slice: Slice| {
            self.desk.meter.count(slice.records, slice.frames.len());
            let permit = self.router.reserve(slice.frames.len(), &self.desk);
            self.router.send(Sorted { lane: self.lane, slice, divisible, permit });
            self.desk.kill.check()
        };
        let mut count = |version, counters| self.count(version, Totals { counters, ..Totals::default() });
        let owners = sorter.drain(&mut send, &mut count)?;
        for owner in &owners {
            self.count(owner.version, Totals { combine_output: owner.records, ..Totals::default() });
        }
        self.router.send(Seal { lane: self.lane, owners: owners.into() });
        Ok(())
    }

    fn count(&self, version: Version, totals: Totals) {
        if self.combines {
            self.work.ledger.lock().count(version, &totals);
        }
    }
}
