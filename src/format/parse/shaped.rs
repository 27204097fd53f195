//! Reads blocks of JSON lines that have the same shape: the same keys and spaces, with other values between them.
//!
//! Programs write most files that way. The general way reads one line, and shows where in the shape each field is.
//! The first line of another shape, or with an escape in a field, ends the block.

use bumpalo::Bump;

use super::convert::Conversion;
use super::vectors::{BlockBuilder, Cells, Found};
use crate::format::json::{self, Picker};
use crate::format::notation::Notation;
use crate::format::reading::path::Segment;
use crate::format::reading::{Field, Reading};
use crate::format::text::lines;
use crate::value::{Type, Value};

/// Where the text before each value is in the first line, and that after the last.
struct LineShape {
    gaps: Vec<(usize, usize)>,
    /// For each field, the place of its value, if it has one.
    places: Vec<Option<usize>>,
}

struct ShapedColumn<'g, 'b> {
    /// Those of all values, row after row, from the field's first on.
    bounds: &'g [(u32, u32)],
    width: usize,
    /// Whether a quick conversion may look inside quotes.
    takes_strings: bool,
    field: &'g Field,
    notation: &'g Notation,
    text: &'b [u8],
}

/// At most so many rows at the start of a padded text that decodes, and where the last ends.
pub(super) fn block<'b>(
    reading: &Reading,
    picker: &mut Picker,
    text: (&'b [u8], bool),
    most: usize,
    arena: &'b Bump,
) -> Found<'b> {
    let shape = LineShape::of(reading, picker, text.0)?;
    let width = shape.gaps.len() - 1;
    let most = most.min(BlockBuilder::MOST_CELLS.div_ceil(width));
    let (bounds, mut ends, mut start) = (arena.alloc_slice_fill_copy(most * width, (0, 0)), Vec::new(), 0);
    let fields = Vec::from_iter((0..width).map(|place| shape.places.contains(&Some(place))));
    for row in bounds.chunks_exact_mut(width) {
        let fits = |&end: &usize| end - start <= reading.max_line() && end < u32::MAX as usize;
        let Some(end) = shape.split(text.0, start, &fields, row).filter(fits) else { break };
        ends.push(end);
        start = lines::next_start(text.0, end);
    }
    let mut builder = BlockBuilder::new(text, ends.len(), reading.fields().len(), arena);
    for (index, (field, place)) in reading.row_fields().iter().zip(shape.places).enumerate() {
        let (kind, kept, notation) =
            (field.kind, reading.used[index].then_some(index), reading.notation_of(index));
        let matters = kept.is_some() || kind != Type::Text && !reading.ignores(index);
        let Some(place) = place.filter(|_| matters) else { continue };
        let conversion = Conversion::in_json(notation, kind);
        let takes_strings = conversion.takes_strings();
        let cells =
            ShapedColumn { bounds: &bounds[place..], width, takes_strings, field, notation, text: text.0 };
        builder.read(&cells, conversion, kind, kept);
    }
    builder.finish(|row| ends[row])
}

impl LineShape {
    /// That of the first line. `None` if it is no good object, or a field is or may be part of a value.
    fn of(reading: &Reading, picker: &mut Picker, text: &[u8]) -> Option<Self> {
        let line = &text[..lines::first_len(text)];
        let has_index =
            reading.row_fields().iter().any(|it| it.path.0.iter().any(|it| matches!(it, Segment::Index(_))));
        (line.starts_with(b"{") && line.len() <= reading.max_line() && !has_index).then_some(())?;
        picker.pick(line)?;
        let mut values = Vec::new();
        find_values(line, &mut values, 0)?;
        let place = |(field, &address): (usize, &Option<usize>)| {
            let place = values.iter().position(|value| Some(value.as_ptr().addr()) == address);
            (place.is_some() || address.is_none() || reading.ignores(field)).then_some(place)
        };
        let places = picker.picked.addresses.iter().enumerate().map(place).collect::<Option<_>>()?;
        let starts = values.iter().map(|value| value.as_ptr().addr() - line.as_ptr().addr());
        let ends = starts.clone().zip(&values).map(|(start, value)| start + value.len());
        let gaps = [0].into_iter().chain(ends).zip(starts.chain([line.len()])).collect();
        (!values.is_empty()).then_some(Self { gaps, places })
    }

    /// Finds the values of the line that begins `at`, and tells where it ends. Some values are `fields`.
    #[inline(always)]
    fn split(&self, text: &[u8], mut at: usize, fields: &[bool], bounds: &mut [(u32, u32)]) -> Option<usize> {
        let (last, gaps) = self.gaps.split_last()?;
        for ((&gap, bounds), &is_field) in gaps.iter().zip(bounds).zip(fields) {
            let start = pass_gap(text, at, gap)?;
            at = start + json::simple_len(&text[start..]).or_else(|| other_len(&text[start..], is_field))?;
            *bounds = (start as u32, at as u32);
        }
        pass_gap(text, at, *last).filter(|&end| lines::is_ending(text[end]))
    }
}

/// Lists the values in an object and in the objects within it. An array is one value.
fn find_values<'a>(object: &'a [u8], values: &mut Vec<&'a [u8]>, depth: usize) -> Option<()> {
    /// Each level is scanned again by the next.
    const MOST_DEPTH: usize = 8;
    json::for_each_member(object, |_, value| {
        if value.starts_with(b"{") {
            return (depth < MOST_DEPTH).then(|| find_values(value, values, depth + 1))?;
        }
        values.push(value);
        Some(())
    })
}

/// Where the text goes on, if at `at` it has what it has in the first line's `gap`.
#[inline(always)]
fn pass_gap(text: &[u8], at: usize, (start, end): (usize, usize)) -> Option<usize> {
    let (len, load) = (end - start, |at: usize| Some(u128::from_le_bytes(*text.get(at..)?.first_chunk()?)));
    let is_same = match len {
        ..=16 => (load(at)? ^ load(start)?).trailing_zeros() as usize >= 8 * len,
        _ => text.get(at..)?.starts_with(&text[start..end]),
    };
    is_same.then_some(at + len)
}

/// The length of an array, or of a string that has escapes and is no field.
#[inline(never)]
fn other_len(text: &[u8], is_field: bool) -> Option<usize> {
    (text.starts_with(b"[") || text.starts_with(b"\"") && !is_field).then_some(())?;
    json::take_value(&mut &text[..lines::first_len(text)]).map(<[u8]>::len)
}

impl ShapedColumn<'_, '_> {
    /// Without the quotes, and whether there are any.
    #[inline(always)]
    fn inside(&self, row: usize) -> ((usize, usize), bool) {
        let (start, end) = self.bounds[row * self.width];
        let is_quoted = self.text[start as usize] == b'"';
        ((start as usize + usize::from(is_quoted), end as usize - usize::from(is_quoted)), is_quoted)
    }
}

impl<'b> Cells<'b> for ShapedColumn<'_, 'b> {
    #[inline(always)]
    fn bounds(&self, row: usize) -> (usize, usize) {
        let (start, end) = self.bounds[row * self.width];
        if self.takes_strings { self.inside(row).0 } else { (start as usize, end as usize) }
    }

    #[inline(always)]
    fn text(&self, row: usize) -> Option<(usize, usize)> {
        let (bounds, is_quoted) = self.inside(row);
        let text = &self.text[bounds.0..bounds.1];
        ((is_quoted || text[0] != b'n') && !self.field.is_null(text)).then_some(())?;
        self.notation.watch_text(text, is_quoted);
        Some(bounds)
    }

    fn value(&self, row: usize) -> Option<Value<'b>> {
        let Some((start, end)) = self.text(row) else { return Some(Value::Null) };
        match (self.field.kind, self.inside(row).1) {
            (Type::Text, _) => Some(Value::Text(&self.text[start..end])),
            (kind, true) => self.notation.value(&self.text[start..end], kind),
            (kind, false) => self.notation.value_of_number(&self.text[start..end], kind),
        }
    }
}
