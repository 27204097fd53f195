//! Text in other notations: digests, hexadecimal, the escapes of URLs and code points.

use md5::Digest;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

use super::text::{Built, Room};
use crate::plan::expr::{Fault, quoted};

const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) fn digest<'a, D: Digest>(text: &[u8], room: Room<'a>) -> &'a [u8] {
    digits(&D::digest(text), room)
}

pub(crate) fn hex<'a>(text: &[u8], room: Room<'a>) -> Built<'a> {
    room.check(2 * text.len())?;
    let digits = digits(text, room);
    digits.make_ascii_uppercase();
    Ok(digits)
}

fn digits<'a>(bytes: &[u8], room: Room<'a>) -> &'a mut [u8] {
    let digits = room.arena.alloc_slice_fill_copy(2 * bytes.len(), 0);
    hex::encode_to_slice(bytes, digits).expect("each byte has room for two digits");
    digits
}

pub(crate) fn url_encode<'a>(text: &[u8], room: Room<'a>) -> Built<'a> {
    room.build(|put| percent_encode(text, ESCAPED_IN_URLS).for_each(|piece| put(piece.as_bytes())))
}

/// A `+` stays, and so does a `%` that starts no escape.
pub(crate) fn url_decode<'a>(text: &[u8], room: Room<'a>) -> Built<'a> {
    let refusal = |_| format!("{} is not UTF-8 once it is decoded; try() gives NULL instead", quoted(text));
    room.copy(percent_decode(text).decode_utf8().map_err(refusal).map_err(Fault::new)?.as_bytes())
}

pub(crate) fn character(code: i64, room: Room<'_>) -> Built<'_> {
    let character = u32::try_from(code).ok().and_then(char::from_u32);
    let character = character.ok_or_else(|| Fault::new(format!("no character has the code {code}")))?;
    room.copy(character.encode_utf8(&mut [0; 4]).as_bytes())
}

/// That of the first character. A byte that is part of none is its own code.
pub(crate) fn code(text: &[u8]) -> Option<i64> {
    let first = text[..text.len().min(4)].utf8_chunks().next()?.valid().chars().next();
    Some(first.map_or(text[0].into(), u32::from).into())
}
