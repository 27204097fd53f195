//! MapReduce as a living process: sorted output files kept exactly up to date as inputs change.
//!
#![doc = include_str!("../docs/rust.md")]

#[path = "../actors/mod.rs"]
mod actors;
mod cancel;
mod catalog;
mod cli;
mod cluster;
mod cpu;
mod daemon;
mod disk;
mod error;
mod exec;
mod format;
mod frontend;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod http;
mod logging;
mod plan;
mod postgres;
mod publish;
mod shuffle;
mod source;
mod spelling;
mod stores;
mod suggest;
mod value;

#[doc(hidden)]
pub use cli::main as run_command;
pub use error::{Error, Result};
pub use frontend::rust::{AsDatum, BoxError, Datum, Emitter, Job, Report, Rows, Values};
