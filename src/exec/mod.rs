//! Runs a stage's map and reduce: built-in operators, and users' scripts.

pub(crate) mod aggregate;
mod block_keys;
pub(crate) mod hadoop;
mod numbering;
pub(crate) mod relational;
pub(crate) mod script;
mod spans;
mod stage_rows;

pub(crate) use stage_rows::{RowsName, StageRows};
