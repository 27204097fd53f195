//! Finds the columns of a tuple without decoding them.

use std::fmt::Display;
use std::ops::{Index, IndexMut};

use bumpalo::Bump;
use wide::u8x16;

use crate::Error;
use crate::format::Delimited;
use crate::value::key::{self, Order};
use crate::value::{Type, Value};

/// How a column is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stored {
    pub kind: Type,
    pub order: Order,
}

impl Stored {
    pub fn ascending(kind: Type) -> Self {
        Self { kind, order: Order::Ascending }
    }

    /// The length of the column that `bytes` starts with.
    #[inline(always)]
    pub fn len(self, bytes: &[u8]) -> usize {
        key::len(bytes, self.kind, self.order)
    }

    #[inline]
    pub fn take<'a>(self, bytes: &mut &'a [u8], arena: &'a Bump) -> Value<'a> {
        key::take(bytes, self.kind, self.order, arena)
    }
}

/// The start of a record that names its group.
#[derive(Clone, Debug)]
pub(crate) struct Grouping {
    /// The length of the part's number, or 0.
    pub start: usize,
    pub key: Vec<Stored>,
}

impl Grouping {
    #[inline]
    pub fn len(&self, record: &[u8]) -> usize {
        self.key.iter().fold(self.start, |at, column| at + column.len(&record[at..]))
    }

    /// The length, and whether any column is NULL.
    #[inline]
    pub(super) fn measure(&self, record: &[u8]) -> (usize, bool) {
        self.key.iter().fold((self.start, false), |(at, has_null), column| {
            (at + column.len(&record[at..]), has_null || record[at] == key::NULL)
        })
    }

    /// The error for a value that cannot be computed in the group of `record`.
    #[cold]
    pub(super) fn failure(&self, record: &[u8], place: impl Display, cause: &str) -> Error {
        let (mut rest, arena) = (&record[self.start..], Bump::new());
        let key: Vec<_> = self.key.iter().map(|column| describe(column.take(&mut rest, &arena))).collect();
        match key.is_empty() {
            true => Error::failed(format!("{place}: {cause}")),
            false => Error::failed(format!("{place}, for the key {}: {cause}", key.join(", "))),
        }
    }
}

/// Which of a row's two tuples: a record, and what is joined to it or the aggregates of its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    This,
    Other,
}

impl<T> Index<Side> for [T; 2] {
    type Output = T;

    #[inline(always)]
    fn index(&self, side: Side) -> &T {
        &self[side as usize]
    }
}

impl<T> IndexMut<Side> for [T; 2] {
    #[inline(always)]
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self[side as usize]
    }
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
        self.end = start + plain.unwrap_or_else(|| self.stored.len(column));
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

/// A value as a message shows it.
pub(crate) fn describe(value: Value) -> String {
    const SHOWN: usize = 80;
    let mut text = Vec::new();
    value.print(&mut text);
    let shown: String = String::from_utf8_lossy(&text).chars().take(SHOWN + 1).collect();
    match (value, shown.char_indices().nth(SHOWN)) {
        (Value::Null, _) => "NULL".into(),
        (Value::Text(_), Some((cut, _))) => format!("{:?}...", &shown[..cut]),
        (Value::Text(_), None) => format!("{shown:?}"),
        _ => shown,
    }
}
