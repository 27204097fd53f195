//! Starts the actors that ingest one commit's files, and waits for them.
//!
//! A pipeline is sized to its work and ends with it, so an idle job holds neither threads nor buffers. Each
//! lane is a mapper and a combiner, which see one source at a time.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, mpsc};

use actix::{Actor, Context};
use parking_lot::Mutex;

use super::Role;
use super::budget::IngestSizes;
use super::combiner::Combiner;
use super::credit::{Inlet, Pool};
use super::crew::{self, Crew, Desk, reply};
use super::job::Site;
use super::long_rows::LongRows;
use super::mapper::Mapper;
use super::messages::End;
use super::reader::{Read, Reader};
use super::reducer::Reducer;
use super::router::Router;
use crate::Result;
use crate::catalog::{PendingCommit, ReadTask};
use crate::shuffle::RunDir;

/// What a pipeline's actors share.
pub(super) struct Work {
    pub site: Arc<Site>,
    pub tasks: Vec<ReadTask>,
    /// For each task, how often its mapper has failed.
    pub attempts: Vec<u32>,
    pub next_task: AtomicUsize,
    pub sizes: IngestSizes,
    pub run_dir: Arc<RunDir>,
    pub ledger: Mutex<PendingCommit>,
    pub chunk_buffers: Pool,
    pub batch_buffers: Pool,
    pub long_rows: LongRows,
}

/// Reads the tasks' files into synced runs. Returns the tasks, and what came of them.
pub(super) fn ingest(
    site: &Arc<Site>,
    run_dir: &Arc<RunDir>,
    tasks: Vec<ReadTask>,
    attempts: Vec<u32>,
) -> Result<(Vec<ReadTask>, PendingCommit)> {
    let bytes = tasks.iter().map(ReadTask::bytes).sum();
    let (_share, sizes) = site.budget.for_ingest(tasks.len(), bytes, site.job.program.shape().feed);
    let work = Arc::new(Work {
        site: site.clone(),
        ledger: Mutex::new(PendingCommit::new(&run_dir.path, tasks.len())),
        tasks,
        attempts,
        next_task: AtomicUsize::new(0),
        sizes,
        run_dir: run_dir.clone(),
        chunk_buffers: Pool::default(),
        batch_buffers: Pool::default(),
        long_rows: LongRows::new(),
    });
    Pipeline { crew: Crew::new(&site.kill).on_cores(site.budget.threads), work: work.clone() }.run()?;
    let work = Arc::into_inner(work).expect("the actors have ended");
    Ok((work.tasks, work.ledger.into_inner()))
}

struct Pipeline {
    crew: Crew,
    work: Arc<Work>,
}

impl Pipeline {
    fn run(mut self) -> Result<()> {
        let sizes = self.work.sizes;
        let reducers =
            (0..sizes.lanes).map(|index| self.stage(Role::Reducer, index, sizes.slices, Reducer::new));
        let reducers = reducers.collect::<Result<_>>()?;
        let route = |desk, work| Router::new(desk, work, reducers);
        let router = self.stage(Role::Router, 0, sizes.lanes * sizes.sorted.slice * 2, route)?;

        let (mut mappers, mut readings) = (Vec::new(), Vec::new());
        let spare_lanes = Arc::new(Mutex::new(Vec::new()));
        for lane in 0..sizes.lanes {
            let router = router.clone();
            let combine = move |desk, work| Combiner::new(desk, work, lane, router);
            let combiner = self.stage(Role::Combiner, lane, sizes.batches, combine)?;
            let mapper =
                self.stage(Role::Mapper, lane, sizes.chunks, |desk, work| Mapper::new(desk, work, combiner))?;
            let (desk, work) = (self.desk(Role::Reader, lane), self.work.clone());
            let reader = Reader::new(desk, work, mapper.clone(), spare_lanes.clone());
            readings.push(self.crew.hire(Role::Reader.name(), || reader)?.send(Read));
            mappers.push(mapper);
        }
        readings.into_iter().try_for_each(reply)?;

        let (stored, receipts) = mpsc::channel();
        mappers.iter().for_each(|mapper| mapper.send(End { stored: stored.clone() }));
        drop(stored);
        // The mailbox of an actor that has died drops records without a word, and the end with them.
        let is_whole = receipts.iter().count() == sizes.lanes * sizes.lanes;
        self.crew.kill.check()?;
        if is_whole { Ok(()) } else { Err(crew::lost_actor()) }
    }

    fn desk(&self, role: Role, index: usize) -> Desk {
        self.crew.desk(self.work.site.telemetry.meter(role, index))
    }

    fn stage<A: Actor<Context = Context<A>>>(
        &mut self,
        role: Role,
        index: usize,
        mailbox_bytes: usize,
        make: impl FnOnce(Desk, Arc<Work>) -> A + Send + 'static,
    ) -> Result<Arc<Inlet<A>>> {
        let (desk, work) = (self.desk(role, index), self.work.clone());
        let meter = desk.meter.clone();
        Ok(Inlet::new(self.crew.hire(role.name(), || make(desk, work))?, mailbox_bytes, meter))
    }
}
