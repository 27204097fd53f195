//! Records: a key whose bytes sort in the job's order, and a value that only combiners need.
//!
//! A record is laid out the same way in a batch, a frame and a run:
//!
//! ```text
//! key length  value length  key  value      one byte each, or 0xFF 0xFF and two u32 when either is longer
//! ```

/// The length byte which says that both lengths follow in full.
pub(super) const LONG: u8 = 0xFF;
pub(super) const SHORT_HEADER: usize = 2;
const LONG_HEADER: usize = 10;

/// How many bytes short copies move at once. Buffers that end in this much padding never take the slow path.
pub(crate) const SLACK: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Record<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
}

/// Where one record's parts lie in a buffer.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Extent {
    pub key: usize,
    pub value: usize,
    pub end: usize,
}

impl Extent {
    /// Reads the header at `start`.
    #[inline(always)]
    pub fn at(bytes: &[u8], start: usize) -> Self {
        let header = &bytes[start..start + SHORT_HEADER];
        let (key, (key_len, value_len)) = match header[0] {
            LONG => (start + LONG_HEADER, long_lengths(bytes, start)),
            key_len => (start + SHORT_HEADER, (key_len.into(), header[1].into())),
        };
        Self { key, value: key + key_len, end: key + key_len + value_len }
    }

    #[inline(always)]
    pub fn key_len(&self) -> usize {
        self.value - self.key
    }

    #[inline(always)]
    pub fn of<'a>(&self, bytes: &'a [u8]) -> Record<'a> {
        Record { key: &bytes[self.key..self.value], value: &bytes[self.value..self.end] }
    }
}

/// Returns a pair, which fits in registers. An [`Extent`] would go through memory on the common path too.
#[cold]
fn long_lengths(bytes: &[u8], start: usize) -> (usize, usize) {
    let length = |at: usize| u32::from_le_bytes([0, 1, 2, 3].map(|i| bytes[start + at + i])) as usize;
    (length(2), length(6))
}

/// A record being written at the end of a buffer: begin it, append the key, append the value, end it.
#[derive(Clone, Copy)]
#[must_use]
pub(crate) struct RecordDraft {
    start: usize,
}

impl RecordDraft {
    #[inline(always)]
    pub fn begin(bytes: &mut Vec<u8>) -> Self {
        let start = bytes.len();
        bytes.extend_from_slice(&[0; SHORT_HEADER]);
        Self { start }
    }

    /// Where the record starts in the buffer.
    #[inline(always)]
    pub fn start(self) -> usize {
        self.start
    }

    /// Where the key starts in the buffer.
    #[inline(always)]
    pub fn key_start(self) -> usize {
        self.start + SHORT_HEADER
    }

    /// Ends the record. Its last `value_len` bytes are the value.
    #[inline(always)]
    pub fn end(self, bytes: &mut Vec<u8>, value_len: usize) {
        let key_len = bytes.len() - self.key_start() - value_len;
        if key_len < usize::from(LONG) && value_len < usize::from(LONG) {
            bytes[self.start..self.key_start()].copy_from_slice(&[key_len as u8, value_len as u8]);
        } else {
            self.end_long(bytes, key_len, value_len);
        }
    }

    #[cold]
    fn end_long(self, bytes: &mut Vec<u8>, key_len: usize, value_len: usize) {
        let lengths = [key_len, value_len].map(|len| u32::try_from(len).expect("a record is under 4 GiB"));
        let header = [LONG; SHORT_HEADER].into_iter().chain(lengths.into_iter().flat_map(u32::to_le_bytes));
        bytes.splice(self.start..self.key_start(), header);
    }

    pub fn abandon(self, bytes: &mut Vec<u8>) {
        bytes.truncate(self.start);
    }
}

/// Appends a whole record.
#[inline]
pub(crate) fn put(bytes: &mut Vec<u8>, key: &[u8], value: &[u8]) {
    let draft = RecordDraft::begin(bytes);
    bytes.extend_from_slice(key);
    bytes.extend_from_slice(value);
    draft.end(bytes, value.len());
}

/// The records of a buffer, in order.
pub(crate) fn iter(bytes: &[u8]) -> impl Iterator<Item = Record<'_>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let extent = (start < bytes.len()).then(|| Extent::at(bytes, start))?;
        start = extent.end;
        Some(extent.of(bytes))
    })
}

/// Appends `from[..len]`. A copy of fixed size needs no call and no branch on `len`, so where `from` goes on
/// for long enough this copies too much and takes the rest back.
#[inline(always)]
pub(crate) fn append(out: &mut Vec<u8>, from: &[u8], len: usize) {
    match from.first_chunk::<SLACK>() {
        Some(padded) if len <= SLACK => {
            let end = out.len() + len;
            out.extend_from_slice(padded);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&from[..len]),
    }
}

/// Appends bytes that may have no padding, with no call if they are few.
#[inline(always)]
pub(crate) fn append_bare(out: &mut Vec<u8>, from: &[u8]) {
    #[inline(always)]
    fn by_halves<const HALF: usize>(out: &mut Vec<u8>, from: &[u8]) {
        let end = out.len() + from.len();
        out.extend_from_slice(&from[..HALF]);
        out.truncate(end - HALF);
        out.extend_from_slice(&from[from.len() - HALF..][..HALF]);
    }
    match from.len() {
        8..=16 => by_halves::<8>(out, from),
        17..=32 => by_halves::<16>(out, from),
        _ => out.extend_from_slice(from),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_of_every_length_read_back() {
        let lengths = [0, 1, 254, 255, 256, 70_000];
        let pairs = lengths.iter().flat_map(|&key| lengths.map(|value| (vec![0xFF; key], vec![7; value])));
        let pairs: Vec<_> = pairs.collect();
        let mut bytes = Vec::new();
        pairs.iter().for_each(|(key, value)| put(&mut bytes, key, value));
        let read: Vec<_> = iter(&bytes).map(|record| (record.key.to_vec(), record.value.to_vec())).collect();
        assert_eq!(read, pairs);
    }
}
