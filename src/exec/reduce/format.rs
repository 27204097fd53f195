//! Writes values as the columns of a line.

use crate::value::Value;

#[derive(Clone, Debug)]
pub(crate) struct Format {
    separator: Box<[u8]>,
    /// Whether a job reads the lines back, and so must not mistake any part of a value for their syntax.
    chained: bool,
}

impl Format {
    pub fn new(separator: &str, chained: bool) -> Self {
        Self { separator: separator.as_bytes().into(), chained }
    }

    /// Text with neither this byte nor a line break needs no quotes, unless it starts with one.
    pub(super) fn first_byte(&self) -> u8 {
        self.separator.first().copied().unwrap_or(b'\n')
    }

    /// The separator, if it is one byte.
    pub(super) fn only_byte(&self) -> Option<u8> {
        (self.separator.len() == 1).then(|| self.separator[0])
    }

    pub(super) fn may_quote_ints(&self) -> bool {
        matches!(self.first_byte(), b'-' | b'0'..=b'9')
    }

    /// A whole line of text values.
    pub fn line<'a>(&self, values: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
        let mut line = Vec::new();
        for value in values {
            self.put(&mut line, Value::Text(value.as_bytes()));
            self.separate(&mut line);
        }
        self.end_line(&mut line);
        line
    }

    /// Appends a value, in quotes if it needs them.
    pub(super) fn put(&self, out: &mut Vec<u8>, value: Value) {
        let start = out.len();
        value.print(out);
        if self.needs_quotes(&out[start..]) {
            quote(out, start);
        }
    }

    fn needs_quotes(&self, text: &[u8]) -> bool {
        let separator = &*self.separator;
        let ends_value = |at: usize| match text[at] {
            b'\n' | b'\r' => true,
            _ => text[at..].starts_with(separator) || self.chained && separator.starts_with(&text[at..]),
        };
        self.chained && text.starts_with(b"\"")
            || memchr::memchr3_iter(b'\n', b'\r', self.first_byte(), text).any(ends_value)
    }

    /// Follows every value, the last too.
    #[inline(always)]
    pub(super) fn separate(&self, out: &mut Vec<u8>) {
        match *self.separator {
            [byte] => out.push(byte),
            ref separator => out.extend_from_slice(separator),
        }
    }

    /// Replaces the last separator.
    #[inline(always)]
    pub(super) fn end_line(&self, out: &mut Vec<u8>) {
        out.truncate(out.len() - self.separator.len());
        out.push(b'\n');
    }
}

/// Quotes `out[start..]` in place, from the back.
fn quote(out: &mut Vec<u8>, start: usize) {
    let end = out.len();
    let mut to = end + bytecount::count(&out[start..], b'"') + 1;
    out.resize(to + 1, b'"');
    for from in (start..end).rev() {
        let (byte, copies) = (out[from], 1 + usize::from(out[from] == b'"'));
        to -= copies;
        out[to..to + copies].fill(byte);
    }
    out[start] = b'"';
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_quoted_only_where_a_reader_would_go_wrong() {
        let line = |separator, chained, values: &[&str]| {
            String::from_utf8(Format::new(separator, chained).line(values.iter().copied())).unwrap()
        };
        assert_eq!(line(",", false, &["a\"b", "\"a", "", "a\tb"]), "a\"b,\"a,,a\tb\n");
        assert_eq!(line(",", false, &["\",\"", "a\nb", "\r"]), "\"\"\",\"\"\",\"a\nb\",\"\r\"\n");
        assert_eq!(line("::", false, &["a:b", "a::b", "a:"]), "a:b::\"a::b\"::a:\n");
        assert_eq!(line("::", true, &["a:b", "a:", "\"a"]), "a:b::\"a:\"::\"\"\"a\"\n");
        assert_eq!(line("", false, &["a", "b\n"]), "a\"b\n\"\n");
    }
}
