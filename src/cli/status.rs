//! `sync` and `status`: questions for the running daemon.

use std::process::ExitCode;

use crate::Result;
use crate::config::Config;

pub(super) fn sync(config: &Config) -> Result<ExitCode> {
    todo!()
}

pub(super) fn print(config: &Config, json: bool) -> Result<()> {
    todo!()
}
