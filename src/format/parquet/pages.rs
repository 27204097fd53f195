//! Fetches the pages of one column of a row group, and refuses one that is too large before it is decompressed.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use parquet::basic::{Compression, Type as Physical};
use parquet::column::page::PageReader;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::filled::FilledPages;
use crate::source::Object;

/// The least that is fetched at once, since a store charges by the request.
const READ_AHEAD: usize = 256 << 10;
/// Enough of a page's header for its type and its size.
const HEADER_START: usize = 8;
/// A column that is no larger is not worth a look at its pages.
const SMALL_COLUMN: usize = 2 << 20;
/// What a decompressor of zstd keeps between pages.
const ZSTD_STATE: usize = 160 << 10;

/// What stops decoding, and is not the file's fault.
#[derive(Debug, thiserror::Error)]
pub(super) enum Obstacle {
    #[error(transparent)]
    Io(io::Error),
    #[error(transparent)]
    Stopped(crate::Error),
    #[error(
        "decoding one of its columns takes {}, which does not fit; raise memory to four times that, or write it \
         with smaller pages",
        bytesize::ByteSize(*.0 as u64)
    )]
    Memory(usize),
}

impl From<Obstacle> for ParquetError {
    fn from(obstacle: Obstacle) -> Self {
        Self::External(Box::new(obstacle))
    }
}

pub(super) fn fetch(object: &dyn Object, range: Range<u64>) -> Result<Bytes> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    object.read_exact_at(&mut bytes, range.start).map_err(Obstacle::Io)?;
    Ok(bytes.into())
}

pub(super) fn damage(what: &str) -> ParquetError {
    ParquetError::General(what.into())
}

#[derive(Clone)]
pub(super) struct Pages {
    object: Arc<dyn Object>,
    range: Range<u64>,
    /// The size of all the pages once decompressed, and the most that one may have.
    total: usize,
    limit: usize,
    /// The bytes last fetched, and where they start.
    fetched: Arc<Mutex<(u64, Bytes)>>,
}

impl Pages {
    pub fn new(object: Arc<dyn Object>, column: &ColumnChunkMetaData, limit: usize) -> Result<Self> {
        let start = u64::try_from(column.dictionary_page_offset().unwrap_or(column.data_page_offset()));
        let len = u64::try_from(column.compressed_size());
        let range = start.ok().zip(len.ok()).map(|(start, len)| start..start + len);
        let range = range.filter(|range| range.end <= object.stamp().size && column.file_path().is_none());
        let range = range.ok_or_else(|| damage("a column lies outside the file"))?;
        let total = column.uncompressed_size().try_into()?;
        Ok(Self { object, range, total, limit, fetched: Arc::default() })
    }

    /// About how much memory decoding takes, if the first pages are like the rest.
    pub fn memory(&self, column: &ColumnChunkMetaData, is_all_in_dictionary: bool) -> Result<usize> {
        let compressed = (self.range.end - self.range.start) as usize;
        let codec = if matches!(column.compression(), Compression::ZSTD(_)) { ZSTD_STATE } else { 0 };
        if self.total <= SMALL_COLUMN {
            return Ok(codec + compressed.min(SMALL_COLUMN) + 2 * self.total);
        }
        let mut data = self.page_size(column.data_page_offset().try_into()?)?;
        let dictionary =
            column.dictionary_page_offset().map_or(Ok(0), |_| self.page_size(self.range.start))?;
        // Once its dictionary is full, a writer goes on with plain pages, which it allows as many bytes.
        if !is_all_in_dictionary {
            data = data.max(dictionary);
        }
        // A page is held beside its compressed form or the next page. A string's entry is larger than most strings.
        let entries = if column.column_type() == Physical::BYTE_ARRAY { 3 } else { 2 };
        Ok(codec + READ_AHEAD + (2 * data).min(compressed + self.total) + entries * dictionary)
    }

    pub fn reader(self, column: &ColumnChunkMetaData, rows: usize) -> Result<impl PageReader + use<>> {
        SerializedPageReader::new(Arc::new(self), column, rows, None).map(FilledPages)
    }

    /// The uncompressed size of the page at `start`: the second varint of its header, after a byte each.
    fn page_size(&self, start: u64) -> Result<usize> {
        let len = HEADER_START.min(self.range.end.saturating_sub(start) as usize);
        let size = match &*self.at_least(start, len)? {
            [0x15, _, 0x15, varint @ ..] => {
                let len = 1 + varint.iter().take(4).take_while(|&&byte| byte >= 0x80).count();
                varint.iter().take(len).rev().fold(0, |size, byte| size << 7 | usize::from(byte & 0x7F)) >> 1
            }
            _ => return Err(damage("a page has no header")),
        };
        match size {
            _ if size > self.total => Err(damage("a page is larger than its column")),
            _ if size > self.limit => Err(Obstacle::Memory(size).into()),
            _ => Ok(size),
        }
    }

    /// The `len` bytes from `start` on, and perhaps more.
    fn at_least(&self, start: u64, len: usize) -> Result<Bytes> {
        if start < self.range.start || start + len as u64 > self.range.end {
            return Err(damage("a page lies outside its column"));
        }
        if len > self.limit {
            return Err(Obstacle::Memory(len).into());
        }
        let (offset, bytes) = &mut *self.fetched.lock();
        if start < *offset || start + len as u64 > *offset + bytes.len() as u64 {
            // A page that starts in one fetch and ends in the next is fetched twice.
            let least = if self.total <= SMALL_COLUMN { SMALL_COLUMN } else { READ_AHEAD };
            let end = self.range.end.min(start + least.max(len + READ_AHEAD / 64) as u64);
            (*offset, *bytes) = (start, fetch(&*self.object, start..end)?);
        }
        Ok(bytes.slice((start - *offset) as usize..))
    }
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.object.stamp().size
    }
}

impl ChunkReader for Pages {
    type T = HeaderReader;

    fn get_read(&self, start: u64) -> Result<HeaderReader> {
        Ok(HeaderReader { pages: self.clone(), start, offset: start, ready: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes> {
        Ok(self.at_least(start, len)?.slice(..len))
    }
}

/// The library asks for one at each page, and reads from it unless it has the header already.
pub(super) struct HeaderReader {
    pages: Pages,
    start: u64,
    offset: u64,
    ready: Bytes,
}

impl Read for HeaderReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.offset == self.start {
            self.pages.page_size(self.start).map_err(io::Error::other)?;
        }
        if self.ready.is_empty() {
            self.ready = self.pages.at_least(self.offset, 1).map_err(io::Error::other)?;
        }
        let len = into.len().min(self.ready.len());
        self.ready.copy_to_slice(&mut into[..len]);
        self.offset += len as u64;
        Ok(len)
    }
}

/// The obstacle that an error is about, however often it has been wrapped.
pub(super) fn obstacle(error: ParquetError) -> Result<Obstacle> {
    let ParquetError::External(inner) = error else { return Err(error) };
    match inner.downcast::<Obstacle>().map_err(|inner| inner.downcast::<io::Error>()) {
        Ok(obstacle) => Ok(*obstacle),
        Err(Ok(error)) => error.downcast::<ParquetError>().map_err(ParquetError::from).and_then(obstacle),
        Err(Err(other)) => Err(ParquetError::External(other)),
    }
}
