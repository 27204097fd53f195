//! Records and rows in words, for `explain`.

use bumpalo::Bump;

use super::layout::{StageLayout, StoredSide};
use super::message::printed;
use super::weights;
use crate::exec::aggregate::Group;
use crate::plan::expr::excerpt;
use crate::plan::relational::{Encoding, fault};
use crate::value::key::{self, Order};
use crate::value::{Record, Value};

pub(super) fn record(layout: &StageLayout, record: Record) -> String {
    let (side, mut rest) = (layout.side_of(record.key), &record.key[layout.key_start..]);
    if !side.plan.names.is_empty() {
        return by_names(layout, side, rest, record.value);
    }
    let key = spell(&layout.key, &mut rest);
    if side.aggregates.is_some() {
        return format!("{key} -> partial results");
    }
    let mut row = &rest[usize::from(side.tag.is_some())..];
    let is_bare = side.placed_by.is_some() && row.starts_with(&fault::DOUBT);
    let columns = spell(if is_bare { &[] } else { &side.plan.columns }, &mut row);
    match weights::read(record.value) {
        1 => format!("{key} -> {columns}"),
        weight => format!("{key} -> {columns} x {weight}"),
    }
}

/// The columns that `row` starts with, in brackets.
pub(crate) fn spell(columns: &[Encoding], row: &mut &[u8]) -> String {
    let (arena, doubt);
    (arena, (doubt, *row)) = (Bump::new(), fault::split_doubt(row));
    let spell = |encoding: &Encoding| match encoding.split(row) {
        column if fault::of(column).is_some() => "failed".into(),
        column => printed(encoding.decode(column, &arena)),
    };
    let columns = Vec::from_iter(columns.iter().map(spell)).join(", ");
    format!("({columns}){}", if doubt.is_some() { " with a failed condition" } else { "" })
}

/// As in `other: k="a" n=1`.
fn by_names(layout: &StageLayout, side: &StoredSide, mut rest: &[u8], states: &[u8]) -> String {
    let (key_names, names) = side.plan.names.split_at(layout.key.len());
    let mut title = (side.tag.is_some() && side.place == 0).then_some("other");
    let mut words =
        Vec::from_iter(key_names.iter().zip(&layout.key).map(|(name, key)| named(name, *key, &mut rest)));
    if let Some(aggregates) = &side.aggregates {
        let tag = if rest.is_empty() { 0 } else { key::take_int(&mut rest, Order::Ascending) };
        if let Some(list) = aggregates.lists().iter().find(|list| list.tag == tag) {
            title = aggregates.iter().nth(list.readers[0]).map(|reader| &*reader.spelling);
            for column in &list.columns {
                let encoding = Encoding { order: column.order, ..Encoding::plain(column.kind) };
                words.push(named(&names[column.index], encoding, &mut rest));
            }
        } else {
            for (aggregate, result) in Group::new(aggregates).partial_results(states) {
                words.push(match result {
                    Ok(result) => {
                        named(&aggregate.spelling, Encoding::plain(aggregate.result), &mut &*result)
                    }
                    Err(cause) => format!("{}=({cause})", aggregate.spelling),
                });
            }
        }
    } else {
        rest = &rest[usize::from(side.tag.is_some())..];
        words.extend(
            names.iter().zip(&side.plan.columns).map(|(name, column)| named(name, *column, &mut rest)),
        );
    }
    title.map_or(String::new(), |title| format!("{title}: ")) + &words.join(" ")
}

/// Takes a column off the front of `row`.
fn named(name: &str, encoding: Encoding, row: &mut &[u8]) -> String {
    match encoding.decode(encoding.split(row), &Bump::new()) {
        text @ Value::Text(_) => format!("{name}={:?}", excerpt(&printed(text))),
        value => format!("{name}={}", printed(value)),
    }
}
