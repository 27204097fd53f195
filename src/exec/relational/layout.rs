//! How one stage's rows are stored as records.

use std::sync::Arc;

use super::message::spell;
use super::subject::Subject;
use super::{grouped, message, weights};
use crate::Result;
use crate::exec::aggregate::Aggregates;
use crate::plan::Stage;
use crate::plan::relational::{
    Bound, Encoding, Operator, Shuffle, Side, Source, StoredFormat, WindowCall, WindowFunction, fault,
};
use crate::shuffle::Origins;
use crate::value::{Draft, Record, key};

pub(super) struct Layout {
    /// The stage's number, as keys have it.
    pub prefix: Vec<u8>,
    pub key: Vec<Encoding>,
    pub key_names: Vec<String>,
    pub sides: Vec<StoredSide>,
    /// Whether the stage's rows may have faults or doubts.
    pub can_fail: bool,
}

pub(super) struct StoredSide {
    pub plan: Arc<Side>,
    /// What follows the key, in a stage of several sides.
    pub tag: Option<u8>,
    pub origins: Origins,
    pub aggregates: Option<Aggregates>,
    /// Under a window, for each of its calls that is an aggregate.
    pub frames: Vec<Option<Aggregates>>,
    /// Whether its rows may have faults or doubts.
    pub can_fail: bool,
    /// If a row's place decides other rows' results, how many of the key's and the side's columns give that place. A
    /// fault among them puts the row in doubt, and of a row in doubt only the message is stored.
    placed_by: Option<usize>,
    pub ending: Ending,
}

/// No record's key may be the start of another's, so that of a sure row must go on where a fault's or a doubt's would.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// It does, or there are none of those.
    Plain,
    /// With a byte in place of columns or a list's tag.
    Filled,
    /// It does not, so such a row fails the job at once.
    Abrupt,
}

pub(super) const FILLER: u8 = 0x80;

impl StoredSide {
    /// Its bit in a set of sides.
    pub fn bit(&self) -> u64 {
        1 << self.tag.unwrap_or(0)
    }
}

impl Layout {
    pub fn all(shuffles: &[Shuffle], max_text: usize, format: StoredFormat) -> Arc<[Self]> {
        let (mut layouts, mut can_fail) = (Vec::new(), Vec::new());
        for shuffle in shuffles {
            can_fail.push(layouts.push_mut(Self::new(shuffle, &can_fail, max_text, format)).can_fail);
        }
        layouts.into()
    }

    /// `earlier` says of each stage before this one whether it can fail.
    fn new(shuffle: &Shuffle, earlier: &[bool], max_text: usize, format: StoredFormat) -> Self {
        let (sides, readers) = (shuffle.operator.sides(), shuffle.operator.readers());
        let frame = |call: &WindowCall| match &call.function {
            WindowFunction::Aggregate(calls) if call.frame.start == Bound::Unbounded => {
                Some(Aggregates::unsigned(calls.0.clone(), max_text))
            }
            WindowFunction::Aggregate(calls) => Some(Aggregates::signed(calls.0.clone(), max_text)),
            _ => None,
        };
        let store = |(side, (place, reader)): (&&Arc<Side>, (u8, &Operator))| {
            let aggregates =
                side.grouping.as_ref().map(|calls| Aggregates::signed(calls.0.clone(), max_text));
            let can_fail = side.can_fail(earlier);
            let is_bare = aggregates.as_ref().map_or(side.columns.is_empty(), |it| it.lists().is_empty());
            let ending = match format {
                _ if !(can_fail && is_bare) => Ending::Plain,
                StoredFormat::Two => Ending::Abrupt,
                StoredFormat::Three => Ending::Filled,
            };
            StoredSide {
                plan: Arc::clone(side),
                tag: (sides.len() > 1).then_some(place),
                origins: Origins::of_all(side.routes.iter().map(|route| match route.source {
                    Source::Table(table) => Origins::input(table),
                    Source::Stage(stage) => Origins::stage(stage),
                })),
                aggregates: aggregates.map(|it| it.tagged(ending == Ending::Filled)),
                frames: match reader {
                    Operator::Window(window) => window.calls.iter().map(frame).collect(),
                    _ => Vec::new(),
                },
                can_fail,
                placed_by: match reader {
                    Operator::Aggregate(_) => Some(shuffle.key.len()),
                    Operator::Window(window) => Some(shuffle.key.len() + window.ordered),
                    Operator::Limit(_) => Some(shuffle.key.len() + side.columns.len()),
                    _ => None,
                },
                ending,
            }
        };
        Self {
            prefix: Stage::prefix(earlier.len()),
            key: shuffle.key.clone(),
            key_names: shuffle.key_names.clone(),
            sides: sides.iter().zip((0..).zip(readers)).map(store).collect(),
            can_fail: shuffle.operator.can_fail(earlier) || shuffle.output.iter().any(|it| it.can_fail()),
        }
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
    ) -> Result<u64> {
        let (key, columns) = gives.split_at(self.key.len());
        let draft = Draft::begin(out);
        out.extend_from_slice(&self.prefix);
        for (place, &(slot, encoding)) in key.iter().enumerate() {
            let start = out.len();
            subject.put(slot, encoding, out);
            if out[start] == key::NULL && side.plan.required.contains(&place) {
                draft.abandon(out);
                return Ok(0);
            }
        }
        out.extend(side.tag);
        let doubt = match side.placed_by.filter(|_| side.can_fail) {
            Some(width) => {
                subject.doubt.or_else(|| gives[..width].iter().find_map(|it| subject.fault_at(it.0)))
            }
            None => subject.doubt,
        };
        if side.ending == Ending::Abrupt
            && let Some(message) = doubt.or_else(|| columns.iter().find_map(|it| subject.fault_at(it.0)))
        {
            return Err(message::error(message));
        }
        if let Some(aggregates) = &side.aggregates {
            let row = grouped::Row { subject, columns, doubt, weight };
            return Ok(match side.can_fail {
                true => row.put_with_faults(aggregates, draft, out),
                false => row.put(aggregates, draft, out),
            });
        }
        fault::put_doubt(out, doubt);
        match doubt {
            None if side.ending == Ending::Filled => out.push(FILLER),
            Some(_) if side.placed_by.is_some() => {}
            _ => subject.put_all(columns, out),
        }
        let value_len = weights::put(out, weight);
        draft.end(out, value_len);
        Ok(1)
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
        let mut row = &rest[usize::from(side.tag.is_some())..];
        let is_bare = side.placed_by.is_some() && row.starts_with(&fault::DOUBT);
        let columns = spell(if is_bare { &[] } else { &side.plan.columns }, &mut row);
        match weights::read(record.value) {
            1 => format!("{key} -> {columns}"),
            weight => format!("{key} -> {columns} x {weight}"),
        }
    }
}
