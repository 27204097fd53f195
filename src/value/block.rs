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
        let (kept, mut count) = (self.arena.alloc_slice_fill_copy(self.rows, 0), 0);
        for row in 0..self.rows {
            kept[count] = row as u32;
            count += usize::from(is_kept(row));
        }
        if count < self.rows {
            self.rows = count;
            self.columns.iter_mut().flatten().for_each(|it| *it = it.pick(&kept[..count], self.arena));
        }
    }

    pub fn drop_nulls(&mut self, column: Vector) {
        if let Some(nulls) = column.nulls {
            self.retain(|row| !nulls[row]);
        }
    }
}

/// The least and the greatest of a column's values in some rows, NULL apart, if they are known.
pub(crate) type Extremes = Option<[Value<'static>; 2]>;
