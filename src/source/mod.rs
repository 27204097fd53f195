//! Lists the files of an input, and reads their bytes.

mod files;
mod pattern;
#[cfg(test)]
mod tests;

pub(crate) use files::{FileSet, Found};
