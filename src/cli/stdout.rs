//! Writes to standard output, whose reader may stop early, as `head` does.

use std::io::{self, ErrorKind, Read, Write};

use crate::plan::Job;
use crate::publish::Generation;
use crate::{Error, Result};

pub(super) fn print(text: impl AsRef<[u8]>) -> Result<()> {
    copy([Ok(text.as_ref())])
}

pub(super) fn cat(job: &Job) -> Result<()> {
    let Some(generation) = Generation::open(&job.output.dir)? else {
        return Err(Error::failed(format!(
            "{} has no output yet; run it with --once or the daemon",
            job.name
        )));
    };
    copy(generation.parts())
}

fn copy(pieces: impl IntoIterator<Item = Result<impl Read>>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    for piece in pieces {
        match io::copy(&mut piece?, &mut stdout).and_then(|_| stdout.flush()) {
            Ok(()) => {}
            Err(cause) if cause.kind() == ErrorKind::BrokenPipe => break,
            Err(cause) => return Err(Error::failed(format!("cannot print: {cause}"))),
        }
    }
    Ok(())
}
