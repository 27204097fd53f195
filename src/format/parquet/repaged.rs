//! Copies columns into small pages in a scratch file, where a row group is too wide to be decoded all at once.
//!
//! A column's reader holds a page and a dictionary, to which writers give a megabyte each. Columns are copied one at a
//! time, so only one of those is held.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::column::writer::{ColumnWriter, get_column_writer, get_typed_column_writer_mut};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData as Column;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::pages::{Obstacle, Pages, damage};
use crate::cancel::KillSwitch;

/// Where the copies are written, and then read from.
pub(super) struct Repaged {
    pub file: Arc<File>,
    out: TrackedWrite<Arc<File>>,
    properties: Arc<WriterProperties>,
    /// How many rows are decoded at once.
    batch_rows: usize,
}

impl Repaged {
    pub fn new(scratch: &Path, page_bytes: usize, batch_rows: usize) -> Result<Self> {
        let file = Arc::new(tempfile::tempfile_in(scratch).map_err(unwritten)?);
        let properties = WriterProperties::builder()
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true)
            .set_data_page_size_limit(page_bytes)
            .build();
        Ok(Self { out: TrackedWrite::new(file.clone()), file, properties: properties.into(), batch_rows })
    }

    /// Copies a column's first `rows`, and describes the copy. None may be read until all are made.
    pub fn copy(&mut self, pages: Pages, column: &Column, rows: usize) -> Result<Column> {
        let reader = get_column_reader(column.column_descr_ptr(), Box::new(pages.reader(column, rows)?));
        let pages = Box::new(SerializedPageWriter::new(&mut self.out));
        let mut writer = get_column_writer(column.column_descr_ptr(), self.properties.clone(), pages);
        let batches = (0..rows).step_by(self.batch_rows).map(|done| self.batch_rows.min(rows - done));
        match reader {
            ColumnReader::BoolColumnReader(reader) => copy(reader, &mut writer, batches),
            ColumnReader::Int32ColumnReader(reader) => copy(reader, &mut writer, batches),
            ColumnReader::Int64ColumnReader(reader) => copy(reader, &mut writer, batches),
            ColumnReader::Int96ColumnReader(reader) => copy(reader, &mut writer, batches),
            ColumnReader::FloatColumnReader(reader) => copy(reader, &mut writer, batches),
            ColumnReader::DoubleColumnReader(reader) => copy(reader, &mut writer, batches),
            ColumnReader::ByteArrayColumnReader(reader) => copy(reader, &mut writer, batches),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => copy(reader, &mut writer, batches),
        }?;
        let copy = writer.close().map_err(in_writing)?.metadata;
        self.out.flush().map_err(unwritten)?;
        Ok(copy)
    }
}

fn copy<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    writer: &mut ColumnWriter,
    batches: impl Iterator<Item = usize>,
) -> Result<()> {
    let writer = get_typed_column_writer_mut::<T>(writer);
    let (mut values, mut definition, mut repetition) = (Vec::new(), Vec::new(), Vec::new());
    for rows in batches {
        KillSwitch::check_current().map_err(Obstacle::Stopped)?;
        if reader.read_records(rows, Some(&mut definition), Some(&mut repetition), &mut values)?.0 < rows {
            return Err(damage("a column has fewer rows than its row group"));
        }
        let levels = [&definition, &repetition].map(|levels| Some(&levels[..]).filter(|it| !it.is_empty()));
        writer.write_batch(&values, levels[0], levels[1]).map_err(in_writing)?;
        values.clear();
        definition.clear();
        repetition.clear();
    }
    Ok(())
}

/// A full disk is no fault of the file, though levels that the writer refuses are.
fn in_writing(error: ParquetError) -> ParquetError {
    if let ParquetError::External(cause) = error { unwritten(io::Error::other(cause)) } else { error }
}

fn unwritten(cause: io::Error) -> ParquetError {
    let message =
        format!("cannot copy its columns to a scratch file: {cause}; free some space, or raise memory");
    Obstacle::Io(io::Error::other(message)).into()
}
