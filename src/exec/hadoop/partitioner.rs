//! Sends a key to the same part as Hadoop does.

use super::KeyFields;

#[derive(Clone, Debug)]
pub(crate) enum Partitioner {
    /// `HashPartitioner`, on text.
    Hash,
    /// `HashPartitioner`, on keys that are byte offsets.
    Offset,
    /// `KeyFieldBasedPartitioner`.
    KeyFields(Box<KeyFields>),
}

impl Partitioner {
    #[inline]
    pub fn part(&self, key: &[u8], parts: usize) -> usize {
        match self {
            Self::Hash => hash_part(key, parts),
            Self::Offset => {
                part(key.iter().fold(0, |low: i32, digit| step(10, low, i32::from(digit & 15))), parts)
            }
            Self::KeyFields(fields) => part(hash_fields(fields, key), parts),
        }
    }
}

/// The part that Hadoop's `HashPartitioner` gives a `Text` key.
pub(crate) fn hash_part(text: &[u8], parts: usize) -> usize {
    part(hash_bytes(1, text), parts)
}

fn hash_fields(fields: &KeyFields, key: &[u8]) -> i32 {
    // This partitioner sees the key as a Java string.
    let key = String::from_utf8_lossy(key);
    if fields.ranges.is_empty() {
        return key.encode_utf16().fold(0, |hash, unit| step(31, hash, unit.into()));
    }
    fields.ranges.iter().filter_map(|range| fields.select(key.as_bytes(), range)).fold(0, hash_bytes)
}

fn hash_bytes(seed: i32, bytes: &[u8]) -> i32 {
    bytes.iter().fold(seed, |hash, &byte| step(31, hash, byte.cast_signed().into()))
}

fn step(base: i32, hash: i32, next: i32) -> i32 {
    hash.wrapping_mul(base).wrapping_add(next)
}

fn part(hash: i32, parts: usize) -> usize {
    (hash & i32::MAX) as usize % parts
}
