//! Runs a keyed job's plan.
//!
//! ```text
//! rows → Mapper → records → Merge → each record, distinct keys, aggregates or a join → Writer → Encoder
//! ```
//!
//! The writer takes one or two tuples: lists of columns in the encoding of keys, which stay so until printed.
//!
//! A signed job takes rows of any weight, and so can follow another job's changes. The value of each of its
//! records is a weight, or an aggregate's states. Otherwise only aggregates have values.

mod blocks;
mod cell;
mod describe;
mod difference;
mod digits;
mod encoder;
mod held;
mod join;
mod map;
mod meaning;
mod one_pass;
mod operands;
mod program;
mod reduce;
mod subject;
#[cfg(test)]
mod tests;
mod weighted;
mod writer;

pub(crate) use program::Keyed;
pub(super) use weighted::{Entries, Netted};
