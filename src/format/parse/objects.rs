//! Gives the fields their values from a line of JSON, or says why it is bad.

use bumpalo::Bump;
use serde::de::IgnoredAny;

use super::binder::LineKind;
use super::shaped;
use super::shredded::Shredder;
use super::vectors::Found;
use crate::format::file::FileContext;
use crate::format::json::{self, Picker};
use crate::format::nested::NestedDecoder;
use crate::format::reading::{Format, Reading};
use crate::format::row::Cell;
use crate::format::text::space;
use crate::value::{Type, Value};

pub(super) struct ObjectBinder<'a> {
    reading: &'a Reading,
    picker: Picker<'a>,
    /// Reads the blocks, if there are nested fields.
    shredder: Option<Shredder<'a>>,
    /// A copy of a nested field's JSON, since its key goes beside that.
    json: Vec<u8>,
    has_objects: bool,
}

impl<'a> ObjectBinder<'a> {
    pub fn new(reading: &'a Reading) -> Self {
        let picker = Picker::new(reading.row_fields().iter().map(|field| &*field.path.0));
        Self { reading, picker, shredder: Shredder::new(reading), json: Vec::new(), has_objects: false }
    }

    /// What the latest line's cells lie in.
    pub fn text(&self) -> &[u8] {
        &self.picker.picked.text
    }

    /// After the last line: tells the guess of keys that are no field's, and the file which fields its objects had.
    pub fn end(&self, file: Option<&FileContext>) {
        self.reading.basis.doubt_if(|_| self.picker.picked.has_other_keys);
        if let Some(file) = file.filter(|_| self.has_objects) {
            file.saw(&self.picker.picked.seen);
        }
    }

    /// At most so many rows at the start of a padded text that decodes, and where the last ends.
    pub fn block<'b>(&mut self, text: (&'b [u8], bool), most: usize, arena: &'b Bump) -> Found<'b> {
        let block = match &mut self.shredder {
            Some(shredder) => shredder.block(text, most, &mut self.picker.picked.seen, arena),
            None => shaped::block(self.reading, &mut self.picker, text, most, arena),
        };
        self.has_objects |= block.is_some();
        block
    }

    pub fn bind(&mut self, line: &[u8], cells: &mut [Cell]) -> LineKind {
        let (start, end) = space::trim(line, 0, line.len());
        match &line[start..end] {
            // Change feeds write it after a deletion.
            b"null" if self.reading.format == Format::Jsonl => LineKind::Nothing,
            json => self.bind_value(json, cells).into(),
        }
    }

    fn bind_value(&mut self, json: &[u8], cells: &mut [Cell]) -> Result<(), String> {
        let fields = self.reading.row_fields();
        if fields.is_empty() || !json.starts_with(b"{") || self.picker.pick(json).is_none() {
            return self.check(json);
        }
        self.has_objects = true;
        let picked = &mut self.picker.picked;
        for (place, (cell, field)) in cells.iter_mut().zip(fields).enumerate() {
            let notation = self.reading.notation_of(place);
            let decoder = NestedDecoder { notation, is_typed: false, limit: self.reading.max_line() };
            *cell = match (picked.spans[place], field.kind) {
                (None, _) => Cell::Typed(Value::Null),
                _ if self.reading.ignores(place) => Cell::Typed(Value::Null),
                (Some(span), _) if field.is_null(span.of(&picked.text)) => Cell::Typed(Value::Null),
                (Some(span), Type::Text) => {
                    notation.watch_text(span.of(&picked.text), span.quoted);
                    Cell::Text(span)
                }
                (Some(span), Type::Nested(_)) => {
                    span.of(&picked.text).clone_into(&mut self.json);
                    decoder.cell((&self.json, span.quoted), field, &mut picked.text)?
                }
                (Some(span), kind) => {
                    let refusal = || field.refusal_of_typed(notation, span.of(&picked.text), span.quoted);
                    Cell::Typed(decoder.scalar(span.of(&picked.text), span.quoted, kind).ok_or_else(refusal)?)
                }
            };
        }
        Ok(())
    }

    /// Without fields any JSON is a row. With them, this finds why it is none.
    fn check(&self, json: &[u8]) -> Result<(), String> {
        let parsed = serde_json::from_slice::<IgnoredAny>(json).map(drop);
        let parsed = parsed.or_else(|error| if json::is_valid(json) { Ok(()) } else { Err(error) });
        let cause = match (parsed, self.reading.format, json.first()) {
            (Ok(()), ..) if self.reading.row_fields().is_empty() => return Ok(()),
            (Ok(()), _, Some(b'{')) => "a JSON string is not valid Unicode; mend its \\u escapes".into(),
            (Ok(()), Format::Json, _) => {
                "the element is not a JSON object; without fields, any is a row".into()
            }
            (Err(error), Format::Json, _) => {
                format!("the object is not valid JSON ({}); mend it", brief(&error))
            }
            (_, _, Some(b'[')) => {
                "the line starts a JSON array; for an array of objects set format = \"json\"".into()
            }
            (Ok(()), ..) => "the line is not a JSON object; write one object on each line".into(),
            (Err(error), ..) => format!(
                "the line is not valid JSON ({}); mend it or, if objects take several lines or share one, set \
                 format = \"json\"",
                brief(&error)
            ),
        };
        Err(cause)
    }
}

fn brief(error: &serde_json::Error) -> String {
    error.to_string().replace(" at line 1 column", " at column")
}
