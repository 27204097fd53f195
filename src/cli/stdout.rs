//! Writes to standard output, whose reader may stop early, as `head` does.

use std::io::{self, ErrorKind, Write};

use crate::{Error, Result};

pub(super) fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    is_read_on(stdout.write_all(text.as_ref()).and_then(|()| stdout.flush())).map(drop)
}

/// Tells from the outcome of a write whether anyone is still reading.
pub(super) fn is_read_on(written: io::Result<()>) -> Result<bool> {
    match written {
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).map_err(|cause| Error::failed(format!("cannot print: {cause}"))),
    }
}
