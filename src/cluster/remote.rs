//! One job's use of a cluster.

use std::path::PathBuf;
use std::sync::Arc;

use crate::Result;
use crate::actors::JobContext;
use crate::shuffle::RunDir;

/// Whatever schedules and retries tasks. Its methods block, until the calling thread's kill switch is thrown.
pub(crate) trait Cluster: Send + Sync {
    /// How many tasks it runs at once.
    fn cores(&self) -> Result<usize>;

    /// Has each of the `orders` carried out. Returns for each what one [`super::Order::carry_out`] returned.
    fn run(&self, title: &str, orders: &[PathBuf]) -> Result<Vec<String>>;
}

pub(super) struct Remote<'a> {
    pub context: &'a JobContext,
    pub cluster: &'a dyn Cluster,
    pub run_dir: Arc<RunDir>,
    pub cores: usize,
}

impl<'a> Remote<'a> {
    pub fn new(cluster: &'a dyn Cluster, context: &'a JobContext, run_dir: &Arc<RunDir>) -> Result<Self> {
        Ok(Self { context, cluster, run_dir: run_dir.clone(), cores: cluster.cores()?.max(1) })
    }

    /// One core's part of `bytes`, but enough to be worth a task.
    pub fn share_of(&self, bytes: u64) -> u64 {
        bytes.div_ceil(self.cores as u64).max(self.context.budget.memory as u64 / 128)
    }
}
