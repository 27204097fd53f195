//! Hadoop's distributed file system.

mod client;
mod cluster;
mod entries;
mod files;
mod messages;
mod open_block;
mod open_files;
mod place;

pub(crate) use entries::{Entries, name};
pub(super) use files::Hdfs;
pub(crate) use open_files::OpenFiles;
pub(crate) use place::{HdfsPath, version};
