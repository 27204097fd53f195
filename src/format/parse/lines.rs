//! Finds the rows of a chunk of text, each by the quickest way that suits it.

use std::sync::atomic::Ordering::Relaxed;

use bumpalo::Bump;

use super::binder::{Binder, Bound};
use super::cursor::{Cursor, Line};
use super::objects::ObjectBinder;
use super::regular::RegularRows;
use crate::Result;
use crate::format::chunk::Chunk;
use crate::format::reading::{Format, Reading};
use crate::format::row::{Offer, Room, Stretch, Take};

pub(super) struct Lines<'a> {
    reading: &'a Reading,
    chunk: &'a Chunk,
    cursor: Cursor<'a>,
    regular: Option<RegularRows<'a>>,
    /// Whether a row needs nothing but to be found.
    are_bare: bool,
    binder: Binder<'a>,
    /// Takes the binder's place in JSON.
    objects: Option<ObjectBinder<'a>>,
}

impl<'a> Lines<'a> {
    pub fn new(reading: &'a Reading, chunk: &'a Chunk) -> Self {
        let (style, cursor) = (chunk.style(reading), Cursor::new(reading, chunk));
        let is_json = matches!(reading.format, Format::Json | Format::Jsonl);
        Self {
            reading,
            chunk,
            regular: RegularRows::new(reading, style).filter(|_| cursor.decodes()),
            are_bare: style.positions.width == 0
                && !is_json
                && style.dialect.comment.is_none()
                && cursor.decodes(),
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
            (_, Some(objects))
                if self.cursor.decodes() && self.chunk.style(self.reading).dialect.comment.is_none() =>
            {
                objects.block(text, most, arena)
            }
            _ => return Ok(Offer::Refused),
        };
        let Some((block, end)) = found else { return Ok(Offer::Taken(0)) };
        let rows = block.rows;
        if !take(block)? {
            return Ok(Offer::Refused);
        }
        self.cursor.pass(rows, end);
        Ok(Offer::Taken(rows))
    }

    pub fn next(&mut self, room: &mut Room) -> Option<Stretch<'_>> {
        let (first_line, text, plain) = (self.cursor.place().line, self.cursor.rest(), self.cursor.plain);
        let rows = match &mut self.regular {
            Some(regular) => regular.bind(text, &mut room.rows, &mut room.cells),
            None if self.are_bare => self.cursor.peek_usual(&mut room.rows),
            None => 0,
        };
        if rows > 0 {
            let quoted = self.cursor.pass(rows, room.rows[rows - 1].1);
            return Some(Stretch { first_line, text, values: text, rows, quoted, plain, cause: None });
        }
        loop {
            let Some(line) = self.cursor.next() else {
                if let (Some(file), Some(seen)) = (&self.chunk.file, self.objects.as_ref()?.seen()) {
                    file.saw(seen);
                }
                return None;
            };
            let bound = match (line.fault, &mut self.objects) {
                (Some(fault), _) => {
                    Bound::Bad(fault.cause(self.reading, self.chunk.style(self.reading), &line))
                }
                (None, Some(objects)) => objects.bind(line.text.bytes(), &mut room.cells).into(),
                (None, None) => self.binder.bind(&line, &mut room.cells),
            };
            let cause = match bound {
                Bound::Row => None,
                Bound::Header => continue,
                Bound::Bad(cause) => Some(cause),
            };
            if line.quoted && self.cursor.place().line > line.number + 1 {
                self.warn_if_swallowing(&line);
            }
            room.rows[0] = (0, line.text.len);
            let (first_line, text, quoted) =
                (self.chunk.number_of(line.number), line.text.padded, line.quoted);
            let (values, plain) =
                self.objects.as_ref().map_or((text, plain), |objects| (objects.text(), false));
            return Some(Stretch { first_line, text, values, rows: 1, quoted, plain, cause });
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
