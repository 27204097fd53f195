//! Keeps the rows of a row group that is larger than memory in a scratch file, so that they come back by column.
//!
//! ```text
//! stripe: a piece for each column      piece: that column's values in the stripe's rows, the next piece's length
//! ```

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::value::Column;
use crate::value::key::{self, Order};

const LEN_BYTES: usize = size_of::<u64>();

pub(super) struct Stripes {
    file: File,
    /// For each stripe, the offset and the length of the piece to be read next.
    next: Vec<(u64, usize)>,
    pub rows: usize,
    pub bytes: usize,
}

impl Stripes {
    pub fn new(scratch: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(scratch)?, next: Vec::new(), rows: 0, bytes: 0 })
    }

    /// Adds a stripe of the `tuples` that start at `rows`, and moves each of those to its tuple's end.
    pub fn add(&mut self, columns: &[Column], tuples: &[u8], rows: &mut [usize]) -> io::Result<()> {
        let start = self.file.stream_position()?;
        let (mut out, mut piece) = (BufWriter::with_capacity(64 << 10, &self.file), Vec::new());
        for (place, column) in columns.iter().enumerate() {
            piece.clear();
            for at in &mut *rows {
                let len = key::len(&tuples[*at..], column.kind, Order::Ascending);
                piece.extend_from_slice(&tuples[*at..][..len]);
                *at += len;
            }
            match place {
                0 => self.next.push((start, piece.len())),
                _ => out.write_all(&(piece.len() as u64).to_le_bytes())?,
            }
            out.write_all(&piece)?;
        }
        out.write_all(&[0; LEN_BYTES])?;
        (self.rows, self.bytes) = (self.rows + rows.len(), self.bytes + tuples.len());
        out.flush()
    }

    /// The next column's values, as keys, a stripe at a time. Unless it is to `pass` them, they come again.
    pub fn column(&mut self, pass: bool) -> impl Iterator<Item = io::Result<Vec<u8>>> {
        let file = &self.file;
        self.next.iter_mut().map(move |(offset, len)| {
            let mut piece = vec![0; *len + LEN_BYTES];
            file.read_exact_at(&mut piece, *offset)?;
            if pass {
                *offset += piece.len() as u64;
                *len = u64::from_le_bytes(*piece.last_chunk().expect("it has room for a length")) as usize;
            }
            piece.truncate(piece.len() - LEN_BYTES);
            Ok(piece)
        })
    }
}
