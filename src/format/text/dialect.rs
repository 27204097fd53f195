//! Splits a row into columns.

use std::ops::ControlFlow;

use super::space::{self, Words};
use super::span::{Span, is_escape};
use super::window::{Padded, WINDOW, equal, past, take_lowest};

/// How rows are written.
#[derive(Clone, Debug)]
pub(crate) struct Dialect {
    pub splitting: Splitting,
    /// Empty where `splitting` needs none.
    pub separator: Box<[u8]>,
    pub quotes: bool,
    /// What stands before a quote inside a value.
    pub escape: u8,
    /// What starts a line that is skipped.
    pub comment: Option<Box<[u8]>>,
    /// Whether values lose their outer white space.
    pub trims: bool,
    /// Whether a line of white space and separators is a row.
    pub keeps_blank: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Splitting {
    AtSpaces,
    AtSeparators,
    AtFirstSeparator,
    Never,
}

impl Dialect {
    /// Visits the columns of a row, until `visit` breaks. If it is `quoted`, its quoting must be sound.
    #[inline(always)]
    pub fn for_each_column<B>(
        &self,
        row: Padded,
        quoted: bool,
        mut visit: impl FnMut(Span) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        match (self.splitting, &*self.separator) {
            // Unlike `try_for_each`, loops are sure to be inlined.
            (Splitting::AtSpaces, _) => {
                for word in Words::new(row) {
                    visit(Span::new(word))?;
                }
                ControlFlow::Continue(())
            }
            (Splitting::AtSeparators, &[separator]) if !quoted => {
                for piece in Pieces::new(row, separator) {
                    visit(self.trimmed(row.padded, piece))?;
                }
                ControlFlow::Continue(())
            }
            (Splitting::AtSeparators, _) => self.for_each_awkward_column(row.bytes(), quoted, &mut visit),
            (Splitting::AtFirstSeparator, separator) => {
                let end = self.find_separator(row.bytes());
                visit(Span::new((0, end)))?;
                visit(Span::new((row.len.min(end + separator.len()), row.len)))
            }
            (Splitting::Never, _) => visit(Span::new((0, row.len))),
        }
    }

    /// The first columns of a row, at `most` so many.
    pub fn columns(&self, row: Padded, quoted: bool, most: usize) -> Vec<Span> {
        let mut columns = Vec::new();
        let _ = self.for_each_column(row, quoted, |span| {
            columns.push(span);
            if columns.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        columns
    }

    /// The same as text.
    pub fn texts(&self, row: Padded, quoted: bool, most: usize) -> Vec<String> {
        let value = |span: Span| Vec::from_iter(span.unescaped(row.bytes()));
        let values = self.columns(row, quoted, most).into_iter().map(value);
        values.map(|value| String::from_utf8_lossy(&value).into_owned()).collect()
    }

    /// The column at `index`, without the work of visiting the ones before it.
    #[inline]
    pub fn column(&self, row: Padded, quoted: bool, index: usize) -> Option<Span> {
        if let (Splitting::AtSeparators, &[separator], false) = (self.splitting, &*self.separator, quoted) {
            return Pieces::new(row, separator).nth(index).map(|piece| self.trimmed(row.padded, piece));
        }
        let mut seen = 0;
        let found = self.for_each_column(row, quoted, |span| {
            seen += 1;
            if seen > index { ControlFlow::Break(span) } else { ControlFlow::Continue(()) }
        });
        found.break_value()
    }

    #[inline(never)]
    fn for_each_awkward_column<B>(
        &self,
        row: &[u8],
        quoted: bool,
        visit: &mut impl FnMut(Span) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let mut start = 0;
        while start <= row.len() {
            let first = start + self.padding(&row[start..]);
            let end;
            if quoted && row.get(first) == Some(&b'"') {
                let value = self.quoted_value(row, first + 1);
                end = value.end + self.find_separator(&row[value.end..]);
                visit(value)?;
            } else {
                end = first + self.find_separator(&row[first..]);
                visit(self.bare_value(row, (first, end), quoted))?;
            }
            start = end + self.separator.len();
        }
        ControlFlow::Continue(())
    }

    /// The value that starts at `start`, just after its opening quote.
    fn quoted_value(&self, row: &[u8], start: usize) -> Span {
        let mut span = Span::quoted((start, start));
        while let Some(found) = memchr::memchr2(b'"', self.escape, &row[span.end..]) {
            span.end += found;
            if is_escape(&row[span.end..], self.escape) {
                (span.end, span.escape) = (span.end + 2, self.escape);
            } else if row[span.end] == b'"' {
                return span;
            } else {
                span.end += 1;
            }
        }
        Span { end: row.len(), ..span }
    }

    /// Some writers escape a quote, and then see no need to enclose its value.
    fn bare_value(&self, row: &[u8], range: (usize, usize), quoted: bool) -> Span {
        let span = self.trimmed(row, range);
        let escapes =
            quoted && self.escape != b'"' && span.of(row).windows(2).any(|it| it == [self.escape, b'"']);
        if escapes { Span { escape: self.escape, ..span } } else { span }
    }

    #[inline(always)]
    pub fn is_comment(&self, line: &[u8]) -> bool {
        self.comment.as_ref().is_some_and(|comment| line.starts_with(comment))
    }

    #[inline(always)]
    fn trimmed(&self, row: &[u8], (start, end): (usize, usize)) -> Span {
        Span::new(if self.trims { space::trim(row, start, end) } else { (start, end) })
    }

    /// Where the first separator is, or the end.
    #[inline]
    fn find_separator(&self, text: &[u8]) -> usize {
        let mut candidates = memchr::memchr_iter(self.separator[0], text);
        candidates.find(|&at| self.separates(&text[at..])).unwrap_or(text.len())
    }

    /// Whether `text` starts with the separator.
    #[inline]
    pub fn separates(&self, text: &[u8]) -> bool {
        match &*self.separator {
            [] => false,
            [byte] => text.first() == Some(byte),
            separator => text.starts_with(separator),
        }
    }

    #[inline]
    pub fn follows_separator(&self, text: &[u8]) -> bool {
        text.len().checked_sub(self.separator.len()).is_some_and(|start| self.separates(&text[start..]))
    }

    /// The length of the white space that `text` starts with and that belongs to no value.
    #[inline]
    pub fn padding(&self, text: &[u8]) -> usize {
        let mut at = 0;
        while let len @ 1.. = self.pad(&text[at..]) {
            at += len;
        }
        at
    }

    /// The length of one such character at the end of `text`, or 0.
    pub fn padding_at_end(&self, text: &[u8]) -> usize {
        (1..=text.len().min(3)).find(|&len| self.pad(&text[text.len() - len..]) == len).unwrap_or(0)
    }

    #[inline]
    fn pad(&self, text: &[u8]) -> usize {
        match text {
            [b'\n' | b'\r', ..] => 0,
            _ if !self.trims || self.separates(text) => 0,
            _ => space::leading(text),
        }
    }

    /// Whether a line is to be skipped for having only white space and separators.
    #[inline(always)]
    pub fn skips(&self, line: &[u8]) -> bool {
        !line.first().is_some_and(|&first| self.is_content(first)) && !self.keeps_blank && self.is_blank(line)
    }

    /// Whether `byte` surely starts neither white space nor a separator.
    #[inline(always)]
    pub fn is_content(&self, byte: u8) -> bool {
        !space::may_start(byte) && self.separator.first() != Some(&byte)
    }

    #[inline(never)]
    fn is_blank(&self, mut line: &[u8]) -> bool {
        loop {
            match if self.separates(line) { self.separator.len() } else { space::leading(line) } {
                0 => return line.is_empty(),
                len => line = &line[len..],
            }
        }
    }
}

/// Where each piece of a row between one-byte separators starts and ends.
struct Pieces<'a> {
    row: Padded<'a>,
    separator: u8,
    /// Where the current window starts, and the ends in it not yet given.
    base: usize,
    ends: u64,
    start: usize,
}

impl<'a> Pieces<'a> {
    #[inline(always)]
    fn new(row: Padded<'a>, separator: u8) -> Self {
        Self { row, separator, base: 0, ends: row.mask(0, |bytes| equal(bytes, separator)), start: 0 }
    }
}

impl Iterator for Pieces<'_> {
    type Item = (usize, usize);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.start > self.row.len {
            return None;
        }
        while self.ends == 0 {
            self.base += WINDOW;
            self.ends = self.row.mask(self.base, |bytes| equal(bytes, self.separator));
        }
        let piece = (self.start, self.base + take_lowest(&mut self.ends));
        self.start = piece.1 + 1;
        Some(piece)
    }

    #[inline(always)]
    fn nth(&mut self, mut skipped: usize) -> Option<Self::Item> {
        // Within a window, all but the last of the skipped ends need only be cleared.
        let inside = !past(self.row.len - self.base);
        while skipped > 1 && self.ends & inside != 0 {
            self.ends &= self.ends - 1;
            skipped -= 1;
        }
        for _ in 0..skipped {
            self.next()?;
        }
        self.next()
    }
}
