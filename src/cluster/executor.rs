//! A cluster in the place of the process's own actors.

use std::path::Path;
use std::sync::Arc;

use super::remote::{Cluster, ClusterJob};
use crate::Result;
use crate::actors::{Consumer, Executor, JobContext, Split, TasksRead};
use crate::catalog::{Compacted, Compaction, PendingCommit, ReadTask, Snapshot};
use crate::exec::StageRows;
use crate::publish::{Layout, Publication};

pub(crate) struct OnCluster<C>(pub C);

impl<C: Cluster> Executor for OnCluster<C> {
    fn processes(&self) -> Result<usize> {
        Ok(self.0.cores()?.max(1))
    }

    fn ingest(&self, job: Consumer, tasks: Vec<ReadTask>, attempts: Vec<u32>) -> Result<TasksRead> {
        ClusterJob::new(&self.0, &job.context, &job.run_dir)?.ingest(&job.context, tasks, attempts)
    }

    fn compact(&self, job: Consumer, compactions: Vec<Compaction>) -> Result<Vec<Compacted>> {
        ClusterJob::new(&self.0, &job.context, &job.run_dir)?.compact(compactions)
    }

    fn send(&self, job: Consumer, rows: Arc<StageRows>, split: Split) -> Result<PendingCommit> {
        ClusterJob::new(&self.0, &job.context, &job.run_dir)?.send(&rows, &split)
    }

    fn write(
        &self,
        context: &JobContext,
        snapshot: &Snapshot,
        layout: Layout,
        staging: &Path,
        generation: u64,
    ) -> Result<Publication> {
        let draft =
            ClusterJob::new(&self.0, context, &snapshot.run_dir)?.write(&snapshot.views, layout, staging)?;
        draft.finish(snapshot, generation, 1, context.budget.memory)
    }
}
