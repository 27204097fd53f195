//! S3, and servers that speak its protocol.

mod bucket;
mod client;
mod multipart;
mod place;
mod profile;
mod transport;

pub(super) use bucket::Bucket;
pub(crate) use place::ObjectPath;
