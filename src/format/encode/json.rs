//! Spells rows as JSON.

use crate::value::{Column, Value, json};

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
            json::put_text(&mut label, column.name.as_bytes());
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
            json::put(out, value);
        }
        out.push(b'}');
    }
}

pub(super) fn put_cells(out: &mut Vec<u8>, row: &[Value]) {
    out.push(b'[');
    for (index, value) in row.iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        json::put(out, *value);
    }
    out.push(b']');
}
