//! How one stage's rows are stored as records.

use std::sync::Arc;

use bumpalo::Bump;

use super::subject::Subject;
use super::weights;
use crate::exec::aggregate::Aggregates;
use crate::plan::Stage;
use crate::plan::relational::{Bound, Encoding, Shuffle, Side, Source, WindowCall, WindowFunction};
use crate::shuffle::Origins;
use crate::value::{Draft, Record, Value, key};

pub(super) struct Layout {
    /// The stage's number, as keys have it.
    pub prefix: Vec<u8>,
    pub key: Vec<Encoding>,
    pub sides: Vec<StoredSide>,
}

pub(super) struct StoredSide {
    pub plan: Arc<Side>,
    /// What follows the key, in a stage of several sides.
    pub tag: Option<u8>,
    pub origins: Origins,
    pub aggregates: Option<Aggregates>,
    /// Under a window, for each of its calls that is an aggregate.
    pub frames: Vec<Option<Aggregates>>,
}

impl StoredSide {
    /// Its bit in a set of sides.
    pub fn bit(&self) -> u64 {
        1 << self.tag.unwrap_or(0)
    }
}

impl Layout {
    pub fn new(number: usize, shuffle: &Shuffle, max_text: usize) -> Self {
        let sides = shuffle.operator.sides();
        let frame = |call: &WindowCall| match &call.function {
            WindowFunction::Aggregate(calls) if call.frame.start == Bound::Unbounded => {
                Some(Aggregates::unsigned(calls.0.clone(), max_text))
            }
            WindowFunction::Aggregate(calls) => Some(Aggregates::signed(calls.0.clone(), max_text)),
            _ => None,
        };
        let store = |(place, side): (usize, &&Arc<Side>)| StoredSide {
            plan: Arc::clone(side),
            tag: (sides.len() > 1).then_some(place as u8),
            origins: Origins::of_all(side.routes.iter().map(|route| match route.source {
                Source::Table(table) => Origins::input(table),
                Source::Stage(stage) => Origins::stage(stage),
            })),
            aggregates: side.grouping.as_ref().map(|calls| Aggregates::signed(calls.0.clone(), max_text)),
            frames: shuffle
                .operator
                .window_on(side)
                .into_iter()
                .flat_map(|it| &it.calls)
                .map(frame)
                .collect(),
        };
        let sides = sides.iter().enumerate().map(store).collect();
        Self { prefix: Stage::prefix(number), key: shuffle.key.clone(), sides }
    }

    /// The length of the stage's number and its key.
    #[inline]
    pub fn group_len(&self, record: &[u8]) -> usize {
        self.prefix.len() + Encoding::measure(&self.key, &record[self.prefix.len()..])
    }

    #[inline]
    pub fn side_of(&self, record: &[u8]) -> &StoredSide {
        match &*self.sides {
            [side] => side,
            sides => &sides[usize::from(record[self.group_len(record)])],
        }
    }

    /// Appends the records of a row, whose key and columns are the slots in `gives`, and tells how many they are.
    #[inline]
    pub fn put(
        &self,
        side: &StoredSide,
        subject: &Subject,
        gives: &[(usize, Encoding)],
        weight: i64,
        out: &mut Vec<u8>,
    ) -> u64 {
        let (key, columns) = gives.split_at(self.key.len());
        let draft = Draft::begin(out);
        out.extend_from_slice(&self.prefix);
        for (place, &(slot, encoding)) in key.iter().enumerate() {
            let start = out.len();
            subject.put(slot, encoding, out);
            if out[start] == key::NULL && side.plan.required.contains(&place) {
                draft.abandon(out);
                return 0;
            }
        }
        out.extend(side.tag);
        if let Some(aggregates) = &side.aggregates {
            let argument = |index: usize| Ok::<_, std::convert::Infallible>(subject.value(columns[index].0));
            let Ok(records) = aggregates.put(out, draft, weight, argument);
            return records;
        }
        subject.put_all(columns, out);
        let value_len = weights::put(out, weight);
        draft.end(out, value_len);
        1
    }

    #[inline]
    pub fn fold(&self, key: &[u8], total: &mut Vec<u8>, value: &[u8]) {
        match &self.side_of(key).aggregates {
            Some(aggregates) => aggregates.fold_signed(total, value),
            None => {
                let sum = weights::read(total).wrapping_add(weights::read(value));
                total.clear();
                weights::put(total, sum);
            }
        }
    }

    /// A record's key and columns, in words.
    pub fn describe(&self, record: Record) -> String {
        let (side, mut rest) = (self.side_of(record.key), &record.key[self.prefix.len()..]);
        let key = spell(&self.key, &mut rest);
        if side.aggregates.is_some() {
            return format!("{key} -> partial results");
        }
        let columns = spell(&side.plan.columns, &mut &rest[usize::from(side.tag.is_some())..]);
        match weights::read(record.value) {
            1 => format!("{key} -> {columns}"),
            weight => format!("{key} -> {columns} x {weight}"),
        }
    }
}

/// The columns that `row` starts with, in brackets.
pub(super) fn spell(columns: &[Encoding], row: &mut &[u8]) -> String {
    let (arena, mut text) = (Bump::new(), Vec::new());
    for (place, column) in columns.iter().enumerate() {
        text.extend_from_slice(if place > 0 { b", " } else { b"" });
        match column.decode(column.split(row), &arena) {
            Value::Null => text.extend_from_slice(b"NULL"),
            value => value.print(&mut text),
        }
    }
    format!("({})", String::from_utf8_lossy(&text))
}
