//! S3, and servers that speak its protocol.

mod bucket;
mod client;
mod multipart;

pub(super) use bucket::Bucket;
pub(crate) use client::Place;
