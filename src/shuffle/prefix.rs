//! The first bytes of a key as one integer, which compares in a few instructions.

/// For each length, the bits of that many leading bytes.
const LEADING: [u128; 17] = {
    let mut masks = [u128::MAX; 17];
    let mut len = 0;
    while len < 16 {
        masks[len] = !(u128::MAX >> (8 * len));
        len += 1;
    }
    masks
};

/// The `len` bytes at `start`, at most 16, big-endian and filled up with zeros. `bytes` must end in padding.
///
/// No key is a prefix of another, so zero filling never makes different keys look equal.
#[inline(always)]
pub(super) fn load(bytes: &[u8], start: usize, len: usize) -> u128 {
    let window = bytes[start..].first_chunk().expect("the buffer is padded");
    u128::from_be_bytes(*window) & LEADING[len.min(16)]
}

/// How many leading bytes two keys share.
pub(super) fn shared(one: &[u8], other: &[u8]) -> usize {
    let words = one.as_chunks::<8>().0.iter().zip(other.as_chunks::<8>().0);
    let whole = 8 * words.take_while(|(a, b)| a == b).count();
    whole + one[whole..].iter().zip(&other[whole..]).take_while(|(a, b)| a == b).count()
}
