//! What a table lacks, in the text format of `COPY`.
//!
//! It is read whole before any of it is sent, since the change log does not keep its files for a slow database.

use std::borrow::Cow;
use std::fmt::{self, Formatter};
use std::io::{BufWriter, Seek, Write};
use std::path::Path;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use tempfile::{SpooledTempFile, spooled_tempfile_in};

use crate::cancel::KillSwitch;
use crate::catalog::{Cursor, Start};
use crate::error::{At, Kind};
use crate::publish::Changes;
use crate::value::{Column, Type};
use crate::{Error, Result};

/// So much of the added rows, and of the removed, needs no disk.
const IN_MEMORY: usize = 32 << 10;

pub(crate) struct Update {
    /// The cursor that it leads to.
    pub end: Cursor,
    /// Whether it adds all rows, in place of those that the table has.
    pub(super) is_whole: bool,
    pub(super) added: CopyRows,
    pub(super) removed: CopyRows,
}

/// A line for each time that a row counts.
pub(super) struct CopyRows {
    pub count: u64,
    pub lines: BufWriter<SpooledTempFile>,
}

impl Update {
    /// The changes `since` a cursor, or all rows if the log no longer has those.
    pub fn read(changes: &Changes, since: Cursor) -> Result<Self> {
        match Self::read_since(changes, since) {
            Err(error) if error.kind() == Kind::Gone => Self::read_since(changes, Cursor::default()),
            update => update,
        }
    }

    fn read_since(changes: &Changes, since: Cursor) -> Result<Self> {
        let (columns, dir, is_whole) = (changes.job.program.columns(), changes.scratch(), since.is_start());
        let (mut added, mut removed) = (CopyRows::new(dir), CopyRows::new(dir));
        let (mut unread, mut row) = (Vec::new(), Vec::new());
        let end = changes.write(&Start::Since(since), &mut |piece| {
            unread.extend_from_slice(piece);
            let Some(last) = memchr::memrchr(b'\n', piece) else { return Ok(()) };
            let whole = unread.len() - piece.len() + last + 1;
            for line in unread[..whole].split_inclusive(|byte| *byte == b'\n') {
                let Change { diff, row: cells } = serde_json::from_slice(line).map_err(Error::failed)?;
                row.clear();
                put_row(&mut row, &cells, &columns);
                if diff > 0 { &mut added } else { &mut removed }.push(&row, diff.unsigned_abs(), dir)?;
            }
            unread.drain(..whole);
            Ok(())
        })?;
        added.lines.rewind().and_then(|()| removed.lines.rewind()).at(dir)?;
        Ok(Self { end, is_whole, added, removed })
    }
}

impl CopyRows {
    fn new(dir: &Path) -> Self {
        Self { count: 0, lines: BufWriter::new(spooled_tempfile_in(IN_MEMORY, dir)) }
    }

    fn push(&mut self, row: &[u8], times: u64, dir: &Path) -> Result<()> {
        self.count += times;
        (0..times)
            .try_for_each(|_| KillSwitch::check_current().and_then(|()| self.lines.write_all(row).at(dir)))
    }
}

/// A line of the feed.
#[derive(Deserialize)]
struct Change<'a> {
    diff: i64,
    #[serde(borrow, deserialize_with = "cells")]
    row: Vec<&'a RawValue>,
}

/// The values of an object, in their order.
fn cells<'a, D: Deserializer<'a>>(object: D) -> Result<Vec<&'a RawValue>, D::Error> {
    struct Cells;

    impl<'a> Visitor<'a> for Cells {
        type Value = Vec<&'a RawValue>;

        fn expecting(&self, f: &mut Formatter) -> fmt::Result {
            f.write_str("a row")
        }

        fn visit_map<M: MapAccess<'a>>(self, mut members: M) -> Result<Self::Value, M::Error> {
            let members = std::iter::from_fn(|| members.next_entry::<IgnoredAny, _>().transpose());
            members.map(|member| member.map(|(_, cell)| cell)).collect()
        }
    }

    object.deserialize_map(Cells)
}

fn put_row(out: &mut Vec<u8>, cells: &[&RawValue], columns: &[Column]) {
    for (place, (cell, column)) in cells.iter().zip(columns).enumerate() {
        out.extend((place > 0).then_some(b'\t'));
        let Some(text) = input_text(cell.get(), column.kind) else {
            out.extend_from_slice(br"\N");
            continue;
        };
        for byte in text.bytes() {
            match byte {
                b'\\' => out.extend_from_slice(br"\\"),
                b'\t' => out.extend_from_slice(br"\t"),
                b'\n' => out.extend_from_slice(br"\n"),
                b'\r' => out.extend_from_slice(br"\r"),
                // PostgreSQL's text cannot hold it.
                0 => out.extend_from_slice("\u{FFFD}".as_bytes()),
                _ => out.push(byte),
            }
        }
    }
    out.push(b'\n');
}

/// How PostgreSQL spells a value that is given as JSON. `None` for NULL.
fn input_text(json: &str, kind: Type) -> Option<Cow<'_, str>> {
    let text = match json.as_bytes() {
        b"null" => return None,
        [b'"', ..] if json.contains('\\') => Cow::Owned(serde_json::from_str(json).expect("it is a string")),
        [b'"', ..] => Cow::Borrowed(&json[1..json.len() - 1]),
        _ => Cow::Borrowed(json),
    };
    Some(match kind {
        Type::Date | Type::Timestamp => before_christ(&text).map_or(text, Cow::Owned),
        // Nor can `jsonb` hold a NUL. The text is parted so that an escaped backslash starts no escape.
        Type::Nested(_) if text.contains(r"\u0000") => {
            Vec::from_iter(text.split(r"\\").map(|piece| piece.replace(r"\u0000", r"\ufffd")))
                .join(r"\\")
                .into()
        }
        _ => text,
    })
}

/// PostgreSQL has no year 0, and counts back from there.
fn before_christ(time: &str) -> Option<String> {
    let (year, rest) = time.split_at(time[1..].find('-')? + 1);
    let year = year.parse::<i32>().ok().filter(|year| *year <= 0)?;
    Some(format!("{:04}{rest} BC", 1 - year))
}
