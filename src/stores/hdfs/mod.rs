//! Hadoop's distributed file system.

mod client;
mod entries;
mod files;
mod place;

pub(crate) use entries::{Entries, name};
pub(super) use files::Hdfs;
pub(crate) use place::{Place, version};
