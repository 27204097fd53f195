//! Plans a SQL query as stages.

mod error;
mod logical;
mod table;

pub(crate) use error::SqlError;
pub(crate) use table::Table;
