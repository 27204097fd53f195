//! Reads blocks of JSON lines whose fields are lists or structs. One pass over a line notes where the value of each leaf
//! lies, whatever the order of the keys, and the leaves are then converted as columns.
//!
//! The first line with anything unusual ends the block, and goes the general way: a key twice or in another letter
//! case, a value of the wrong shape, or a bad one.

use bumpalo::Bump;

use super::convert::Conversion;
use super::vectors::{BlockBuilder, Cells, Found};
use crate::format::json;
use crate::format::nested::NestedDecoder;
use crate::format::notation::Notation;
use crate::format::notation::watch::Blanks;
use crate::format::reading::Reading;
use crate::format::reading::path::Segment;
use crate::format::text::lines;
use crate::value::key::{self, Order};
use crate::value::{Block, Data, NestedVector, Shape, Type, Value, Vector};

/// A block ends after so much text, which bounds the number of its items.
const MOST_BYTES: usize = 128 << 10;
/// Stands for a value that is null or missing.
const ABSENT: (u32, u32) = (0, 0);

pub(super) struct Shredder<'a> {
    reading: &'a Reading,
    root: Collector<'a>,
    /// No value in a line of at most this length can outgrow `max_line`.
    longest_line: usize,
}

/// Gathers one place in the objects, from all of a block's lines.
struct Collector<'a> {
    kind: Type,
    /// Set if it is the whole of this field.
    field: Option<usize>,
    decoder: NestedDecoder<'a>,
    blanks: &'a Blanks,
    /// For a leaf, where each value is in the text. For a list, where its items are among all.
    spans: Vec<(u32, u32)>,
    /// Of a list or an object.
    nulls: Vec<bool>,
    has_escapes: bool,
    /// Whether any line had it, if only as null.
    is_seen: bool,
    form: Form<'a>,
}

enum Form<'a> {
    /// A map is one too, since its keys have to be compared.
    Leaf,
    List(Box<Collector<'a>>),
    /// A struct, or an object that the paths of fields go through. Each key is spelt as JSON, with its quotes.
    Object(Vec<(Vec<u8>, Collector<'a>)>),
}

impl<'a> Shredder<'a> {
    /// `None` unless a nested field has to be read, and each field has a place of its own.
    pub fn new(reading: &'a Reading) -> Option<Self> {
        let fields = reading.row_fields().iter().enumerate();
        let nested = fields.clone().filter(|(place, _)| !reading.ignores(*place));
        let size = nested.filter_map(|(_, field)| Some(field.kind.nested()?.size())).max()?;
        let decoder = |notation| NestedDecoder { notation, is_typed: false, limit: reading.max_line() };
        let passage = || Collector {
            form: Form::Object(Vec::new()),
            ..Collector::new(Type::Text, decoder(reading.notation_of(0)))
        };
        let mut root = passage();
        for (place, field) in fields {
            let mut at = &mut root;
            for step in &field.path.0 {
                let (Segment::Key(key), Form::Object(members), None) = (step, &mut at.form, at.field) else {
                    return None;
                };
                let known = members.iter().position(|(label, _)| *label == label_of(key));
                let member = known.unwrap_or(members.len());
                members.extend(known.is_none().then(|| (label_of(key), passage())));
                at = &mut members[member].1;
            }
            let is_free = matches!(&at.form, Form::Object(members) if members.is_empty());
            (is_free && field.nulls.is_empty()).then_some(())?;
            let (kind, notation) =
                (if reading.ignores(place) { Type::Text } else { field.kind }, reading.notation_of(place));
            *at =
                Collector { field: Some(place), ..Collector::of(kind, decoder(notation), notation.blanks()) };
        }
        // A digit may become a float's 10 bytes, and `{}` a NULL for each member.
        Some(Self { reading, root, longest_line: MOST_BYTES.min(reading.max_line() / (size + 16)) })
    }

    /// At most so many rows at the start of a padded text that decodes, and where the last ends. It notes the fields
    /// that it has `seen`.
    pub fn block<'b>(
        &mut self,
        text: (&'b [u8], bool),
        most: usize,
        seen: &mut [bool],
        arena: &'b Bump,
    ) -> Found<'b> {
        self.root.clear();
        let (mut ends, mut start) = (Vec::new(), 0);
        while ends.len() < most && start < MOST_BYTES && text.0.get(start) == Some(&b'{') {
            let len = lines::first_len(&text.0[start..]);
            let fits = len <= self.longest_line;
            let end = fits.then(|| self.root.take(text.0, start, start + len)).flatten();
            let Some(end) = end.map(|end| past_spaces(text.0, end)).filter(|&end| end == start + len) else {
                break;
            };
            ends.push(end);
            start = lines::next_start(text.0, end);
        }
        let mut block = Block { rows: ends.len(), columns: vec![None; self.reading.fields().len()], arena };
        let mut good_rows = block.rows;
        self.root.for_each_field(&mut |place, collector| {
            seen[place] |= collector.is_seen;
            let is_used = self.reading.used[place];
            if is_used || collector.kind != Type::Text {
                let (vector, good) = collector.vector(text, block.rows, arena);
                (block.columns[place], good_rows) = (is_used.then_some(vector), good_rows.min(good));
            }
        });
        block.retain(|row| row < good_rows);
        Some((block, ends[good_rows.checked_sub(1)?]))
    }
}

fn label_of(key: &str) -> Vec<u8> {
    serde_json::to_vec(key).expect("any text is a string")
}

#[inline(always)]
fn past_spaces(text: &[u8], mut at: usize) -> usize {
    while text.get(at) == Some(&b' ') {
        at += 1;
    }
    at
}

/// Where the value that begins `at` ends, in a line that ends at `end`, and whether it is a simple one.
#[inline(always)]
fn value_end(text: &[u8], at: usize, end: usize) -> Option<(usize, bool)> {
    match json::simple_len(&text[at..]) {
        Some(len) => Some((at + len, true)),
        None if text[at].is_ascii_whitespace() => None,
        None => Some((at + json::take_value(&mut text.get(at..end)?)?.len(), false)),
    }
}

impl<'a> Collector<'a> {
    fn new(kind: Type, decoder: NestedDecoder<'a>) -> Self {
        let (field, spans, nulls, has_escapes, is_seen) = Default::default();
        Self {
            kind,
            field,
            decoder,
            blanks: Blanks::none(),
            spans,
            nulls,
            has_escapes,
            is_seen,
            form: Form::Leaf,
        }
    }

    fn of(kind: Type, decoder: NestedDecoder<'a>, blanks: &'a Blanks) -> Self {
        let part = |place, kind| Self::of(kind, decoder, blanks.part(place));
        let form = match kind.shape() {
            Some(&Shape::List(item)) => Form::List(part(0, item).into()),
            Some(Shape::Struct(members)) => {
                let members = members.iter().enumerate();
                Form::Object(
                    members
                        .map(|(place, member)| (label_of(&member.name), part(place, member.kind)))
                        .collect(),
                )
            }
            _ => Form::Leaf,
        };
        Self { form, blanks, ..Self::new(kind, decoder) }
    }

    fn clear(&mut self) {
        self.spans.clear();
        self.nulls.clear();
        self.has_escapes = false;
        match &mut self.form {
            Form::Leaf => {}
            Form::List(items) => items.clear(),
            Form::Object(members) => members.iter_mut().for_each(|(_, member)| member.clear()),
        }
    }

    fn for_each_field(&self, visit: &mut dyn FnMut(usize, &Self)) {
        match (self.field, &self.form) {
            (Some(place), _) => visit(place, self),
            (None, Form::Object(members)) => {
                members.iter().for_each(|(_, member)| member.for_each_field(visit))
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.spans.len().max(self.nulls.len())
    }

    fn add_null(&mut self) {
        match &mut self.form {
            Form::Leaf => return self.spans.push(ABSENT),
            Form::List(items) => self.spans.push((items.len() as u32, items.len() as u32)),
            Form::Object(members) => members.iter_mut().for_each(|(_, member)| member.add_null()),
        }
        self.nulls.push(true);
    }

    /// Adds the value that begins `at`, in a line that ends at `end`, and tells where it ends.
    #[inline(always)]
    fn take(&mut self, text: &[u8], at: usize, end: usize) -> Option<usize> {
        self.is_seen = true;
        if *text.get(at)? == b'n' {
            self.add_null();
            return text[at..].starts_with(b"null").then_some(at + 4);
        }
        let Form::Leaf = self.form else { return self.take_parts(text, at, end) };
        let (after, is_simple) = value_end(text, at, end)?;
        if !is_simple && text[at] == b'"' {
            json::string(&text[at..after])?;
            self.has_escapes = true;
        }
        self.spans.push((at as u32, after as u32));
        Some(after)
    }

    fn take_parts(&mut self, text: &[u8], at: usize, end: usize) -> Option<usize> {
        let (row, is_watched) = (self.nulls.len(), self.decoder.notation.watch.is_some());
        self.nulls.push(false);
        match &mut self.form {
            Form::List(items) => {
                let first = items.len() as u32;
                let after = each_part(text, at, b"[]", |at| items.take(text, at, end))?;
                self.spans.push((first, items.len() as u32));
                Some(after)
            }
            Form::Object(members) => {
                let (mut next, mut found) = (0, 0);
                let after = each_part(text, at, b"{}", |at| {
                    let key =
                        text.get(at..at + json::simple_len(&text[at..])?).filter(|key| key[0] == b'"')?;
                    let colon = past_spaces(text, at + key.len());
                    let at = (*text.get(colon)? == b':').then(|| past_spaces(text, colon + 1))?;
                    let Some(place) =
                        (next..members.len()).chain(0..next).find(|&place| members[place].0 == key)
                    else {
                        let is_alike = members.iter().any(|(label, _)| label.eq_ignore_ascii_case(key));
                        return Some(value_end(text, at, end).filter(|_| !is_alike && !is_watched)?.0);
                    };
                    (next, found) = (place + 1, found + 1);
                    let member = &mut members[place].1;
                    (member.len() == row).then(|| member.take(text, at, end))?
                })?;
                if found < members.len() {
                    let missing = members.iter_mut().filter(|(_, member)| member.len() == row);
                    missing.for_each(|(_, member)| member.add_null());
                }
                Some(after)
            }
            Form::Leaf => None,
        }
    }

    /// Its first `rows`, and how many of those come before the first that is bad.
    fn vector<'b>(&self, text: (&'b [u8], bool), rows: usize, arena: &'b Bump) -> (Vector<'b>, usize) {
        let (data, good) = match (&self.form, self.kind) {
            (Form::List(items), Type::Nested(kind)) => {
                let spans = &*arena.alloc_slice_copy(&self.spans[..rows]);
                let (items, good) = items.vector(text, spans.last().map_or(0, |last| last.1 as usize), arena);
                (
                    NestedVector::lists(kind, spans, items, arena),
                    spans.partition_point(|span| span.1 as usize <= good),
                )
            }
            (Form::Object(members), Type::Nested(kind)) => {
                let (vectors, good): (Vec<_>, Vec<_>) =
                    members.iter().map(|(_, member)| member.vector(text, rows, arena)).unzip();
                (NestedVector::structs(kind, &vectors, arena), good.into_iter().fold(rows, usize::min))
            }
            _ => return self.leaves(text, rows, arena),
        };
        let nulls = &self.nulls[..rows];
        (Vector { data, nulls: nulls.contains(&true).then(|| &*arena.alloc_slice_copy(nulls)) }, good)
    }

    fn leaves<'b>(
        &self,
        (text, is_plain): (&'b [u8], bool),
        rows: usize,
        arena: &'b Bump,
    ) -> (Vector<'b>, usize) {
        let conversion = Conversion::in_json(self.decoder.notation, self.kind);
        let cells = LeafColumn { leaf: self, takes_strings: conversion.takes_strings(), text, arena };
        let mut builder = BlockBuilder::new((text, is_plain && !self.has_escapes), rows, 1, arena);
        builder.read(&cells, conversion, self.kind, Some(0));
        let read = builder.finish(|_| 0).and_then(|(block, _)| Some((block.column(0)?, block.rows)));
        read.unwrap_or((Vector { data: Data::Values(&[]), nulls: None }, 0))
    }
}

/// Has `take` take each part between the `brackets` that open `at`, and tells where they close.
#[inline(always)]
fn each_part(
    text: &[u8],
    mut at: usize,
    [opener, closer]: &[u8; 2],
    mut take: impl FnMut(usize) -> Option<usize>,
) -> Option<usize> {
    at = (text[at] == *opener).then(|| past_spaces(text, at + 1))?;
    if text.get(at)? == closer {
        return Some(at + 1);
    }
    loop {
        at = past_spaces(text, take(at)?);
        match text.get(at)? {
            b',' => at = past_spaces(text, at + 1),
            byte => return (byte == closer).then_some(at + 1),
        }
    }
}

struct LeafColumn<'g, 'b> {
    leaf: &'g Collector<'g>,
    /// Whether a quick conversion may look inside quotes.
    takes_strings: bool,
    text: &'b [u8],
    arena: &'b Bump,
}

impl LeafColumn<'_, '_> {
    /// Without the quotes, and whether there are any. `None` for NULL.
    #[inline(always)]
    fn inside(&self, row: usize) -> Option<((usize, usize), bool)> {
        let (start, end) = Some(self.leaf.spans[row]).filter(|&span| span != ABSENT)?;
        let is_quoted = self.text[start as usize] == b'"';
        Some(((start as usize + usize::from(is_quoted), end as usize - usize::from(is_quoted)), is_quoted))
    }

    #[inline(always)]
    fn watch(&self, notation: &Notation, text: &[u8], is_quoted: bool) {
        notation.watch_text(text, is_quoted);
        notation.watch_leaf(self.leaf.blanks, text, is_quoted);
    }
}

impl<'b> Cells<'b> for LeafColumn<'_, 'b> {
    #[inline(always)]
    fn bounds(&self, row: usize) -> (usize, usize) {
        let (start, end) = self.leaf.spans[row];
        let inside = self.inside(row).filter(|_| self.takes_strings);
        inside.map_or((start as usize, end as usize), |(bounds, _)| bounds)
    }

    #[inline(always)]
    fn text(&self, row: usize) -> Option<(usize, usize)> {
        let ((start, end), is_quoted) = self.inside(row)?;
        self.watch(self.leaf.decoder.notation, &self.text[start..end], is_quoted);
        Some((start, end))
    }

    fn value(&self, row: usize) -> Option<Value<'b>> {
        let Collector { kind, decoder, blanks, has_escapes, .. } = *self.leaf;
        let Some(((start, end), is_quoted)) = self.inside(row) else { return Some(Value::Null) };
        let mut text = &self.text[start..end];
        if has_escapes && is_quoted {
            text = self.arena.alloc_slice_copy(&json::string(&self.text[start - 1..end + 1])?);
        }
        match kind {
            Type::Nested(_) if is_quoted => None,
            Type::Nested(_) => {
                let mut key = Vec::new();
                decoder.put_part(text, kind, blanks, &mut key).ok()?;
                Some(key::take(&mut &*self.arena.alloc_slice_copy(&key), kind, Order::Ascending, self.arena))
            }
            Type::Text => {
                self.watch(decoder.notation, text, is_quoted);
                Some(Value::Text(text))
            }
            _ => decoder.scalar(text, is_quoted, kind),
        }
    }
}
