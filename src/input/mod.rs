//! Finds input files and reads them: bytes to chunks of whole lines, chunks to rows of typed fields.

use std::fs::Metadata;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bumpalo::Bump;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::record::{Type, Value};

/// A set of files, and how to read them.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub files: FileSet,
    pub reading: std::sync::Arc<Reading>,
}

#[derive(Clone, Debug)]
pub(crate) struct FileSet {}

/// A regular file that a scan found.
pub(crate) struct Found {
    /// Absolute.
    pub path: PathBuf,
    /// The value of `file` in expressions, and what identifies the file within its input.
    pub name: Vec<u8>,
    pub metadata: Metadata,
}

impl FileSet {
    /// `patterns` are directories, files or globs, relative to the absolute `base`. Does not touch the disk.
    pub fn new(_base: &Path, _patterns: &[String], _exclude: &[String]) -> Result<Self, String> {
        todo!()
    }

    /// The paths at or below which files can be found: each pattern up to its first wildcard.
    pub fn roots(&self) -> Vec<PathBuf> {
        todo!()
    }

    /// Whether a change at `path`, which may be gone, can alter what a scan finds.
    pub fn concerns(&self, _path: &Path) -> bool {
        todo!()
    }

    /// Visits every file once. A missing or unreadable directory is an error, never an empty listing.
    pub fn scan(&self, _visit: &mut dyn FnMut(Found)) -> Result<()> {
        todo!()
    }

    /// The file at `path`, if a scan would find it.
    pub fn look(&self, _path: &Path) -> Result<Option<Found>> {
        todo!()
    }

    /// The name that a scan would give a file at `path`, which may be gone.
    pub fn name_of(&self, _path: &Path) -> Option<Vec<u8>> {
        todo!()
    }

    /// The file of that name as messages show it: its path from `base`.
    pub fn display(&self, _name: &[u8]) -> String {
        todo!()
    }
}

/// The reading keys of a config, as they were given.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReadingOptions {
    pub format: Format,
    pub separator: Option<char>,
    pub encoding: Option<String>,
    pub fields: Option<Vec<String>>,
    pub date_format: Option<String>,
    pub decimal_comma: bool,
    pub header: Header,
    pub max_line: Option<usize>,
    /// Set when the files are another job's output.
    pub upstream: Option<Upstream>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Format {
    #[default]
    Text,
    Csv,
    Jsonl,
    /// Every line is a row of one column, blank or not, as Hadoop reads text.
    Lines,
    /// Every line is a row, cut at its first tab into the fields `key` and `value`: a script's output.
    KeyValue,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Header {
    #[default]
    None,
    Required,
    Optional,
}

/// How another job writes its parts.
#[derive(Clone, Debug)]
pub(crate) struct Upstream {
    pub separator: String,
    /// Whether every value that holds the separator or a line break, or starts with `"`, is quoted.
    pub quoted: bool,
    /// The column names, where the job has them.
    pub columns: Vec<String>,
    /// Whether `part-r-00000` starts with a header.
    pub header: bool,
}

/// A mistake in the config key of this name; `item` is the place in its list.
#[derive(Debug)]
pub(crate) struct OptionError {
    pub key: &'static str,
    pub item: Option<usize>,
    pub message: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    pub kind: Type,
}

/// Checked reading options.
#[derive(Debug)]
pub(crate) struct Reading {}

impl Reading {
    pub fn new(_options: &ReadingOptions) -> Result<Self, OptionError> {
        todo!()
    }

    /// The named fields, in declared order.
    pub fn fields(&self) -> &[Field] {
        todo!()
    }

    pub fn max_line(&self) -> usize {
        todo!()
    }

    /// Everything that decides which rows a file has, spelt the same way in every release.
    pub fn meaning(&self) -> String {
        todo!()
    }

    /// Visits the data rows of a chunk in order, good and bad, until `visit` fails.
    pub fn for_each_row(
        &self,
        _chunk: &Chunk,
        _visit: impl FnMut(Result<&Row, BadRow>) -> Result<()>,
    ) -> Result<()> {
        todo!()
    }
}

pub(crate) struct BadRow<'a> {
    pub number: u64,
    pub cause: String,
    pub text: &'a [u8],
}

/// `padded[..len]`, with whatever follows it in its buffer, for [`crate::record::append`].
#[derive(Clone, Copy)]
pub(crate) struct Padded<'a> {
    pub padded: &'a [u8],
    pub len: usize,
}

pub(crate) struct Row<'a> {
    /// The line on which it starts, from 1.
    pub number: u64,
    line: &'a [u8],
}

impl<'a> Row<'a> {
    /// The text as it is, without its ending.
    pub fn line(&self) -> &'a [u8] {
        self.line
    }

    /// A column as text, counted from 0, or NULL past the last.
    pub fn column(&self, _index: usize) -> Value<'a> {
        todo!()
    }

    /// The value of one of [`Reading::fields`].
    pub fn field(&self, _index: usize) -> Value<'a> {
        todo!()
    }

    /// A text field that is fit for [`crate::record::key::put_plain_text`], when that is known for free.
    pub fn plain_field(&self, _index: usize) -> Option<Padded<'a>> {
        todo!()
    }

    /// The same for the line.
    pub fn plain_line(&self) -> Option<Padded<'a>> {
        todo!()
    }
}

/// Visits the pieces of `text.padded[..text.len]` between runs of Unicode white space.
pub(crate) fn for_each_word<'a, E>(
    _text: Padded<'a>,
    _visit: impl FnMut(Padded<'a>) -> Result<(), E>,
) -> Result<(), E> {
    todo!()
}

/// Whole rows of one file, decoded.
pub(crate) struct Chunk {}

impl Chunk {
    /// A chunk of lines that come from no file, such as a script's output.
    pub fn of_lines(_text: Vec<u8>, _first_line: u64) -> Self {
        todo!()
    }

    pub fn len(&self) -> usize {
        todo!()
    }

    pub fn first_line(&self) -> u64 {
        todo!()
    }

    pub fn lines(&self) -> u64 {
        todo!()
    }

    /// Whether this chunk is the file's last row alone, which has no ending and may yet grow.
    pub fn is_unterminated(&self) -> bool {
        todo!()
    }

    /// Gives the buffer back, for another chunk.
    pub fn into_buffer(self) -> Vec<u8> {
        todo!()
    }
}

/// Where and how to go on reading once a file has grown. Stored in the catalog.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Resume {
    /// The place in the file just after the last terminated row.
    pub offset: u64,
}

pub(crate) enum ReadError {
    /// The file could not be read; the job fails.
    Io(io::Error),
    /// The file is rejected whole, for this cause, along with any chunks already given.
    Rejected(String),
}

/// Cuts one file into chunks.
pub(crate) struct Chunker<'a> {
    file: Box<dyn Read + 'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct ChunkLimits {
    /// A chunk is about this long, unless one row is longer.
    pub chunk_bytes: usize,
    /// The memory that a decompressor may take.
    pub window_bytes: usize,
}

impl<'a> Chunker<'a> {
    /// `file` gives the raw bytes from the start, or from `resume.offset`.
    pub fn new(
        _file: &'a mut dyn Read,
        _name: &[u8],
        _reading: &'a Reading,
        _resume: Option<Resume>,
        _limits: ChunkLimits,
    ) -> Result<Self, ReadError> {
        todo!()
    }

    /// The next chunk, made in `buffer`, whose old contents do not matter.
    pub fn next(&mut self, _buffer: Vec<u8>) -> Result<Option<Chunk>, ReadError> {
        todo!()
    }

    /// After the last chunk: how to go on, or `None` if the file must be read from its start next time.
    pub fn finish(self) -> Option<Resume> {
        todo!()
    }
}
