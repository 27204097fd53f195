//! Black-box tests of the binary.

mod api;
mod changes;
mod cli;
mod computing;
mod config;
mod daemon;
mod examples;
mod files;
mod http;
mod incremental;
mod keep;
mod lab;
mod layers;
mod observe;
mod oracle;
mod page;
mod prometheus;
mod recovery;
mod sandbox;
mod scripts;
mod soak;
mod spark;
mod stored;
mod streaming;
mod tutorial;
