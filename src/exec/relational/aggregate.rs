//! `GROUP BY` and `DISTINCT`: one row for each key, from partial results.

use super::layout::{self, StoredSide};
use super::operator::{Operator, Visit};
use super::records::{Age, Group, Need, Records};
use super::weights::Weights;
use crate::exec::aggregate::{self, Aggregates};
use crate::plan::relational::Encoding;
use crate::{Error, Result};

pub(super) struct Aggregate<'a> {
    side: &'a StoredSide,
    key: &'a [Encoding],
    reader: aggregate::Group<'a>,
    old: Vec<u8>,
    new: Vec<u8>,
}

impl<'a> Aggregate<'a> {
    pub fn new(side: &'a StoredSide, aggregates: &'a Aggregates, key: &'a [Encoding]) -> Self {
        Self { side, key, reader: aggregate::Group::new(aggregates), old: Vec::new(), new: Vec::new() }
    }

    /// Reads the side's records, and tells whether they make a row.
    #[inline]
    fn read(&mut self, records: &mut Records, age: Age) -> Result<bool> {
        if let Some((records, key_len)) = records.first(age)?
            && self.reader.read(records, key_len)?
        {
            return Ok(true);
        }
        if self.key.is_empty() {
            self.reader.read_none();
        }
        Ok(self.key.is_empty())
    }
}

impl Operator for Aggregate<'_> {
    fn rows(&mut self, group: Group, records: &mut Records, need: Need, visit: Visit) -> Result<()> {
        let is_changed = group.changed & self.side.bit() != 0;
        if !is_changed && need == Need::Changes {
            return Ok(());
        }
        records.turn_to(group, self.side);
        self.new.clear();
        let is_there = self.read(records, Age::New)?;
        if is_there && let Err(failure) = self.reader.put_results(&mut self.new) {
            let key = layout::spell(self.key, &mut { group.key });
            let place = if self.key.is_empty() { String::new() } else { format!(" of {key}") };
            return Err(Error::failed(format!("{}{place}: {}", failure.spelling, failure.cause)));
        }
        let mut weights = Weights { old: 0, new: is_there.into() };
        match records.has_past() {
            false => {}
            true if !is_changed => weights.old = weights.new,
            true => {
                self.old.clear();
                if self.read(records, Age::Old)? && self.reader.put_results(&mut self.old).is_ok() {
                    match is_there && self.old == self.new {
                        true => weights.old = 1,
                        false => visit(&self.old, Weights { old: 1, new: 0 })?,
                    }
                }
            }
        }
        if is_there { visit(&self.new, weights) } else { Ok(()) }
    }
}
