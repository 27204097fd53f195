//! Line endings: LF, CRLF or CR.

use super::window::{HALF, equal, half_mask};

#[inline(always)]
pub(crate) fn is_ending(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// The length of the first line, without its ending. Made for short lines, where a call would cost more
/// than the search.
#[inline(always)]
pub(crate) fn first_len(text: &[u8]) -> usize {
    let mut at = 0;
    while let Some(window) = text[at..].first_chunk() {
        let endings = half_mask(window, |bytes| equal(bytes, b'\n') | equal(bytes, b'\r'));
        if endings != 0 {
            return at + endings.trailing_zeros() as usize;
        }
        at += HALF;
    }
    at + text[at..].iter().take_while(|&&byte| !is_ending(byte)).count()
}

/// Where the next line starts, given where one ends in a padded text.
#[inline(always)]
pub(crate) fn next_start(text: &[u8], end: usize) -> usize {
    if text[end] == b'\n' {
        return end + 1;
    }
    // A branch is predicted, where arithmetic would make the next row wait for these bytes.
    std::hint::cold_path();
    end + 1 + usize::from(text[end + 1] == b'\n')
}

/// The length of the lines that have their ending.
pub(crate) fn terminated_len(text: &[u8]) -> usize {
    memchr::memrchr2(b'\n', b'\r', text).map_or(0, |last| last + 1)
}

pub(crate) fn count_endings(text: &[u8]) -> u64 {
    let mut count = bytecount::count(text, b'\n');
    if let Some(first) = memchr::memchr(b'\r', text) {
        // Blocks short enough for a byte to hold their count let the compiler use whole vectors.
        let blocks = text[first..].chunks(128).zip(text[first + 1..].chunks(128));
        let lone = |(&byte, &next): (&u8, &u8)| u8::from((byte == b'\r') & (next != b'\n'));
        count += blocks.map(|(a, b)| usize::from(a.iter().zip(b).map(lone).sum::<u8>())).sum::<usize>();
        count += usize::from(text.ends_with(b"\r"));
    }
    count as u64
}
