//! Hadoop's partitioners and comparators.

mod comparator;
mod key_fields;
mod partitioner;

pub(crate) use comparator::Comparator;
pub(crate) use key_fields::KeyFields;
pub(crate) use partitioner::{Partitioner, hash_part};
