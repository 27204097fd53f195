//! Hadoop's partitioners, comparators and Streaming protocol.

/// The part that Hadoop's `HashPartitioner` gives a `Text` key.
pub(crate) fn hash_part(text: &[u8], parts: usize) -> usize {
    let hash = text.iter().fold(1i32, |hash, &byte| hash.wrapping_mul(31).wrapping_add((byte as i8).into()));
    (hash & i32::MAX) as usize % parts
}
