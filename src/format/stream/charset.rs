//! Turns text in other encodings into UTF-8.

use encoding_rs::{Decoder, DecoderResult, Encoding, ISO_2022_JP, UTF_8, UTF_16BE, UTF_16LE};

use super::codec::Decompressor;
use super::likeness::Utf8Likeness;
use super::{Pending, ReadError};
use crate::format::text::lines;

/// Stands for bytes that do not decode. UTF-8 never has it, so its row is rejected, where a replacement
/// character would have made different words equal.
const MALFORMED: u8 = 0xFF;
const BLOCK: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Charset {
    /// Anything goes.
    Bytes,
    Text(&'static Encoding),
}

impl Charset {
    pub const UTF_8: Self = Self::Text(UTF_8);

    pub fn named(label: &str) -> Result<Self, String> {
        if label.eq_ignore_ascii_case("bytes") {
            return Ok(Self::Bytes);
        }
        Encoding::for_label_no_replacement(label.as_bytes()).map(Self::Text).ok_or_else(|| {
            let usual = "utf-8, utf-16le, gbk, big5, shift_jis, euc-kr, latin1, windows-1252, bytes";
            match crate::suggest::nearest(label, usual.split(", ")) {
                Some(meant) => format!("unknown encoding {label:?}; did you mean {meant:?}?"),
                None => format!("unknown encoding {label:?}; use a WHATWG label, such as {usual}"),
            }
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Text(encoding) => encoding.name(),
        }
    }
}

/// Decodes a stream, and remembers where in it the last line ended.
pub(super) struct Transcoder {
    decoder: Decoder,
    /// Unless the encoding is known to be the file's.
    pub likeness: Option<Utf8Likeness>,
    raw: Vec<u8>,
    text: Pending,
    ended: bool,
    /// The offset of the next raw byte, and the byte before it.
    offset: u64,
    previous: u8,
    line_start: u64,
}

impl Transcoder {
    /// `begun` was already read from the stream, at `offset`. `None` if the text needs no decoding.
    pub fn new(charset: Charset, is_sure: bool, begun: &[u8], offset: u64) -> Option<Self> {
        let Charset::Text(encoding) = charset else { return None };
        let decoder = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling())?;
        let (raw, text, likeness) =
            (begun.to_vec(), Pending::default(), (!is_sure).then(|| Utf8Likeness::new(encoding)));
        let mut this =
            Self { decoder, likeness, raw, text, ended: false, offset, previous: 0, line_start: offset };
        this.decode();
        Some(this)
    }

    /// Reads some text, and none only at the end.
    pub fn read(&mut self, bytes: &mut Decompressor, into: &mut [u8]) -> Result<usize, ReadError> {
        while self.text.is_empty() && !self.ended {
            self.raw.resize(BLOCK, 0);
            let len = bytes.read(&mut self.raw)?;
            self.raw.truncate(len);
            self.ended = len == 0;
            self.decode();
        }
        if let Some(likeness) = self.likeness.as_ref().filter(|_| self.ended) {
            likeness.check().map_err(ReadError::Rejected)?;
        }
        Ok(self.text.give(into))
    }

    /// The offset just after the last line ending, if decoding can start afresh there.
    pub fn line_start(&self) -> Option<u64> {
        let encoding = self.decoder.encoding();
        // Half a unit was counted as text, in judging the length of a quoted row, but may become its ending.
        let ends_halfway = [UTF_16LE, UTF_16BE].contains(&encoding) && self.offset % 2 == 1;
        let is_settled = self.likeness.as_ref().is_none_or(Utf8Likeness::is_settled);
        (encoding != ISO_2022_JP && !ends_halfway && is_settled).then_some(self.line_start)
    }

    fn decode(&mut self) {
        self.note_line_start();
        self.likeness.iter_mut().for_each(|likeness| likeness.see(&self.raw));
        let (text, mut rest, mut len) = (self.text.refill(), &self.raw[..], 0);
        loop {
            // No encoding more than triples; the rest is room for what the decoder held back, and for a mark.
            text.resize(text.len().max(len + 3 * rest.len() + 16), 0);
            let room = text.len() - 1;
            let (result, read, written) =
                self.decoder.decode_to_utf8_without_replacement(rest, &mut text[len..room], self.ended);
            (rest, len) = (&rest[read..], len + written);
            match result {
                DecoderResult::InputEmpty => break,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) => {
                    text[len] = MALFORMED;
                    len += 1;
                }
            }
        }
        text.truncate(len);
    }

    /// Outside UTF-16, no character has the byte of a line ending in it.
    fn note_line_start(&mut self) {
        let encoding = self.decoder.encoding();
        let ends_line = |at: usize| {
            let (before, byte) = (at.checked_sub(1).map_or(self.previous, |at| self.raw[at]), self.raw[at]);
            let ends_unit = (self.offset + at as u64) % 2 == 1;
            match encoding {
                _ if encoding == UTF_16LE => ends_unit && byte == 0 && lines::is_ending(before),
                _ if encoding == UTF_16BE => ends_unit && before == 0 && lines::is_ending(byte),
                _ => lines::is_ending(byte),
            }
        };
        if let Some(last) = (0..self.raw.len()).rfind(|&at| ends_line(at)) {
            self.line_start = self.offset + last as u64 + 1;
        }
        self.offset += self.raw.len() as u64;
        self.previous = self.raw.last().copied().unwrap_or(self.previous);
    }
}
