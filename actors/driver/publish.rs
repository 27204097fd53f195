//! Has a job's output show its state.

use std::sync::Arc;
use std::time::Duration;

use super::{Driver, announce};
use crate::Result;
use crate::actors::context::Mode;
use crate::actors::publisher;
use crate::actors::status::Outcome;
use crate::plan::OnBadRecord;

/// How long a replaced generation stays, for those who are still reading it.
const GRACE: Duration = Duration::from_secs(10);
const SWEEP_INTERVAL: Duration = Duration::from_millis(500);

impl Driver {
    /// [`Outcome::Failed`] means that the state is sound, but may not be published.
    pub fn publish(&mut self) -> Result<Outcome> {
        let (context, output) = (self.context.clone(), self.output.clone());
        let (job, state) = (&context.job, self.state());
        state.narrow()?;
        if std::mem::take(&mut state.has_ingested) && context.mode == Mode::Watch {
            state.summarize()?;
        }
        let snapshot = Arc::new(state.store.snapshot(job)?);
        announce::stored(&context, &state.store, &snapshot)?;
        let has_rejects = snapshot.totals.rejected > 0;
        if has_rejects && job.on_bad_record == OnBadRecord::Fail {
            state.store.mark_withheld();
            announce::refused(&context, &snapshot);
            return Ok(Outcome::Failed);
        }
        let published = publisher::publish(&context, &state.executor, &output, snapshot.clone())?;
        state.store.mark_published();
        *context.publication.lock() = Some(published.publication.clone());
        if published.took.is_some() {
            state.store.commit_manifest(&published.publication.manifest.rows())?;
        }
        announce::published(&context, &snapshot, &published);
        Ok(if has_rejects && job.on_bad_record == OnBadRecord::Report {
            Outcome::Rejects
        } else {
            Outcome::Done
        })
    }

    /// Leaves the output as it is, for as long as a job that this one reads has failed.
    pub fn withhold(&mut self) {
        self.state().store.mark_withheld();
    }

    /// Removes replaced generations. Returns how soon to do this again.
    pub fn sweep(&mut self) -> Option<Duration> {
        self.output.lock().sweep(GRACE).then_some(SWEEP_INTERVAL)
    }
}
