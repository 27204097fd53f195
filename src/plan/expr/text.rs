//! Functions of text. They count in UTF-8 characters, and take a byte that is part of none as one.

use bumpalo::Bump;
use memchr::memmem;

use super::{Fault, Outcome};
use crate::format;
use crate::value::Value;

/// Where computed text goes, and how long it may be.
#[derive(Clone, Copy)]
pub(super) struct Room<'a> {
    pub arena: &'a Bump,
    pub max_text: usize,
}

impl<'a> Room<'a> {
    /// Joins the pieces that `write` gives. It runs twice: first to measure, so that nothing too long is built.
    fn build(self, write: impl Fn(&mut dyn FnMut(&[u8]))) -> Result<&'a mut [u8], Fault> {
        let mut len = 0usize;
        write(&mut |piece| len = len.saturating_add(piece.len()));
        if len > self.max_text {
            return Err(Fault::new(format!(
                "a computed text is longer than max_line ({} bytes)",
                self.max_text
            )));
        }
        let (text, mut at) = (self.arena.alloc_slice_fill_copy(len, 0), 0);
        write(&mut |piece| {
            text[at..at + piece.len()].copy_from_slice(piece);
            at += piece.len();
        });
        Ok(text)
    }
}

pub(super) fn concat<'a>(pieces: &[Value], room: Room<'a>) -> Outcome<'a> {
    let texts =
        || pieces.iter().filter_map(|piece| if let Value::Text(text) = piece { Some(*text) } else { None });
    Ok(Value::Text(room.build(|put| texts().for_each(put))?))
}

pub(super) fn recase<'a, Chars: Iterator<Item = char>>(
    text: &[u8],
    room: Room<'a>,
    ascii: impl Fn(&mut [u8]),
    unicode: impl Fn(char) -> Chars,
) -> Result<&'a [u8], Fault> {
    if text.is_ascii() {
        let copy = room.arena.alloc_slice_copy(text);
        ascii(copy);
        return Ok(copy);
    }
    Ok(room.build(|put| {
        for chunk in text.utf8_chunks() {
            chunk
                .valid()
                .chars()
                .flat_map(&unicode)
                .for_each(|it| put(it.encode_utf8(&mut [0; 4]).as_bytes()));
            put(chunk.invalid());
        }
    })?)
}

pub(super) fn replace<'a>(text: &'a [u8], from: &[u8], to: &[u8], room: Room<'a>) -> Result<&'a [u8], Fault> {
    Ok(room.build(|put| {
        for (at, piece) in split(text, from).enumerate() {
            put(if at > 0 { to } else { b"" });
            put(piece);
        }
    })?)
}

/// Counts from 1, or from the end if `n` is negative.
pub(super) fn split_part<'a>(text: &'a [u8], separator: &[u8], n: i64) -> &'a [u8] {
    let index = if n < 0 { split(text, separator).count() as i64 + n } else { n - 1 };
    usize::try_from(index).ok().and_then(|index| split(text, separator).nth(index)).unwrap_or_default()
}

/// An empty separator is found nowhere.
fn split<'a>(text: &'a [u8], separator: &[u8]) -> impl Iterator<Item = &'a [u8]> {
    let mut start = 0;
    let found = memmem::find_iter(text, separator).take_while(|_| !separator.is_empty());
    found.chain([text.len()]).map(move |end| &text[std::mem::replace(&mut start, end + separator.len())..end])
}

pub(super) fn trim_space(text: &[u8]) -> &[u8] {
    let (start, end) = format::trim(text, 0, text.len());
    &text[start..end]
}

pub(super) fn trim<'a>(text: &'a [u8], unwanted: &[u8]) -> &'a [u8] {
    let (mut kept, mut at) = (None, 0);
    for character in characters(text) {
        if memmem::find(unwanted, character).is_none() {
            kept.get_or_insert(at..at).end = at + character.len();
        }
        at += character.len();
    }
    &text[kept.unwrap_or_default()]
}

pub(super) fn length(text: &[u8]) -> usize {
    if text.is_ascii() { text.len() } else { characters(text).count() }
}

/// As in SQLite: a negative `start` counts from the end, and a negative `count` takes what lies before it.
pub(super) fn substr(text: &[u8], start: i64, count: i64) -> &[u8] {
    let length = length(text);
    let from = if start < 0 { length as i64 + start } else { start - 1 };
    let to = from.saturating_add(count);
    let offset = |index: i64| match index.clamp(0, length as i64) as usize {
        index if length == text.len() => index,
        index => characters(text).take(index).map(<[u8]>::len).sum(),
    };
    &text[offset(from.min(to))..offset(from.max(to))]
}

fn characters(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.utf8_chunks().flat_map(|chunk| {
        chunk.valid().split_inclusive(|_| true).map(str::as_bytes).chain(chunk.invalid().chunks(1))
    })
}
