//! Black-box tests of the binary.

// Some need Linux, and leave their tools unused elsewhere.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod access;
mod aggregates;
mod api;
mod blocks;
mod changes;
mod cli;
mod computing;
mod config;
mod crowds;
mod cursors;
mod daemon;
mod examples;
mod failing;
mod feed;
mod files;
mod graphs;
mod http;
mod imports;
mod incremental;
mod keep;
mod lab;
mod layers;
mod memory;
mod moment;
mod mounts;
mod observe;
mod opens;
mod operators;
mod oracle;
mod outputs;
mod page;
mod privacy;
mod prometheus;
mod query;
mod random_sql;
mod reading;
mod recovery;
mod rejects;
mod sandbox;
mod scripts;
mod skip;
mod soak;
mod sources;
mod spark;
mod stored;
mod streaming;
mod supervision;
mod tables;
mod tutorial;
mod waiting;
mod warnings;
