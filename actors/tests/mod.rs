//! Tests that run the engine in this process.

mod cluster;
mod durability;
mod flow;
mod history;
mod lab_model;
mod rig;
mod volatile;
