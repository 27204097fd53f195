//! How a value that cannot be computed travels in a row.
//!
//! Such a value is a **fault**, and takes the place of its column. A row whose condition is a fault might be there or
//! not, so it goes on with a **doubt** before its columns. Both hold a message, and fail the job only if they reach
//! its output. Any condition or join on the way may drop them, and so their order does not matter.
//!
//! ```text
//! fault  FE 00 message 00
//! doubt  FE 01 message 00
//! ```
//!
//! No value's key starts that way, since only text starts with `FE`, and then goes on with `FE` or `FF`.

pub(crate) const MARK: u8 = 0xFE;
const FAULT: [u8; 2] = [MARK, 0];
pub(crate) const DOUBT: [u8; 2] = [MARK, 1];
/// Starts what is no row, but a record that its stage stores for itself.
pub(crate) const MEMO: [u8; 2] = [MARK, 2];

/// It has no `00` byte, and depends on nothing but its row, which must be taken back with the same bytes. So
/// other words for one need a new format of the catalog, whose migration computes all stages again.
pub(crate) type Message = [u8];

/// `label` is the expression, and `whereabouts` names its row. The cause comes last, since it may end in a cure.
pub(crate) fn message(label: &str, cause: &str, whereabouts: &str) -> Vec<u8> {
    format!("{label}{whereabouts}: {cause}").replace('\0', "\\0").into_bytes()
}

/// The message and the rest, if `bytes` start with this marker.
#[inline(always)]
fn split<'a>(marker: &[u8; 2], bytes: &'a [u8]) -> Option<(&'a Message, &'a [u8])> {
    let rest = bytes.strip_prefix(marker)?;
    let end = memchr::memchr(0, rest).expect("a message is terminated");
    Some((&rest[..end], &rest[end + 1..]))
}

#[cold]
fn put_marked(out: &mut Vec<u8>, marker: &[u8; 2], message: &Message) {
    out.extend(marker.iter().chain(message).chain(&[0]));
}

pub(crate) fn put(out: &mut Vec<u8>, message: &Message) {
    put_marked(out, &FAULT, message);
}

/// The message of the column that `bytes` start with, if that is a fault.
#[inline(always)]
pub(crate) fn of(bytes: &[u8]) -> Option<&Message> {
    split(&FAULT, bytes).map(|(message, _)| message)
}

/// The length of that column.
#[inline(always)]
pub(super) fn len(bytes: &[u8]) -> Option<usize> {
    split(&FAULT, bytes).map(|(_, rest)| bytes.len() - rest.len())
}

#[inline(always)]
pub(crate) fn put_doubt(out: &mut Vec<u8>, doubt: Option<&Message>) {
    if let Some(message) = doubt {
        put_marked(out, &DOUBT, message);
    }
}

/// A row's doubt, and its columns.
#[inline(always)]
pub(crate) fn split_doubt(row: &[u8]) -> (Option<&Message>, &[u8]) {
    split(&DOUBT, row).map_or((None, row), |(message, columns)| (Some(message), columns))
}
