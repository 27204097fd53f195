//! Reads stretches of tidy rows in one pass over their bytes, at a fraction of the general way's cost.
//!
//! A tidy row is good, has no quotes, and has exactly its columns with one separator between them. The first
//! row that is not, or might not be, ends the stretch and is left to the general way.

use wide::u8x16;

use super::binder::convert;
use super::columns::{Span, Split};
use super::fields::Layout;
use super::row::Cell;
use super::window::{WINDOW, between, equal, take_lowest, window_mask};
use super::{Reading, header, lines, space};
use crate::value::Type;

pub(super) struct Tidy<'a> {
    reading: &'a Reading,
    separators: [u8; 2],
    stops: StopBytes,
    trims: bool,
    /// For each column, the place and type of its field.
    columns: Box<[Option<(usize, Type)>]>,
    /// The first name in a header.
    header: Option<&'a str>,
}

/// The bytes at which a value ends or the row turns out untidy: two ranges and one more.
#[derive(Clone, Copy)]
struct StopBytes {
    up_to: u8,
    range: (u8, u8),
    single: u8,
}

impl<'a> Tidy<'a> {
    /// `None` if no row in this layout is tidy.
    pub fn new(reading: &'a Reading, layout: &'a Layout) -> Option<Self> {
        let dialect = &reading.dialect;
        let (separators, stops) = match (dialect.split, &*dialect.separator) {
            _ if layout.columns.is_empty() || layout.gap.is_some() => return None,
            (Split::AtSpaces, _) => {
                ([b' ', b'\t'], StopBytes { up_to: b' ', range: (0xE1, 0xE3), single: 0xC2 })
            }
            (Split::AtSeparators, &[byte]) if byte != b'"' => {
                ([byte; 2], StopBytes { up_to: b'\r', range: (byte, byte), single: b'"' })
            }
            _ => return None,
        };
        let mut columns = vec![None; layout.width];
        for (place, (field, &column)) in reading.fields().iter().zip(&layout.columns).enumerate() {
            columns[column] = Some((place, field.kind));
        }
        let header = match layout.header.first() {
            Some((1.., _)) => return None,
            first => first.map(|(_, name)| name.as_str()),
        };
        let trims = dialect.trims && dialect.split != Split::AtSpaces;
        Some(Self { reading, separators, stops, trims, columns: columns.into(), header })
    }

    /// Fills `rows` and their `cells` from the start of a padded `text` that decodes. Tells how many there are.
    #[inline(never)]
    pub fn bind(&self, text: &[u8], rows: &mut [(usize, usize)], cells: &mut [Cell]) -> usize {
        let mut stops = Stops { bytes: self.stops, text, base: 0usize.wrapping_sub(WINDOW), mask: 0 };
        let (mut start, mut count) = (0, 0);
        for (row, cells) in rows.iter_mut().zip(cells.chunks_exact_mut(self.reading.fields().len())) {
            let Some(end) = self.bind_row(&mut stops, start, cells) else { break };
            (*row, start, count) = ((start, end), lines::next_start(text, end), count + 1);
            if start > end + 1 {
                stops.next();
            }
        }
        count
    }

    /// Tells where the row that starts at `first` ends.
    #[inline(always)]
    fn bind_row(&self, stops: &mut Stops, first: usize, cells: &mut [Cell]) -> Option<usize> {
        let text = stops.text;
        if self.header.is_some_and(|name| header::may_spell(&text[first..], name)) {
            return None;
        }
        let (mut start, mut stop) = (first, self.separators[0]);
        for column in &self.columns {
            if !self.separators.contains(&stop) {
                return None;
            }
            let end = stops.next()?;
            stop = *text.get(end)?;
            let span = Span::new(if self.trims { space::trim(text, start, end) } else { (start, end) });
            // The row may be blank, or have a run of spaces.
            if span.start == span.end && (start == first || self.reading.dialect.split == Split::AtSpaces) {
                return None;
            }
            if let Some((place, kind)) = *column {
                convert(self.reading, kind, text, span, cells.get_mut(place)?)?;
            }
            start = end + 1;
        }
        let end = start - 1;
        (lines::is_ending(stop) && end - first <= self.reading.max_line()).then_some(end)
    }
}

/// Where each stop byte of a text is.
struct Stops<'a> {
    bytes: StopBytes,
    text: &'a [u8],
    /// Where the current window starts, and the stops in it not yet given.
    base: usize,
    mask: u64,
}

impl Iterator for Stops<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let StopBytes { up_to, range: (low, high), single } = self.bytes;
        let is_stop =
            |bytes: u8x16| between(bytes, 0, up_to) | between(bytes, low, high) | equal(bytes, single);
        while self.mask == 0 {
            self.base = self.base.wrapping_add(WINDOW);
            self.mask = window_mask(self.text.get(self.base..)?.first_chunk()?, is_stop);
        }
        Some(self.base + take_lowest(&mut self.mask))
    }
}
