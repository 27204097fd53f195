//! Reads formats: bytes to chunks of whole rows, chunks to rows of typed fields.
//!
//! ```text
//! Chunker, on a reader's thread          → Reading::for_each_row, on a mapper's
//! decompress, decode, cut, find header     find rows, split columns, convert fields
//! ```
//!
//! A file's rows depend on its bytes alone: not on where chunks are cut, nor on whether reading was resumed.

mod binder;
mod cause;
mod chunk;
mod chunker;
mod columns;
mod cursor;
mod decode;
mod decompress;
pub(crate) mod encode;
mod fields;
mod header;
mod json;
mod lines;
mod options;
mod quotes;
mod reading;
mod row;
mod rows;
mod signature;
mod space;
#[cfg(test)]
mod tests;
mod tidy;

mod typed;
mod typed_rows;
mod window;

pub(crate) use chunk::Chunk;
pub(crate) use chunker::{ChunkLimits, Chunker, ReadError, Resume};
pub(crate) use decompress::Codec;
pub(crate) use encode::{Delimited, Encoder, tuples};
pub(crate) use fields::Field;
pub(crate) use options::{Format, Header, OptionError, ReadingOptions, Upstream};
pub(crate) use reading::Reading;
pub(crate) use row::{BadRow, Row};
pub(crate) use space::{for_each_word, trim};
pub(crate) use typed::plain_value;
pub(crate) use window::Padded;
