//! The two ways in which a file is not read.

use std::io;

#[derive(Debug)]
pub(crate) enum ReadError {
    /// The file could not be read; the job fails.
    Io(io::Error),
    /// The file is rejected whole, for this cause, along with any chunks already given.
    Rejected(String),
}

impl ReadError {
    /// For a file that more `memory` would read. That is no fault of the file, and rows may not depend on it.
    pub(in crate::format) fn too_large(cause: String) -> Self {
        Self::Io(io::Error::new(io::ErrorKind::OutOfMemory, cause))
    }
}
