//! Where a round's heavy steps are done: by actors in this process, or by a cluster's tasks.

use std::path::Path;
use std::sync::Arc;

use super::context::{Consumer, JobContext};
use super::messages::Split;
use super::reader::{self, TasksRead};
use super::{compactor, reducer, relay};
use crate::Result;
use crate::catalog::{Compacted, Compaction, PendingCommit, ReadTask, Snapshot};
use crate::exec::StageRows;
use crate::publish::{Layout, Publication};

/// Its methods block, until they are done or the job's kill switch is thrown.
pub(crate) trait Executor: Send + Sync {
    /// How many processes share the work, each with a budget like this one's.
    fn processes(&self) -> Result<usize>;

    /// Whether the work is done in this process, where jobs that need the same rows can share a pipeline.
    fn is_local(&self) -> bool {
        false
    }

    /// Reads the tasks' files into synced runs. `attempts` say how often each one's mapper has failed.
    fn ingest(&self, job: Consumer, tasks: Vec<ReadTask>, attempts: Vec<u32>) -> Result<TasksRead>;

    fn compact(&self, job: Consumer, compactions: Vec<Compaction>) -> Result<Vec<Compacted>>;

    /// Has a stage's rows mapped into runs, which need not be synced.
    fn send(&self, job: Consumer, rows: Arc<StageRows>, split: Split) -> Result<PendingCommit>;

    /// Fills `staging` with a generation, and makes it durable.
    fn write(
        &self,
        context: &JobContext,
        snapshot: &Snapshot,
        layout: Layout,
        staging: &Path,
        generation: u64,
    ) -> Result<Publication>;
}

/// This process's own actors.
pub(crate) struct Local;

impl Executor for Local {
    fn processes(&self) -> Result<usize> {
        Ok(1)
    }

    fn is_local(&self) -> bool {
        true
    }

    fn ingest(&self, job: Consumer, tasks: Vec<ReadTask>, attempts: Vec<u32>) -> Result<TasksRead> {
        Ok(reader::ingest(&job.context.job.clone(), &[job], vec![tasks], attempts)?.remove(0))
    }

    fn compact(&self, job: Consumer, compactions: Vec<Compaction>) -> Result<Vec<Compacted>> {
        compactor::compact(&job.context, compactions)
    }

    fn send(&self, job: Consumer, rows: Arc<StageRows>, split: Split) -> Result<PendingCommit> {
        if rows.is_empty() {
            return Ok(PendingCommit::new(&job.run_dir.path, 0));
        }
        Ok(relay::send_rows(&[job], rows, [split].into())?.remove(0))
    }

    fn write(
        &self,
        context: &JobContext,
        snapshot: &Snapshot,
        layout: Layout,
        staging: &Path,
        generation: u64,
    ) -> Result<Publication> {
        reducer::write_generation(context, snapshot, layout, staging, generation)
    }
}
