//! `changes`, which prints the rows that generations removed and added, with or without a daemon.

use std::io::{self, Write};
use std::time::Duration;

use super::stdout::is_read_on;
use crate::Result;
use crate::actors::{Engine, state_dir};
use crate::daemon::Client;
use crate::plan::{Job, Settings};
use crate::publish::Changes;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The log can be read by anyone, so a follower outlasts any number of daemons. Only the present rows of a job that
/// keeps none may have to come from one.
pub(super) fn print(settings: &Settings, job: &Job, since: u64, follow: bool) -> Result<()> {
    if follow && job.output.changes == 0 {
        return Err(Changes::none_kept(job));
    }
    super::rows::fetch(settings, job)?;
    let state_dir = state_dir(settings, job);
    let (mut changes, mut stdout) =
        (Changes { job, state_dir: &state_dir, since, limit: None }, io::stdout().lock());
    loop {
        let copied;
        (copied, changes.since) = match Client::connect(settings)?.filter(|_| changes.since == 0) {
            Some(daemon) => {
                let (mut lines, generation) = daemon.changes(&job.name, 0)?;
                (io::copy(&mut lines, &mut stdout), generation)
            }
            None => {
                let (mut lines, generation) = changes.spool(|| Engine::read_publication(settings, job))?;
                (io::copy(&mut lines, &mut stdout), generation)
            }
        };
        if !is_read_on(copied.and_then(|_| stdout.flush()))? || !follow {
            return Ok(());
        }
        // The output may be missing for a while, as between two renames.
        while [0, changes.since].contains(&changes.last()?) {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}
