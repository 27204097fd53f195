//! A column without lists, in the usual encodings. Its pages are only indexed, and a value is decoded when asked for.
//!
//! The library decodes every value in turn, which is most of a scan's time where a join keeps one row in a hundred.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use bumpalo::Bump;
use bytes::Bytes;
use parquet::basic::{ConvertedType, Encoding, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;

use super::dictionary::{Dictionary, is_by_dictionary};
use super::float::of_single;
use super::hybrid::{Numbers, Presence};
use super::meaning::{Raw, narrow};
use super::pages::damage;
use crate::cpu::tuned;
use crate::value::{Data, Value};

/// With more than one row in so many, it is quicker to unpack all.
const SPARSE: usize = 6;
/// A dictionary of at most so many numbers is converted whole.
const FEW_WORDS: usize = 1 << 13;
/// About the most that the strings of a batch take.
const STRING_BYTES: usize = 512 << 10;

pub(super) struct FlatColumn {
    pages: Box<dyn PageReader>,
    physical: Physical,
    /// The bytes of each value, or 0 for strings.
    width: usize,
    is_optional: bool,
    /// How many rows it has in all, and so at most in a page.
    rows: usize,
    dictionary: Values,
    page: DataPage,
    /// The rows of the page that are being read.
    batch: Range<usize>,
    /// Where the value that was last read alone lies among the page's runs.
    run: Cell<usize>,
}

/// Those of a dictionary, or of a page that has none.
#[derive(Default)]
struct Values {
    fixed: Bytes,
    strings: Dictionary,
    /// All of them converted, if they are few. It is empty if one cannot be.
    words: OnceCell<Vec<i64>>,
}

#[derive(Default)]
struct DataPage {
    rows: usize,
    /// Absent if all rows have a value.
    presence: Option<Presence>,
    /// Absent if it has its `own` values.
    numbers: Option<Numbers>,
    own: Values,
}

/// Some rows of a batch, each as a place among some values. That of a NULL is any other, or 0.
pub(super) struct Picked<'a> {
    column: &'a FlatColumn,
    values: &'a Values,
    places: &'a [u32],
    pub nulls: Option<&'a [bool]>,
    arena: &'a Bump,
}

impl FlatColumn {
    #[expect(deprecated, reason = "old files have BIT_PACKED")]
    pub fn suits(column: &ColumnChunkMetaData) -> bool {
        let (schema, listed) = (column.column_descr(), Vec::from_iter(column.encodings()));
        let is_usual = |encoding: &Encoding| {
            matches!(encoding, Encoding::PLAIN | Encoding::RLE)
                || is_by_dictionary(*encoding)
                // Beside RLE, writers list it for the levels that the column does not have.
                || *encoding == Encoding::BIT_PACKED && listed.contains(&Encoding::RLE)
        };
        let has_usual_type = match schema.physical_type() {
            Physical::BOOLEAN | Physical::INT96 => false,
            Physical::FIXED_LEN_BYTE_ARRAY => {
                schema.converted_type() == ConvertedType::DECIMAL && schema.type_length() > 0
            }
            _ => true,
        };
        has_usual_type
            && schema.path().parts().len() == 1
            && schema.max_rep_level() == 0
            && listed.iter().all(is_usual)
    }

    pub fn new(pages: impl PageReader + 'static, column: &ColumnChunkMetaData) -> Self {
        let (schema, physical) = (column.column_descr(), column.column_type());
        let width = match physical {
            Physical::INT32 | Physical::FLOAT => 4,
            Physical::INT64 | Physical::DOUBLE => 8,
            Physical::FIXED_LEN_BYTE_ARRAY => schema.type_length() as usize,
            _ => 0,
        };
        let (pages, is_optional) = (Box::new(pages), schema.max_def_level() > 0);
        let (dictionary, page, batch, run) = Default::default();
        Self {
            pages,
            physical,
            width,
            is_optional,
            rows: column.num_values() as usize,
            dictionary,
            page,
            batch,
            run,
        }
    }

    /// How many rows the next batch may have, since it lies in one page.
    pub fn reach(&mut self) -> Result<usize> {
        while self.batch.end == self.page.rows {
            (self.page, self.batch) = Default::default();
            let page = self.pages.get_next_page()?;
            let page = page.ok_or_else(|| damage("a column has fewer rows than its row group"))?;
            self.open(page).ok_or_else(|| damage("a page is unsound, or not as its column lists"))?;
        }
        let Dictionary { text, spans, .. } = &self.table().strings;
        let most = STRING_BYTES / (text.len() / spans.len().max(1)).max(1);
        Ok((self.page.rows - self.batch.end).min(most.max(1)))
    }

    fn open(&mut self, page: Page) -> Option<()> {
        let (mut body, rows) = (page.buffer().clone(), page.num_values() as usize);
        let levels = match page {
            Page::DictionaryPage { .. } => {
                return self.values(body, rows).map(|values| self.dictionary = values);
            }
            _ if rows > self.rows => return None,
            Page::DataPage { .. } if !self.is_optional => 0..0,
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
                4..4 + u32::from_le_bytes(*body.first_chunk()?) as usize
            }
            Page::DataPage { .. } => return None,
            Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
                rep_levels_byte_len as usize..rep_levels_byte_len as usize + def_levels_byte_len as usize
            }
        };
        let defined = body.get(levels.clone())?;
        let presence = if self.is_optional { Some(tuned!(Presence::new(defined, rows))?) } else { None };
        let count = presence.as_ref().map_or(rows, |presence| presence.rank(rows) as usize);
        self.page = DataPage { rows, presence: presence.filter(|_| count < rows), ..DataPage::default() };
        body = body.slice(levels.end..);
        match page.encoding() {
            Encoding::PLAIN => self.page.own = self.values(body, count)?,
            encoding if is_by_dictionary(encoding) => self.page.numbers = Some(Numbers::new(body, count)?),
            _ => return None,
        }
        Some(())
    }

    fn values(&self, page: Bytes, count: usize) -> Option<Values> {
        let len = count * self.width;
        match self.physical {
            Physical::BYTE_ARRAY => {
                Some(Values { strings: Dictionary::of(&page, count as u32)?, ..Values::default() })
            }
            // One writer has put a length before each, which must not pass for values.
            Physical::FIXED_LEN_BYTE_ARRAY if page.len() == len + 4 * count && count > 0 => None,
            _ => (page.len() >= len).then(|| Values { fixed: page.slice(..len), ..Values::default() }),
        }
    }

    /// Goes on to the next `rows`, which are within its [reach](Self::reach).
    pub fn advance(&mut self, rows: usize) {
        self.batch = self.batch.end..self.batch.end + rows;
    }

    /// Whether a row of the batch has a value.
    pub fn has(&self, row: usize) -> bool {
        self.page.presence.as_ref().is_none_or(|presence| presence.has(self.batch.start + row))
    }

    fn position(&self, row: usize) -> u32 {
        self.page.presence.as_ref().map_or(row as u32, |presence| presence.rank(row))
    }

    fn table(&self) -> &Values {
        if self.page.numbers.is_some() { &self.dictionary } else { &self.page.own }
    }

    /// That of a row of the batch, which is the first or follows the one before. `None` if the file is damaged.
    #[inline(always)]
    pub fn raw(&self, row: usize) -> Option<Raw<'_>> {
        let mut place = self.position(self.batch.start + row);
        if let Some(numbers) = &self.page.numbers {
            let mut run = if row == 0 { numbers.run_at(place) } else { self.run.get() };
            place = numbers.get(place, &mut run);
            self.run.set(run);
        }
        if self.has(row) { self.raw_at(self.table(), place as usize) } else { Some(Raw::Null) }
    }

    #[inline(always)]
    fn raw_at<'a>(&self, Values { fixed, strings, .. }: &'a Values, place: usize) -> Option<Raw<'a>> {
        let bytes = fixed.get(place * self.width..(place + 1) * self.width)?;
        Some(match self.physical {
            Physical::INT32 => Raw::Int(i32::from_le_bytes(*bytes.first_chunk()?).into()),
            Physical::INT64 => Raw::Int(i64::from_le_bytes(*bytes.first_chunk()?)),
            Physical::FLOAT => Raw::Float(of_single(f32::from_le_bytes(*bytes.first_chunk()?))),
            Physical::DOUBLE => Raw::Float(f64::from_le_bytes(*bytes.first_chunk()?)),
            Physical::BYTE_ARRAY => {
                let &(start, end) = strings.spans.get(place)?;
                Raw::Bytes(&strings.text[start as usize..end as usize])
            }
            _ => Raw::Bytes(bytes),
        })
    }

    /// These `rows` of the batch, which ascend, or else all.
    pub fn pick<'a>(&'a self, rows: Option<&[u32]>, arena: &'a Bump) -> Picked<'a> {
        let (places, nulls) = tuned!(match rows {
            Some(rows) if rows.len() * SPARSE < self.batch.len() => self.few_places(rows, arena),
            Some(rows) => {
                let (places, nulls) = self.all_places(arena);
                let nulls = nulls
                    .map(|nulls| &*arena.alloc_slice_fill_iter(rows.iter().map(|&row| nulls[row as usize])));
                (&*arena.alloc_slice_fill_iter(rows.iter().map(|&row| places[row as usize])), nulls)
            }
            None => self.all_places(arena),
        });
        Picked {
            column: self,
            values: self.table(),
            places,
            nulls: nulls.filter(|nulls| nulls.contains(&true)),
            arena,
        }
    }

    #[inline(always)]
    fn few_places<'a>(&self, rows: &[u32], arena: &'a Bump) -> (&'a [u32], Option<&'a [bool]>) {
        let rows = rows.iter().map(|&row| self.batch.start + row as usize);
        let places = arena.alloc_slice_fill_iter(rows.clone().map(|row| self.position(row)));
        if let (Some(numbers), Some(&first)) = (&self.page.numbers, places.first()) {
            let mut run = numbers.run_at(first);
            places.iter_mut().for_each(|place| *place = numbers.get(*place, &mut run));
        }
        let Some(presence) = &self.page.presence else { return (places, None) };
        let nulls = arena.alloc_slice_fill_iter(rows.map(|row| !presence.has(row)));
        places.iter_mut().zip(&*nulls).for_each(|(place, &is_null)| *place *= u32::from(!is_null));
        (places, Some(nulls))
    }

    #[inline(always)]
    fn all_places<'a>(&self, arena: &'a Bump) -> (&'a [u32], Option<&'a [bool]>) {
        let (rows, first) = (self.batch.len(), self.position(self.batch.start));
        let count = (self.position(self.batch.end) - first) as usize;
        let places = arena.alloc_slice_fill_copy(count + 8, 0);
        match &self.page.numbers {
            Some(numbers) => numbers.fill(first, &mut places[..count]),
            None => places[..count].iter_mut().zip(first..).for_each(|(place, position)| *place = position),
        }
        let Some(presence) = self.page.presence.as_ref().filter(|_| count < rows) else {
            return (&places[..rows], None);
        };
        let spread = arena.alloc_slice_fill_copy(rows.div_ceil(8), [0; 8]);
        let nulls = arena.alloc_slice_fill_copy(rows.div_ceil(8), [false; 8]);
        presence.spread(self.batch.start, places, spread, nulls);
        (&spread.as_flattened()[..rows], Some(&nulls.as_flattened()[..rows]))
    }
}

impl<'a> Picked<'a> {
    /// `None` if one cannot be converted, or the file is damaged. So for the others. A column has only one `convert`.
    #[inline(always)]
    pub fn ints(&self, convert: impl Fn(i64) -> Option<i64>) -> Option<&'a [i64]> {
        let (fixed, width) = (&*self.values.fixed, self.column.width);
        let count = fixed.len() / width.max(1);
        if self.column.page.numbers.is_some() && count <= FEW_WORDS.min(4 * self.places.len()) {
            let word = |place| match self.column.raw_at(self.values, place)? {
                Raw::Int(int) => convert(int),
                Raw::Bytes(bytes) => convert(narrow(bytes)?),
                _ => None,
            };
            let words = self
                .values
                .words
                .get_or_init(|| (0..count).map(word).collect::<Option<_>>().unwrap_or_default());
            if !words.is_empty() {
                return self.gather(words, Some);
            }
        }
        match self.column.physical {
            Physical::INT32 => {
                self.gather(fixed.as_chunks().0, |int| convert(i32::from_le_bytes(int).into()))
            }
            Physical::INT64 => self.gather(fixed.as_chunks().0, |int| convert(i64::from_le_bytes(int))),
            Physical::FIXED_LEN_BYTE_ARRAY => {
                self.each(|place| convert(narrow(fixed.get(place * width..(place + 1) * width)?)?))
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub fn floats(&self, convert: impl Fn(f64) -> i64) -> Option<&'a [i64]> {
        let fixed = &*self.values.fixed;
        match self.column.physical {
            Physical::FLOAT => {
                self.gather(fixed.as_chunks().0, |bytes| Some(convert(of_single(f32::from_le_bytes(bytes)))))
            }
            Physical::DOUBLE => {
                self.gather(fixed.as_chunks().0, |bytes| Some(convert(f64::from_le_bytes(bytes))))
            }
            _ => None,
        }
    }

    pub fn texts(&self) -> Option<Data<'a>> {
        let Dictionary { text, spans, is_plain, .. } = &self.values.strings;
        is_plain.then(|| Some(Data::Texts(text, self.gather(spans, Some)?)))?
    }

    /// Whether its strings are far longer than the mean of those that they are among.
    pub fn is_too_long(&self) -> bool {
        let bytes = 4 * STRING_BYTES;
        let Dictionary { spans, longest, .. } = &self.values.strings;
        let len = |&place: &u32| spans.get(place as usize).map_or(0, |(start, end)| (end - start) as usize);
        longest * self.places.len() > bytes && self.places.iter().map(len).sum::<usize>() > bytes
    }

    /// The slow way, for any column.
    pub fn values(&self, convert: impl Fn(Raw<'a>) -> Option<Value<'a>>) -> Option<&'a [Value<'a>]> {
        let value = |row: usize| match self.nulls.is_some_and(|nulls| nulls[row]) {
            true => Ok(Value::Null),
            false => self.column.raw_at(self.values, self.places[row] as usize).and_then(&convert).ok_or(()),
        };
        Some(self.arena.alloc_slice_try_fill_with(self.places.len(), value).ok()?)
    }

    #[inline(always)]
    fn gather<V: Copy, T: Copy + Default>(
        &self,
        values: &[V],
        convert: impl Fn(V) -> Option<T>,
    ) -> Option<&'a [T]> {
        self.each(|place| convert(*values.get(place)?))
    }

    #[inline(always)]
    fn each<T: Copy + Default>(&self, at: impl Fn(usize) -> Option<T>) -> Option<&'a [T]> {
        let items = self.arena.alloc_slice_fill_copy(self.places.len(), T::default());
        for (item, &place) in items.iter_mut().zip(self.places) {
            *item = at(place as usize)?;
        }
        Some(items)
    }
}
