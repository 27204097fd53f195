//! Jobs written in Rust.
