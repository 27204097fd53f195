//! Writes to standard output, whose reader may stop early, as `head` does.

use std::io::{self, ErrorKind, Read, Write};

use crate::job::Job;
use crate::{Error, Result};

pub(super) fn print(text: impl AsRef<[u8]>) -> Result<()> {
    copy(&mut text.as_ref())
}

pub(super) fn cat(_job: &Job) -> Result<()> {
    todo!()
}

fn copy(from: &mut impl Read) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match io::copy(from, &mut stdout).and_then(|_| stdout.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::failed(format!("cannot print: {cause}")))
        }
        _ => Ok(()),
    }
}
