//! Unicode white space in UTF-8 bytes: cutting words at it, and trimming it.

use super::window::{Padded, WINDOW, between, equal, is_ascii, past, take_lowest, window_mask};

/// The length of the white space character that `text` starts with, or 0.
#[inline(always)]
pub(crate) fn leading(text: &[u8]) -> usize {
    match text {
        [b'\t'..=b'\r' | b' ', ..] => 1,
        [0xC2, 0x85 | 0xA0, ..] => 2,
        [0xE1, 0x9A, 0x80, ..]
        | [0xE2, 0x80, 0x80..=0x8A | 0xA8 | 0xA9 | 0xAF, ..]
        | [0xE2, 0x81, 0x9F, ..]
        | [0xE3, 0x80, 0x80, ..] => 3,
        _ => 0,
    }
}

fn trailing(text: &[u8]) -> usize {
    (1..=text.len().min(3)).find(|&len| leading(&text[text.len() - len..]) == len).unwrap_or(0)
}

/// Whether white space can start with `byte`.
#[inline(always)]
pub(crate) fn may_start(byte: u8) -> bool {
    !is_ink(byte) && matches!(byte, 0..=b' ' | 0xC2 | 0xE1..=0xE3)
}

/// Whether `byte` is surely no part of any white space.
#[inline(always)]
fn is_ink(byte: u8) -> bool {
    byte as i8 > b' ' as i8
}

/// Narrows `start..end` of `text` to leave out the white space at both ends.
#[inline(always)]
pub(crate) fn trim(text: &[u8], start: usize, end: usize) -> (usize, usize) {
    if start == end || is_ink(text[start]) && is_ink(text[end - 1]) {
        return (start, end);
    }
    trim_slowly(text, start, end)
}

#[inline(never)]
fn trim_slowly(text: &[u8], mut start: usize, mut end: usize) -> (usize, usize) {
    while let len @ 1.. = leading(&text[start..end]) {
        start += len;
    }
    while let len @ 1.. = trailing(&text[start..end]) {
        end -= len;
    }
    (start, end)
}

/// Visits the pieces of `text.padded[..text.len]` between runs of Unicode white space.
#[inline(always)]
pub(crate) fn for_each_word<'a, E>(
    text: Padded<'a>,
    mut visit: impl FnMut(Padded<'a>) -> Result<(), E>,
) -> Result<(), E> {
    for (start, end) in Words::new(text) {
        visit(text.slice(start, end))?;
    }
    Ok(())
}

/// Where each word of a text starts and ends.
pub(crate) struct Words<'a> {
    text: Padded<'a>,
    /// Where the current window starts.
    base: usize,
    /// The white space in it, and the starts and ends of words not yet given.
    spaces: u64,
    starts: u64,
    ends: u64,
    /// Where the next word starts.
    start: usize,
}

impl<'a> Words<'a> {
    #[inline(always)]
    pub fn new(text: Padded<'a>) -> Self {
        let mut words = Self { text, base: 0, spaces: u64::MAX, starts: 0, ends: 0, start: 0 };
        words.look();
        words
    }

    #[inline(always)]
    fn look(&mut self) {
        let after_space = self.spaces >> (WINDOW - 1);
        self.spaces = spaces(self.text, self.base);
        let shifted = self.spaces << 1 | after_space;
        (self.starts, self.ends) = (!self.spaces & shifted, self.spaces & !shifted);
        if after_space == 1 {
            self.start = self.base + take_lowest(&mut self.starts);
        }
    }
}

impl Iterator for Words<'_> {
    type Item = (usize, usize);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        while self.ends == 0 {
            if self.base + WINDOW > self.text.len {
                return None;
            }
            self.base += WINDOW;
            self.look();
        }
        let word = (self.start, self.base + take_lowest(&mut self.ends));
        self.start = self.base + take_lowest(&mut self.starts);
        Some(word)
    }
}

/// The bytes of the window at `at` that are white space or past the end.
#[inline(always)]
fn spaces(text: Padded, at: usize) -> u64 {
    let window = text.window(at);
    let narrow =
        window_mask(&window, |bytes| equal(bytes, b' ') | between(bytes, b'\t', b'\r')) | past(text.len - at);
    if is_ascii(&window) { narrow } else { narrow | wide_spaces(text, at) }
}

#[inline(never)]
fn wide_spaces(text: Padded, at: usize) -> u64 {
    let bits = |start: usize| (1u64 << leading(&text.bytes()[start..])) - 1;
    let begun_before = (1..=at.min(2)).map(|back| bits(at - back) >> back);
    let mut spaces = begun_before.fold(0, |all, bits| all | bits);
    let mut leads = text.mask(at, |bytes| equal(bytes, 0xC2) | between(bytes, 0xE1, 0xE3));
    leads &= !past(text.len - at);
    while leads != 0 {
        let place = take_lowest(&mut leads);
        spaces |= bits(at + place) << place;
    }
    spaces
}

/// Whether `text` has nothing but white space.
pub(crate) fn is_all(text: &[u8]) -> bool {
    let (start, end) = trim(text, 0, text.len());
    start == end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn white_space_is_what_unicode_says() {
        for char in '\0'..='\u{FFFF}' {
            let expected = if char.is_whitespace() { char.len_utf8() } else { 0 };
            assert_eq!(leading(char.encode_utf8(&mut [0; 4]).as_bytes()), expected, "{char:?}");
        }
    }

    #[test]
    fn words_and_trimming_agree_with_the_standard_library() {
        let long = "w".repeat(61);
        let pieces = ["a", "bc", " ", "\t", "\u{A0}", "\u{3000}", "\u{2003}", "、", "à", "\0", &long];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let text: String = (0..random.usize(..40)).map(|_| random.choice(pieces).unwrap()).collect();
            let padded = text.clone() + &"x é".repeat(random.usize(..30));
            let words = Words::new(Padded { padded: padded.as_bytes(), len: text.len() });
            assert!(words.map(|(start, end)| &text[start..end]).eq(text.split_whitespace()), "{text:?}");
            let (start, end) = trim(text.as_bytes(), 0, text.len());
            assert_eq!(&text[start..end], text.trim());
        }
    }
}
