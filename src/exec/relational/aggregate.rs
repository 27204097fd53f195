//! `GROUP BY` and `DISTINCT`: one row for each key, from partial results.
//!
//! An aggregate that takes a fault, or a row in doubt, is a fault itself. That is stored as a record after the group's
//! lists, so the group's other aggregates keep their results, and taking the row back mends it.
//!
//! ```text
//! key  FAULTS  0          message  → how often      a row in doubt, which alone does not make the group sure
//! key  FAULTS  1 + place  message  → how often      a row that spoils the aggregate at this place
//! ```

use std::convert::Infallible;

use super::layout::{Layout, StoredSide};
use super::operator::{Operator, Visit};
use super::records::{Age, Group, Need, Records};
use super::subject::Subject;
use super::weights::Weights;
use super::{changes, message};
use crate::Result;
use crate::exec::aggregate::{self, Aggregates};
use crate::plan::relational::Encoding;
use crate::plan::relational::fault::{self, Message};
use crate::shuffle::Merge;
use crate::value::key::{self, Order};
use crate::value::{Draft, Value};

/// A tag beyond that of any list.
const FAULTS: i64 = 1 << 20;

/// A row on its way into a group.
pub(super) struct Row<'r, 'a> {
    pub subject: &'r Subject<'a>,
    /// The slots of the aggregates' arguments.
    pub columns: &'r [(usize, Encoding)],
    pub doubt: Option<&'a Message>,
    pub weight: i64,
}

impl Row<'_, '_> {
    /// Makes its records, and tells how many they are. `draft` has the group's key.
    #[inline]
    pub fn put(&self, aggregates: &Aggregates, draft: Draft, out: &mut Vec<u8>) -> u64 {
        let argument = |index: usize| Ok::<_, Infallible>(self.subject.value(self.columns[index].0));
        let Ok(records) = aggregates.put(out, draft, self.weight, argument);
        records
    }

    /// The same for one that may not be sound.
    #[inline]
    pub fn put_with_faults(&self, aggregates: &Aggregates, draft: Draft, out: &mut Vec<u8>) -> u64 {
        if self.doubt.is_none() && self.columns.iter().all(|it| self.subject.fault_at(it.0).is_none()) {
            return self.put(aggregates, draft, out);
        }
        let key = out[draft.key_start()..].to_vec();
        let mut records = 0;
        match self.doubt {
            Some(_) => draft.abandon(out),
            None => records = self.put(aggregates, draft, out),
        }
        let spoilt = aggregates.iter().map(|aggregate| {
            let arguments = aggregate.arguments.iter().chain(&aggregate.order);
            let mut values =
                arguments.map(|it| self.subject.sound_value(self.columns[it.index].0)).peekable();
            // An aggregate skips a row whose first argument is NULL, which is how `FILTER` drops one.
            let is_skipped = values.peek() == Some(&Ok(Value::Null));
            self.doubt.or_else(|| values.find_map(Result::err)).filter(|_| !is_skipped)
        });
        for (number, message) in (0..).zip([self.doubt].into_iter().chain(spoilt)) {
            let Some(message) = message else { continue };
            let draft = Draft::begin(out);
            out.extend_from_slice(&key);
            [FAULTS, number].into_iter().for_each(|tag| key::put_int(out, tag, Order::Ascending));
            out.extend(message.iter().chain(&[0]).chain(&self.weight.to_le_bytes()));
            draft.end(out, size_of::<i64>());
            records += 1;
        }
        records
    }
}

pub(super) struct Aggregate<'a> {
    side: &'a StoredSide,
    aggregates: &'a Aggregates,
    layout: &'a Layout,
    reader: aggregate::Group<'a>,
    /// The group's row before the change, and after it.
    rows: [Vec<u8>; 2],
}

impl<'a> Aggregate<'a> {
    pub fn new(side: &'a StoredSide, layout: &'a Layout) -> Self {
        let aggregates = side.aggregates.as_ref().expect("an aggregate's side has a grouping");
        Self { side, aggregates, layout, reader: aggregate::Group::new(aggregates), rows: Default::default() }
    }

    /// Reads the side's records into the row of this age, and tells whether there is one.
    #[inline]
    fn read(&mut self, group: Group, records: &mut Records, age: Age) -> Result<bool> {
        let (mut is_sure, mut faults) = (false, Vec::new());
        if let Some((records, key_len)) = records.first(age)? {
            is_sure = self.reader.read(records, key_len)?;
            if self.side.can_fail {
                faults = read_faults(records, self.reader.key())?;
            }
        }
        let fault = |number| faults.iter().find(|it| it.0 == number).map(|it| &it.1[..]);
        let row = &mut self.rows[age as usize];
        row.clear();
        if !is_sure {
            match fault(0) {
                _ if self.layout.key.is_empty() => {}
                None => return Ok(false),
                doubt => fault::put_doubt(row, doubt),
            }
            self.reader.read_none();
        }
        let start = row.len();
        if faults.is_empty() && self.reader.put_results(row).is_ok() {
            return Ok(true);
        }
        row.truncate(start);
        for (place, aggregate) in self.aggregates.iter().enumerate() {
            if let Some(message) = fault(1 + place) {
                fault::put(row, message);
            } else if let Err(cause) = self.reader.put_result(place, row) {
                let key = message::of_key(&self.layout.key_names, &self.layout.key, group.key);
                fault::put(row, &fault::message(&aggregate.spelling, &cause, &key));
            }
        }
        Ok(true)
    }
}

/// The first message under each number, of the records that come next if those are the group's.
#[inline]
fn read_faults(records: &mut Merge, group: &[u8]) -> Result<Vec<(usize, Vec<u8>)>> {
    let mut faults = Vec::new();
    while let Some(record) = records.current().filter(|record| record.key.starts_with(group)) {
        let key = record.key.to_vec();
        let mut rest = &key[group.len()..];
        let [_, number] = [(); 2].map(|()| key::take_int(&mut rest, Order::Ascending));
        if changes::take_weight(records, &key)? > 0 {
            faults.push((number as usize, rest[..rest.len() - 1].to_vec()));
            changes::pass(records, &key[..key.len() - rest.len()])?;
        }
    }
    Ok(faults)
}

impl Operator for Aggregate<'_> {
    fn rows(&mut self, group: Group, records: &mut Records, need: Need, visit: Visit) -> Result<()> {
        let is_changed = group.changed & self.side.bit() != 0;
        if !is_changed && need == Need::Changes {
            return Ok(());
        }
        records.turn_to(group, self.side);
        let is_there = self.read(group, records, Age::New)?;
        let mut weights = Weights { old: 0, new: is_there.into() };
        match records.has_past() {
            false => {}
            true if !is_changed => weights.old = weights.new,
            true if !self.read(group, records, Age::Old)? => {}
            true if is_there && self.rows[0] == self.rows[1] => weights.old = 1,
            true => visit(&self.rows[Age::Old as usize], Weights { old: 1, new: 0 })?,
        }
        if is_there { visit(&self.rows[Age::New as usize], weights) } else { Ok(()) }
    }
}
