//! Hadoop's partitioners and comparators, and Hadoop Streaming's command line.

mod comparator;
mod key_fields;
mod partitioner;
pub(crate) mod streaming;

pub(crate) use comparator::Comparator;
pub(crate) use key_fields::KeyFields;
pub(crate) use partitioner::{Partitioner, hash_part};
