//! Turns a chunk into rows: the loop that every input byte goes through.

use std::convert::Infallible;
use std::ops::ControlFlow;

use bumpalo::Bump;

use super::chunk::Place;
use super::columns::Span;
use super::decode::Charset;
use super::fields::Layout;
use super::json::JsonFields;
use super::quotes::{QuotedRows, Quoting};
use super::row::Cell;
use super::window::Padded;
use super::{BadRow, Chunk, Field, Format, Reading, Row, cause, header, lines, typed};
use crate::Result;
use crate::record::{Type, Value};

impl Reading {
    /// Visits the data rows of a chunk in order, good and bad, until `visit` fails.
    #[inline]
    pub fn for_each_row(
        &self,
        chunk: &Chunk,
        mut visit: impl FnMut(Result<&Row, BadRow>) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = Cursor::new(self, chunk);
        let mut binder = Binder::new(self, chunk.layout().unwrap_or(&self.layout));
        let is_json = self.format == Format::Jsonl;
        let mut json = JsonFields::default();
        let mut arena = Bump::new();
        let buffer_end = chunk.offset + chunk.text().padded.len() as u64;
        while let Some(line) = cursor.next() {
            if line.quoted {
                arena.reset();
            }
            let bound = match line.fault {
                Some(fault) => Err(fault.cause(self)),
                None if is_json => binder.bind_json(line.text.bytes(), &mut json),
                None if binder.columns.is_empty() => Ok(()),
                None => {
                    let found = binder.split(&line);
                    if binder.is_header(&line, found) {
                        continue;
                    }
                    binder.bind(&line, found)
                }
            };
            let row = Row {
                number: line.number,
                line: line.text,
                buffer_end,
                quoted: line.quoted,
                plain: cursor.plain && !is_json,
                cells: &binder.cells,
                text: if is_json { &json.text } else { line.text.padded },
                dialect: &self.dialect,
                arena: &arena,
            };
            // With a single call, `visit` is inlined however large it is.
            visit(bound.map(|()| &row).map_err(|cause| BadRow {
                number: line.number,
                cause,
                text: &line.text.padded[..line.text.len.min(self.max_line())],
            }))?;
        }
        Ok(())
    }
}

/// A row's text, which is several lines if a quoted value has line breaks.
pub(super) struct Line<'a> {
    pub number: u64,
    pub text: Padded<'a>,
    pub quoted: bool,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy)]
pub(super) enum Fault {
    TooLong,
    Undecodable(Charset),
    BrokenQuoting,
}

impl Fault {
    #[cold]
    pub fn cause(self, reading: &Reading) -> String {
        match self {
            Self::TooLong => cause::too_long(reading.max_line()),
            Self::Undecodable(charset) => cause::undecodable(charset.name()),
            Self::BrokenQuoting => cause::BROKEN_QUOTING.into(),
        }
    }
}

/// Finds the rows of a chunk that are not blank.
pub(super) struct Cursor<'a> {
    reading: &'a Reading,
    text: Padded<'a>,
    place: Place,
    /// Where the next quote is, in a dialect that has them. Rows before it need no care.
    quote: usize,
    quoted_rows: QuotedRows<'a>,
    /// Set if some row does not decode, so that each must be checked.
    suspect: Option<Charset>,
    plain: bool,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn new(reading: &'a Reading, chunk: &'a Chunk) -> Self {
        let text = chunk.text();
        let charset = chunk.charset().unwrap_or(reading.charset);
        let is_utf8 = simdutf8::basic::from_utf8(text.bytes()).is_ok();
        Self {
            reading,
            text,
            place: Place { offset: 0, line: chunk.first_line() },
            quote: if reading.dialect.quotes { next_quote(text.bytes(), 0) } else { usize::MAX },
            quoted_rows: QuotedRows::new(&reading.dialect, text.bytes(), reading.max_line()),
            suspect: (!is_utf8 && charset != Charset::Bytes).then_some(charset),
            plain: is_utf8 && memchr::memchr2(0, 1, text.bytes()).is_none(),
        }
    }

    /// Where the next row starts.
    pub fn place(&self) -> Place {
        self.place
    }

    #[inline(always)]
    pub fn next(&mut self) -> Option<Line<'a>> {
        while self.place.offset < self.text.len {
            let Place { offset: start, line: number } = self.place;
            let padded = &self.text.padded[start..];
            let (mut len, mut fault) = (lines::first_len(padded), None);
            let quoted = self.quote < start + len;
            if quoted {
                match self.quoted_rows.at(start) {
                    Quoting::Sound(end) if end > start + len => {
                        len = end - start;
                        self.place.line += lines::count_endings(&padded[..len]);
                    }
                    Quoting::Sound(_) => {}
                    Quoting::Open | Quoting::Broken => fault = Some(Fault::BrokenQuoting),
                }
                self.quote = next_quote(self.text.bytes(), start + len);
            }
            self.place = Place { offset: start + lines::next_start(padded, len), line: self.place.line + 1 };
            let text = Padded { padded, len };
            if len > self.reading.max_line() {
                fault = Some(Fault::TooLong);
            } else if self.reading.dialect.skips(text) {
                continue;
            } else if let Some(charset) = self.suspect
                && simdutf8::basic::from_utf8(text.bytes()).is_err()
            {
                fault = Some(Fault::Undecodable(charset));
            }
            return Some(Line { number, text, quoted, fault });
        }
        None
    }
}

fn next_quote(text: &[u8], from: usize) -> usize {
    memchr::memchr(b'"', &text[from..]).map_or(usize::MAX, |at| from + at)
}

/// Gives the fields their values, row after row.
struct Binder<'a> {
    reading: &'a Reading,
    layout: &'a Layout,
    /// Only the columns that the layout counts are kept, however many a row has.
    columns: Box<[Span]>,
    cells: Box<[Cell]>,
}

impl<'a> Binder<'a> {
    #[inline(always)]
    fn new(reading: &'a Reading, layout: &'a Layout) -> Self {
        let columns = vec![Span::default(); layout.width].into();
        Self {
            reading,
            layout,
            columns,
            cells: vec![Cell::Typed(Value::Null); reading.fields().len()].into(),
        }
    }

    /// Finds a row's columns, and tells how many it has that the layout does not excuse.
    #[inline(always)]
    fn split(&mut self, line: &Line) -> usize {
        let (columns, gap) = (&mut *self.columns, self.layout.gap);
        let (mut seen, mut extra) = (0, 0);
        let ControlFlow::Continue(()) = self.reading.dialect.for_each_column(
            line.text,
            line.quoted,
            #[inline(always)]
            |span| {
                match (columns.get_mut(seen), gap) {
                    (Some(column), _) => *column = span,
                    (None, Some(gap)) => shift_in(&mut columns[gap..], span),
                    (None, None) if span.start < span.end => extra = seen + 1 - columns.len(),
                    (None, None) => {}
                }
                seen += 1;
                ControlFlow::<Infallible>::Continue(())
            },
        );
        seen.min(columns.len()) + extra
    }

    #[inline(always)]
    fn is_header(&self, line: &Line, found: usize) -> bool {
        let spelt = |(column, name): &(usize, String)| {
            header::spells(self.columns[*column].of(line.text.padded), name)
        };
        !self.layout.header.is_empty() && found == self.columns.len() && self.layout.header.iter().all(spelt)
    }

    #[inline(always)]
    fn bind(&mut self, line: &Line, found: usize) -> Result<(), String> {
        let Self { reading, layout, .. } = *self;
        if found != self.columns.len() {
            return Err(cause::column_count(
                reading,
                line.text.bytes(),
                layout.width,
                layout.gap.is_some(),
                found,
            ));
        }
        for ((cell, field), &column) in self.cells.iter_mut().zip(reading.fields()).zip(&layout.columns) {
            convert(reading, field, line.text, self.columns[column], cell)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn bind_json(&mut self, line: &[u8], json: &mut JsonFields) -> Result<(), String> {
        json.read(self.reading, line)?;
        for ((cell, field), span) in self.cells.iter_mut().zip(self.reading.fields()).zip(&json.spans) {
            match span {
                Some(span) => convert(self.reading, field, Padded::bare(&json.text), *span, cell)?,
                None => *cell = Cell::Typed(Value::Null),
            }
        }
        Ok(())
    }
}

/// Keeps `last` holding the last columns seen.
#[inline(never)]
fn shift_in(last: &mut [Span], span: Span) {
    if let Some(end) = last.len().checked_sub(1) {
        last.copy_within(1.., 0);
        last[end] = span;
    }
}

#[inline(always)]
fn convert(reading: &Reading, field: &Field, row: Padded, span: Span, cell: &mut Cell) -> Result<(), String> {
    if field.kind == Type::Text {
        *cell = Cell::Text(span);
    } else if field.kind == Type::Int
        && let Some(int) = typed::short_int(row.slice(span.start, span.end))
    {
        *cell = Cell::Typed(Value::Int(int));
    } else {
        let text = span.of(row.padded);
        let value = reading.notation.value(text, field.kind);
        *cell = Cell::Typed(value.ok_or_else(|| cause::bad_value(reading, field, text))?);
    }
    Ok(())
}
