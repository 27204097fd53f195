//! Decodes one leaf column a batch of rows at a time, and gives its entries one by one.

use bumpalo::Bump;
use jiff::tz::TimeZone;
use parquet::column::page::PageReader;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{self as stored, DataType};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;

use super::dictionary::Dictionary;
use super::flat::{FlatColumn, Picked};
use super::float::of_single;
use super::meaning::{Meaning, Raw, instant, narrow};
use super::pages::damage;
use crate::cpu::tuned;
use crate::value::{Data, SLACK, Type, Value, Vector, float, key};

struct Batch<T: DataType> {
    reader: ColumnReaderImpl<T>,
    values: Vec<T::T>,
}

enum Decoder {
    Bool(Batch<stored::BoolType>),
    Int32(Batch<stored::Int32Type>),
    Int64(Batch<stored::Int64Type>),
    Int96(Batch<stored::Int96Type>),
    Float(Batch<stored::FloatType>),
    Double(Batch<stored::DoubleType>),
    Bytes(Batch<stored::ByteArrayType>),
    Fixed(Batch<stored::FixedLenByteArrayType>),
    Numbered(Batch<stored::Int32Type>, Dictionary),
    Flat(FlatColumn),
}

/// How much of an entry's path is there, and at which list it goes on from the entry before.
#[derive(Default)]
struct Levels {
    definition: Vec<i16>,
    repetition: Vec<i16>,
}

pub(super) struct LeafReader {
    values: Decoder,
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

impl LeafReader {
    pub fn new(pages: impl PageReader + 'static, column: &ColumnChunkMetaData) -> Result<Self> {
        let values = if Dictionary::covers(column) {
            let (dictionary, reader) = Dictionary::take(pages, column.column_descr())?;
            Decoder::Numbered(Batch::new(reader), dictionary)
        } else {
            match get_column_reader(column.column_descr_ptr(), Box::new(pages)) {
                ColumnReader::BoolColumnReader(reader) => Decoder::Bool(Batch::new(reader)),
                ColumnReader::Int32ColumnReader(reader) => Decoder::Int32(Batch::new(reader)),
                ColumnReader::Int64ColumnReader(reader) => Decoder::Int64(Batch::new(reader)),
                ColumnReader::Int96ColumnReader(reader) => Decoder::Int96(Batch::new(reader)),
                ColumnReader::FloatColumnReader(reader) => Decoder::Float(Batch::new(reader)),
                ColumnReader::DoubleColumnReader(reader) => Decoder::Double(Batch::new(reader)),
                ColumnReader::ByteArrayColumnReader(reader) => Decoder::Bytes(Batch::new(reader)),
                ColumnReader::FixedLenByteArrayColumnReader(reader) => Decoder::Fixed(Batch::new(reader)),
            }
        };
        let defined = column.column_descr().max_def_level();
        Ok(Self { values, levels: Levels::default(), defined, entry: 0, value: 0 })
    }

    /// For a column that [suits](FlatColumn::suits) it.
    pub fn flat(pages: impl PageReader + 'static, column: &ColumnChunkMetaData) -> Self {
        let (values, defined) =
            (Decoder::Flat(FlatColumn::new(pages, column)), column.column_descr().max_def_level());
        Self { values, levels: Levels::default(), defined, entry: 0, value: 0 }
    }

    /// Whether it decodes only the values that are asked for.
    pub fn is_late(&self) -> bool {
        matches!(self.values, Decoder::Flat(_))
    }

    /// How many of the rows that are `left` can be loaded at once.
    pub fn reach(&mut self, left: usize) -> Result<usize> {
        if let Decoder::Flat(column) = &mut self.values { column.reach() } else { Ok(left) }
    }

    /// Decodes the next rows, in place of the last.
    pub fn load(&mut self, rows: usize) -> Result<()> {
        let levels = &mut self.levels;
        let loaded = match &mut self.values {
            Decoder::Bool(batch) => batch.load(rows, levels),
            Decoder::Int32(batch) | Decoder::Numbered(batch, _) => batch.load(rows, levels),
            Decoder::Int64(batch) => batch.load(rows, levels),
            Decoder::Int96(batch) => batch.load(rows, levels),
            Decoder::Float(batch) => batch.load(rows, levels),
            Decoder::Double(batch) => batch.load(rows, levels),
            Decoder::Bytes(batch) => batch.load(rows, levels),
            Decoder::Fixed(batch) => batch.load(rows, levels),
            Decoder::Flat(column) => {
                column.advance(rows);
                Ok(rows)
            }
        };
        self.rewind();
        if loaded? == rows { Ok(()) } else { Err(damage("a column has fewer rows than its row group")) }
    }

    /// Goes back to the first of the decoded rows.
    pub fn rewind(&mut self) {
        (self.entry, self.value) = (0, 0);
    }

    /// The loaded `rows` of a column without lists, if all suit a field of this type as they are, and their texts take
    /// no more than `most_bytes`. Of a [late](Self::is_late) column, `only` some may be asked for.
    pub fn vector<'a>(
        &'a self,
        (meaning, kind): (Meaning, Type),
        (rows, most_bytes): (usize, usize),
        only: Option<&[u32]>,
        arena: &'a Bump,
    ) -> Option<Vector<'a>> {
        if let Decoder::Flat(column) = &self.values {
            let picked = Some(column.pick(only, arena)).filter(|picked| !picked.is_too_long())?;
            if let Some(data) = Stored::Picked(&picked).typed(meaning, kind, most_bytes) {
                return Some(Vector { data, nulls: picked.nulls });
            }
            let value = |raw| match raw {
                Raw::Bytes(text) if meaning == Meaning::Text => Some(Value::Text(text)),
                raw => meaning.value(raw, &TimeZone::UTC),
            };
            let is_plain = meaning.is_plainly(kind);
            return is_plain.then(|| Some(Vector::of(picked.values(value)?, arena)))?;
        }
        let levels = &self.levels.definition;
        let has_nulls = levels.iter().fold(false, |has, &level| has | (level != self.defined));
        let nulls =
            has_nulls.then(|| &*arena.alloc_slice_fill_iter(levels.iter().map(|&it| it != self.defined)));
        let data =
            Stored::Spread(&self.values, Spread { rows, nulls, arena }).typed(meaning, kind, most_bytes)?;
        Some(Vector { data, nulls })
    }

    /// The definition and repetition levels of the loaded entries. Either is empty if it could only be 0.
    pub fn levels(&self) -> (&[i16], &[i16]) {
        (&self.levels.definition, &self.levels.repetition)
    }

    /// That of the next entry. A column that has no NULLs stores none.
    #[inline(always)]
    pub fn definition(&self) -> i16 {
        match &self.values {
            Decoder::Flat(column) => self.defined * i16::from(column.has(self.entry)),
            _ => self.levels.definition.get(self.entry).copied().unwrap_or(0),
        }
    }

    /// That of the next entry: 0 if it starts a row, or there is none.
    pub fn repetition(&self) -> i16 {
        self.levels.repetition.get(self.entry).copied().unwrap_or(0)
    }

    /// The next entry. `None` if there is none, which in a sound file is never asked.
    #[inline(always)]
    pub fn next(&mut self) -> Option<Raw<'_>> {
        if let Decoder::Flat(column) = &self.values {
            self.entry += 1;
            return column.raw(self.entry - 1);
        }
        let (is_defined, at) = (self.definition() == self.defined, self.value);
        self.entry += 1;
        if !is_defined {
            return (self.entry <= self.levels.definition.len()).then_some(Raw::Null);
        }
        self.value += 1;
        Some(match &self.values {
            Decoder::Bool(batch) => Raw::Bool(*batch.values.get(at)?),
            Decoder::Int32(batch) => Raw::Int((*batch.values.get(at)?).into()),
            Decoder::Int64(batch) => Raw::Int(*batch.values.get(at)?),
            Decoder::Int96(batch) => {
                let words = batch.values.get(at)?.data();
                Raw::Moment(words[2] as i32, i64::from(words[1]) << 32 | i64::from(words[0]))
            }
            Decoder::Float(batch) => Raw::Float(of_single(*batch.values.get(at)?)),
            Decoder::Double(batch) => Raw::Float(*batch.values.get(at)?),
            Decoder::Bytes(batch) => Raw::Bytes(batch.values.get(at)?.data()),
            Decoder::Fixed(batch) => Raw::Bytes(batch.values.get(at)?.data()),
            Decoder::Numbered(batch, dictionary) => Raw::Bytes(dictionary.get(*batch.values.get(at)?)),
            Decoder::Flat(_) => unreachable!("it has no levels"),
        })
    }
}

/// Some rows' values as the file has them.
enum Stored<'s, 'a> {
    Picked(&'s Picked<'a>),
    Spread(&'a Decoder, Spread<'a>),
}

impl<'a> Stored<'_, 'a> {
    fn typed(&self, meaning: Meaning, kind: Type, most_bytes: usize) -> Option<Data<'a>> {
        Some(match (meaning, kind) {
            (Meaning::Int, Type::Int) => Data::Words(kind, tuned!(self.ints(Some))?),
            (Meaning::Bool, Type::Bool) => Data::Words(kind, self.ints(Some)?),
            (Meaning::Int, Type::Decimal) => Data::Decimals(0, self.ints(Some)?),
            (Meaning::Decimal { scale: scale @ ..=18, .. }, Type::Decimal) => {
                Data::Decimals(scale, tuned!(self.ints(Some))?)
            }
            (Meaning::Date, Type::Date) => Data::Words(kind, tuned!(self.ints(key::word_of_days))?),
            (Meaning::Timestamp { unit, is_utc: true }, Type::Timestamp) => {
                Data::Words(kind, self.ints(|ticks| Some(instant(ticks, unit)?.micros()))?)
            }
            (Meaning::Float, Type::Float) => Data::Words(kind, self.ranks()?),
            (Meaning::Text, Type::Text) => self.texts(most_bytes)?,
            _ => return None,
        })
    }

    #[inline(always)]
    fn ints(&self, convert: impl Fn(i64) -> Option<i64>) -> Option<&'a [i64]> {
        match *self {
            Self::Picked(picked) => picked.ints(convert),
            Self::Spread(Decoder::Bool(batch), out) => out.of(&batch.values, |&truth| convert(truth.into())),
            Self::Spread(Decoder::Int32(batch), out) => out.of(&batch.values, |&int| convert(int.into())),
            Self::Spread(Decoder::Int64(batch), out) => out.of(&batch.values, |&int| convert(int)),
            Self::Spread(Decoder::Fixed(batch), out) => {
                out.of(&batch.values, |bytes| convert(narrow(bytes.data())?))
            }
            Self::Spread(..) => None,
        }
    }

    fn ranks(&self) -> Option<&'a [i64]> {
        match *self {
            Self::Picked(picked) => picked.floats(float::rank),
            Self::Spread(Decoder::Double(batch), out) => out.of(&batch.values, |&it| Some(float::rank(it))),
            Self::Spread(Decoder::Float(batch), out) => {
                out.of(&batch.values, |&it| Some(float::rank(of_single(it))))
            }
            Self::Spread(..) => None,
        }
    }

    fn texts(&self, most_bytes: usize) -> Option<Data<'a>> {
        match *self {
            Self::Picked(picked) => picked.texts(),
            Self::Spread(Decoder::Bytes(batch), out) => {
                out.texts(&batch.values, |value| value.data(), most_bytes)
            }
            Self::Spread(
                Decoder::Numbered(batch, Dictionary { text, spans, longest, is_plain: true }),
                out,
            ) if longest * out.rows <= most_bytes => {
                Some(Data::Texts(text, out.of(&batch.values, |&number| spans.get(number as usize).copied())?))
            }
            Self::Spread(Decoder::Numbered(batch, dictionary), out) => {
                out.texts(&batch.values, |&number| dictionary.get(number), most_bytes)
            }
            Self::Spread(..) => None,
        }
    }
}

/// Gives each of the `rows` that is not NULL the next of some values.
#[derive(Clone, Copy)]
struct Spread<'a> {
    rows: usize,
    nulls: Option<&'a [bool]>,
    arena: &'a Bump,
}

impl<'a> Spread<'a> {
    /// `None` if one cannot be converted, or there are too few.
    #[inline(always)]
    fn of<'v, V, T: Copy + Default>(
        self,
        values: &'v [V],
        mut convert: impl FnMut(&'v V) -> Option<T>,
    ) -> Option<&'a [T]> {
        let (items, mut is_whole) = (self.arena.alloc_slice_fill_default(self.rows), true);
        let nulls = self.nulls.map_or(Some(&[][..]), |nulls| nulls.get(..self.rows))?;
        let mut count = self.rows - nulls.iter().filter(|&&is_null| is_null).count();
        for (item, value) in items.iter_mut().zip(values.get(..count)?) {
            let converted = convert(value);
            (*item, is_whole) = (converted.unwrap_or_default(), is_whole & converted.is_some());
        }
        // Each moves back to its row, with no branch. A NULL's row gets any of them.
        for (row, &is_null) in nulls.iter().enumerate().rev() {
            count -= usize::from(!is_null);
            items[row] = items[count];
        }
        is_whole.then_some(items)
    }

    fn texts<'v, V>(
        self,
        values: &'v [V],
        text_of: impl Fn(&'v V) -> &'v [u8],
        most_bytes: usize,
    ) -> Option<Data<'a>> {
        let len =
            Some(values.iter().map(|value| text_of(value).len()).sum()).filter(|&len| len <= most_bytes)?;
        let (text, mut end) = (self.arena.alloc_slice_fill_copy(len + SLACK, 0), 0);
        let spans = self.of(values, |value| {
            let (start, value) = (end, text_of(value));
            end += value.len();
            text[start..end].copy_from_slice(value);
            Some((start as u32, end as u32))
        })?;
        key::is_plain(&text[..len]).then_some(Data::Texts(text, spans))
    }
}
