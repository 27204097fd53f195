//! Why a job did not run, with the exit code that Hadoop has for it.

use std::fmt::Display;

use crate::Error;
use crate::error::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    JobFailed = 1,
    FileNotFound = 2,
    BadConfiguration = 3,
    OutputExists = 4,
    /// Any other I/O error, a missing input among them.
    Io = 5,
}

#[derive(Debug)]
pub(crate) struct Refusal {
    pub exit: Exit,
    pub message: String,
}

impl Refusal {
    pub fn new(exit: Exit, message: impl Display) -> Self {
        Self { exit, message: message.to_string() }
    }

    pub fn config(message: impl Display) -> Self {
        Self::new(Exit::BadConfiguration, message)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let exit = match error.kind() {
            Kind::Usage => Exit::BadConfiguration,
            Kind::Cancelled => Exit::JobFailed,
            _ => Exit::Io,
        };
        Self::new(exit, error)
    }
}
