//! Knows JSON, and finds the keys of its objects.

use std::collections::HashMap;

use serde::de::IgnoredAny;

use super::proposal::Proposal;
use super::table::{Column, Manner, Spelt, Table};
use crate::format::cut::{ChunkLimits, Chunker};
use crate::format::json;
use crate::format::reading::{Format, Reading, ReadingOptions};

/// Objects with more keys than this use them as data.
const MAX_KEYS: usize = 1000;

/// `None` unless the first text is JSON.
pub(super) fn table(texts: &[&str], proposal: &mut Proposal) -> Option<Table> {
    let formats: Vec<_> = texts.iter().map(|text| format(text)).collect();
    proposal.keys.format =
        formats[0].map(|it| if formats.contains(&Some(Format::Json)) { Format::Json } else { it })?;
    let reading =
        Reading::new(&ReadingOptions { format: proposal.keys.format, ..ReadingOptions::default() }).ok()?;
    let mut table = Table::default();
    texts.iter().for_each(|text| table.add_file(columns(text, &reading)));
    if table.columns.len() > MAX_KEYS {
        proposal
            .notes
            .push(format!("the objects have over {MAX_KEYS} keys, of which only the first are listed"));
        table.columns.truncate(MAX_KEYS);
    }
    let is_object = |value: &Spelt| value.manner == Manner::JsonOther && value.text.starts_with('{');
    if let Some(Column { name, .. }) = table.columns.iter().find(|column| column.values.iter().any(is_object))
    {
        let name = crate::format::reading::path::quote(name);
        proposal.notes.push(format!(
            "{name} holds JSON text; a field such as \"id int FROM {name}.id\" reads inside it"
        ));
    }
    Some(table)
}

fn format(text: &str) -> Option<Format> {
    let (first, rest) = text.trim_start().split_at_checked(1)?;
    let is_object = |line: &&str| line.starts_with('{') && serde_json::from_str::<IgnoredAny>(line).is_ok();
    let lines = || text.split(['\n', '\r']).map(str::trim_end).filter(|line| !line.is_empty()).take(100);
    match (first, rest.trim_start().chars().next()?) {
        ("[", '{' | ']') => Some(Format::Json),
        _ if 2 * lines().filter(is_object).count() > lines().count() => Some(Format::Jsonl),
        ("[", _) if serde_json::from_str::<IgnoredAny>(text).is_ok() => Some(Format::Json),
        ("{", '"' | '}') => Some(Format::Json),
        _ => None,
    }
}

fn columns(text: &str, reading: &Reading) -> Vec<Column> {
    let (mut columns, mut places) = (Vec::new(), HashMap::new());
    let mut add = |key: &[u8], value: &[u8]| {
        let name = String::from_utf8_lossy(key).into_owned();
        let place = *places.entry(name.clone()).or_insert(columns.len());
        if place == columns.len() {
            columns.push(Column { name, values: Vec::new(), files: 0 });
        }
        let (text, manner) =
            json::string(value).map_or((value.into(), Manner::JsonOther), |it| (it, Manner::JsonString));
        columns[place].values.extend((value != b"null").then(|| Spelt { manner, ..Spelt::quoted(&text) }));
        Some(())
    };
    // The sample may end inside an object, which costs the chunk that it ends in.
    let (mut bytes, limits) = (text.as_bytes(), ChunkLimits { chunk_bytes: 1, window_bytes: 0 });
    let Ok(mut chunker) = Chunker::new(&mut bytes, b"", reading, None, limits) else { return Vec::new() };
    while let Ok(Some(chunk)) = chunker.next(Vec::new()) {
        let visited = reading.for_each_row(&chunk, |row| {
            let object = row.ok().map(|row| row.line().trim_ascii()).filter(|line| line.starts_with(b"{"));
            object.and_then(|object| json::for_each_member(object, &mut add));
            Ok(())
        });
        visited.expect("only the visitor can fail");
    }
    columns
}
