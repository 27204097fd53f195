//! Has a cluster do a round's heavy work, in stages of tasks that run this same engine.
//!
//! ```text
//! round     → stages: divide large files, ingest, compact  → runs, moved into the state and committed
//! publisher → stages: count, write                         → pieces, joined into parts and switched to
//! ```
//!
//! Orders and results are files, on a file system that all machines share. Each attempt at a task writes to a
//! directory of its own, and the cluster names one attempt for each task, so no retry can count twice.

mod compact;
mod ingest;
mod order;
mod publish;
mod stage;

use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use self::order::Order;
use super::job::Site;
use crate::Result;
use crate::shuffle::RunDir;

/// Whatever schedules and retries tasks. Its methods block, until the calling thread's kill switch is thrown.
pub(crate) trait Cluster: Send + Sync {
    /// How many tasks it runs at once.
    fn cores(&self) -> Result<usize>;

    /// Has each of the `orders` carried out. Returns for each what one [`Order::carry_out`] returned.
    fn run(&self, title: &str, orders: &[PathBuf]) -> Result<Vec<String>>;
}

/// One job's use of its cluster.
pub(super) struct Remote<'a> {
    site: &'a Site,
    cluster: &'a dyn Cluster,
    run_dir: Arc<RunDir>,
    pub cores: usize,
}

impl<'a> Remote<'a> {
    /// `None` if the job has no cluster.
    pub fn of(site: &'a Site, run_dir: &Arc<RunDir>) -> Result<Option<Self>> {
        let Some(cluster) = site.cluster.as_deref() else { return Ok(None) };
        Ok(Some(Self { site, cluster, run_dir: run_dir.clone(), cores: cluster.cores()?.max(1) }))
    }

    /// One core's part of `bytes`, but enough to be worth a task.
    fn share_of(&self, bytes: u64) -> u64 {
        bytes.div_ceil(self.cores as u64).max(self.site.budget.memory as u64 / 128)
    }
}
