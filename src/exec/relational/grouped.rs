//! Stores a row in its group, whether or not it is sound.
//!
//! An aggregate that takes a fault, or a row in doubt, is a fault itself. That is stored as a record after the group's
//! lists, so the group's other aggregates keep their results, and taking the row back mends it.
//!
//! ```text
//! key  FAULTS  0          message  → how often      a row in doubt, which alone does not make the group sure
//! key  FAULTS  1 + place  message  → how often      a row that spoils the aggregate at this place
//! ```

use std::convert::Infallible;

use super::changes;
use super::subject::Subject;
use crate::Result;
use crate::exec::aggregate::Aggregates;
use crate::plan::relational::Encoding;
use crate::plan::relational::fault::Message;
use crate::shuffle::Merge;
use crate::value::key::{self, Order};
use crate::value::{RecordDraft, Value};

/// A tag beyond that of any list.
const FAULTS: i64 = 1 << 20;

/// A row on its way into a group.
pub(super) struct GroupRow<'r, 'a> {
    pub subject: &'r Subject<'a>,
    /// The slots of the aggregates' arguments.
    pub columns: &'r [(usize, Encoding)],
    pub doubt: Option<&'a Message>,
    pub weight: i64,
}

impl GroupRow<'_, '_> {
    /// Makes its records, and tells how many they are. `draft` has the group's key.
    #[inline]
    pub fn put(&self, aggregates: &Aggregates, draft: RecordDraft, out: &mut Vec<u8>) -> u64 {
        let argument = |index: usize| Ok::<_, Infallible>(self.subject.value(self.columns[index].0));
        let Ok(records) = aggregates.put(out, draft, self.weight, argument);
        records
    }

    /// The same for one that may not be sound.
    #[inline]
    pub fn put_with_faults(&self, aggregates: &Aggregates, draft: RecordDraft, out: &mut Vec<u8>) -> u64 {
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
            let draft = RecordDraft::begin(out);
            out.extend_from_slice(&key);
            [FAULTS, number].into_iter().for_each(|tag| key::put_int(out, tag, Order::Ascending));
            out.extend(message.iter().chain(&[0]).chain(&self.weight.to_le_bytes()));
            draft.end(out, size_of::<i64>());
            records += 1;
        }
        records
    }
}

/// The first message under each number, of the records that come next if those are the group's.
#[inline]
pub(super) fn read_faults(records: &mut Merge, group: &[u8]) -> Result<Vec<(usize, Vec<u8>)>> {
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
