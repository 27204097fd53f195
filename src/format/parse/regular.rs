//! Reads stretches of regular rows in one pass over their bytes, at a fraction of the general way's cost.
//!
//! A regular row is good, is one line, has quotes only around whole values, and has exactly its columns with one
//! separator between them. The first row that is not, or might not be, ends the stretch and is left to the binder.

use wide::u8x16;

use super::binder;
use super::convert::Conversion;
use crate::format::reading::positions::may_spell;
use crate::format::reading::{Reading, Style};
use crate::format::row::Cell;
use crate::format::text::dialect::Splitting;
use crate::format::text::span::Span;
use crate::format::text::window::{WINDOW, between, equal, take_lowest, window_mask};
use crate::format::text::{lines, space};
use crate::value::Type;

pub(super) struct RegularRows<'a> {
    reading: &'a Reading,
    separators: [u8; 2],
    stops: StopBytes,
    at_spaces: bool,
    trims: bool,
    quotes: bool,
    /// For each column, the place of its field, unless there is nothing to do with it.
    columns: Box<[Option<(usize, Conversion)>]>,
    /// The first name in a header, and the first byte of a comment.
    header: Option<&'a str>,
    comment: Option<u8>,
}

/// The bytes at which a value ends or the row turns out irregular: two ranges and one more.
#[derive(Clone, Copy)]
struct StopBytes {
    up_to: u8,
    range: (u8, u8),
    single: u8,
}

impl<'a> RegularRows<'a> {
    /// `None` if no row in this style is regular.
    pub fn new(reading: &'a Reading, style: &'a Style) -> Option<Self> {
        let Style { dialect, positions, .. } = style;
        let (separators, stops) = match (dialect.splitting, &*dialect.separator) {
            _ if positions.columns.is_empty() || positions.gap.is_some() => return None,
            (Splitting::AtSpaces, _) => {
                ([b' ', b'\t'], StopBytes { up_to: b' ', range: (0xE1, 0xE3), single: 0xC2 })
            }
            (Splitting::AtSeparators, &[byte]) if byte != b'"' => {
                ([byte; 2], StopBytes { up_to: b'\r', range: (byte, byte), single: b'"' })
            }
            _ => return None,
        };
        let mut columns = vec![None; positions.width];
        for (place, column, conversion) in binder::present(reading, style) {
            let matters = reading.used[place] || reading.fields()[place].kind != Type::Text;
            if matters && columns[column].replace((place, conversion)).is_some() {
                return None;
            }
        }
        let header = match positions.header.first() {
            Some((1.., _)) => return None,
            // An empty first column is not regular anyway, unless a BOM fills it.
            first => first.map(|(_, name)| if name.is_empty() { "\u{FEFF}" } else { name }),
        };
        let at_spaces = dialect.splitting == Splitting::AtSpaces;
        Some(Self {
            reading,
            separators,
            stops,
            at_spaces,
            trims: dialect.trims && !at_spaces,
            quotes: dialect.quotes && dialect.escape == b'"',
            columns: columns.into(),
            header,
            comment: dialect.comment.as_ref().map(|comment| comment[0]),
        })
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
        let may_be_header = |name| may_spell(&text[first + usize::from(text[first] == b'"')..], name);
        if self.header.is_some_and(may_be_header) || self.comment.is_some_and(|mark| text[first] == mark) {
            return None;
        }
        let (mut start, mut stop) = (first, self.separators[0]);
        for column in &self.columns {
            if !self.separators.contains(&stop) {
                return None;
            }
            let mut end = stops.next()?;
            stop = *text.get(end)?;
            let span = if stop == b'"' {
                let closing = stops.closing_quote().filter(|_| self.quotes && end == start)?;
                end = stops.next().filter(|&end| end == closing + 1)?;
                stop = *text.get(end)?;
                Span::quoted((start + 1, closing))
            } else {
                Span::new(if self.trims { space::trim(text, start, end) } else { (start, end) })
            };
            // The row may be blank, or have a run of spaces.
            if span.start == span.end && (start == first || self.at_spaces) {
                return None;
            }
            if let Some((place, conversion)) = *column {
                conversion.apply(&self.reading.notation, text, span, cells.get_mut(place)?)?;
            }
            start = end + 1;
        }
        let mut end = start - 1;
        if !lines::is_ending(stop) {
            // Some programs end each column with the separator, the last too.
            end = stops.next().filter(|&end| end == start && lines::is_ending(text[end]))?;
            self.separators.contains(&stop).then_some(())?;
        }
        (end - first <= self.reading.max_line()).then_some(end)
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

impl Stops<'_> {
    /// The next quote, if it is on this line.
    #[inline(always)]
    fn closing_quote(&mut self) -> Option<usize> {
        let text = self.text;
        self.find(|&at| text[at] == b'"' || lines::is_ending(text[at])).filter(|&at| text[at] == b'"')
    }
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
