//! Finds where rows end when a quoted value may hold line breaks.
//!
//! A quote opens a value only at the start of a column; elsewhere it is text, as in `5" disk`. A row whose
//! quoting is broken is taken to be its first line alone, so one stray quote costs one row.

use super::dialect::Dialect;
use super::lines;
use super::span::is_escape;

/// Finds the rows of one text, from first to last.
pub(crate) struct QuoteScanner<'a> {
    dialect: &'a Dialect,
    text: &'a [u8],
    max_line: usize,
    /// How far the last broken row was followed inside quotes. A later row that is inside quotes at the end of
    /// a line before this would retrace its steps, and a file of such rows would take quadratic time.
    followed: usize,
}

pub(crate) enum Quoting {
    /// The row ends here.
    Sound(usize),
    /// The text ends inside quotes.
    Open,
    Broken,
}

impl<'a> QuoteScanner<'a> {
    pub fn new(dialect: &'a Dialect, text: &'a [u8], max_line: usize) -> Self {
        Self { dialect, text, max_line, followed: 0 }
    }

    /// The length of the rows at the start of `text` that nothing appended to it can change.
    pub fn settled_len(dialect: &Dialect, text: &[u8], max_line: usize) -> usize {
        let terminated = &text[..lines::terminated_len(text)];
        let mut rows = QuoteScanner::new(dialect, terminated, max_line);
        let mut start = 0;
        while let Some(quote) = memchr::memchr(b'"', &terminated[start..]) {
            start += lines::terminated_len(&terminated[start..start + quote]);
            if dialect.is_comment(&terminated[start..]) {
                start += lines::first_len(&terminated[start..]) + 1;
                continue;
            }
            start = 1 + match rows.at(start) {
                Quoting::Sound(end) => end,
                Quoting::Open if text.len() - start <= max_line => return start,
                Quoting::Open | Quoting::Broken => start + lines::first_len(&terminated[start..]),
            };
        }
        terminated.len()
    }

    /// Follows the row that starts at `start`.
    pub fn at(&mut self, start: usize) -> Quoting {
        let (mut at, mut inside) = (start, start);
        let quoting = loop {
            let rest = &self.text[at..];
            let stop = at + memchr::memchr3(b'"', b'\n', b'\r', rest).unwrap_or(rest.len());
            if self.text.get(stop) != Some(&b'"') {
                if stop - start <= self.max_line {
                    return Quoting::Sound(stop);
                }
                break Quoting::Broken;
            }
            at = stop + 1;
            if !self.starts_column(&self.text[start..stop]) {
                continue;
            }
            inside = self.closing_quote(at);
            if inside == self.text.len() {
                break Quoting::Open;
            }
            at = inside + 1 + self.dialect.padding(&self.text[inside + 1..]);
            let rest = &self.text[at..];
            if !rest.first().is_none_or(|&byte| lines::is_ending(byte)) && !self.dialect.separates(rest) {
                break Quoting::Broken;
            }
        };
        self.followed = self.followed.max(inside);
        quoting
    }

    fn starts_column(&self, mut before: &[u8]) -> bool {
        while !before.is_empty() && !self.dialect.follows_separator(before) {
            match self.dialect.padding_at_end(before) {
                0 => return false,
                len => before = &before[..before.len() - len],
            }
        }
        true
    }

    /// The quote that closes a value, looking from `at` inside it, or the end of the text.
    fn closing_quote(&self, mut at: usize) -> usize {
        let escape = self.dialect.escape;
        loop {
            let rest = &self.text[at..];
            let found = if at < self.followed {
                rest.iter().position(|&byte| byte == b'"' || byte == escape || lines::is_ending(byte))
            } else {
                memchr::memchr2(b'"', escape, rest)
            };
            let Some(found) = found else { return self.text.len() };
            at = match rest[found] {
                _ if is_escape(&rest[found..], escape) => at + found + 2,
                b'"' => return at + found,
                byte if byte == escape => at + found + 1,
                _ => self.followed.max(at + found),
            };
        }
    }
}
