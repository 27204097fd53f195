//! Consecutive rows of a partition, which can be found by position. More may be added while they are read, and the
//! first forgotten. Those that do not fit in memory are on disk.

use std::collections::VecDeque;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::Result;
use crate::error::At;
use crate::exec::relational::held::SpillRoom;
use crate::exec::relational::records::Age;
use crate::exec::relational::weights::Weights;
use crate::value::record;

const LARGEST_PAGE: usize = 16 << 10;

/// Where a row starts: its old position, its new one, and its offset in the page.
type Mark = [[u8; 8]; 3];
const OFFSET: usize = 2;

#[derive(Default)]
struct Page {
    rows: Vec<u8>,
    /// One for each row, and one for the end.
    marks: Vec<Mark>,
}

impl Page {
    fn bytes(&self) -> usize {
        self.rows.len() + size_of_val(&*self.marks)
    }

    #[inline(always)]
    fn row(&self, index: usize) -> &[u8] {
        let offset = |index: usize| u64::from_le_bytes(self.marks[index][OFFSET]) as usize;
        &self.rows[offset(index)..offset(index + 1)]
    }

    #[inline(always)]
    fn positions(&self, index: usize, age: Age) -> Range<i64> {
        position(&self.marks[index], age)..position(&self.marks[index + 1], age)
    }
}

#[inline(always)]
fn position(mark: &Mark, age: Age) -> i64 {
    i64::from_le_bytes(mark[age as usize])
}

enum Content {
    Resident(Page),
    /// The rows' bytes start at this offset of the file, and the marks follow.
    Spilled {
        offset: u64,
        row_bytes: usize,
        marks: usize,
    },
}

/// A page that is full, and the positions at which it ends.
struct Sealed {
    content: Content,
    ends: [i64; 2],
}

pub(super) struct Pages {
    sealed: VecDeque<Sealed>,
    /// The page after those, which is being filled.
    open: Page,
    /// The number of the first. No number is used twice, so a walker can tell that its page is gone.
    first: usize,
    ends: [i64; 2],
    page_bytes: usize,
    /// How many more bytes of sealed pages may stay in memory.
    room: usize,
    scratch: PathBuf,
    file: Option<File>,
    file_len: u64,
}

impl Pages {
    /// Leaves room for so many walkers, each of which may have a copy of a page.
    pub fn new(room: SpillRoom, walkers: usize) -> Self {
        let mut pages = Self {
            sealed: VecDeque::new(),
            open: Page::default(),
            first: 0,
            ends: [0; 2],
            page_bytes: (room.memory / 4 / walkers).min(LARGEST_PAGE),
            // Buffers grow by doubling.
            room: room.memory / 4,
            scratch: room.scratch.to_owned(),
            file: None,
            file_len: 0,
        };
        pages.clear();
        pages
    }

    #[inline]
    pub fn clear(&mut self) {
        self.forget_before([i64::MAX; 2]);
        (self.first, self.ends, self.file, self.file_len) = (self.first + 1, [0; 2], None, 0);
        self.open.rows.clear();
        self.open.marks.clear();
        self.open.marks.push(Mark::default());
    }

    #[inline]
    pub fn len(&self, age: Age) -> i64 {
        self.ends[age as usize]
    }

    /// The row that was added last.
    pub fn last(&self) -> Option<&[u8]> {
        self.open.marks.len().checked_sub(2).map(|index| self.open.row(index))
    }

    #[inline]
    pub fn push(&mut self, row: &[u8], weights: Weights) -> Result<()> {
        if !self.open.rows.is_empty() && self.open.bytes() > self.page_bytes {
            self.seal()?;
        }
        let [old, new] = &mut self.ends;
        (*old, *new) = (old.saturating_add(weights.old), new.saturating_add(weights.new));
        record::append_bare(&mut self.open.rows, row);
        self.open.marks.push([*old, *new, self.open.rows.len() as i64].map(i64::to_le_bytes));
        Ok(())
    }

    #[cold]
    fn seal(&mut self) -> Result<()> {
        let mut marks = Vec::with_capacity(self.open.marks.len());
        marks.push([self.ends[0], self.ends[1], 0].map(i64::to_le_bytes));
        let rows = Vec::with_capacity(self.open.rows.len().min(self.page_bytes));
        let page = std::mem::replace(&mut self.open, Page { rows, marks });
        let content = match self.room.checked_sub(page.bytes()) {
            Some(room) => {
                self.room = room;
                Content::Resident(page)
            }
            None => self.spill(page)?,
        };
        self.sealed.push_back(Sealed { content, ends: self.ends });
        Ok(())
    }

    fn spill(&mut self, Page { mut rows, marks }: Page) -> Result<Content> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.scratch).at(&self.scratch)?),
        };
        let content = Content::Spilled { offset: self.file_len, row_bytes: rows.len(), marks: marks.len() };
        rows.extend_from_slice(marks.as_flattened().as_flattened());
        file.write_all_at(&rows, self.file_len).at(&self.scratch)?;
        self.file_len += rows.len() as u64;
        Ok(content)
    }

    /// Lets go of the pages that have no row from these positions on, the old and the new.
    #[inline]
    pub fn forget_before(&mut self, [old, new]: [i64; 2]) {
        while let Some(page) = self.sealed.pop_front_if(|page| page.ends[0] <= old && page.ends[1] <= new) {
            self.first += 1;
            if let Content::Resident(page) = page.content {
                self.room += page.bytes();
            }
        }
    }

    fn open_number(&self) -> usize {
        self.first + self.sealed.len()
    }

    /// The page of this number, which is read into `copy` if it is on disk.
    #[inline(always)]
    fn page<'a>(&'a self, number: usize, copy: &'a mut PageCopy) -> Result<&'a Page> {
        match self.sealed.get(number - self.first).map(|page| &page.content) {
            None => Ok(&self.open),
            Some(Content::Resident(page)) => Ok(page),
            Some(_) if copy.number == number => Ok(&copy.page),
            Some(&Content::Spilled { offset, row_bytes, marks }) => {
                copy.number = number;
                copy.page.rows.resize(row_bytes, 0);
                copy.page.marks.resize(marks, Mark::default());
                self.read(offset, &mut copy.page).map(|()| &copy.page)
            }
        }
    }

    #[cold]
    fn read(&self, offset: u64, Page { rows, marks }: &mut Page) -> Result<()> {
        let file = self.file.as_ref().expect("a page was spilled");
        file.read_exact_at(rows, offset).at(&self.scratch)?;
        file.read_exact_at(marks.as_flattened_mut().as_flattened_mut(), offset + rows.len() as u64)
            .at(&self.scratch)
    }
}

#[derive(Default)]
struct PageCopy {
    number: usize,
    page: Page,
}

/// The rows at one of the two times.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub pages: &'a Pages,
    pub age: Age,
}

/// A place among the rows. One whose row is forgotten is at the first that is left.
#[derive(Default)]
pub(super) struct Walker {
    page: usize,
    index: usize,
    copy: PageCopy,
}

impl Walker {
    pub fn rewind(&mut self) {
        self.page = 0;
    }

    /// The row at a position, and the positions of all its copies. It is quickest to go to the next.
    #[inline]
    pub fn at<'a>(&'a mut self, rows: Rows<'a>, wanted: i64) -> Result<(&'a [u8], Range<i64>)> {
        let Rows { pages, age } = rows;
        let ends_before = |page: &Sealed| page.ends[age as usize] <= wanted;
        let is_on_page = self.page.checked_sub(pages.first).is_some_and(|place| {
            !pages.sealed.get(place).is_some_and(ends_before)
                && (place == 0 || ends_before(&pages.sealed[place - 1]))
        });
        if !is_on_page {
            (self.page, self.index) = (pages.first + pages.sealed.partition_point(ends_before), 0);
        }
        let page = pages.page(self.page, &mut self.copy)?;
        self.index += usize::from(page.positions(self.index, age).end <= wanted);
        if !page.positions(self.index, age).contains(&wanted) {
            self.index = page.marks.partition_point(|mark| position(mark, age) <= wanted) - 1;
        }
        Ok((page.row(self.index), page.positions(self.index, age)))
    }

    /// Passes rows as long as `passes` says so, and tells the position reached.
    #[inline]
    pub fn pass_while(&mut self, rows: Rows, passes: impl Fn(&[u8]) -> bool) -> Result<i64> {
        let Rows { pages, age } = rows;
        if self.page < pages.first {
            (self.page, self.index) = (pages.first, 0);
        }
        loop {
            let page = pages.page(self.page, &mut self.copy)?;
            let len = page.marks.len() - 1;
            while self.index < len && passes(page.row(self.index)) {
                self.index += 1;
            }
            if self.index < len || self.page == pages.open_number() {
                return Ok(position(&page.marks[self.index], age));
            }
            (self.page, self.index) = (self.page + 1, 0);
        }
    }

    /// Passes the next row, if there is one. Puts it in `row`, and tells its weights.
    #[inline]
    pub fn take(&mut self, pages: &Pages, row: &mut Vec<u8>) -> Result<Option<Weights>> {
        if self.page < pages.first {
            (self.page, self.index) = (pages.first, 0);
        }
        loop {
            let page = pages.page(self.page, &mut self.copy)?;
            if self.index + 1 < page.marks.len() {
                let [old, new] = [Age::Old, Age::New].map(|age| page.positions(self.index, age));
                row.clear();
                record::append_bare(row, page.row(self.index));
                self.index += 1;
                return Ok(Some(Weights { old: old.end - old.start, new: new.end - new.start }));
            }
            if self.page == pages.open_number() {
                return Ok(None);
            }
            (self.page, self.index) = (self.page + 1, 0);
        }
    }
}
