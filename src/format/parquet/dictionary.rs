//! Reads a column of strings that are all in its dictionary as their numbers, which spares a handle for each.

use std::sync::Arc;

use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int32Type;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::{ColumnDescriptor, Type};

use super::pages::damage;
use crate::value::{SLACK, key};

#[derive(Default)]
pub(super) struct Dictionary {
    /// The strings one after another, and padding.
    pub text: Vec<u8>,
    pub spans: Vec<(u32, u32)>,
    pub longest: usize,
    pub is_plain: bool,
}

/// A column's pages, with a dictionary whose entries are their own numbers.
struct NumberedPages<R> {
    first: Option<Page>,
    rest: R,
}

impl Dictionary {
    pub fn covers(column: &ColumnChunkMetaData) -> bool {
        column.column_type() == Physical::BYTE_ARRAY && Self::has_all_of(column)
    }

    /// Whether all of a column's values, of whatever type, are in its dictionary.
    pub fn has_all_of(column: &ColumnChunkMetaData) -> bool {
        // Without counts of the pages, the list of encodings also has those of the levels.
        let encodings = column.page_encoding_stats_mask().unwrap_or(column.encodings_mask());
        #[expect(deprecated, reason = "old files have it")]
        let mut of_values =
            encodings.encodings().filter(|it| ![Encoding::RLE, Encoding::BIT_PACKED].contains(it));
        of_values.next().is_some_and(is_by_dictionary) && of_values.all(is_by_dictionary)
    }

    /// Reads the dictionary of a column that it [covers](Self::covers), and returns a reader of the numbers.
    pub fn take(
        mut pages: impl PageReader + 'static,
        column: &ColumnDescriptor,
    ) -> Result<(Self, ColumnReaderImpl<Int32Type>)> {
        let (dictionary, first) = match pages.get_next_page()? {
            Some(Page::DictionaryPage { buf, num_values, encoding, is_sorted }) => {
                let dictionary =
                    Self::of(&buf, num_values).ok_or_else(|| damage("a dictionary is cut short"))?;
                let buf = (0..num_values).flat_map(u32::to_le_bytes).collect();
                (dictionary, Some(Page::DictionaryPage { buf, num_values, encoding, is_sorted }))
            }
            page => (Self::default(), page),
        };
        let ints = Arc::new(Type::primitive_type_builder(column.name(), Physical::INT32).build()?);
        let (defined, repeated) = (column.max_def_level(), column.max_rep_level());
        let ints = Arc::new(ColumnDescriptor::new(ints, defined, repeated, column.path().clone()));
        Ok((dictionary, ColumnReaderImpl::new(ints, Box::new(NumberedPages { first, rest: pages }))))
    }

    /// Each string of the page follows its length.
    pub fn of(mut page: &[u8], count: u32) -> Option<Self> {
        let mut this = Self { text: Vec::with_capacity(page.len() + SLACK), ..Self::default() };
        for _ in 0..count {
            let (len, start) = (page.split_off(..4)?.try_into().ok()?, this.text.len());
            this.text.extend_from_slice(page.split_off(..u32::from_le_bytes(len) as usize)?);
            this.spans.push((start as u32, this.text.len() as u32));
            this.longest = this.longest.max(this.text.len() - start);
        }
        this.is_plain = key::is_plain(&this.text);
        this.text.extend_from_slice(&[0; SLACK]);
        Some(this)
    }

    /// The library has checked the number, as it looked it up.
    #[inline(always)]
    pub fn get(&self, number: i32) -> &[u8] {
        let (start, end) = self.spans[number as usize];
        &self.text[start as usize..end as usize]
    }
}

pub(super) fn is_by_dictionary(encoding: Encoding) -> bool {
    matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY)
}

impl<R: PageReader> PageReader for NumberedPages<R> {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        match self.first.take().map_or_else(|| self.rest.get_next_page(), |first| Ok(Some(first)))? {
            Some(page) if page.is_data_page() && !is_by_dictionary(page.encoding()) => {
                Err(damage("a page has an encoding that its column does not list"))
            }
            page => Ok(page),
        }
    }

    /// It is asked only after the first page has been taken.
    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.rest.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}

impl<R: PageReader> Iterator for NumberedPages<R> {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
