//! Rows as records, the form in which they pass between stages, and to whatever needs their types.
//!
//! The key is the row's columns as ascending keys, so that equal rows have equal bytes. The value is the row's
//! weight, an `i64` in little-endian.

use bumpalo::Bump;

use crate::value::key::{self, Order};
use crate::value::{Column, Extent, RecordDraft, Value, record};

#[inline]
pub(crate) fn put(out: &mut Vec<u8>, row: &[Value], weight: i64) {
    let draft = RecordDraft::begin(out);
    row.iter().for_each(|value| key::put(out, *value, Order::Ascending));
    end(out, draft, weight);
}

/// Ends a row whose columns have been appended since `draft` began.
#[inline(always)]
pub(crate) fn end(out: &mut Vec<u8>, draft: RecordDraft, weight: i64) {
    out.extend_from_slice(&weight.to_le_bytes());
    draft.end(out, size_of::<i64>());
}

/// Each row of a buffer: its encoded columns, and its weight.
pub(crate) fn iter(bytes: &[u8]) -> impl Iterator<Item = (&[u8], i64)> {
    record::iter(bytes).map(|record| (record.key, weight(record.value)))
}

#[inline(always)]
pub(crate) fn weight(value: &[u8]) -> i64 {
    i64::from_le_bytes(value.try_into().expect("a tuple ends in its weight"))
}

/// How many bytes the whole rows at the start of a buffer have.
pub(crate) fn whole_len(bytes: &[u8]) -> usize {
    // No row is shorter than this, and no header is longer.
    const SHORTEST: usize = 10;
    let next = |&start: &usize| (start + SHORTEST <= bytes.len()).then(|| Extent::at(bytes, start).end);
    std::iter::successors(Some(0), next).take_while(|&end| end <= bytes.len()).last().unwrap_or(0)
}

/// Decodes a row's columns.
pub(crate) fn values<'a>(
    mut tuple: &'a [u8],
    columns: &'a [Column],
    arena: &'a Bump,
) -> impl ExactSizeIterator<Item = Value<'a>> {
    columns.iter().map(move |column| key::take(&mut tuple, column.kind, Order::Ascending, arena))
}
