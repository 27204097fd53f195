//! Knows a file in UTF-8 that is declared to be in another encoding, which would take its bytes and garble them.
//!
//! Text in another encoding breaks UTF-8's rules within a few characters, and from there on nothing is looked at.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

/// One in seven of GBK's common characters is also valid UTF-8, so a few prove nothing.
const MANY_CHARACTERS: u32 = 6;

/// How like UTF-8 a file's bytes have been so far.
pub(super) struct Utf8Likeness {
    declared: &'static Encoding,
    is_refuted: bool,
    /// The start of a character whose end has yet to be seen.
    begun: Vec<u8>,
    /// A bit for each byte that has continued a character.
    continuations: u64,
    has_long_character: bool,
    has_line_feed: bool,
}

impl Utf8Likeness {
    pub fn new(declared: &'static Encoding) -> Self {
        let (is_refuted, begun, continuations, has_long_character, has_line_feed) = Default::default();
        Self { declared, is_refuted, begun, continuations, has_long_character, has_line_feed }
    }

    fn is_utf_16(&self) -> bool {
        [UTF_16LE, UTF_16BE].contains(&self.declared)
    }

    pub fn see(&mut self, bytes: &[u8]) {
        if self.is_utf_16() && !self.is_refuted {
            self.is_refuted = bytes.contains(&0);
            self.has_line_feed |= bytes.contains(&b'\n');
        }
        if self.is_refuted || self.begun.is_empty() && bytes.is_ascii() {
            return;
        }
        self.begun.extend_from_slice(bytes);
        let error = str::from_utf8(&self.begun).err();
        self.is_refuted = error.is_some_and(|it| it.error_len().is_some());
        for byte in self.begun.drain(..error.map_or(self.begun.len(), |it| it.valid_up_to())) {
            self.continuations |= u64::from(byte >> 6 == 0b10) << (byte & 63);
            self.has_long_character |= byte >= 0xE0;
        }
    }

    /// The declared encoding, once the bytes are sure not to be UTF-8.
    pub fn proven(&self) -> Option<&'static Encoding> {
        self.is_refuted.then_some(self.declared)
    }

    /// Whether more bytes could be judged without those seen so far.
    pub fn is_settled(&self) -> bool {
        self.is_refuted || self.continuations == 0 && self.begun.is_empty() && !self.is_utf_16()
    }

    /// At the file's end. The error is why it is rejected.
    pub fn check(&self) -> Result<(), String> {
        let is_shown = match self.declared {
            _ if self.is_utf_16() => self.has_line_feed,
            declared if declared.is_single_byte() => self.continuations != 0,
            _ => self.has_long_character || self.continuations.count_ones() >= MANY_CHARACTERS,
        };
        if self.is_refuted || !self.begun.is_empty() || !is_shown {
            return Ok(());
        }
        Err(format!(
            "the file is in UTF-8, which reading it as {} would garble; take out encoding or, if other files \
             need that, save this one with a BOM",
            self.declared.name()
        ))
    }
}
