//! computing
