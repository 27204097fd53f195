//! Waits until an engine's jobs are up to date, for one who watches and may give up.

use std::pin::pin;
use std::time::Duration;

use super::engine::Engine;
use super::status::{Outcome, Status};
use crate::Result;
use crate::cancel::KillSwitch;

const INTERVAL: Duration = Duration::from_millis(100);

pub(crate) struct Finished {
    pub outcome: Outcome,
    pub status: Status,
}

impl Engine {
    /// Like [`Self::sync`], unless `kill` is thrown. Needs a tokio runtime with timers.
    pub async fn finish(&self, kill: &KillSwitch, mut watch: impl FnMut(&Status)) -> Result<Finished> {
        let mut sync = pin!(self.sync());
        loop {
            kill.check()?;
            match tokio::time::timeout(INTERVAL, &mut sync).await {
                Ok(outcome) => return Ok(Finished { outcome, status: self.status() }),
                Err(_) => watch(&self.status()),
            }
        }
    }
}
