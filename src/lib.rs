//! MapReduce as a living process: sorted output files kept exactly up to date as inputs change.
//!
#![doc = include_str!("../docs/rust.md")]

#[path = "../actors/mod.rs"]
mod actors;
mod api;
mod cli;
mod config;
mod daemon;
mod disk;
mod error;
mod expr;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod hadoop;
mod http;
mod input;
mod job;
mod logging;
mod output;
mod plan;
mod record;
mod reduce;
mod script;
mod shuffle;
mod spark;
mod spelling;
mod state;
mod suggest;

pub use api::{AsDatum, BoxError, Datum, Emitter, Job, Report, Rows, Values};
#[doc(hidden)]
pub use cli::main as run_command;
pub use error::{Error, Result};
