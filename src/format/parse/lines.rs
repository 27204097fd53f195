//! Finds the rows of a chunk of text, each by the quickest way that suits it.

use std::sync::atomic::Ordering::Relaxed;

use bumpalo::Bump;

use super::binder::{Binder, LineKind};
use super::cursor::{Line, LineCursor, RowError};
use super::objects::ObjectBinder;
use super::regular::RegularRows;
use crate::format::chunk::Chunk;
use crate::format::reading::{Format, Reading};
use crate::format::row::{Cell, Offer, RowBuffer, RowSpan, Take};
use crate::value::NoneLate;
use crate::{Error, Result};

pub(super) struct Lines<'a> {
    reading: &'a Reading,
    chunk: &'a Chunk,
    cursor: LineCursor<'a>,
    regular: Option<RegularRows<'a>>,
    /// Whether a row needs nothing but to be found.
    are_bare: bool,
    /// Whether every line decodes, and none is a comment.
    is_sound: bool,
    binder: Binder<'a>,
    /// Takes the binder's place in JSON.
    objects: Option<ObjectBinder<'a>>,
}

impl<'a> Lines<'a> {
    pub fn new(reading: &'a Reading, chunk: &'a Chunk) -> Self {
        let (style, cursor) = (chunk.style(reading), LineCursor::new(reading, chunk));
        let is_json = matches!(reading.format, Format::Json | Format::Jsonl);
        let is_sound = cursor.decodes() && style.dialect.comment.is_none();
        Self {
            reading,
            chunk,
            regular: RegularRows::new(reading, style).filter(|_| cursor.decodes() && !chunk.is_stray),
            are_bare: style.positions.width == 0 && !is_json && is_sound,
            is_sound,
            cursor,
            binder: Binder::new(reading, style),
            objects: is_json.then(|| ObjectBinder::new(reading)),
        }
    }

    /// Offers at most so many of the next rows as a block, and passes them if it is taken.
    pub fn offer(&mut self, most: usize, arena: &Bump, take: Take) -> Result<Offer> {
        let text = (self.cursor.rest(), self.cursor.plain);
        let found = match (&mut self.regular, &mut self.objects) {
            (Some(regular), _) => regular.block(text, most, arena),
            (_, Some(objects)) if self.is_sound => objects.block(text, most, arena),
            _ => return Ok(Offer::Refused),
        };
        let Some((block, end)) = found else { return Ok(Offer::Taken(0)) };
        let rows = block.rows;
        if !take(block, &NoneLate)? {
            return Ok(Offer::Refused);
        }
        self.cursor.pass(rows, end);
        Ok(Offer::Taken(rows))
    }

    pub fn next(&mut self, room: &mut RowBuffer) -> Result<Option<RowSpan<'_>>> {
        let (first_line, text, plain) = (self.cursor.place().line, self.cursor.rest(), self.cursor.plain);
        if self.chunk.is_stray {
            return Ok(self.stray(room));
        }
        let rows = match &mut self.regular {
            Some(regular) => regular.bind(text, &mut room.rows, &mut room.cells),
            None if self.are_bare => self.cursor.peek_usual(&mut room.rows),
            None => 0,
        };
        if rows > 0 {
            let quoted = self.cursor.pass(rows, room.rows[rows - 1].1);
            return Ok(Some(RowSpan { first_line, text, values: text, rows, quoted, plain, cause: None }));
        }
        loop {
            let Some(line) = self.cursor.next() else {
                if let Some(objects) = &self.objects {
                    objects.end(self.chunk.file.as_deref());
                }
                return Ok(None);
            };
            let is_bound = matches!(line.fault, Some(RowError::Undecodable(_)))
                && self.binds_in_part(&line, &mut room.cells);
            let bound = match (line.fault, &mut self.objects) {
                _ if is_bound => LineKind::Row,
                (Some(fault), _) => {
                    LineKind::Bad(fault.cause(self.reading, self.chunk.style(self.reading), &line))
                }
                (None, Some(objects)) => objects.bind(line.text.bytes(), &mut room.cells),
                (None, None) => self.binder.bind(&line, &mut room.cells),
            };
            let cause = match bound {
                LineKind::Row => None,
                LineKind::Nothing => continue,
                LineKind::LikelyHeader => {
                    self.warn_of_header(&line);
                    continue;
                }
                // The rows below it are in other mappers' hands by now, with their values in the wrong fields.
                LineKind::OtherHeader => return Err(Error::failed(super::cause::other_header(line.number))),
                LineKind::Bad(cause) => Some(cause),
            };
            if line.quoted && self.cursor.place().line > line.number + 1 {
                self.warn_if_swallowing(&line);
            }
            room.rows[0] = (0, line.text.len);
            let (first_line, text, quoted) =
                (self.chunk.number_of(line.number), line.text.padded, line.quoted);
            let (values, plain) =
                self.objects.as_ref().map_or((text, plain), |objects| (objects.text(), false));
            return Ok(Some(RowSpan { first_line, text, values, rows: 1, quoted, plain, cause }));
        }
    }

    /// Binds a line that does not decode, and tells whether all that is wrong with it lies in fields that are ignored.
    #[cold]
    fn binds_in_part(&mut self, line: &Line, cells: &mut [Cell]) -> bool {
        let fields = self.reading.row_fields().len();
        if !(0..fields).any(|place| self.reading.ignores(place)) {
            return false;
        }
        let (bound, text) = match &mut self.objects {
            Some(objects) => (objects.bind(line.text.bytes(), cells), objects.text()),
            None => (self.binder.bind(line, cells), line.text.padded),
        };
        let decodes =
            |cell: &Cell| !matches!(cell, Cell::Text(span) if str::from_utf8(span.of(text)).is_err());
        matches!(bound, LineKind::Row) && cells[..fields].iter().all(decodes)
    }

    #[cold]
    fn stray(&mut self, room: &mut RowBuffer) -> Option<RowSpan<'_>> {
        let (text, first_line) = (self.chunk.text(), self.chunk.first_line());
        (self.cursor.place().offset == 0).then_some(())?;
        self.cursor.pass(1, text.len);
        room.rows[0] = (0, text.len);
        let (text, cause) = (text.padded, Some(super::cause::STRAY.into()));
        Some(RowSpan { first_line, text, values: text, rows: 1, quoted: false, plain: false, cause })
    }

    #[cold]
    fn warn_of_header(&self, line: &Line) {
        if let Some(file) = &self.chunk.file
            && !file.warned_of_header.swap(true, Relaxed)
        {
            let warning = "the row is skipped as a repeat of the header, though it fits the fields; if it is \
                           data, set header = false";
            file.warn(Some(line.number), warning);
        }
    }

    /// A stray quote and a later one enclose all the rows between them, and the result is sound CSV.
    #[cold]
    fn warn_if_swallowing(&self, line: &Line) {
        let Some(file) = self.chunk.file.as_ref().filter(|file| !file.warned_of_quote.load(Relaxed)) else {
            return;
        };
        if self.reading.format == Format::Csv
            && self.binder.fits_line_by_line(line.text.bytes())
            && !file.warned_of_quote.swap(true, Relaxed)
        {
            let (last, dialect) = (self.cursor.place().line - 1, &self.chunk.style(self.reading).dialect);
            let cure = super::cause::quoting_cure(dialect, line.text.bytes());
            let warning =
                format!("a quote runs on to line {last}, and joins lines that each look like a row; {cure}");
            file.warn(Some(line.number), warning);
        }
    }
}
