//! Spells rows as JSON. Numbers keep all their digits.

use crate::value::{Column, Value};

/// Spells a row as an object, with a member for each column.
#[derive(Clone, Debug)]
pub(crate) struct Object {
    /// What comes before each value.
    labels: Box<[Vec<u8>]>,
}

impl Object {
    pub fn new(columns: &[Column]) -> Self {
        let label = |(index, column): (usize, Column)| {
            let mut label = if index == 0 { Vec::new() } else { vec![b','] };
            put_text(&mut label, column.name.as_bytes());
            label.push(b':');
            label
        };
        let columns = Column::with_unique_names(columns.to_vec());
        Self { labels: columns.into_iter().enumerate().map(label).collect() }
    }

    pub fn put<'a>(&self, out: &mut Vec<u8>, row: impl IntoIterator<Item = Value<'a>>) {
        out.push(b'{');
        for (label, value) in self.labels.iter().zip(row) {
            out.extend_from_slice(label);
            put_value(out, value);
        }
        out.push(b'}');
    }
}

pub(super) fn put_cells(out: &mut Vec<u8>, row: &[Value]) {
    out.push(b'[');
    for (index, value) in row.iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        put_value(out, *value);
    }
    out.push(b']');
}

/// What JSON has no type for is a string, spelled as in text.
fn put_value(out: &mut Vec<u8>, value: Value) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Text(text) => put_text(out, text),
        Value::Int(_) | Value::Decimal(_) | Value::Bool(_) => value.print(out),
        Value::Float(float) if float.is_finite() => value.print(out),
        _ => {
            out.push(b'"');
            value.print(out);
            out.push(b'"');
        }
    }
}

/// Bytes that are not UTF-8 become U+FFFD.
fn put_text(out: &mut Vec<u8>, text: &[u8]) {
    serde_json::to_writer(out, &String::from_utf8_lossy(text)).expect("a Vec takes every write");
}
