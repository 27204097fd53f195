//! Decodes one leaf column a batch of rows at a time, and gives its entries one by one.

use std::sync::Arc;

use bumpalo::Bump;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{
    BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type,
    Int96Type,
};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::meaning::{Meaning, Raw};
use super::pages::{Pages, SharedPages, damage};
use crate::value::key::is_plain;
use crate::value::{Data, SLACK, Type, Vector, float};

struct Batch<T: DataType> {
    reader: ColumnReaderImpl<T>,
    values: Vec<T::T>,
}

enum Values {
    Bool(Batch<BoolType>),
    Int32(Batch<Int32Type>),
    Int64(Batch<Int64Type>),
    Int96(Batch<Int96Type>),
    Float(Batch<FloatType>),
    Double(Batch<DoubleType>),
    Bytes(Batch<ByteArrayType>),
    Fixed(Batch<FixedLenByteArrayType>),
}

/// How much of an entry's path is there, and at which list it goes on from the entry before.
#[derive(Default)]
struct Levels {
    definition: Vec<i16>,
    repetition: Vec<i16>,
}

pub(super) struct Leaf {
    values: Values,
    levels: Levels,
    /// The definition level of an entry that has a value.
    defined: i16,
    /// The places of the next entry, and of the next value.
    entry: usize,
    value: usize,
}

impl<T: DataType> Batch<T> {
    fn new(reader: ColumnReaderImpl<T>) -> Self {
        Self { reader, values: Vec::new() }
    }

    fn load(&mut self, rows: usize, Levels { definition, repetition }: &mut Levels) -> Result<usize> {
        self.values.clear();
        definition.clear();
        repetition.clear();
        Ok(self.reader.read_records(rows, Some(definition), Some(repetition), &mut self.values)?.0)
    }
}

impl Leaf {
    pub fn new(pages: Pages, column: &ColumnChunkMetaData, rows: usize) -> Result<Self> {
        let pages = SerializedPageReader::new(Arc::new(SharedPages(Arc::new(pages))), column, rows, None)?;
        let values =
            match get_column_reader(column.column_descr_ptr(), Box::new(super::filled::FilledPages(pages))) {
                ColumnReader::BoolColumnReader(reader) => Values::Bool(Batch::new(reader)),
                ColumnReader::Int32ColumnReader(reader) => Values::Int32(Batch::new(reader)),
                ColumnReader::Int64ColumnReader(reader) => Values::Int64(Batch::new(reader)),
                ColumnReader::Int96ColumnReader(reader) => Values::Int96(Batch::new(reader)),
                ColumnReader::FloatColumnReader(reader) => Values::Float(Batch::new(reader)),
                ColumnReader::DoubleColumnReader(reader) => Values::Double(Batch::new(reader)),
                ColumnReader::ByteArrayColumnReader(reader) => Values::Bytes(Batch::new(reader)),
                ColumnReader::FixedLenByteArrayColumnReader(reader) => Values::Fixed(Batch::new(reader)),
            };
        let defined = column.column_descr().max_def_level();
        Ok(Self { values, levels: Levels::default(), defined, entry: 0, value: 0 })
    }

    /// Decodes the next rows, in place of the last.
    pub fn load(&mut self, rows: usize) -> Result<()> {
        let levels = &mut self.levels;
        let loaded = match &mut self.values {
            Values::Bool(batch) => batch.load(rows, levels),
            Values::Int32(batch) => batch.load(rows, levels),
            Values::Int64(batch) => batch.load(rows, levels),
            Values::Int96(batch) => batch.load(rows, levels),
            Values::Float(batch) => batch.load(rows, levels),
            Values::Double(batch) => batch.load(rows, levels),
            Values::Bytes(batch) => batch.load(rows, levels),
            Values::Fixed(batch) => batch.load(rows, levels),
        };
        self.rewind();
        if loaded? == rows { Ok(()) } else { Err(damage("a column has fewer rows than its row group")) }
    }

    /// Goes back to the first of the decoded rows.
    pub fn rewind(&mut self) {
        (self.entry, self.value) = (0, 0);
    }

    /// The length of the decoded texts.
    pub fn bytes(&self) -> usize {
        let Values::Bytes(batch) = &self.values else { return 0 };
        batch.values.iter().map(|value| value.len()).sum()
    }

    /// The decoded `rows` of a column without lists, if they need no more than to be copied for a field of this type.
    pub fn vector<'a>(
        &self,
        meaning: Meaning,
        kind: Type,
        rows: usize,
        arena: &'a Bump,
    ) -> Option<Vector<'a>> {
        let nulls = self.levels.definition.iter().map(|&level| level != self.defined);
        let nulls = nulls.clone().any(|is_null| is_null).then(|| &*arena.alloc_slice_fill_iter(nulls));
        let ints = || match &self.values {
            Values::Int32(batch) => spread(batch.values.iter().map(|&int| int.into()), nulls, rows, arena),
            Values::Int64(batch) => spread(batch.values.iter().copied(), nulls, rows, arena),
            _ => None,
        };
        let data = match (meaning, &self.values, kind) {
            (Meaning::Int, _, Type::Int) => Data::Words(kind, ints()?),
            (Meaning::Int, _, Type::Decimal) => Data::Decimals(0, ints()?),
            (Meaning::Decimal { scale: scale @ ..=18, .. }, _, Type::Decimal) => {
                Data::Decimals(scale, ints()?)
            }
            (Meaning::Float, Values::Double(batch), Type::Float) => {
                Data::Words(kind, spread(batch.values.iter().map(|&it| float::rank(it)), nulls, rows, arena)?)
            }
            (Meaning::Text, Values::Bytes(batch), Type::Text) => {
                let len = self.bytes();
                let (text, mut end) = (arena.alloc_slice_fill_copy(len + SLACK, 0), 0);
                let spans = batch.values.iter().map(|value| {
                    let start = end;
                    end += value.len();
                    text[start..end].copy_from_slice(value.data());
                    (start as u32, end as u32)
                });
                let spans = spread(spans, nulls, rows, arena)?;
                is_plain(&text[..len]).then_some(Data::Texts(text, spans))?
            }
            _ => return None,
        };
        Some(Vector { data, nulls })
    }

    /// That of the next entry. A column that has no NULLs stores none.
    #[inline(always)]
    pub fn definition(&self) -> i16 {
        self.levels.definition.get(self.entry).copied().unwrap_or(0)
    }

    /// That of the next entry: 0 if it starts a row, or there is none.
    pub fn repetition(&self) -> i16 {
        self.levels.repetition.get(self.entry).copied().unwrap_or(0)
    }

    /// The next entry. `None` if there is none, which in a sound file is never asked.
    #[inline(always)]
    pub fn next(&mut self) -> Option<Raw<'_>> {
        let (is_defined, at) = (self.definition() == self.defined, self.value);
        self.entry += 1;
        if !is_defined {
            return (self.entry <= self.levels.definition.len()).then_some(Raw::Null);
        }
        self.value += 1;
        Some(match &self.values {
            Values::Bool(batch) => Raw::Bool(*batch.values.get(at)?),
            Values::Int32(batch) => Raw::Int((*batch.values.get(at)?).into()),
            Values::Int64(batch) => Raw::Int(*batch.values.get(at)?),
            Values::Int96(batch) => {
                let words = batch.values.get(at)?.data();
                Raw::Moment(words[2] as i32, i64::from(words[1]) << 32 | i64::from(words[0]))
            }
            Values::Float(batch) => Raw::Float((*batch.values.get(at)?).into()),
            Values::Double(batch) => Raw::Float(*batch.values.get(at)?),
            Values::Bytes(batch) => Raw::Bytes(batch.values.get(at)?.data()),
            Values::Fixed(batch) => Raw::Bytes(batch.values.get(at)?.data()),
        })
    }
}

/// Gives each of the `rows` that is not NULL the next of `values`. `None` if their numbers differ.
#[inline(always)]
fn spread<'a, T: Copy + Default>(
    mut values: impl ExactSizeIterator<Item = T>,
    nulls: Option<&[bool]>,
    rows: usize,
    arena: &'a Bump,
) -> Option<&'a [T]> {
    let Some(nulls) = nulls else {
        return (values.len() == rows).then(|| &*arena.alloc_slice_fill_iter(values));
    };
    let spread =
        nulls.iter().map(|&is_null| if is_null { Ok(T::default()) } else { values.next().ok_or(()) });
    arena.alloc_slice_try_fill_iter(spread).ok().map(|it| &*it).filter(|it| it.len() == rows)
}
