//! Makes an answer whole before any of it is read, so that a slow reader holds neither memory nor what it came from.

use std::io::{BufWriter, Seek, Write};
use std::path::Path;

use tempfile::{SpooledTempFile, spooled_tempfile_in};

use crate::Result;
use crate::error::Kind;

/// An answer up to this size needs no disk.
const IN_MEMORY: usize = 64 << 10;
/// A file that an answer is made from may be replaced meanwhile.
const ATTEMPTS: usize = 3;

/// Takes an answer's bytes.
pub(crate) type BodySink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

pub(crate) struct Spooled<Head> {
    /// What is known once all of it is made.
    pub head: Head,
    pub len: u64,
    /// `None` if the disk would not take it. It then has to be made again, at its reader's pace.
    pub body: Option<SpooledTempFile>,
}

impl<Head> Spooled<Head> {
    /// A long answer waits in `dir`, in a file without a name.
    pub fn new(dir: &Path, make: impl Fn(BodySink) -> Result<Head>) -> Result<Self> {
        let attempt = || {
            let (mut body, mut len) = (Some(BufWriter::new(spooled_tempfile_in(IN_MEMORY, dir))), 0);
            let head = make(&mut |bytes| {
                body.take_if(|body| body.write_all(bytes).is_err());
                len += bytes.len() as u64;
                Ok(())
            })?;
            let mut body = body.and_then(|body| body.into_inner().ok());
            body.take_if(|body| body.rewind().is_err());
            Ok(Self { head, len, body })
        };
        let is_overtaken = |spooled: &Result<Self>| {
            spooled.as_ref().is_err_and(|error| matches!(error.kind(), Kind::Damaged | Kind::Changed))
        };
        (1..ATTEMPTS).map(|_| attempt()).find(|it| !is_overtaken(it)).unwrap_or_else(attempt)
    }
}
