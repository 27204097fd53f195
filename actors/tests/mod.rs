//! Tests that run the engine in this process.

mod lab_model;
