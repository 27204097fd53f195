//! `mrstream streaming`: runs a job given by Hadoop Streaming's command line.

use std::ffi::OsString;
use std::process::ExitCode;

pub(super) fn run(_args: Vec<OsString>) -> ExitCode {
    todo!()
}
