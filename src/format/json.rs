//! Picks values out of JSON by their paths.
//!
//! serde_json checks all but the simplest keys and values, and says where they end. The value's own text is then used, since a
//! number that passed through a float would no longer be exact. `NaN` and `Infinity` are values too, as Python writes them.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use wide::u8x16;

use super::reading::path::Segment;
use super::text::span::Span;
use super::text::window::{between, equal};

const NOT_FINITE: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];

/// The paths that go on from one value.
#[derive(Default)]
struct Branch<'a> {
    /// Those that end here, and all that pass or end here.
    ending: Vec<usize>,
    passing: Vec<usize>,
    onward: Vec<(&'a Segment, Branch<'a>)>,
}

pub(super) struct Picker<'a> {
    root: Branch<'a>,
    pub picked: Picked,
}

/// The values of the latest text.
#[derive(Default)]
pub(super) struct Picked {
    /// Their text, one after another.
    pub text: Vec<u8>,
    /// Where each is in `text`, unless it is null or missing. A string is `quoted`.
    pub spans: Vec<Option<Span>>,
    /// Where in memory each was found, null or not.
    pub addresses: Vec<Option<usize>>,
    /// Whether any text so far had each, if only as null.
    pub seen: Vec<bool>,
    /// Whether any had a key that no path spells exactly.
    pub has_other_keys: bool,
    /// For each, a bit for every step that was spelt in its own letter case, which beats any other.
    exact: Vec<u128>,
}

impl<'a> Picker<'a> {
    pub fn new(paths: impl IntoIterator<Item = &'a [Segment]>) -> Self {
        let mut root = Branch::default();
        for (place, path) in paths.into_iter().enumerate() {
            let mut branch = &mut root;
            branch.passing.push(place);
            for step in path {
                let at = branch.onward.iter().position(|(known, _)| *known == step).unwrap_or_else(|| {
                    branch.onward.push((step, Branch::default()));
                    branch.onward.len() - 1
                });
                branch = &mut branch.onward[at].1;
                branch.passing.push(place);
            }
            branch.ending.push(place);
        }
        let count = root.passing.len();
        let (spans, addresses) = (vec![None; count], vec![None; count]);
        let (seen, exact) = (vec![false; count], vec![0; count]);
        Self { root, picked: Picked { spans, addresses, seen, exact, ..Picked::default() } }
    }

    /// Whether no path has a step.
    #[cfg(feature = "parquet")]
    pub fn takes_the_whole(&self) -> bool {
        self.root.onward.is_empty()
    }

    /// `None` if `json` is an object or an array that is not valid, or a wanted string is not Unicode.
    pub fn pick(&mut self, json: &[u8]) -> Option<()> {
        self.picked.text.clear();
        self.picked.spans.fill(None);
        self.picked.addresses.fill(None);
        self.picked.exact.fill(0);
        self.picked.visit(&self.root, json, 0)
    }
}

impl Picked {
    fn visit(&mut self, branch: &Branch, value: &[u8], depth: u32) -> Option<()> {
        if !branch.ending.is_empty() {
            let (start, quoted) = (self.text.len(), value.starts_with(b"\""));
            self.text.extend_from_slice(&if quoted { string(value)? } else { value.into() });
            let span = (value != b"null").then_some(Span { quoted, ..Span::new((start, self.text.len())) });
            for &place in &branch.ending {
                (self.spans[place], self.seen[place]) = (span, true);
                self.addresses[place] = Some(value.as_ptr().addr());
            }
        }
        match value.first() {
            _ if branch.onward.is_empty() => Some(()),
            Some(b'{') => for_each_member(value, |key, value| {
                // A key in another letter case may be just what another path asks for.
                let spells = |step: &Segment| matches!(step, Segment::Key(it) if it.as_bytes() == key);
                let is_free = || !branch.onward.iter().any(|(step, _)| spells(step));
                let mut is_known = false;
                for (step, next) in &branch.onward {
                    if let Segment::Key(wanted) = step
                        && wanted.as_bytes().eq_ignore_ascii_case(key)
                        && (wanted.as_bytes() == key || is_free())
                        && self.claim(next, wanted.as_bytes() == key, depth)
                    {
                        is_known |= wanted.as_bytes() == key;
                        self.visit(next, value, depth + 1)?;
                    }
                }
                self.has_other_keys |= !is_known;
                Some(())
            }),
            Some(b'[') => {
                let mut index = 0;
                for_each_element(value, |element| {
                    let next = branch.onward.iter().find(|(step, _)| **step == Segment::Index(index));
                    index += 1;
                    next.map_or(Some(()), |(_, next)| self.visit(next, element, depth + 1))
                })
            }
            _ => Some(()),
        }
    }

    /// Tells whether a key takes the place of any before it that led to `branch`, and if so forgets that one.
    fn claim(&mut self, branch: &Branch, is_exact: bool, depth: u32) -> bool {
        let bit = 1 << depth;
        let wins = is_exact || self.exact[branch.passing[0]] & bit == 0;
        for &place in branch.passing.iter().filter(|_| wins) {
            self.exact[place] = self.exact[place] & (bit - 1) | if is_exact { bit } else { 0 };
            (self.spans[place], self.addresses[place]) = (None, None);
        }
        wins
    }
}

/// Visits each key and value of an object. `None` if it is not valid, or `visit` gives none.
pub(crate) fn for_each_member<'a>(
    object: &'a [u8],
    mut visit: impl FnMut(&[u8], &'a [u8]) -> Option<()>,
) -> Option<()> {
    for_each_item(object, b"}", |rest| {
        let key = string(take_value(rest)?)?;
        *rest = rest.strip_prefix(b":")?;
        visit(&key, take_value(rest)?)
    })
}

/// The same for the elements of an array.
pub(super) fn for_each_element<'a>(
    array: &'a [u8],
    mut visit: impl FnMut(&'a [u8]) -> Option<()>,
) -> Option<()> {
    for_each_item(array, b"]", |rest| visit(take_value(rest)?))
}

/// Has `take` take each of the items between an opening bracket and its `closer`.
#[inline(always)]
fn for_each_item<'a>(
    json: &'a [u8],
    closer: &[u8],
    mut take: impl FnMut(&mut &'a [u8]) -> Option<()>,
) -> Option<()> {
    let mut rest = json.get(1..)?.strip_suffix(closer)?.trim_ascii();
    while !rest.is_empty() {
        take(&mut rest)?;
        if !rest.is_empty() {
            rest = rest.strip_prefix(b",").filter(|more| !more.is_empty())?;
        }
    }
    Some(())
}

/// Takes one JSON value, and the white space around it, off the front of `rest`.
#[inline]
pub(super) fn take_value<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let text = rest.trim_ascii_start();
    let len = simple_len(text).or_else(|| standard_len(text)).or_else(|| not_finite_len(text))?;
    *rest = text[len..].trim_ascii_start();
    Some(&text[..len])
}

/// Whether `text` is one value.
pub(super) fn is_valid(mut text: &[u8]) -> bool {
    take_value(&mut text).is_some() && text.is_empty()
}

fn standard_len(text: &[u8]) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    values.next()?.ok().map(|_| values.byte_offset())
}

/// The length of a value that is or holds a number that is not finite. serde_json checks a copy, in which an empty
/// array of the same length stands for each.
#[cold]
fn not_finite_len(text: &[u8]) -> Option<usize> {
    let (mut copy, mut depth) = (Vec::new(), 0usize);
    while copy.is_empty() || depth > 0 {
        let rest = &text[copy.len()..];
        match (*rest.first()?, NOT_FINITE.iter().find(|word| rest.starts_with(word))) {
            (_, Some(word)) => copy.extend(format!("[{:1$}]", "", word.len() - 2).bytes()),
            (b'"', _) => copy.extend_from_slice(&rest[..standard_len(rest)?]),
            (byte, _) => {
                depth += usize::from(matches!(byte, b'[' | b'{'));
                depth = depth.checked_sub(usize::from(matches!(byte, b']' | b'}')))?;
                copy.push(byte);
            }
        }
    }
    standard_len(&copy)
        .filter(|_| NOT_FINITE.iter().any(|word| memchr::memmem::find(&text[..copy.len()], word).is_some()))
}

/// The length of the value that `text` starts with, if that is a word, a number without an exponent, or a string
/// without escapes. It may say nothing of one near the end.
#[inline(always)]
pub(super) fn simple_len(text: &[u8]) -> Option<usize> {
    let lane = |at: usize| Some(u8x16::from_array(*text.get(at..)?.first_chunk()?));
    match *text.first()? {
        b'"' => {
            let mut at = 1;
            loop {
                let bytes = lane(at)?;
                match (equal(bytes, b'"') | equal(bytes, b'\\') | between(bytes, 0, 0x1F)).to_bitmask() {
                    0 => at += 16,
                    stops => {
                        return Some(at + stops.trailing_zeros() as usize + 1)
                            .filter(|&len| text[len - 1] == b'"');
                    }
                }
            }
        }
        first @ (b'-' | b'0'..=b'9') => {
            let digits = |at: usize| {
                Some(between(lane(at)?, b'0', b'9').to_bitmask().trailing_ones() as usize)
                    .filter(|it| *it > 0)
            };
            let sign = usize::from(first == b'-');
            let whole = sign + digits(sign).filter(|&len| len == 1 || text[sign] != b'0')?;
            let len = if *text.get(whole)? == b'.' { whole + 1 + digits(whole + 1)? } else { whole };
            (!text.get(len)?.is_ascii_alphanumeric()).then_some(len)
        }
        _ => {
            [&b"null"[..], b"true", b"false"].into_iter().find(|word| text.starts_with(word)).map(<[u8]>::len)
        }
    }
}

/// The text that a JSON string stands for.
pub(super) fn string(value: &[u8]) -> Option<Cow<'_, [u8]>> {
    let inner = value.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    if !inner.contains(&b'\\') {
        return Some(inner.into());
    }
    serde_json::from_slice::<String>(value).ok().map(|text| text.into_bytes().into())
}
