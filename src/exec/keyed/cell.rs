//! Finds the columns of a tuple without decoding them.

use wide::u8x16;

use crate::format::encode::Dialect;
use crate::format::{Delimited, Encoder};
use crate::plan::keyed::{Emit, Projection, Stored};
use crate::value::{SLACK, Type};

/// Lets a tuple be read and copied many bytes at a time, up to its end.
#[inline(always)]
pub(super) fn pad(tuple: &mut Vec<u8>) {
    tuple.extend_from_slice(&[0; SLACK]);
}

/// The encoder, if plain text and ints can be copied into its lines without asking it.
pub(super) fn quick_format<'a>(projection: &Projection, encoder: &'a Encoder) -> Option<&'a Delimited> {
    let Encoder::Delimited(format) = encoder else { return None };
    (format.is_text() || format.dialect() == Dialect::Csv && projection.emit.len() > 1).then_some(format)
}

pub(super) fn may_be_quoted(emit: &Emit, format: &Delimited) -> bool {
    !(emit.is_line && format.is_text())
}

/// Where one column lies in the current tuple.
pub(super) struct Cell {
    pub stored: Stored,
    pub start: usize,
    pub end: usize,
    /// Whether it is text whose encoding, less the terminator, is just what is printed.
    pub is_plain: bool,
    /// Set for ascending text.
    stops: Option<Stops>,
}

/// The bytes at which text ends or stops being plain: those up to `low`, and the `marks`.
#[derive(Clone, Copy)]
pub(super) struct Stops {
    low: u8x16,
    marks: [u8x16; 2],
    /// What plain text does not start with either.
    first: u8,
}

impl Cell {
    pub fn new(stored: Stored, format: Option<&Delimited>) -> Self {
        let stops = Stops::new(stored, format);
        Self { stored, start: 0, end: 0, is_plain: false, stops }
    }

    /// Finds the column that starts at `start`, and returns its end.
    #[inline(always)]
    pub fn locate(&mut self, padded: &[u8], start: usize) -> usize {
        let column = &padded[start..];
        let plain = self.stops.and_then(|stops| stops.plain_len(column));
        (self.start, self.is_plain) = (start, plain.is_some());
        self.end = start + if let Some(len) = plain { len } else { self.stored.len(column) };
        self.end
    }
}

impl Stops {
    /// `None` unless it is ascending text. `format` is for text that may need quotes.
    pub fn new(stored: Stored, format: Option<&Delimited>) -> Option<Self> {
        let (low, separator) = format.map_or((1, 0), |format| (b'\r', format.first_byte()));
        let quote = if format.is_some_and(Delimited::quotes_quotes) { b'"' } else { 0 };
        // CSV quotes empty text, which starts with its terminator.
        let first = if format.is_none_or(Delimited::is_text) { b'"' } else { 0 };
        (stored == Stored::ascending(Type::Text)).then(|| Self {
            low: u8x16::splat(low),
            marks: [separator, quote].map(u8x16::splat),
            first,
        })
    }

    /// One pass finds the end of the text and shows that it needs neither decoding nor quotes.
    #[inline(always)]
    pub fn plain_len(self, column: &[u8]) -> Option<usize> {
        if column[0] == self.first || column[0] >= 0xFE {
            return None;
        }
        let mut at = 0;
        loop {
            let bytes = u8x16::from_array(*column[at..].first_chunk()?);
            let marks = bytes.simd_eq(self.marks[0]) | bytes.simd_eq(self.marks[1]);
            let stops = (bytes.min(self.low).simd_eq(bytes) | marks).to_bitmask();
            if stops != 0 {
                let stop = at + stops.trailing_zeros() as usize;
                return (column[stop] == 0).then_some(stop + 1);
            }
            at += size_of::<u8x16>();
        }
    }
}
