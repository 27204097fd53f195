//! Cuts a file into chunks of whole rows, and says where to go on when it has grown.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use super::decode::{Charset, Transcoder};
use super::decompress::Bytes;
use super::fields::Layout;
use super::header::Head;
use super::quotes::QuotedRows;
use super::reading::Origin;
use super::window::WINDOW;
use super::{Chunk, Format, Reading, lines, signature};

/// A new buffer starts this small and grows as it fills, since many files are tiny.
const FIRST_READ: usize = 4 << 10;

/// Where and how to go on reading once a file has grown. Stored in the catalog.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Resume {
    /// The place in the file just after the last terminated row.
    pub offset: u64,
    /// The same place in the decoded text.
    text_offset: u64,
    line: u64,
    /// Whether that row ended in CR, so that an LF after it is part of the same ending.
    after_cr: bool,
    /// The encoding that the file's BOM named.
    encoding: Option<String>,
    /// The layout that its header gave.
    layout: Option<Arc<Layout>>,
}

#[derive(Debug)]
pub(crate) enum ReadError {
    /// The file could not be read; the job fails.
    Io(io::Error),
    /// The file is rejected whole, for this cause, along with any chunks already given.
    Rejected(String),
}

#[derive(Clone, Copy)]
pub(crate) struct ChunkLimits {
    /// A chunk is about this long, unless one row is longer.
    pub chunk_bytes: usize,
    /// The memory that a decompressor may take.
    pub window_bytes: usize,
}

/// Cuts one file into chunks.
pub(crate) struct Chunker<'a> {
    reading: &'a Reading,
    name: Vec<u8>,
    chunk_bytes: usize,
    bytes: Bytes<'a>,
    transcoder: Option<Transcoder>,
    /// What a BOM said.
    charset: Option<Charset>,
    begun: bool,
    ended: bool,
    /// The search for a header, until data rows begin.
    head: Option<Head>,
    /// Text that was read, and follows the last chunk.
    carry: Vec<u8>,
    /// The state after the last terminated row. Only [`Chunker::finish`] moves its place in the file.
    settled: Resume,
    resumable: bool,
}

impl<'a> Chunker<'a> {
    /// `file` gives the raw bytes from the start, or from `resume.offset`.
    pub fn new(
        file: &'a mut dyn Read,
        name: &[u8],
        reading: &'a Reading,
        resume: Option<Resume>,
        limits: ChunkLimits,
    ) -> Result<Self, ReadError> {
        let bytes = Bytes::new(file, name, limits.window_bytes)?;
        let begun = resume.is_some();
        let settled = resume.unwrap_or(Resume { line: 1, ..Resume::default() });
        let charset = settled.encoding.as_deref().and_then(|name| Charset::named(name).ok());
        Ok(Self {
            reading,
            name: name.to_vec(),
            chunk_bytes: limits.chunk_bytes.max(1),
            resumable: !bytes.is_compressed(),
            bytes,
            transcoder: Transcoder::new(charset.unwrap_or(reading.charset), &[], settled.offset)
                .filter(|_| begun),
            charset,
            begun,
            ended: false,
            head: if begun { None } else { Head::new(reading, name) },
            carry: Vec::new(),
            settled,
        })
    }

    /// The next chunk, made in `buffer`, whose old contents do not matter.
    pub fn next(&mut self, buffer: Vec<u8>) -> Result<Option<Chunk>, ReadError> {
        self.next_or_ask(buffer, usize::MAX, &mut || ())
    }

    /// Like [`Chunker::next`], but calls `ask` each time before it reads more of a row that is `long` already.
    pub fn next_or_ask(
        &mut self,
        mut buffer: Vec<u8>,
        long: usize,
        ask: &mut dyn FnMut(),
    ) -> Result<Option<Chunk>, ReadError> {
        while let Some(mut chunk) = self.cut(buffer, long, ask)? {
            if let Some(head) = &mut self.head {
                // A row that may yet grow cannot settle for good whether it is the header.
                self.resumable &= !chunk.unterminated;
                head.strip(self.reading, &mut chunk, &self.name).map_err(ReadError::Rejected)?;
                if let Head::Past(layout) = head {
                    self.settled.layout = layout.take().map(Arc::new);
                    self.head = None;
                }
            }
            if chunk.len() > 0 {
                chunk.layout = self.settled.layout.clone();
                return Ok(Some(chunk));
            }
            buffer = chunk.into_buffer();
        }
        self.head.as_ref().map_or(Ok(()), Head::end).map_err(ReadError::Rejected)?;
        Ok(None)
    }

    /// Between chunks: how another chunker could go on from here, if one can.
    pub fn place(&self) -> Option<Resume> {
        (self.resumable && self.head.is_none() && self.transcoder.is_none()).then(|| Resume {
            offset: self.settled.text_offset,
            encoding: self.charset.map(|it| it.name().into()),
            ..self.settled.clone()
        })
    }

    /// After the last chunk: how to go on, or `None` if the file must be read from its start next time.
    pub fn finish(self) -> Option<Resume> {
        // Before the first line ending, even the BOM may be half written.
        if !self.resumable || self.head.is_some() || self.settled.line == 1 {
            return None;
        }
        let offset = self.transcoder.map_or(Some(self.settled.text_offset), |it| it.line_start())?;
        Some(Resume { offset, encoding: self.charset.map(|it| it.name().into()), ..self.settled })
    }

    fn cut(
        &mut self,
        mut buffer: Vec<u8>,
        long: usize,
        ask: &mut dyn FnMut(),
    ) -> Result<Option<Chunk>, ReadError> {
        let carried = self.carry.len();
        if self.ended && carried == 0 {
            return Ok(None);
        }
        grow(&mut buffer, carried);
        buffer[..carried].copy_from_slice(&self.carry);
        self.carry.clear();
        let mut text = 0..carried;
        let mut wanted =
            self.chunk_bytes.max(if self.begun { carried + carried / 4 + 1 } else { signature::LEN });
        let max_line = self.reading.max_line();
        loop {
            self.fill(&mut buffer, &mut text.end, wanted)?;
            if !self.begun {
                self.begin(&buffer, &mut text)?;
                continue;
            }
            if self.settled.after_cr && buffer[text.clone()].starts_with(b"\n") {
                self.settled.after_cr = false;
                text.start += 1;
                self.settled.text_offset += 1;
            }
            let whole = match &buffer[text.clone()] {
                text if self.reading.dialect.quotes => {
                    QuotedRows::settled_len(&self.reading.dialect, text, max_line)
                }
                text => lines::terminated_len(text),
            };
            if whole > 0 {
                let end = text.start + whole;
                self.carry.extend_from_slice(&buffer[end..text.end]);
                let (ending, chunk) = (buffer[end - 1], self.chunk(buffer, text.start..end));
                self.settle(whole as u64, chunk.lines(), ending);
                return Ok(Some(chunk));
            }
            if text.len() > max_line {
                return self.cut_short(buffer, text).map(Some);
            }
            if self.ended {
                return Ok((!text.is_empty()).then(|| self.last_row(buffer, text)));
            }
            // What is read past the row's end stays here, so a long row grows in small steps.
            let step = if text.len() < long {
                text.end.min(long)
            } else {
                ask();
                text.end / 8
            };
            wanted = (text.end + step).min(text.start + max_line) + 1;
        }
    }

    /// Acts on the BOM or other signature, if the first `text` of the file has one.
    fn begin(&mut self, buffer: &[u8], text: &mut Range<usize>) -> Result<(), ReadError> {
        self.begun = true;
        let first = &buffer[..text.end];
        if self.reading.origin == Origin::Anyone {
            if let Some(cause) = signature::refusal(first, self.reading.charset) {
                return Err(ReadError::Rejected(cause));
            }
            self.resumable &= !signature::is_undecided(first, self.reading.charset);
            let verbatim = self.reading.charset == Charset::Bytes
                && matches!(self.reading.format, Format::Lines | Format::KeyValue);
            match Encoding::for_bom(first) {
                // Hadoop drops this BOM, and takes no other notice of any.
                Some((encoding, len)) if verbatim && encoding == UTF_8 => text.start = len,
                Some((encoding, len)) if !verbatim => {
                    (self.charset, text.start) = (Some(Charset::Text(encoding)), len);
                }
                _ => {}
            }
        }
        self.settled.text_offset = text.start as u64;
        let charset = self.charset.unwrap_or(self.reading.charset);
        self.transcoder = Transcoder::new(charset, &first[text.start..], text.start as u64);
        if self.transcoder.is_some() {
            (*text, self.ended) = (0..0, false);
        }
        Ok(())
    }

    /// Keeps just enough of an over-long line to show that it is one, and reads past the rest.
    fn cut_short(&mut self, buffer: Vec<u8>, text: Range<usize>) -> Result<Chunk, ReadError> {
        let kept = text.start..text.start + self.reading.max_line() + 1;
        let (mut passed, mut block) = (text.len() as u64, Vec::new());
        while !self.ended {
            let mut len = 0;
            self.fill(&mut block, &mut len, self.chunk_bytes)?;
            let end = lines::first_len(&block[..len]);
            passed += end as u64;
            if end < len {
                self.carry.extend_from_slice(&block[end + 1..len]);
                let chunk = self.chunk(buffer, kept);
                self.settle(passed + 1, 1, block[end]);
                return Ok(chunk);
            }
        }
        Ok(self.last_row(buffer, kept))
    }

    fn last_row(&mut self, buffer: Vec<u8>, text: Range<usize>) -> Chunk {
        // A transcoder knows only where the last line starts, and an open quote began before that.
        self.resumable &= self.transcoder.is_none() || lines::terminated_len(&buffer[text.clone()]) == 0;
        let mut chunk = self.chunk(buffer, text);
        chunk.unterminated = true;
        chunk
    }

    fn chunk(&self, buffer: Vec<u8>, text: Range<usize>) -> Chunk {
        let mut chunk = Chunk::new(buffer, text, self.settled.line);
        (chunk.offset, chunk.charset) = (self.settled.text_offset, self.charset);
        chunk
    }

    fn settle(&mut self, bytes: u64, lines: u64, ending: u8) {
        self.settled.text_offset += bytes;
        self.settled.line += lines;
        self.settled.after_cr = ending == b'\r';
    }

    /// Reads on until `buffer` is `filled` up to `wanted`, or the file ends.
    fn fill(&mut self, buffer: &mut Vec<u8>, filled: &mut usize, wanted: usize) -> Result<(), ReadError> {
        while *filled < wanted && !self.ended {
            if buffer.len() <= *filled + WINDOW {
                grow(buffer, wanted.min(FIRST_READ.max(8 * *filled)));
            }
            let end = wanted.min(buffer.len() - WINDOW);
            let len = match &mut self.transcoder {
                Some(transcoder) => transcoder.read(&mut self.bytes, &mut buffer[*filled..end])?,
                None => self.bytes.read(&mut buffer[*filled..end])?,
            };
            *filled += len;
            self.ended = len == 0;
        }
        Ok(())
    }
}

/// Makes room for `len` bytes and a chunk's padding.
fn grow(buffer: &mut Vec<u8>, len: usize) {
    if let Some(more) = (len + WINDOW).checked_sub(buffer.len()) {
        buffer.reserve_exact(more);
        buffer.resize(len + WINDOW, 0);
    }
}
