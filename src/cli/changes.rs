//! `changes`, which prints the rows that generations removed and added, with or without a daemon.

use std::io::{self, BufWriter, Read, Write};
use std::time::Duration;

use super::stdout::is_read_on;
use crate::actors::Engine;
use crate::catalog::{Cursor, Start};
use crate::daemon::Client;
use crate::error::Kind;
use crate::http::Spooled;
use crate::plan::{Job, Settings};
use crate::publish::Changes;
use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// What the flags of these names ask for.
pub(super) fn start(since: Option<Cursor>, last: Option<usize>) -> Start {
    last.map_or_else(|| Start::Since(since.unwrap_or_default()), Start::Last)
}

/// The log can be read at any time, so a follower outlasts any number of daemons. Only the present rows of a job that
/// keeps none may have to come from one.
pub(super) fn print(settings: &Settings, job: &Job, mut start: Start, follow: bool) -> Result<()> {
    if follow && job.output.changes == 0 {
        return Err(Changes::none_kept(job));
    }
    super::rows::fetch(settings, job)?;
    let changes = Changes {
        job,
        state_dir: &settings.state_of(&job.name),
        limit: None,
        publication: &|| Engine::read_publication(settings, job),
        report_damage: &|| {},
    };
    loop {
        let printed = match Client::connect(settings)?.filter(|_| start.is_whole()) {
            Some(daemon) => {
                daemon.changes(&job.name, &start, false).and_then(|(lines, end)| copy(lines, end))?
            }
            None => print_own(&changes, &start)?,
        };
        let Some(end) = printed.filter(|_| follow) else { return Ok(()) };
        // The output may be missing for a while, as between two renames.
        while [&Cursor::default(), &end].contains(&&changes.end()?) {
            std::thread::sleep(POLL_INTERVAL);
        }
        start = Start::Since(end);
    }
}

/// Returns where the lines lead, unless nobody reads them any more.
fn print_own(changes: &Changes, start: &Start) -> Result<Option<Cursor>> {
    let spooled = Spooled::new(changes.scratch(), |sink| changes.write(start, sink))?;
    if let Some(lines) = spooled.body {
        return copy(lines, spooled.head);
    }
    let mut stdout = BufWriter::new(io::stdout().lock());
    let mut print =
        |bytes: &[u8]| is_read_on(stdout.write_all(bytes))?.then_some(()).ok_or_else(Error::cancelled);
    match changes.write(start, &mut print) {
        Err(error) if error.kind() == Kind::Cancelled => Ok(None),
        end => Ok(is_read_on(stdout.flush())?.then_some(end?)),
    }
}

pub(super) fn copy(mut lines: impl Read, end: Cursor) -> Result<Option<Cursor>> {
    let mut stdout = io::stdout().lock();
    Ok(is_read_on(io::copy(&mut lines, &mut stdout).and_then(|_| stdout.flush()))?.then_some(end))
}
