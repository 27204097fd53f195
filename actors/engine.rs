//! Starts and stops the actors of every job.

use super::{Outcome, Status};
use crate::Result;
use crate::job::{Job, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Jobs work only when asked to sync.
    Once,
    /// Jobs watch their inputs, and restart when they fail.
    Watch,
}

/// A handle to running jobs, usable from any thread. They run on threads of their own.
#[derive(Clone)]
pub(crate) struct Engine {}

impl Engine {
    /// Locks the state and the outputs. `jobs` come after the jobs that they read.
    pub fn start(_settings: Settings, _jobs: Vec<Job>, _mode: Mode) -> Result<Self> {
        todo!()
    }

    /// Rescans, and ends when every output reflects the files present now, or its job has failed.
    /// Needs no particular runtime.
    pub async fn sync(&self) -> Outcome {
        todo!()
    }

    /// Answers at once, however busy the jobs are.
    pub fn status(&self) -> Status {
        todo!()
    }

    /// Replaces the jobs and settings, blocking meanwhile. On an error the old ones go on.
    pub fn reload(&self, _settings: Settings, _jobs: Vec<Job>) -> Result<()> {
        todo!()
    }

    /// Abandons uncommitted work, waits for the actors to end, and releases the locks.
    pub fn stop(&self) {
        todo!()
    }

    /// Discards a job's state. Refused while a daemon runs, or under `on_delete = "keep"` without `force`.
    pub fn reset(_settings: &Settings, _job: &Job, _force: bool) -> Result<()> {
        todo!()
    }
}
