//! Jobs written in Rust: typed closures, run as a [`crate::plan::Program`] like any other job.
//!
//! ```text
//! line → mapper → Emitter → records, sorted by key and value → Values → reducer → Rows
//! ```
//!
//! A pair's value is stored as the end of the record's key, which sorts it, unless a combiner has to fold it.

mod containers;
mod datum;
mod job;
mod map;
mod program;
mod reduce;
mod report;
mod run;
mod scalars;

pub use datum::{AsDatum, Datum};
pub use job::Job;
pub use map::Emitter;
pub use reduce::{Rows, Values};
pub use report::Report;

/// What a mapper or reducer may fail with: any error, or a message, by way of `?` or `.into()`.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
