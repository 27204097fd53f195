//! Picks fields out of a line of JSON.
//!
//! serde_json checks each key and value and says where it ends. The value's own text is then used, since a
//! number that passed through a float would no longer be exact.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::columns::Span;
use super::{Reading, space};
use crate::value::Type;

/// The fields of the latest line.
#[derive(Default)]
pub(super) struct JsonFields {
    /// Their text, one after another.
    pub text: Vec<u8>,
    /// Where each is in `text`, unless it is null or missing.
    pub spans: Vec<Option<Span>>,
    /// Whether each was named in its own letter case, which beats any other.
    exact: Vec<bool>,
}

impl JsonFields {
    pub fn read(&mut self, reading: &Reading, line: &[u8]) -> Result<(), String> {
        let (start, end) = space::trim(line, 0, line.len());
        let count = reading.fields().len();
        self.text.clear();
        self.spans.clear();
        self.spans.resize(count, None);
        self.exact.clear();
        self.exact.resize(count, false);
        if count > 0 && self.object(reading, &line[start..end]).is_some() {
            return Ok(());
        }
        match serde_json::from_slice::<IgnoredAny>(&line[start..end]) {
            Ok(_) if count == 0 => Ok(()),
            _ if line[start..end].starts_with(b"[") => {
                Err("the line starts a JSON array; write one object on each line, as jq -c '.[]' does".into())
            }
            Ok(_) if line[start] == b'{' => {
                Err("a JSON string is not valid Unicode; mend its \\u escapes".into())
            }
            Ok(_) => Err("the line is not a JSON object; write one object on each line".into()),
            Err(error) => {
                let error = error.to_string().replace(" at line 1 column", " at column");
                Err(format!("the line is not valid JSON ({error}); write one whole object on each line"))
            }
        }
    }

    fn object(&mut self, reading: &Reading, line: &[u8]) -> Option<()> {
        let mut rest = line.strip_prefix(b"{")?.strip_suffix(b"}")?.trim_ascii();
        while !rest.is_empty() {
            let key = string(take_value(&mut rest)?)?;
            rest = rest.strip_prefix(b":")?;
            let value = take_value(&mut rest)?;
            let mut fields = reading.fields().iter();
            if let Some(index) = fields.position(|field| field.name.as_bytes().eq_ignore_ascii_case(&key)) {
                let exact = reading.fields()[index].name.as_bytes() == &*key;
                if exact || !self.exact[index] {
                    self.exact[index] = exact;
                    self.keep(reading, index, value)?;
                }
            }
            if !rest.is_empty() {
                rest = rest.strip_prefix(b",").filter(|more| !more.is_empty())?;
            }
        }
        Some(())
    }

    fn keep(&mut self, reading: &Reading, index: usize, value: &[u8]) -> Option<()> {
        let start = self.text.len();
        match value[0] {
            b'"' => self.text.extend_from_slice(&string(value)?),
            // `decimal_comma` is about numbers inside strings; JSON's own always have a point.
            _ if reading.fields()[index].kind == Type::Decimal => {
                let point = reading.notation.point();
                self.text.extend(value.iter().map(|&byte| if byte == b'.' { point } else { byte }));
            }
            _ => self.text.extend_from_slice(value),
        }
        self.spans[index] = (value != b"null").then(|| Span::new((start, self.text.len())));
        Some(())
    }
}

/// Takes one JSON value, and the white space around it, off the front of `rest`.
fn take_value<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let (value, after) = rest.split_at(values.byte_offset());
    *rest = after.trim_ascii_start();
    Some(value.trim_ascii_start())
}

fn string(value: &[u8]) -> Option<Cow<'_, [u8]>> {
    let inner = value.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    if !inner.contains(&b'\\') {
        return Some(inner.into());
    }
    serde_json::from_slice::<String>(value).ok().map(|text| text.into_bytes().into())
}
