//! Passes over data pages without values. pyarrow writes such, and the library takes one for its column's end.

use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::Result;

pub(super) struct FilledPages<R>(pub R);

impl<R: PageReader> PageReader for FilledPages<R> {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        self.peek_next_page()?;
        self.0.get_next_page()
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        loop {
            match self.0.peek_next_page()? {
                Some(page) if !page.is_dict && page.num_levels == Some(0) => self.0.skip_next_page()?,
                page => return Ok(page),
            }
        }
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.peek_next_page()?;
        self.0.skip_next_page()
    }
}

impl<R: PageReader> Iterator for FilledPages<R> {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
