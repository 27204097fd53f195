//! Writes tuples as a Parquet file.

mod nested;

use std::io::Write;
use std::sync::Arc;

use bumpalo::Bump;
use bytes::Bytes;
use jiff::civil::Date;
use parquet::basic::{self, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types;
use rust_decimal::{Decimal, RoundingStrategy};

pub(crate) use self::nested::of_json;
use super::{Compression, tuples};
use crate::value::key::{self, Order};
use crate::value::{Column, Type, Value};
use crate::{Error, Result};

const PRECISION: u32 = 38;
const SCALE: u32 = 10;
const GROUP_ROWS: usize = 1 << 20;
/// How many values are decoded at once, unless they have more than this many bytes.
const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 1 << 20;

pub(crate) struct Writer<'a, W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: &'a [Column],
    memory: usize,
    /// The next row group's tuples, and where each row's next column starts.
    group: Vec<u8>,
    rows: Vec<usize>,
}

impl<'a, W: Write + Send> Writer<'a, W> {
    /// A row group is as large as `memory` allows. Without a `compression` it is Snappy, as most writers have it.
    pub fn new(
        file: W,
        columns: &'a [Column],
        compression: Option<Compression>,
        memory: usize,
    ) -> Result<Self> {
        let codec = match compression {
            None => basic::Compression::SNAPPY,
            Some(Compression::Gzip) => basic::Compression::GZIP(Default::default()),
            Some(Compression::Zstd) => basic::Compression::ZSTD(Default::default()),
        };
        let fields = columns.iter().map(field).collect::<Result<_, _>>().map_err(failure)?;
        let schema =
            types::Type::group_type_builder("schema").with_fields(fields).build().map_err(failure)?;
        let properties = WriterProperties::builder().set_compression(codec).build();
        let file = SerializedFileWriter::new(file, schema.into(), properties.into()).map_err(failure)?;
        Ok(Self { file, columns, memory: memory.max(BATCH_BYTES), group: Vec::new(), rows: Vec::new() })
    }

    pub fn push(&mut self, tuples: &[u8]) -> Result<()> {
        for (tuple, weight) in tuples::iter(tuples) {
            for _ in 0..weight {
                self.rows.push(self.group.len());
                self.group.extend_from_slice(tuple);
                if self.rows.len() == GROUP_ROWS || self.group.len() + size_of_val(&*self.rows) >= self.memory
                {
                    self.write_group().map_err(failure)?;
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if !self.rows.is_empty() {
            self.write_group().map_err(failure)?;
        }
        self.file.close().map(drop).map_err(failure)
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let batch_rows = (BATCH_BYTES * self.rows.len() / self.group.len().max(1)).clamp(1, BATCH_ROWS);
        let (mut group, mut arena) = (self.file.next_row_group()?, Bump::new());
        for column in self.columns {
            let mut chunk = group.next_column()?.expect("the schema has every column");
            for rows in self.rows.chunks_mut(batch_rows) {
                arena.reset();
                let take = |start: &mut usize| {
                    let mut rest = &self.group[*start..];
                    let value = key::take(&mut rest, column.kind, Order::Ascending, &arena);
                    *start = self.group.len() - rest.len();
                    value
                };
                write_values(chunk.untyped(), column, &Vec::from_iter(rows.iter_mut().map(take)))?;
            }
            chunk.close()?;
        }
        self.group.clear();
        self.rows.clear();
        group.close().map(drop)
    }
}

fn field(column: &Column) -> Result<Arc<types::Type>, ParquetError> {
    let of = |physical, logical| {
        types::Type::primitive_type_builder(&column.name, physical).with_logical_type(logical)
    };
    let field = match column.kind {
        Type::Text | Type::Interval => of(Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Type::Int => of(Physical::INT64, None),
        Type::Float => of(Physical::DOUBLE, None),
        Type::Bool => of(Physical::BOOLEAN, None),
        Type::Date => of(Physical::INT32, Some(LogicalType::Date)),
        Type::Timestamp => of(Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MICROS))),
        Type::Decimal => {
            let (scale, precision) = (SCALE as i32, PRECISION as i32);
            let decimal = of(Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::decimal(scale, precision)));
            decimal.with_length(size_of::<i128>() as i32).with_scale(scale).with_precision(precision)
        }
    };
    field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
}

fn write_values(writer: &mut ColumnWriter, column: &Column, values: &[Value]) -> Result<(), ParquetError> {
    fn write<T: DataType>(
        writer: &mut ColumnWriterImpl<T>,
        values: &[Value],
        present: impl IntoIterator<Item = T::T>,
    ) -> Result<(), ParquetError> {
        let levels: Vec<_> = values.iter().map(|value| i16::from(!matches!(value, Value::Null))).collect();
        writer.write_batch(&Vec::from_iter(present), Some(&levels), None).map(drop)
    }
    let present = values.iter().copied().filter(|value| !matches!(value, Value::Null));
    let int = |value| match value {
        Value::Int(int) => int,
        Value::Bool(truth) => truth.into(),
        Value::Date(date) => date.duration_since(Date::constant(1970, 1, 1)).as_hours() / 24,
        Value::Timestamp(timestamp) => timestamp.micros(),
        _ => unreachable!("the column holds other values"),
    };
    match writer {
        ColumnWriter::BoolColumnWriter(writer) => write(writer, values, present.map(|it| int(it) != 0)),
        ColumnWriter::Int32ColumnWriter(writer) => write(writer, values, present.map(|it| int(it) as i32)),
        ColumnWriter::Int64ColumnWriter(writer) => write(writer, values, present.map(int)),
        ColumnWriter::DoubleColumnWriter(writer) => write(
            writer,
            values,
            present.filter_map(|it| if let Value::Float(float) = it { Some(float) } else { None }),
        ),
        ColumnWriter::ByteArrayColumnWriter(writer) => write(writer, values, spell(present, column)?),
        ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
            write(writer, values, spell(present, column)?.into_iter().map(Into::into))
        }
        _ => unreachable!("no column has such a type"),
    }
}

/// The bytes of texts or decimals, which share one allocation. Bytes that are not UTF-8 become U+FFFD.
fn spell<'a>(
    values: impl Iterator<Item = Value<'a>>,
    column: &Column,
) -> Result<Vec<ByteArray>, ParquetError> {
    let (mut bytes, mut bounds) = (Vec::new(), vec![0]);
    for value in values {
        match value {
            Value::Text(text) => bytes.extend_from_slice(String::from_utf8_lossy(text).as_bytes()),
            Value::Decimal(decimal) => bytes.extend_from_slice(&scaled(decimal, column)?.to_be_bytes()),
            _ => value.print(&mut bytes),
        }
        bounds.push(bytes.len());
    }
    let bytes = Bytes::from(bytes);
    Ok(bounds.windows(2).map(|bounds| bytes.slice(bounds[0]..bounds[1]).into()).collect())
}

fn scaled(decimal: Decimal, Column { name, .. }: &Column) -> Result<i128, ParquetError> {
    let rounded = decimal.round_dp_with_strategy(SCALE, RoundingStrategy::MidpointAwayFromZero);
    let scaled = rounded.mantissa().checked_mul(10i128.pow(SCALE - rounded.scale()));
    scaled.filter(|scaled| scaled.abs() < 10i128.pow(PRECISION)).ok_or_else(|| {
        ParquetError::General(format!(
            "{decimal} in `{name}` does not fit in DECIMAL({PRECISION}, {SCALE}); cast it to text or float"
        ))
    })
}

fn failure(error: ParquetError) -> Error {
    match error {
        ParquetError::General(cause) => Error::failed(cause),
        ParquetError::External(cause) => Error::failed(cause),
        error => Error::failed(error),
    }
}
