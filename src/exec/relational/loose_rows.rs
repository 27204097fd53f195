//! Makes blocks of rows that come along a route one by one, so that they too can be looked up.

use bumpalo::Bump;

use super::subject::Subject;
use crate::plan::relational::{Encoding, Steps};
use crate::value::Block;

const MOST_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct LooseRows {
    encoded: Vec<u8>,
    rows: usize,
}

impl LooseRows {
    pub fn is_full(&self) -> bool {
        self.rows >= Block::MOST_ROWS || self.encoded.len() >= MOST_BYTES
    }

    /// Takes what the steps give, if that is sound and there is room.
    pub fn add(&mut self, subject: &Subject, steps: &Steps) -> bool {
        let is_taken = subject.doubt.is_none() && subject.faults.is_empty() && !self.is_full();
        if is_taken {
            subject.put_all(&steps.gives, &mut self.encoded);
            self.rows += 1;
        }
        is_taken
    }

    pub fn take<'a>(&mut self, steps: &Steps, arena: &'a Bump) -> Block<'a> {
        let (mut rest, rows) = (&*arena.alloc_slice_copy(&self.encoded), std::mem::take(&mut self.rows));
        self.encoded.clear();
        let width = steps.gives.len();
        let cells =
            arena.alloc_slice_fill_with(rows * width, |cell| steps.gives[cell % width].1.split(&mut rest));
        let column = |(place, (_, encoding)): (usize, &(usize, Encoding))| {
            Some(encoding.decode_all((0..rows).map(|row| cells[row * width + place]), arena))
        };
        Block { rows, columns: steps.gives.iter().enumerate().map(column).collect(), arena }
    }
}
