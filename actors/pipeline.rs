//! Starts the actors that turn rows into runs, and waits for them.
//!
//! A pipeline is sized to its work and ends with it, so an idle job holds neither threads nor buffers. Each lane is
//! a mapper and a combiner, which see one split at a time. Its head, which sends the chunks, is its user's to start.
//! Several jobs that need the same rows share one pipeline. Its actors' figures then count as the first job's.

use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::combiner::Combiner;
use super::context::{Consumer, PipelineContext};
use super::mapper::Mapper;
use super::messages::End;
use super::reducer::{Durability, Reducer, Runs};
use super::router::Router;
use super::runtime::{BufferPool, Inlet, PipelineSizes, Scope, lost_actor};
use super::status::Role;
use crate::Result;
use crate::catalog::PendingCommit;

/// The way into a lane.
pub(super) type Lane = Arc<Inlet<Mapper>>;

pub(super) struct Pipeline {
    /// The head's actors belong here too, so that all fail together.
    pub scope: Scope,
    pub shared: Arc<PipelineContext>,
    pub lanes: Vec<Lane>,
}

impl Pipeline {
    /// The caller holds the share that `sizes` spend. `inputs` is how many of an input's files the head will send.
    pub fn start(
        consumers: &[Consumer],
        sizes: PipelineSizes,
        inputs: usize,
        durability: Durability,
    ) -> Result<Self> {
        let (first, sizes) = (&consumers[0].context, sizes.shared_by(consumers.len()));
        let mut scope = Scope::new(&Consumer::kill(consumers), first.actor_metrics(), first.budget.cores);
        let pending = |consumer: &Consumer| Mutex::new(PendingCommit::new(&consumer.run_dir.path, inputs));
        let shared = Arc::new(PipelineContext {
            consumers: consumers.to_vec(),
            pending: consumers.iter().map(pending).collect(),
            sizes,
            chunk_buffers: BufferPool::default(),
            batch_buffers: BufferPool::default(),
            long_row: Arc::new(Semaphore::new(1)),
        });
        let reducer = |_| {
            let work = Runs::new(shared.clone(), durability);
            scope.start_bounded(Role::Reducer, sizes.slices, |worker| Reducer { worker, work })
        };
        let (consumers, reducers) =
            (consumers.to_vec(), (0..sizes.lanes).map(reducer).collect::<Result<_>>()?);
        let router = move |worker| Router::new(worker, &consumers, reducers);
        let router = scope.start_bounded(Role::Router, sizes.lanes * sizes.sorted.slice * 2, router)?;
        let lane = |lane| {
            let (pipeline, router) = (shared.clone(), router.clone());
            let combiner = move |worker| Combiner::new(worker, pipeline, lane, router);
            let combiner = scope.start_bounded(Role::Combiner, sizes.batches, combiner)?;
            let pipeline = shared.clone();
            scope.start_bounded(Role::Mapper, sizes.chunks, |worker| Mapper::new(worker, pipeline, combiner))
        };
        let lanes = (0..sizes.lanes).map(lane).collect::<Result<_>>()?;
        Ok(Self { scope, shared, lanes })
    }

    /// Waits until all that the head has sent is in runs. Only actors of the scope may still hold `shared`.
    pub fn finish(self) -> Result<Vec<PendingCommit>> {
        let (Self { scope, shared, lanes }, (stored, receipts)) = (self, mpsc::channel());
        lanes.iter().for_each(|lane| lane.send(End { stored: stored.clone() }));
        drop(stored);
        // The mailbox of an actor that has died drops records without a word, and the end with them.
        let is_whole = receipts.iter().count() == lanes.len() * lanes.len();
        scope.kill.check()?;
        drop(scope);
        let shared = Arc::into_inner(shared).expect("the actors have ended");
        is_whole.then(|| shared.pending.into_iter().map(Mutex::into_inner).collect()).ok_or_else(lost_actor)
    }
}
