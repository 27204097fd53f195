//! The two ways in which a file is not read.

use std::io;

#[derive(Debug)]
pub(crate) enum ReadError {
    /// The file could not be read; the job fails.
    Io(io::Error),
    /// The file is rejected whole, for this cause, along with any chunks already given.
    Rejected(String),
}
