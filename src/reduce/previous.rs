//! Remembers the start of a key while the merge moves on.

use crate::record;

/// Some whole columns of an earlier key, or at first nothing.
#[derive(Default)]
pub(super) struct Previous {
    bytes: Vec<u8>,
    is_set: bool,
}

impl Previous {
    #[inline(always)]
    pub fn set(&mut self, padded: &[u8], len: usize) {
        self.bytes.clear();
        record::append(&mut self.bytes, padded, len);
        self.is_set = true;
    }

    /// Whether `key` has the same values in those columns. No encoding is a prefix of another, so the
    /// columns of `key` need not be found.
    #[inline(always)]
    pub fn starts(&self, key: &[u8]) -> bool {
        self.is_set && record::starts_with(key, &self.bytes)
    }
}
