//! Remembers the start of a key while sorted records go by.

use wide::u8x16;

use super::SLACK;

/// Some whole columns of an earlier key, or at first nothing.
#[derive(Default)]
pub(crate) struct Previous {
    /// The first bytes, of which `len` count, and those past them.
    head: [u8; SLACK],
    rest: Vec<u8>,
    len: Option<usize>,
}

impl Previous {
    /// `padded` is a key, and at least [`SLACK`] more bytes.
    #[inline(always)]
    pub fn set(&mut self, padded: &[u8], len: usize) {
        (self.head, self.len) = (*head(padded), Some(len));
        if len > SLACK {
            self.rest.clear();
            self.rest.extend_from_slice(&padded[SLACK..len]);
        }
    }

    /// Whether a padded key has the same values in those columns. No encoding is a prefix of another, so
    /// neither its columns nor its end need be found.
    #[inline(always)]
    pub fn starts(&self, padded: &[u8]) -> bool {
        let Some(len) = self.len else { return false };
        let lanes = self.head.as_chunks().0.iter().zip(head(padded).as_chunks().0);
        let equal = lanes.rev().fold(0, |equal, (one, other)| {
            equal << 16 | u8x16::from_array(*one).simd_eq(u8x16::from_array(*other)).to_bitmask()
        });
        match equal.trailing_ones() as usize {
            SLACK if len > SLACK => padded[SLACK..].starts_with(&self.rest),
            shared => shared >= len,
        }
    }
}

#[inline(always)]
fn head(padded: &[u8]) -> &[u8; SLACK] {
    padded.first_chunk().expect("a key is padded")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_remembered_bytes_count() {
        let (key, mut previous) = (Vec::from_iter(0..120), Previous::default());
        assert!(!previous.starts(&key));
        for len in (0..80).rev() {
            previous.set(&key, len);
            for changed in 0..key.len() {
                let mut other = key.clone();
                other[changed] = 0xAA;
                assert_eq!(previous.starts(&other), changed >= len, "{len} {changed}");
            }
        }
    }
}
