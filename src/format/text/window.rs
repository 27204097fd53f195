//! Looks at many bytes at once: a test of each byte of a window becomes one bit of a mask.

use wide::u8x16;

/// The most bytes that one mask covers. Chunks end in this much padding, so no window runs off them.
pub(crate) const WINDOW: usize = 64;
pub(crate) const HALF: usize = WINDOW / 2;
const LANES: usize = 16;

const _: () = assert!(WINDOW >= crate::value::SLACK);

/// `padded[..len]`, with whatever follows it in its buffer, for [`crate::value::record::append`].
#[derive(Clone, Copy)]
pub(crate) struct Padded<'a> {
    pub padded: &'a [u8],
    pub len: usize,
}

impl<'a> Padded<'a> {
    /// Text with nothing after it.
    #[inline(always)]
    pub fn bare(text: &'a [u8]) -> Self {
        Self { padded: text, len: text.len() }
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.padded[..self.len]
    }

    #[inline(always)]
    pub(crate) fn slice(self, start: usize, end: usize) -> Self {
        Self { padded: &self.padded[start..], len: end - start }
    }

    /// Bit `i` tells whether byte `at + i` passes `test`, which sets the top bit of the bytes that do.
    /// Bytes past the end pass too, which closes the last word or column with no special case.
    #[inline(always)]
    pub(crate) fn mask(self, at: usize, test: impl Fn(u8x16) -> u8x16) -> u64 {
        window_mask(&self.window(at), test) | past(self.len - at)
    }

    /// The bytes from `at` on, whether or not they are part of the text.
    #[inline(always)]
    pub(crate) fn window(self, at: usize) -> [u8; WINDOW] {
        let rest = &self.padded[at..];
        rest.first_chunk().copied().unwrap_or_else(|| filled_up(rest))
    }
}

/// The bits from `len` up.
#[inline(always)]
pub(crate) fn past(len: usize) -> u64 {
    if len < WINDOW { u64::MAX << len } else { 0 }
}

#[inline(always)]
pub(crate) fn is_ascii(bytes: &[u8; WINDOW]) -> bool {
    let (lanes, _) = bytes.as_chunks::<LANES>();
    lanes.iter().fold(u8x16::splat(0), |all, lane| all | u8x16::from_array(*lane)).to_bitmask() == 0
}

#[inline(always)]
pub(crate) fn window_mask(bytes: &[u8; WINDOW], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let (halves, _) = bytes.as_chunks::<HALF>();
    u64::from(half_mask(&halves[0], &test)) | u64::from(half_mask(&halves[1], &test)) << HALF
}

#[inline(always)]
pub(crate) fn half_mask(bytes: &[u8; HALF], test: impl Fn(u8x16) -> u8x16) -> u32 {
    let (lanes, _) = bytes.as_chunks::<LANES>();
    test(u8x16::from_array(lanes[0])).to_bitmask() | test(u8x16::from_array(lanes[1])).to_bitmask() << LANES
}

#[inline(always)]
pub(crate) fn equal(bytes: u8x16, byte: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(byte))
}

#[inline(always)]
pub(crate) fn between(bytes: u8x16, low: u8, high: u8) -> u8x16 {
    let above = bytes - u8x16::splat(low);
    above.min(u8x16::splat(high - low)).simd_eq(above)
}

/// Takes the lowest bit out of `mask` and gives its place, or [`WINDOW`] if there is none.
#[inline(always)]
pub(crate) fn take_lowest(mask: &mut u64) -> usize {
    let place = mask.trailing_zeros() as usize;
    *mask &= mask.wrapping_sub(1);
    place
}

#[inline(never)]
fn filled_up(short: &[u8]) -> [u8; WINDOW] {
    let mut window = [0; WINDOW];
    window[..short.len()].copy_from_slice(short);
    window
}
