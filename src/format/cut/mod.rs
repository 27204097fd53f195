//! Cuts a file into chunks of whole rows, and says where to go on when it has grown.

mod footer;
pub(super) mod header;
mod lines;
mod resume;

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use self::footer::Footer;
use self::header::HeaderSearch;
use self::lines::LineCutter;
pub(crate) use self::resume::Resume;
use self::resume::Shown;
use super::chunk::{Chunk, Place};
use super::file::FileContext;
use super::reading::{Reading, Separator};
use super::stream::ReadError;
use super::text::lines::{first_len, next_start};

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
    file: Arc<FileContext>,
    lines: LineCutter<'a>,
    /// The search for a header, until data rows begin.
    header: Option<HeaderSearch>,
    footer: Footer<'a>,
    is_fresh: bool,
    is_resumable: bool,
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
        let is_fresh = resume.is_none();
        Ok(Self {
            reading,
            name: name.to_vec(),
            file: Arc::new(FileContext::new(reading, name).map_err(ReadError::Rejected)?),
            lines: LineCutter::new(file, name, reading, resume, (limits.chunk_bytes, limits.window_bytes))?,
            header: HeaderSearch::new(reading, name).filter(|_| is_fresh),
            footer: Footer::new(reading),
            is_fresh,
            is_resumable: reading.is_resumable(name),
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
        loop {
            if let Some(chunk) = self.footer.release(false) {
                return Ok(Some(chunk));
            }
            let Some(mut chunk) = self.lines.cut(std::mem::take(&mut buffer), long, ask)? else { break };
            if !self.is_data(&chunk).map_err(ReadError::Rejected)? {
                buffer = chunk.into_buffer();
                continue;
            }
            chunk.file = Some(self.file.clone());
            if self.reading.skip_footer == 0 {
                return Ok(Some(chunk));
            }
            self.footer.hold(chunk);
        }
        self.header.as_ref().map_or(Ok(()), HeaderSearch::end).map_err(ReadError::Rejected)?;
        self.file.is_whole.store(self.is_fresh, Relaxed);
        Ok(self.footer.release(true))
    }

    /// Acts on what stands atop the file. The text after it is cut again, as the separator decides where quotes
    /// open, and so where rows end.
    fn is_data(&mut self, chunk: &Chunk) -> Result<bool, String> {
        let (reading, text) = (self.reading, chunk.text().padded);
        if chunk.first_line() == 1 && reading.separator != Separator::Implied {
            let len = first_len(text);
            if let Some(separator) = header::sep_line(&text[..len]).filter(|_| len <= reading.max_line()) {
                let shown = Shown::new((reading.separator == Separator::Shown).then_some(separator), None);
                self.lines.restart(chunk, Place { offset: next_start(text, len), line: 2 }, shown);
                return Ok(false);
            }
        }
        let Some(header) = &mut self.header else { return Ok(true) };
        // A row that may yet grow cannot settle for good whether it is the header.
        self.is_resumable &= !chunk.is_unterminated();
        let named = self.lines.separator();
        if let Some(found) = header.search(reading, chunk, &self.name, named.is_none())? {
            self.header = None;
            if found.data.offset == 0 {
                return Ok(true);
            }
            self.lines.restart(chunk, found.data, Shown::new(found.separator.or(named), found.positions));
        }
        Ok(false)
    }

    /// Between chunks: how another chunker could go on from here, if one can.
    pub fn place(&self) -> Option<Resume> {
        self.lines.place().filter(|_| self.is_resumable && self.header.is_none())
    }

    /// After the last chunk: how to go on, or `None` if the file must be read from its start next time.
    pub fn finish(self) -> Option<Resume> {
        self.lines.finish().filter(|_| self.is_resumable && self.header.is_none())
    }
}
