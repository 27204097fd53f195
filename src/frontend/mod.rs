//! The ways to write a job. Each makes a plan, and nothing below knows which did.

pub(crate) mod hadoop;
pub(crate) mod query;
pub(crate) mod rust;
pub(crate) mod sql;
pub(crate) mod toml;
