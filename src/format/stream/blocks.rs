//! Reads Hadoop's framing of Snappy and LZ4.
//!
//! ```text
//! block: uncompressed length, then pieces until they make it up      lengths are big-endian u32
//! piece: compressed length, raw Snappy or LZ4
//! ```

use std::io::{self, BufRead, ErrorKind, Read};

use super::Pending;

/// Decompresses a piece into the room given, and tells how much of it was filled.
pub(super) type Expand = fn(&[u8], &mut [u8]) -> io::Result<usize>;

pub(super) const SNAPPY: Expand = |piece, room| Ok(snap::raw::Decoder::new().decompress(piece, room)?);
pub(super) const LZ4: Expand =
    |piece, room| lz4_flex::block::decompress_into(piece, room).map_err(io::Error::other);

/// Text that is taken for a length gives more than this, and Hadoop's buffer is 256 KiB unless it is set.
const MAX_PIECE: usize = 1 << 27;

pub(super) struct HadoopBlocks<R> {
    file: R,
    expand: Expand,
    /// The longest piece, before or after decompression.
    limit: usize,
    /// How much more the current block's pieces must give.
    due: usize,
    piece: Vec<u8>,
    text: Pending,
}

impl<R: BufRead> HadoopBlocks<R> {
    pub fn new(file: R, expand: Expand, window_bytes: usize) -> Self {
        Self { file, expand, limit: window_bytes / 2, due: 0, piece: Vec::new(), text: Pending::default() }
    }

    fn length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.file.read_exact(&mut bytes)?;
        Ok(u32::from_be_bytes(bytes) as usize)
    }

    fn next_piece(&mut self) -> io::Result<()> {
        let len = self.length()?;
        if len > MAX_PIECE {
            return Err(io::Error::new(ErrorKind::InvalidData, format!("a block claims {len} bytes")));
        }
        if len > self.limit {
            let is_there = io::copy(&mut self.file.by_ref().take(len as u64), &mut io::sink())? == len as u64;
            return Err(if is_there { ErrorKind::OutOfMemory } else { ErrorKind::UnexpectedEof }.into());
        }
        self.piece.resize(len, 0);
        self.file.read_exact(&mut self.piece)?;
        let (text, room) = (self.text.refill(), self.due.min(self.limit).min(255 * len));
        text.resize(room, 0);
        let blame =
            |error| if room == self.limit { io::Error::new(ErrorKind::OutOfMemory, error) } else { error };
        let len = (self.expand)(&self.piece, text).map_err(blame)?;
        text.truncate(len);
        self.due -= len;
        Ok(())
    }
}

impl<R: BufRead> Read for HadoopBlocks<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.text.is_empty() {
            match self.due {
                0 if self.file.fill_buf()?.is_empty() => return Ok(0),
                0 => self.due = self.length()?,
                _ => self.next_piece()?,
            }
        }
        Ok(self.text.give(into))
    }
}
