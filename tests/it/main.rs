//! Black-box tests of the binary.

mod api;
mod cli;
mod computing;
mod config;
mod daemon;
mod examples;
mod files;
mod http;
mod lab;
mod oracle;
mod page;
mod prometheus;
mod sandbox;
mod scripts;
mod streaming;
mod tutorial;
