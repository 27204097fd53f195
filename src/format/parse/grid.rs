//! Finds the columns of many regular rows in one pass over their bytes, at a fraction of the general way's cost.
//!
//! A regular row is one line, has quotes only around whole values, and has exactly its columns with one separator
//! between them. The first row that is not, or might not be, ends the grid and is left to the binder.

use wide::u8x16;

use super::names::{ANY, HeaderNames, NameGroups};
use crate::cpu::tuned;
use crate::format::reading::positions::{may_start, spells};
use crate::format::reading::{Reading, Style};
use crate::format::text::dialect::{Dialect, Splitting};
use crate::format::text::span::Span;
use crate::format::text::window::{WINDOW, between, equal, take_lowest, window_mask};
use crate::format::text::{lines, space};

/// Offsets have 32 bits.
const MOST_WINDOWS: usize = 1 << 25;

pub(super) struct Grid<'a> {
    dialect: &'a Dialect,
    pub width: usize,
    max_line: usize,
    /// The first name in a header.
    header: Option<&'a str>,
    names: HeaderNames<'a>,
    /// For a row's first byte: the names that its first column could be, or [`ANY`] if it may be no data anyway.
    doubts: [NameGroups; 256],
    /// Where each separator and line ending is. The first stands for the one before the text.
    stops: Vec<u32>,
    pub rows: Vec<GridRow>,
}

#[derive(Clone, Copy)]
pub(super) struct GridRow {
    /// The place of the stop before it.
    before: u32,
    end: u32,
}

/// A bit for each byte of a window.
#[derive(Clone, Copy, Default)]
struct Masks {
    stops: u64,
    endings: u64,
    /// From an opening quote up to the closing one.
    quoted: u64,
    closing: u64,
    irregular: u64,
}

impl<'a> Grid<'a> {
    /// `None` if no row in this style is regular.
    pub fn new(reading: &Reading, style: &'a Style) -> Option<Self> {
        let Style { dialect, positions, .. } = style;
        match (dialect.splitting, &*dialect.separator) {
            _ if positions.columns.is_empty() || positions.gap.is_some() => return None,
            (Splitting::AtSpaces, _) => {}
            (Splitting::AtSeparators, &[byte]) if byte != b'"' => {}
            _ => return None,
        }
        let header = match positions.header.first() {
            Some((1.., _)) => return None,
            first => first.map(|(_, name)| name.as_str()),
        };
        let (width, max_line) = (positions.width, reading.max_line());
        let names = HeaderNames::new(&positions.header);
        let doubts = std::array::from_fn(|place| {
            let byte = place as u8;
            let may_be_comment = dialect.comment.as_ref().is_some_and(|comment| comment[0] == byte);
            let may_be_header = header.is_some_and(|name| may_start(byte, name));
            let is_plain = dialect.is_content(byte) && byte != b'"' && !may_be_comment && !may_be_header;
            if is_plain { names.starts[place] } else { ANY }
        });
        let (stops, rows) = (vec![u32::MAX], Vec::new());
        Some(Self { dialect, width, max_line, header, names, doubts, stops, rows })
    }

    /// Finds at most so many rows at the start of a padded `text` that decodes.
    #[inline(never)]
    pub fn split(&mut self, text: &[u8], most: usize) {
        let (mut stops, mut rows) = (std::mem::take(&mut self.stops), std::mem::take(&mut self.rows));
        stops.resize(stops.len().max(most * (self.width + 2) + 2 * WINDOW), 0);
        rows.clear();
        match self.dialect.splitting {
            Splitting::AtSpaces => tuned!(self.scan(text, most, &mut stops, &mut rows, None)),
            _ => tuned!(self.scan(text, most, &mut stops, &mut rows, Some(Marks::of(self.dialect)))),
        };
        (self.stops, self.rows) = (stops, rows);
    }

    /// Without `marks`, columns end at white space.
    #[inline(always)]
    fn scan(
        &self,
        text: &[u8],
        most: usize,
        stops: &mut [u32],
        rows: &mut Vec<GridRow>,
        marks: Option<Marks>,
    ) -> Option<()> {
        let (mut masks, mut count) = (Masks { stops: u64::MAX, ..Masks::default() }, 1);
        let (mut start, mut before, width, max_line) = (0, 0, self.width, self.max_line);
        for (number, window) in text.as_chunks().0.iter().enumerate().take(MOST_WINDOWS) {
            let base = number * WINDOW;
            masks = match marks {
                Some(marks) => marks.classify(window, masks),
                None => at_spaces(window, masks),
            };
            count += list_bits(masks.stops, base as u32, stops.get_mut(count..)?.first_chunk_mut()?);
            let mut endings = masks.endings & masks.irregular.wrapping_sub(1) & !masks.irregular;
            while endings != 0 {
                let end = base + take_lowest(&mut endings);
                if end < start {
                    continue;
                }
                let own = stops[..count].get(before..=before + width)?;
                let last = own[width] as usize;
                // Some programs end each column with the separator, the last too.
                let has_more = last + 1 == end;
                (last == end || has_more).then_some(())?;
                let is_open = marks.is_none() && own[width - 1].wrapping_add(1) as usize == last;
                let last_byte = text[(own[1] as usize).saturating_sub(1)];
                let doubts = self.doubts[usize::from(text[start])] & self.names.ends[usize::from(last_byte)];
                let is_data = doubts == 0 || self.is_data(text, start, own[1] as usize);
                (is_data && !is_open && end - start <= max_line).then_some(())?;
                rows.push(GridRow { before: before as u32, end: end as u32 });
                start = lines::next_start(text, end);
                before += width + usize::from(has_more) + (start - end - 1);
                (rows.len() < most).then_some(())?;
            }
            (masks.irregular == 0 && base <= start + max_line).then_some(())?;
        }
        None
    }

    /// Whether a row with this first column is surely neither blank, nor a comment, nor a header.
    #[inline(never)]
    fn is_data(&self, text: &[u8], start: usize, end: usize) -> bool {
        let is_plain = self.dialect.is_content(text[start]) && text[start] != b'"';
        let value = || self.span(text, (start, end)).of(text);
        (is_plain || !space::is_all(value()))
            && self.dialect.comment.as_ref().is_none_or(|comment| comment[0] != text[start])
            && !self.header.is_some_and(|name| spells(value(), name))
            && !self.names.has(value())
    }

    /// Where a row starts and ends.
    #[inline(always)]
    pub fn line(&self, row: GridRow) -> (usize, usize) {
        (self.stops[row.before as usize].wrapping_add(1) as usize, row.end as usize)
    }

    /// Where a column starts and ends, with its quotes or spaces.
    #[inline(always)]
    pub fn bounds(&self, row: GridRow, column: usize) -> (usize, usize) {
        let stops = &self.stops[row.before as usize + column..][..2];
        (stops[0].wrapping_add(1) as usize, stops[1] as usize)
    }

    /// The value within `bounds`.
    #[inline(always)]
    pub fn span(&self, text: &[u8], (start, end): (usize, usize)) -> Span {
        match self.dialect {
            Dialect { splitting: Splitting::AtSpaces, .. } => Span::new((start, end)),
            Dialect { quotes: true, .. } if text[start] == b'"' => Span::quoted((start + 1, end - 1)),
            Dialect { trims: true, .. } => Span::new(space::trim(text, start, end)),
            _ => Span::new((start, end)),
        }
    }
}

/// What a dialect says of separators and quotes, in a form that stays in registers.
#[derive(Clone, Copy)]
struct Marks {
    separator: u8x16,
    /// Each has all bits or none: whether a quote means anything, and whether it is escaped by another byte.
    has_quotes: u64,
    has_escape: u64,
}

impl Marks {
    fn of(dialect: &Dialect) -> Self {
        let all = |is_set| if is_set { u64::MAX } else { 0 };
        Self {
            separator: u8x16::splat(dialect.separator[0]),
            has_quotes: all(dialect.quotes),
            has_escape: all(dialect.escape != b'"'),
        }
    }

    #[inline(always)]
    fn classify(self, window: &[u8; WINDOW], last: Masks) -> Masks {
        let endings = window_mask(window, is_ending);
        let stops = window_mask(window, |bytes| is_ending(bytes) | bytes.simd_eq(self.separator));
        let quotes = window_mask(window, |bytes| equal(bytes, b'"')) & self.has_quotes;
        if quotes | (last.quoted | last.closing) >> 63 == 0 {
            return Masks { stops, endings, ..Masks::default() };
        }
        let odd_so_far = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |mask, shift| mask ^ mask << shift);
        let quoted = odd_so_far ^ (last.quoted as i64 >> 63) as u64;
        let (stops, closing) = (stops & !quoted, quotes & !quoted);
        let misplaced = quotes & quoted & !after(stops, last.stops) | after(closing, last.closing) & !stops;
        let irregular = misplaced | endings & quoted | quotes & self.has_escape;
        Masks { stops, endings, quoted, closing, irregular }
    }
}

#[inline(always)]
fn at_spaces(window: &[u8; WINDOW], last: Masks) -> Masks {
    let endings = window_mask(window, is_ending);
    let spaces = window_mask(window, |bytes| equal(bytes, b' ') | equal(bytes, b'\t'));
    let may_be_space = |bytes| between(bytes, 0, b' ') | between(bytes, 0xE1, 0xE3) | equal(bytes, 0xC2);
    let stops = endings | spaces;
    let irregular = window_mask(window, may_be_space) & !stops | spaces & after(stops, last.stops);
    Masks { stops, endings, irregular, ..Masks::default() }
}

#[inline(always)]
fn is_ending(bytes: u8x16) -> u8x16 {
    equal(bytes, b'\n') | equal(bytes, b'\r')
}

/// The bytes that follow those of `mask`, given the mask of the window before.
#[inline(always)]
fn after(mask: u64, last: u64) -> u64 {
    mask << 1 | last >> 63
}

/// Writes where each bit is, and tells how many there are. Writing several too many saves a branch for each.
#[inline(always)]
fn list_bits(mut mask: u64, base: u32, places: &mut [u32; WINDOW]) -> usize {
    let count = mask.count_ones() as usize;
    let (first, rest) = places.split_at_mut(12);
    first.fill_with(|| base + take_lowest(&mut mask) as u32);
    for more in rest.as_chunks_mut::<4>().0 {
        if mask == 0 {
            break;
        }
        more.fill_with(|| base + take_lowest(&mut mask) as u32);
    }
    count
}
