//! Tests that run the engine in this process.

mod durability;
mod flow;
mod history;
mod lab_model;
mod rig;
mod volatile;
