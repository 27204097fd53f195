//! Gives the fields their values from a row of any shape, or says why it is bad.

use std::convert::Infallible;
use std::ops::ControlFlow;

use super::columns::Span;
use super::cursor::Line;
use super::fields::Layout;
use super::json::JsonFields;
use super::row::Cell;
use super::{Field, Format, Reading, cause, header, typed};
use crate::value::{Type, Value};

pub(super) struct Binder<'a> {
    reading: &'a Reading,
    layout: &'a Layout,
    /// Only the columns that the layout counts are kept, however many a row has.
    columns: Box<[Span]>,
    pub json: JsonFields,
}

/// What a line turned out to be.
pub(super) enum Bound {
    Row,
    Header,
    Bad(String),
}

impl<'a> Binder<'a> {
    pub fn new(reading: &'a Reading, layout: &'a Layout) -> Self {
        let columns = vec![Span::default(); layout.width].into();
        Self { reading, layout, columns, json: JsonFields::default() }
    }

    #[inline]
    pub fn bind(&mut self, line: &Line, cells: &mut [Cell]) -> Bound {
        let bound = if let Some(fault) = line.fault {
            Err(fault.cause(self.reading))
        } else if self.reading.format == Format::Jsonl {
            self.bind_json(line.text.bytes(), cells)
        } else if self.columns.is_empty() {
            Ok(())
        } else {
            let found = self.split(line);
            if self.is_header(line, found) {
                return Bound::Header;
            }
            self.bind_columns(line, found, cells)
        };
        bound.map_or_else(Bound::Bad, |()| Bound::Row)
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
    fn bind_columns(&self, line: &Line, found: usize, cells: &mut [Cell]) -> Result<(), String> {
        if found != self.columns.len() {
            return Err(cause::column_count(self.reading, line.text.bytes(), self.layout, found));
        }
        for ((cell, field), &column) in cells.iter_mut().zip(self.reading.fields()).zip(&self.layout.columns)
        {
            self.fill(cell, field, line.text.padded, self.columns[column])?;
        }
        Ok(())
    }

    fn bind_json(&mut self, line: &[u8], cells: &mut [Cell]) -> Result<(), String> {
        self.json.read(self.reading, line)?;
        for ((cell, field), span) in cells.iter_mut().zip(self.reading.fields()).zip(&self.json.spans) {
            match span {
                Some(span) => self.fill(cell, field, &self.json.text, *span)?,
                None => *cell = Cell::Typed(Value::Null),
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn fill(&self, cell: &mut Cell, field: &Field, row: &[u8], span: Span) -> Result<(), String> {
        convert(self.reading, field.kind, row, span, cell)
            .ok_or_else(|| cause::bad_value(self.reading, field, span.of(row)))
    }
}

/// Keeps `last` holding the last columns seen.
#[inline(always)]
fn shift_in(last: &mut [Span], span: Span) {
    if let Some(end) = last.len().checked_sub(1) {
        last.copy_within(1.., 0);
        last[end] = span;
    }
}

/// Puts the value at `span` of `row` in `cell`, unless it is not of this `kind`.
#[inline(always)]
pub(super) fn convert(reading: &Reading, kind: Type, row: &[u8], span: Span, cell: &mut Cell) -> Option<()> {
    if kind == Type::Text {
        *cell = Cell::Text(span);
    } else if kind == Type::Int
        && let Some(int) = typed::short_int(&row[span.start..], span.end - span.start)
    {
        *cell = Cell::Typed(Value::Int(int));
    } else {
        *cell = Cell::Typed(reading.notation.value(span.of(row), kind)?);
    }
    Some(())
}
