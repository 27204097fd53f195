//! The output directory.
