//! A stage's rows, or another job's, as tasks. Each reduces a range of keys, and maps and sorts the rows for whoever
//! takes them.

use std::sync::Arc;

use super::compact;
use super::order::{JobName, Sending, Work};
use super::remote::ClusterJob;
use crate::Result;
use crate::actors::{Consumer, Executor, JobContext, Local, Origin, Split};
use crate::catalog::{Handover, PendingCommit, ViewName};
use crate::exec::StageRows;
use crate::plan::Job;
use crate::shuffle::{RunDir, View};

impl ClusterJob<'_> {
    /// Does what [`Executor::send`] does.
    pub fn send(&self, rows: &StageRows, split: &Split) -> Result<PendingCommit> {
        let (title, from) = match &split.origin {
            Origin::Job(job, input) => (format!("rows of {}", job.name), Some((JobName::of(job), *input))),
            _ => (format!("stage {} ({})", rows.stage + 1, rows.program.stages()[rows.stage].title), None),
        };
        let ranges = rows.ranges(rows.bytes().div_ceil(self.load_of(rows.bytes())).max(1) as usize)?;
        let room = self.room(ranges.len());
        let work = |range| {
            let sending =
                Sending { rows: rows.name(range), version: split.version, from: from.clone(), room };
            (Work::Send(Box::new(sending)), rows.views())
        };
        let stage = self.stage(&title, &self.run_dir.path, ranges.into_iter().map(work))?;
        let mut pending = PendingCommit::new(&self.run_dir.path, 0);
        for receipt in stage.receipts() {
            let (attempt, (handover, given)) = receipt?;
            pending.take_over(handover, &attempt.dir, |id| self.take_run(attempt, id))?;
            rows.add_given(given);
        }
        Ok(pending)
    }
}

impl Sending {
    /// The task's side. `sender` is the job that [`Self::from`] names. Also returns how many rows there were.
    pub fn carry_out(
        self,
        context: &Arc<JobContext>,
        sender: Option<Job>,
        open: impl Fn(&[ViewName]) -> Result<Vec<View>>,
        dir: &Arc<RunDir>,
    ) -> Result<(Handover, u64)> {
        let job = sender.map_or_else(|| context.planned(), Arc::new);
        let rows = Arc::new(self.rows.open(&job, open)?);
        let origin = self.from.map_or(Origin::Stage(rows.stage), |(_, input)| Origin::Job(job, input));
        let pending =
            Local.send(Consumer::new(context, dir), rows.clone(), Split { version: self.version, origin })?;
        Ok((compact::hand_over(context, pending, self.room, dir)?, rows.given()))
    }
}
