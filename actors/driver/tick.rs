//! Brings a job's state to the time of its round.

use std::sync::Arc;

use super::{Driver, OpenState};
use crate::Result;
use crate::actors::executor::{Executor, Local};
use crate::actors::messages::{Origin, Split};
use crate::catalog::Committed;
use crate::exec::StageRows;
use crate::plan::clock;
use crate::value::Timestamp;

impl Driver {
    /// That of its state, if it is open and has the clock among its inputs.
    pub fn time(&self) -> Option<Timestamp> {
        self.committed().and_then(Committed::time)
    }
}

impl OpenState {
    /// Replaces the clock's row, if the job reads that and has another time. Tells whether it has.
    pub(super) fn tick(&mut self, time: Option<Timestamp>) -> Result<bool> {
        let (job, old) = (self.committed.job.clone(), self.committed.time());
        let (Some(input), Some(time)) = (job.clock_input(), time.filter(|&time| Some(time) != old)) else {
            return Ok(false);
        };
        if self.committed.is_pinned() {
            self.compact_leftovers()?;
        }
        let rows = Arc::new(StageRows::of_tuples(&job.program, clock::change(old, time)));
        let split = Split { version: self.committed.expect_time(), origin: Origin::Job(job, input) };
        // Two rows are no work for a cluster.
        let sent = Local.send(self.consumer(), rows, split)?;
        self.committed.receive_time(sent, time);
        self.narrow().map(|()| true)
    }

    /// Once a tick has been carried to the last stage, has it make a generation only if that stage's rows differ.
    pub(super) fn revise_if_changed(&mut self) -> Result<()> {
        if !self.committed.is_unrevised() {
            return Ok(());
        }
        let job = self.committed.job.clone();
        let has_changed = match self.committed.delta()? {
            Some((_, delta)) => StageRows::difference(&job.program, job.output_stage(), &delta)?
                .is_some_and(|rows| !rows.is_surely_empty(&self.committed.run_dir().path)),
            None => true,
        };
        if has_changed {
            self.committed.revise();
        }
        Ok(())
    }
}
