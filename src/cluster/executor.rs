//! A cluster in the place of the process's own actors.

use std::path::Path;
use std::sync::Arc;

use super::remote::{Cluster, Remote};
use crate::Result;
use crate::actors::{Executor, JobContext, Split};
use crate::catalog::{Compacted, Compaction, PendingCommit, ReadTask, Snapshot};
use crate::exec::StageRows;
use crate::publish::{Layout, Publication};
use crate::shuffle::RunDir;

pub(crate) struct OnCluster<C>(pub C);

impl<C: Cluster> Executor for OnCluster<C> {
    fn processes(&self) -> Result<usize> {
        Ok(self.0.cores()?.max(1))
    }

    fn ingest(
        &self,
        context: &Arc<JobContext>,
        run_dir: &Arc<RunDir>,
        tasks: Vec<ReadTask>,
        attempts: Vec<u32>,
    ) -> Result<(Vec<ReadTask>, PendingCommit)> {
        Remote::new(&self.0, context, run_dir)?.ingest(context, tasks, attempts)
    }

    fn compact(
        &self,
        context: &Arc<JobContext>,
        run_dir: &Arc<RunDir>,
        compactions: Vec<Compaction>,
    ) -> Result<Vec<Compacted>> {
        Remote::new(&self.0, context, run_dir)?.compact(compactions)
    }

    fn send(
        &self,
        context: &Arc<JobContext>,
        run_dir: &Arc<RunDir>,
        rows: Arc<StageRows>,
        split: Split,
    ) -> Result<PendingCommit> {
        Remote::new(&self.0, context, run_dir)?.send(&rows, &split)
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
            Remote::new(&self.0, context, &snapshot.run_dir)?.write(&snapshot.views, layout, staging)?;
        draft.finish(snapshot, generation, 1, context.budget.memory)
    }
}
