//! Writes values as the columns of a line.

use crate::record::Value;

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

#[inline(always)]
pub(super) fn put_int(out: &mut Vec<u8>, int: i64) {
    if int < 0 {
        out.push(b'-');
    }
    put_digits(out, int.unsigned_abs());
}

/// Prints eight digits at a time from a register, where a formatting buffer would need a call to copy it.
#[inline(always)]
pub(super) fn put_digits(out: &mut Vec<u8>, number: u64) {
    const EIGHT: u64 = 100_000_000;
    const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
    let put_first = |out: &mut Vec<u8>, number: u64| {
        let digits = spread(number);
        let leading = (digits | 1 << 56).trailing_zeros() as usize / 8;
        let end = out.len() + 8 - leading;
        out.extend_from_slice(&((digits + ZEROS) >> (8 * leading)).to_le_bytes());
        out.truncate(end);
    };
    if number < EIGHT {
        put_first(out, number);
    } else if number < EIGHT * EIGHT {
        put_first(out, number / EIGHT);
        out.extend_from_slice(&(spread(number % EIGHT) + ZEROS).to_le_bytes());
    } else {
        out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }
}

/// Gives each of eight digits a byte, the most significant the lowest: by fours, then pairs, then ones.
#[inline(always)]
fn spread(number: u64) -> u64 {
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x0000_007F_0000_007F;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = (pairs * 103) >> 10 & 0x000F_000F_000F_000F;
    tens | (pairs - tens * 10) << 8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ints_print_as_the_standard_library_prints_them() {
        let mut random = fastrand::Rng::with_seed(1);
        let powers = (0..19).flat_map(|power| [10i64.pow(power) - 1, 10i64.pow(power)]);
        let every_four = (0..10_000).map(|four| four * 10_001);
        let any = std::iter::repeat_with(|| random.i64(..) >> random.u32(..64)).take(10_000);
        for int in powers.chain(every_four).chain(any).chain([i64::MIN, i64::MAX]) {
            let mut out = b"x".to_vec();
            put_int(&mut out, int);
            assert_eq!(out, format!("x{int}").as_bytes());
        }
    }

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
