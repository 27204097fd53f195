//! Numbers the keys of blocks whose one column points into the same small text, as a dictionary's values do.
//!
//! A value is then known by where it lies, and is encoded and hashed only the first time.

use super::block_keys::BlockKeys;
use super::numbering::GroupNumbers;
use crate::value::{Data, Vector};

/// A text with more bytes for each row is hardly a dictionary, and takes too long to recognise.
const BYTES_PER_ROW: usize = 12;

#[derive(Default)]
pub(super) struct SpanNumbers {
    text: Vec<u8>,
    /// For each place in it, the end and the number of the last value that started there.
    known: Vec<(u32, u32)>,
    null: Option<u32>,
}

impl SpanNumbers {
    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&*self.known)
    }

    /// As [`GroupNumbers::number`]. Those `groups` may not have been cleared since the last call.
    pub fn number(
        &mut self,
        groups: &mut GroupNumbers,
        rows: usize,
        keys: &BlockKeys,
        numbers: &mut Vec<u32>,
    ) {
        let Some(column @ Vector { data: Data::Texts(text, spans), .. }) = keys.sole_column() else {
            return groups.number(rows, keys, numbers);
        };
        if self.text != text {
            *self = Self::default();
            if text.len() <= BYTES_PER_ROW * rows {
                self.text = text.to_vec();
            }
            return groups.number(rows, keys, numbers);
        }
        self.known.resize(text.len() + 1, (u32::MAX, 0));
        let known = |(row, &(start, end)): (usize, &(u32, u32))| match self.known[start as usize] {
            _ if column.is_null(row) => self.null.unwrap_or(GroupNumbers::NONE),
            (own_end, number) => {
                if own_end == end {
                    number
                } else {
                    GroupNumbers::NONE
                }
            }
        };
        numbers.clear();
        numbers.extend(spans.iter().enumerate().map(known));
        if !numbers.contains(&GroupNumbers::NONE) {
            return;
        }
        groups.number(rows, keys, numbers);
        for (row, (&(start, end), &number)) in spans.iter().zip(&*numbers).enumerate() {
            match column.is_null(row) {
                true => self.null = Some(number),
                false => self.known[start as usize] = (end, number),
            }
        }
    }
}
