//! Runs a query's stages.
//!
//! A record is a row, and its value says how often the row is there:
//!
//! ```text
//! stage  key  side  columns  →  weight          the side is left out where a stage has only one
//! ```
//!
//! Each operator is written once, for rows that have two weights: before a change, and after it. A first run is the
//! change from nothing. An operator is told how much of its result is needed, and asks its own input for no more than
//! that takes, so that a change to a hot key reads only the rows that it affects.
//!
//! A value that cannot be computed is passed on as a [fault](crate::plan::relational::fault), like any other value.

mod aggregate;
mod blocks;
mod changes;
mod doubts;
mod grouped;
mod held;
mod join;
mod layout;
mod limit;
mod map;
mod message;
mod operator;
mod program;
mod records;
mod recursion;
mod reduce;
mod steps;
mod subject;
mod weights;
mod window;

pub(crate) use message::spell;
pub(crate) use program::{Choices, Query};
