//! Knows JSON, and tallies the keys of its objects.

use std::collections::HashMap;

use super::sample::Text;
use super::structure::{MAX_NODES, Source};
use super::tally::{Column, Tally};
use crate::format::json;
use crate::format::notation::watch::Manner;
use crate::format::reading::positions::folded;
use crate::format::reading::{Format, ReadingOptions};
use crate::format::stream::ReadError;

/// Objects with more keys than this use them as data.
pub(super) const MAX_KEYS: usize = 1000;

/// `None` unless a file that starts with `text` is JSON.
pub(super) fn format(text: &str) -> Option<Format> {
    let (first, rest) = text.trim_start().split_at_checked(1)?;
    let is_object = |line: &&str| line.starts_with('{') && json::is_valid(line.as_bytes());
    let lines =
        || text.split(['\n', '\r']).map(str::trim_end).filter(|it| !matches!(*it, "" | "null")).take(100);
    match (first, rest.trim_start().chars().next()?) {
        ("[", '{' | ']') => Some(Format::Json),
        _ if 2 * lines().filter(is_object).count() > lines().count() => Some(Format::Jsonl),
        ("[", _) if json::is_valid(text.as_bytes()) => Some(Format::Json),
        ("{", '"' | '}') => Some(Format::Json),
        _ => None,
    }
}

/// A key of one file.
struct Key {
    column: Column,
    /// The first key that differs from it in letter case at most.
    first_alike: usize,
    /// The latest object that had it, and that had any of those, from 1.
    object: u64,
    object_of_alike: u64,
}

pub(super) fn tally(format: Format, text: Text) -> Result<Tally, ReadError> {
    let (mut tally, source) = (Tally::default(), text.source);
    tally.signs.has_document = format == Format::Jsonl && self::format(text.start) == Some(Format::Json);
    let (mut keys, mut places, mut alike) = (Vec::<Key>::new(), foldhash::HashMap::default(), HashMap::new());
    let mut origin = Source { file: source, room: MAX_NODES };
    text.for_each_line(&ReadingOptions { format, ..ReadingOptions::default() }, |_, line| {
        let (object, mut members) = (line.text.bytes().trim_ascii(), Vec::with_capacity(keys.len()));
        let mut add = |key: &[u8], value| {
            if !places.contains_key(key) && keys.len() <= MAX_KEYS {
                let column =
                    Column { units: 0, ..Column::new(&String::from_utf8_lossy(key), source, keys.len()) };
                let first_alike = *alike.entry(key.to_ascii_lowercase()).or_insert(keys.len());
                places.insert(key.to_vec(), keys.len());
                keys.push(Key { column, first_alike, object: 0, object_of_alike: 0 });
            }
            members.extend(places.get(key).map(|&place| (place, value)));
            Some(())
        };
        if !object.starts_with(b"{") || json::for_each_member(object, &mut add).is_none() {
            return;
        }
        tally.units += 1;
        for (place, value) in members {
            if std::mem::replace(&mut keys[place].object, tally.units) != tally.units {
                keys[place].column.units += 1;
                let first = keys[place].first_alike;
                if std::mem::replace(&mut keys[first].object_of_alike, tally.units) == tally.units {
                    tally.twins.insert(folded(&keys[first].column.name));
                }
            }
            keys[place].column.structure.see(value, &mut origin);
            match json::string(value) {
                Some(text) => keys[place].column.evidence.see(&text, Manner::JsonString),
                None if value == b"null" => {}
                None => keys[place].column.evidence.see(value, Manner::JsonOther),
            }
        }
    })?;
    keys.into_iter().filter(|key| key.column.units > 0).for_each(|key| tally.add(key.column));
    Ok(tally)
}
