//! Runs a stage's map and reduce: built-in operators, and users' scripts.

pub(crate) mod hadoop;
pub(crate) mod reduce;
pub(crate) mod script;
