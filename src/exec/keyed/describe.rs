//! Records and values in words, for `explain` and for errors.

use std::fmt::Display;

use bumpalo::Bump;

use crate::Error;
use crate::exec::aggregate::{Aggregates, Group};
use crate::plan::keyed::{Grouping, KeyColumn, KeyedPlan, Recipe, Stored, Term};
use crate::value::key::{self, Order};
use crate::value::{Record, Value};

/// The error for a value that cannot be computed in the group of `record`.
#[cold]
pub(super) fn failure(grouping: &Grouping, record: &[u8], place: impl Display, cause: &str) -> Error {
    let (mut rest, arena) = (record.get(grouping.start..).unwrap_or_default(), Bump::new());
    let key: Vec<_> = grouping.key.iter().map(|column| value(column.take(&mut rest, &arena))).collect();
    match key.is_empty() {
        true => Error::failed(format!("{place}: {cause}")),
        false => Error::failed(format!("{place}, for the key {}: {cause}", key.join(", "))),
    }
}

pub(super) fn record(plan: &KeyedPlan, aggregates: Option<&Aggregates>, record: Record) -> String {
    let key = &record.key[plan.projection.grouping.start..];
    let described = |recipe: &Recipe| {
        let (mut rest, mut title) = (key, recipe.title.clone());
        let mut words = columns(&recipe.columns, &mut rest)?;
        if let Some(aggregates) = aggregates {
            let tag = if rest.is_empty() { 0 } else { key::take_int(&mut rest, Order::Ascending) };
            match aggregates.lists().iter().find(|list| list.tag == tag) {
                Some(list) => {
                    title = aggregates.iter().nth(list.readers[0]).map(|it| it.spelling.clone());
                    let sorted =
                        list.columns.iter().map(|it| plan.arguments[it.index].clone().sorted(it.order));
                    words.extend(columns(&Vec::from_iter(sorted), &mut rest)?);
                }
                None => words.extend(states(aggregates, record.value)),
            }
        }
        Some(Vec::from_iter(title.map(|title| title + ":").into_iter().chain(words)).join(" "))
    };
    plan.maps.iter().flat_map(|map| &map.recipes).find_map(described).unwrap_or_default()
}

/// `None` if a tag is another kind of record's.
fn columns(columns: &[KeyColumn], key: &mut &[u8]) -> Option<Vec<String>> {
    let mut words = Vec::new();
    for column in columns {
        let (encoded, arena) = (key.split_off(..column.stored.len(key))?, Bump::new());
        match (&column.term, column.stored.take(&mut &*encoded, &arena)) {
            (Term::Tag(tag), found) if found != Value::Int(*tag) => return None,
            (Term::Tag(_), _) => {}
            (_, found) => words.push(format!("{}={}", column.name(), value(found))),
        }
    }
    Some(words)
}

fn states(aggregates: &Aggregates, states: &[u8]) -> impl Iterator<Item = String> {
    Group::new(aggregates).partial_results(states).into_iter().map(|(aggregate, result)| {
        let shown = match result {
            Ok(result) => value(Stored::ascending(aggregate.result).take(&mut &*result, &Bump::new())),
            Err(cause) => format!("({cause})"),
        };
        format!("{}={shown}", aggregate.spelling)
    })
}

fn value(value: Value) -> String {
    const SHOWN: usize = 80;
    let mut text = Vec::new();
    value.print(&mut text);
    let shown: String = String::from_utf8_lossy(&text).chars().take(SHOWN + 1).collect();
    match (value, shown.char_indices().nth(SHOWN)) {
        (Value::Null, _) => "NULL".into(),
        (Value::Text(_), Some((cut, _))) => format!("{:?}...", &shown[..cut]),
        (Value::Text(_), None) => format!("{shown:?}"),
        _ => shown,
    }
}
