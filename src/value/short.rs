//! Appends a short record or row to a buffer in one go.
//!
//! Each push to a `Vec` checks its capacity and passes its length through memory, which costs more than the
//! copy. Here room is made once, the length stays in a register, and every copy has a fixed size.

use std::mem::MaybeUninit;

use super::record::{LONG, SHORT_HEADER, SLACK};

/// A record that fits has a short header.
const ROOM: usize = SHORT_HEADER + LONG as usize - 1;

/// Bytes on their way to the end of a buffer. A method that returns `None` has run out of room or padding.
pub(crate) struct Short<'a> {
    /// The first `len` bytes are written.
    room: &'a mut [MaybeUninit<u8>; ROOM],
    len: usize,
}

impl Short<'_> {
    /// Appends all that `fill` writes, or nothing if it gives up. Tells which.
    #[inline(always)]
    pub fn append(out: &mut Vec<u8>, fill: impl FnOnce(&mut Short) -> Option<()>) -> bool {
        out.reserve(ROOM);
        let start = out.len();
        let room = out.spare_capacity_mut().first_chunk_mut().expect("it was reserved");
        let mut short = Short { room, len: 0 };
        if fill(&mut short).is_none() {
            return false;
        }
        let end = start + short.len;
        // SAFETY: only `put` raises `len`, and by no more than it has written at `len` within the capacity.
        unsafe { out.set_len(end) };
        true
    }

    /// The same for a record, whose key and value `fill` writes. It returns the value's length.
    #[inline(always)]
    pub fn append_record(out: &mut Vec<u8>, fill: impl FnOnce(&mut Short) -> Option<usize>) -> bool {
        Self::append(
            out,
            #[inline(always)]
            |short| {
                short.put(&[0; SHORT_HEADER], SHORT_HEADER)?;
                let value_len = fill(short)?;
                short.room[0].write((short.len - SHORT_HEADER - value_len) as u8);
                short.room[1].write(value_len as u8);
                Some(())
            },
        )
    }

    /// Writes `bytes[..len]`.
    #[inline(always)]
    pub fn put<const N: usize>(&mut self, bytes: &[u8; N], len: usize) -> Option<()> {
        if self.len > ROOM - N {
            return None;
        }
        self.room[self.len..][..N].write_copy_of_slice(bytes);
        self.len += len.min(N);
        Some(())
    }

    #[inline(always)]
    pub fn push(&mut self, byte: u8) -> Option<()> {
        self.put(&[byte], 1)
    }

    /// Writes `padded[..len]`.
    #[inline(always)]
    pub fn copy(&mut self, mut padded: &[u8], mut len: usize) -> Option<()> {
        while len > SLACK {
            let (head, rest) = padded.split_first_chunk::<SLACK>()?;
            self.put(head, SLACK)?;
            (padded, len) = (rest, len - SLACK);
        }
        self.put(padded.first_chunk::<SLACK>()?, len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_appended_whole_or_not_at_all() {
        let padded = Vec::from_iter((0..=255).cycle().take(400));
        for (key_len, value_len) in (0..300).flat_map(|key| [0, 1, 8].map(|value| (key, value))) {
            let (mut quick, mut expected) = (vec![7], vec![7]);
            let fits = Short::append_record(&mut quick, |short| {
                short.copy(&padded, key_len)?;
                short.put(&[9; 8], value_len).map(|()| value_len)
            });
            if fits {
                crate::value::record::put(&mut expected, &padded[..key_len], &[9; 8][..value_len]);
            }
            assert_eq!(quick, expected);
            assert_eq!(fits, key_len <= 224, "{key_len}");
        }
    }
}
