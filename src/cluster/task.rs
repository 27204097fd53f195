//! A task's side of carrying out an order.

use std::path::Path;
use std::sync::Arc;

use super::order::{Order, RECEIPT, Work, save, unshared};
use super::{compact, ingest, publish};
use crate::Result;
use crate::actors::{Budget, JobContext, Mode, guarded};
use crate::cancel::KillSwitch;
use crate::catalog::ViewName;
use crate::error::At;
use crate::plan::{Job, Settings};
use crate::publish::Piece;
use crate::shuffle::RunDir;

impl Order {
    /// Makes one attempt, on one core. Returns the name of the directory that holds its results.
    pub fn carry_out(self, settings: Settings, job: Job, kill: KillSwitch) -> Result<String> {
        if !self.attempts.is_dir() {
            return Err(unshared(&self.attempts));
        }
        let dir = tempfile::Builder::new().prefix("attempt-").tempdir_in(&self.attempts).at(&self.attempts)?;
        kill.enter();
        let settings = Settings { threads: 1, ..settings };
        let context =
            Arc::new(JobContext::new(&settings, job, Mode::Once, Arc::new(Budget::new(&settings)), kill));
        guarded(|| self.work_in(dir.path(), &context))?;
        Ok(dir.keep().file_name().unwrap_or_default().to_string_lossy().into_owned())
    }

    fn work_in(self, dir: &Path, context: &Arc<JobContext>) -> Result<()> {
        let state = RunDir::new(self.run_dir, 0);
        let open = |views: Vec<_>| ViewName::open_all(&views, &state);
        let (receipt, own) = (dir.join(RECEIPT), Arc::new(RunDir::new(dir.to_owned(), 0)));
        match self.work {
            Work::Divide(task, bytes) => save(&receipt, &ingest::divide(context, &task, bytes)?),
            Work::Ingest(tasks, room) => save(&receipt, &ingest::ingest(context, tasks, room, &own)?),
            Work::Compact(views) => save(&receipt, &compact::compact(context, open(views)?, own)?),
            Work::Count(views, pieces) => {
                save(&receipt, &publish::reduce(context, &open(views)?, pieces, dir, Piece::count)?)
            }
            Work::Write(views, pieces) => {
                save(&receipt, &publish::reduce(context, &open(views)?, pieces, dir, Piece::write)?)
            }
        }
    }
}
