//! The `-k` options that choose parts of a key, for the key-field partitioner and comparator.

use memchr::memmem::Finder;

#[derive(Clone, Debug)]
pub(crate) struct KeyFields {
    separator: Finder<'static>,
    pub ranges: Vec<KeyField>,
}

/// One `-k FIELD[.CHAR][nr][,FIELD[.CHAR][nr]]`. Fields and characters, which are bytes, count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct KeyField {
    start: (usize, usize),
    /// Field 0 is the end of the key, and character 0 the end of the field.
    end: (usize, usize),
    pub numeric: bool,
    pub reverse: bool,
}

impl KeyFields {
    /// `separator` may not be empty.
    pub fn parse(options: &str, separator: &str) -> Result<Self, String> {
        let (mut ranges, mut whole) = (Vec::new(), KeyField::WHOLE);
        let mut words = options.split_ascii_whitespace();
        while let Some(word) = words.next() {
            match word {
                "-n" => whole.numeric = true,
                "-r" => whole.reverse = true,
                "-nr" => (whole.numeric, whole.reverse) = (true, true),
                _ if let Some(attached) = word.strip_prefix("-k") => {
                    let text = if attached.is_empty() { words.next().unwrap_or_default() } else { attached };
                    let form = "FIELD[.CHAR][nr][,FIELD[.CHAR][nr]], counting from 1, as in -k2,2nr";
                    let refusal = || format!("-k{text} is not of the form -k{form}");
                    ranges.push(KeyField::parse(text).ok_or_else(refusal)?);
                }
                _ => {
                    tracing::warn!("{word:?} in {options:?} is ignored, as in Hadoop: use -k, -n, -r or -nr")
                }
            }
        }
        for range in ranges.iter_mut().filter(|range| !range.numeric && !range.reverse) {
            (range.numeric, range.reverse) = (whole.numeric, whole.reverse);
        }
        if ranges.is_empty() && !options.is_empty() {
            ranges.push(whole);
        }
        Ok(Self { separator: Finder::new(separator).into_owned(), ranges })
    }

    /// The last field that any range names.
    pub fn last_field(&self) -> usize {
        self.ranges.iter().map(|range| range.start.0.max(range.end.0)).max().unwrap_or(0)
    }

    /// The bytes of `key` in `range`, or `None` if the key ends before the range starts.
    pub fn select<'a>(&self, key: &'a [u8], range: &KeyField) -> Option<&'a [u8]> {
        let start = self.field(key, range.start.0)?.start + range.start.1 - 1;
        let end = match (range.end, self.field(key, range.end.0)) {
            (_, None) => key.len(),
            ((_, 0), Some(field)) => field.end,
            ((_, character), Some(field)) => field.start + character,
        };
        (start < key.len()).then(|| &key[start..end.clamp(start, key.len())])
    }

    /// Where Hadoop takes a field to be. It measures a field from one byte into the separator before it, so
    /// with a separator of several bytes its fields drift; to get its parts, these drift too.
    fn field(&self, key: &[u8], number: usize) -> Option<std::ops::Range<usize>> {
        let (mut start, mut rest) = (0, key);
        for _ in 0..number.checked_sub(1)? {
            let len = self.separator.find(rest)?;
            start += len + self.separator.needle().len();
            rest = &rest[len + 1..];
        }
        Some(start..start + self.separator.find(rest).unwrap_or(rest.len()))
    }
}

impl KeyField {
    const WHOLE: Self = Self { start: (1, 1), end: (0, 0), numeric: false, reverse: false };

    fn parse(text: &str) -> Option<Self> {
        let position = |text: &str, default| {
            let text = text.trim_end_matches(['n', 'r']);
            let (field, character) = text.split_once('.').unwrap_or((text, default));
            Some((field.parse::<u32>().ok()? as usize, character.parse::<u32>().ok()? as usize))
        };
        let (start, end) = text.split_once(',').unwrap_or((text, "0"));
        let start = position(start, "1").filter(|&(field, character)| field > 0 && character > 0)?;
        let [numeric, reverse] = ['n', 'r'].map(|flag| text.contains(flag));
        Some(Self { start, end: position(end, "0")?, numeric, reverse })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_select_bytes() {
        let select = |options, key: &'static str| {
            let fields = KeyFields::parse(options, ":").unwrap();
            fields.select(key.as_bytes(), &fields.ranges[0]).map(|bytes| str::from_utf8(bytes).unwrap())
        };
        assert_eq!(select("-k2,2", "ab:cde:f"), Some("cde"));
        assert_eq!(select("-k 2", "ab:cde:f"), Some("cde:f"));
        assert_eq!(select("-k1.2,2.1", "ab:cde:f"), Some("b:c"));
        assert_eq!(select("-k2,9", "ab:cde:f"), Some("cde:f"));
        assert_eq!(select("-k2,1", "ab:cde:f"), Some(""));
        assert_eq!(select("-k2,2", "ab::f"), Some(""));
        assert_eq!(select("-k2,2", "ab:"), None);
        assert_eq!(select("-r", "ab:c"), Some("ab:c"));
    }

    #[test]
    fn malformed_ranges_are_refused() {
        for options in ["-k", "-k0", "-k1.0", "-kx", "-k1,", "-k1,2g", "-k1n.2", "-k1,2,3", "-k99999999999"] {
            assert!(KeyFields::parse(options, "\t").is_err(), "{options}");
        }
    }
}
