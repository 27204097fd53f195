//! Makes a field's values of what its columns store.

use std::borrow::Cow;

use bumpalo::Bump;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::column::LeafReader;
use super::meaning::{Meaning, Raw};
use super::nested::Assembler;
use super::nested_batch::NestedBatch;
use super::schema::{NodeShape, SchemaNode};
use crate::format::json::Picker;
use crate::format::nested::NestedDecoder;
use crate::format::notation::time::in_zone;
use crate::format::reading::{Field, Reading};
use crate::format::row::Cell;
use crate::format::stream::Charset;
use crate::format::text::span::Span;
use crate::value::{Nested, Type, Value, Vector};

/// The most that the text of a batch, or of a stretch, takes.
pub(super) const BATCH_BYTES: usize = 256 << 10;

/// One field's way to its values.
pub(super) struct Feed<'a> {
    pub place: usize,
    pub field: &'a Field,
    /// Its own if some members are left out.
    pub node: Cow<'a, SchemaNode>,
    pub leaves: Vec<LeafReader>,
    /// Follows the rest of the field's path, inside the node's JSON.
    pub picker: Option<Picker<'a>>,
    /// Whether no value can be bad, so that only those need be decoded which a block is asked for.
    pub is_late: bool,
    /// Whether some values have not been fit to be taken as they are, so that all now go one by one.
    pub is_converted: bool,
}

pub(super) struct Converter<'a> {
    pub reading: &'a Reading,
    /// The text of the current stretch's cells.
    pub text: Vec<u8>,
    pub scratch: Vec<u8>,
    /// The first field and value that had more digits than a decimal holds.
    pub rounded: Option<(String, String)>,
}

impl Converter<'_> {
    /// The field's values in the next `rows`, unless one is bad or they are long.
    pub fn converted<'b>(&mut self, feed: &mut Feed, rows: usize, arena: &'b Bump) -> Option<Vector<'b>> {
        self.text.clear();
        let values = arena.alloc_slice_try_fill_with(rows, |_| {
            Ok::<_, ()>(
                match self
                    .next(feed)
                    .and_then(Result::ok)
                    .filter(|_| self.text.len() <= BATCH_BYTES)
                    .ok_or(())?
                {
                    Cell::Text(span) => Value::Text(arena.alloc_slice_copy(span.of(&self.text))),
                    Cell::Nested((start, end), kind) => {
                        Value::Nested(Nested::new(kind, arena.alloc_slice_copy(&self.text[start..end])))
                    }
                    cell => cell.value(&[], arena),
                },
            )
        });
        feed.leaves.iter_mut().for_each(LeafReader::rewind);
        Some(Vector::of(values.ok()?, arena))
    }

    /// The one column of a field that takes its values as they are.
    pub fn plain_leaf<'b>(&self, feed: &'b Feed) -> Option<(Meaning, &'b LeafReader)> {
        let (NodeShape::Leaf(meaning), None, [leaf]) = (&feed.node.shape, &feed.picker, &*feed.leaves) else {
            return None;
        };
        self.reading.notation_of(feed.place).nulls.is_empty().then(|| (self.in_zone(*meaning), leaf))
    }

    /// Whether the field is nested, and takes the values of its columns as they are.
    pub fn is_plainly_nested(&self, feed: &Feed) -> bool {
        let is_whole = feed.picker.as_ref().is_some_and(Picker::takes_the_whole);
        feed.field.kind.nested().is_some()
            && is_whole
            && self.reading.notation_of(feed.place).nulls.is_empty()
    }

    pub fn plain_vector<'b>(
        &self,
        feed: &'b Feed,
        rows: usize,
        only: Option<&[u32]>,
        arena: &'b Bump,
    ) -> Option<Vector<'b>> {
        let Some((meaning, leaf)) = self.plain_leaf(feed) else {
            let (leaves, first, in_zone) =
                (&feed.leaves, feed.node.leaves.start, &|meaning| self.in_zone(meaning));
            let batch = NestedBatch { leaves, first, in_zone, most_bytes: BATCH_BYTES, arena };
            return batch.vector(&feed.node, feed.field.kind, 0, rows);
        };
        leaf.vector((meaning, feed.field.kind), (rows, BATCH_BYTES), only, arena)
    }

    /// A clock's time is an instant too, if the table's zone is UTC.
    fn in_zone(&self, meaning: Meaning) -> Meaning {
        let Meaning::Timestamp { unit, is_utc } = meaning else { return meaning };
        Meaning::Timestamp { unit, is_utc: is_utc || self.reading.notation.zone == TimeZone::UTC }
    }

    /// The field's next value, or why it is bad. `None` if the file is damaged.
    #[inline(always)]
    pub fn next(&mut self, feed: &mut Feed) -> Option<Result<Cell<'static>, String>> {
        let (NodeShape::Leaf(meaning), None, [leaf]) = (&feed.node.shape, &feed.picker, &mut *feed.leaves)
        else {
            return self.next_nested(feed);
        };
        let (raw, notation, kind) = (leaf.next()?, self.reading.notation_of(feed.place), feed.field.kind);
        Some(match (meaning.value(raw, &notation.zone), raw) {
            _ if !notation.nulls.is_empty() => self.coerce(*meaning, raw, feed.place),
            (Some(value), _)
                if value.kind().is_none_or(|own| own == kind) && notation.variety.admits(&value) =>
            {
                Ok(Cell::Typed(value))
            }
            (None, Raw::Bytes(text)) if *meaning == Meaning::Text && kind == Type::Text => {
                Ok(keep(&mut self.text, text))
            }
            _ => self.coerce(*meaning, raw, feed.place),
        })
    }

    /// Reads the value's text as the field's type.
    #[inline(never)]
    fn coerce(&mut self, meaning: Meaning, raw: Raw, place: usize) -> Result<Cell<'static>, String> {
        let field = &self.reading.fields()[place];
        let (notation, text, kind) = (self.reading.notation_of(place), &mut self.scratch, field.kind);
        text.clear();
        meaning.spell(raw, &notation.zone, text);
        let is_string = matches!(meaning, Meaning::Text | Meaning::Binary);
        let value = match (meaning.value(raw, &notation.zone), kind) {
            (Some(Value::Null), _) => Some(Value::Null),
            _ if notation.is_null(text) => Some(Value::Null),
            (_, Type::Text) => {
                let needs_check = meaning == Meaning::Binary && self.reading.style.charset != Charset::Bytes;
                if needs_check && str::from_utf8(text).is_err() {
                    let cure = "set encoding = \"bytes\" to keep it";
                    return Err(format!("{}: the value is not UTF-8; {cure}", field.name));
                }
                return Ok(keep(&mut self.text, text));
            }
            (Some(value), _) if value.kind() == Some(kind) => {
                Some(value).filter(|it| notation.variety.admits(it))
            }
            (None, Type::Decimal) if let Some(rounded) = meaning.rounded(raw) => {
                self.rounded
                    .get_or_insert_with(|| (field.name.clone(), String::from_utf8_lossy(text).into()));
                notation.value_of_number(rounded.to_string().as_bytes(), kind)
            }
            // pandas has no dates, and writes each as its midnight.
            (Some(Value::Timestamp(instant)), Type::Date) => {
                let day = instant.civil().date();
                let starts_then = |day: &Date| in_zone((*day).into(), &notation.zone) == Some(instant);
                [day].into_iter().chain(day.tomorrow()).find(starts_then).map(Value::Date)
            }
            (Some(Value::Date(day)), Type::Timestamp) => {
                in_zone(day.into(), &notation.zone).map(Value::Timestamp)
            }
            _ if is_string => notation.value(text, kind),
            _ => notation.value_of_number(text, kind),
        };
        value.map(Cell::Typed).ok_or_else(|| field.refusal_of_typed(notation, text, is_string))
    }

    #[inline(never)]
    fn next_nested(&mut self, feed: &mut Feed) -> Option<Result<Cell<'static>, String>> {
        let Feed { place, field, node, leaves, picker, .. } = feed;
        let (notation, json, picker) =
            (self.reading.notation_of(*place), &mut self.scratch, picker.as_mut()?);
        json.clear();
        Assembler { leaves, first: node.leaves.start, zone: &notation.zone, out: json }.put(node)?;
        if picker.pick(json.trim_ascii()).is_none() {
            let cause = format!("{}: the column's JSON is not valid; read it whole, as text", field.name);
            return Some(Err(cause));
        }
        let (picked, kind) = (&picker.picked, field.kind);
        let span = picked.spans[0].filter(|span| !field.is_null(span.of(&picked.text)));
        let Some(span) = span else { return Some(Ok(Cell::Typed(Value::Null))) };
        let text = span.of(&picked.text);
        if kind == Type::Text {
            return Some(Ok(keep(&mut self.text, text)));
        }
        // No value of Parquet is too long, so that a column that nobody uses need not be read.
        let decoder = NestedDecoder { notation, is_typed: true, limit: u32::MAX as usize / 2 };
        if kind.nested().is_some() {
            return Some(decoder.cell((text, span.quoted), field, &mut self.text));
        }
        let value = decoder.scalar(text, span.quoted, kind);
        Some(value.map(Cell::Typed).ok_or_else(|| field.refusal_of_typed(notation, text, span.quoted)))
    }
}

#[inline(always)]
fn keep(kept: &mut Vec<u8>, text: &[u8]) -> Cell<'static> {
    kept.extend_from_slice(text);
    Cell::Text(Span::new((kept.len() - text.len(), kept.len())))
}
