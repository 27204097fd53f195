//! Where a value's text lies in its row, and how to undo its escapes.

#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
    /// The byte that stands before each quote in it, and before itself. 0 if the text is the value.
    pub escape: u8,
    pub quoted: bool,
}

impl Span {
    #[inline(always)]
    pub fn new((start, end): (usize, usize)) -> Self {
        Self { start, end, escape: 0, quoted: false }
    }

    #[inline(always)]
    pub fn quoted(range: (usize, usize)) -> Self {
        Self { quoted: true, ..Self::new(range) }
    }

    #[inline(always)]
    pub fn of(self, row: &[u8]) -> &[u8] {
        &row[self.start..self.end]
    }

    /// The bytes of its value.
    pub fn unescaped(self, row: &[u8]) -> impl Iterator<Item = u8> {
        let mut rest = self.of(row);
        std::iter::from_fn(move || {
            rest = &rest[usize::from(self.escape != 0 && is_escape(rest, self.escape))..];
            rest.split_off_first().copied()
        })
    }
}

/// Whether `text` starts with two bytes that stand for the second. A quote written twice always does.
#[inline]
pub(crate) fn is_escape(text: &[u8], escape: u8) -> bool {
    matches!(*text, [first, second, ..]
        if first == escape && second == escape || second == b'"' && (first == escape || first == b'"'))
}
