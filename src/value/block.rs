//! Some rows, a column at a time.

use bumpalo::Bump;

use super::{Value, Vector};

#[derive(Clone)]
pub(crate) struct Block<'a> {
    pub rows: usize,
    /// Those that nobody has asked for are absent.
    pub columns: Vec<Option<Vector<'a>>>,
    pub arena: &'a Bump,
}

impl<'a> Block<'a> {
    /// So many rows keep a few columns in the nearest cache.
    pub const MOST_ROWS: usize = 1024;

    pub fn column(&self, index: usize) -> Option<Vector<'a>> {
        *self.columns.get(index)?
    }

    #[inline]
    pub fn retain(&mut self, is_kept: impl Fn(usize) -> bool) {
        self.keep(self.rows_where(is_kept));
    }

    #[inline(always)]
    pub fn rows_where(&self, is_kept: impl Fn(usize) -> bool) -> &'a [u32] {
        let (kept, mut count) = (self.arena.alloc_slice_fill_copy(self.rows, 0), 0);
        for row in 0..self.rows {
            kept[count] = row as u32;
            count += usize::from(is_kept(row));
        }
        &kept[..count]
    }

    /// Drops all but these `rows`, which ascend.
    pub fn keep(&mut self, rows: &[u32]) {
        if rows.len() < self.rows {
            self.rows = rows.len();
            self.columns.iter_mut().flatten().for_each(|it| *it = it.pick(rows, self.arena));
        }
    }

    pub fn drop_nulls(&mut self, column: Vector) {
        if let Some(nulls) = column.nulls {
            self.retain(|row| !nulls[row]);
        }
    }
}

/// The columns that a reader has left out of a block, so that only the rows which matter are decoded.
pub(crate) trait LateColumns {
    fn has(&self, _field: usize) -> bool {
        false
    }

    /// For `only` these rows, which ascend, or else for all. `None` if they have to be read one by one.
    fn decode<'a>(&'a self, _field: usize, _only: Option<&[u32]>, _arena: &'a Bump) -> Option<Vector<'a>> {
        None
    }
}

pub(crate) struct NoneLate;

impl LateColumns for NoneLate {}

/// The least and the greatest of a column's values in some rows, NULL apart, if they are known.
pub(crate) type Extremes<'a> = Option<[Value<'a>; 2]>;
