//! Goes through a stage's groups: all of them, or those that have changed.

use bumpalo::Bump;

use super::aggregate::Aggregate;
use super::changes::{self, ChangedRecords};
use super::held::Room;
use super::join::{Input, Join};
use super::layout::{Layout, StoredSide};
use super::limit::Limit;
use super::operator::{Operator, Rows, Then, Values};
use super::records::{Group, Need, Records};
use super::window::Window;
use super::{message, recursion};
use crate::Result;
use crate::format::{Encoder, tuples};
use crate::plan::ReduceOutput;
use crate::plan::relational::{Encoding, Operator as Plan, Shuffle, fault};
use crate::shuffle::{Delta, KeyRange, Merge};
use crate::value::{Column, Draft};

pub(super) struct Reducer<'a> {
    pub shuffle: &'a Shuffle,
    pub layout: &'a Layout,
    pub is_output: bool,
}

impl<'a> Reducer<'a> {
    pub fn reduce(&self, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
        let (mut sink, room) = (self.sink(), room(out));
        if let Plan::Loop(plan) = &self.shuffle.operator {
            let iteration = out.iteration;
            let give = |key: &[u8], row: &[u8], weight| sink.put(key, row, weight, out);
            return recursion::iterate((plan, self.layout), iteration, records, room, give);
        }
        let (mut root, mut records) = (self.root(room), Records::whole(records));
        let mut prefix = self.layout.prefix.clone();
        if out.no_input && self.layout.key.is_empty() && records.all().current().is_none() {
            return self.give(&mut *root, (&prefix, u64::MAX), &mut records, &mut sink, out);
        }
        while let Some(record) = records.all().current() {
            prefix.clear();
            prefix.extend_from_slice(&record.key[..self.layout.group_len(record.key)]);
            self.give(&mut *root, (&prefix, u64::MAX), &mut records, &mut sink, out)?;
            changes::pass(records.all(), &prefix)?;
        }
        Ok(())
    }

    pub fn difference(&self, delta: &Delta, keys: &KeyRange, out: &mut ReduceOutput) -> Result<()> {
        let read_bytes = out.read_bytes;
        // This goes ahead of the operators, to tell them which sides of a group have changed.
        let mut scout = ChangedRecords::open(delta, keys, read_bytes)?;
        let Some(first) = scout.key() else { return Ok(()) };
        let start = keys.start.as_slice().max(&first[..self.layout.group_len(first)]).to_vec();
        let keys = &KeyRange { start, end: keys.end.clone() };
        let (mut root, mut records) = (self.root(room(out)), Records::changed(delta, keys, read_bytes)?);
        let (mut sink, mut prefix, mut key) = (self.sink(), Vec::new(), Vec::new());
        while let Some(first) = scout.key() {
            prefix.clear();
            prefix.extend_from_slice(&first[..self.layout.group_len(first)]);
            let mut changed = 0;
            while let Some(next) = scout.key().filter(|next| next.starts_with(&prefix)) {
                let side = self.layout.side_of(next);
                key.clear();
                key.extend_from_slice(next);
                if side.aggregates.is_some() || scout.take(&key)? != 0 {
                    changed |= side.bit();
                    scout.pass(&key[..prefix.len() + usize::from(side.tag.is_some())])?;
                }
            }
            if changed != 0 {
                self.give(&mut *root, (&prefix, changed), &mut records, &mut sink, out)?;
            }
        }
        Ok(())
    }

    /// Writes by how much the rows of one group change.
    #[inline]
    fn give(
        &self,
        root: &mut dyn Operator,
        (prefix, changed): (&[u8], u64),
        records: &mut Records,
        sink: &mut Sink,
        out: &mut ReduceOutput,
    ) -> Result<()> {
        let group = Group { prefix, key: &prefix[self.layout.prefix.len()..], changed };
        let need = if records.has_past() { Need::Changes } else { Need::All };
        let key = if self.shuffle.output.is_some() { &[] } else { group.key };
        root.rows(group, records, need, &mut |row, weights| sink.put(key, row, weights.change(), out))
    }

    fn sink(&self) -> Sink<'a> {
        let columns = &self.shuffle.columns;
        let checked = (self.is_output && self.layout.can_fail)
            .then(|| columns.iter().map(|column| Encoding::plain(column.kind)).collect());
        Sink { columns, key_width: self.layout.key.len(), checked, arena: Bump::new() }
    }

    fn root(&self, room: Room<'a>) -> Box<dyn Operator + 'a> {
        let room = room.share(self.layout.sides.len().max(1));
        let operator = self.build(&self.shuffle.operator, &mut self.layout.sides.iter(), room);
        match &self.shuffle.output {
            Some(steps) => Box::new(Then::new(operator, steps, &self.layout.key_names)),
            None => operator,
        }
    }

    /// Takes the operator's sides off the front of `sides`.
    fn build(
        &self,
        plan: &'a Plan,
        sides: &mut std::slice::Iter<'a, StoredSide>,
        room: Room<'a>,
    ) -> Box<dyn Operator + 'a> {
        let mut side = || sides.next().expect("every side is stored");
        match plan {
            Plan::Rows(_) => Box::new(Rows(side())),
            Plan::Values(rows) => Box::new(Values(rows)),
            Plan::Aggregate(_) => Box::new(Aggregate::new(side(), self.layout)),
            Plan::Limit(limit) => Box::new(Limit::new(limit, side(), room)),
            Plan::Window(window) => Box::new(Window::new(window, side(), &self.layout.key_names, room)),
            Plan::Then(input, steps) => {
                Box::new(Then::new(self.build(input, sides, room), steps, &self.layout.key_names))
            }
            Plan::Join(join) => {
                let [right, left] = [&join.right, &join.left].map(|plan| {
                    let bits = sides.clone().take(plan.sides().len()).map(StoredSide::bit).sum();
                    Input { operator: self.build(plan, sides, room), sides: bits }
                });
                Box::new(Join::new(join, self.layout, [left, right], room))
            }
            Plan::Loop(_) => unreachable!("a loop has a stage to itself, which is only ever reduced whole"),
        }
    }
}

fn room<'a>(out: &ReduceOutput<'a>) -> Room<'a> {
    Room { scratch: out.scratch, memory: out.memory }
}

/// Writes encoded rows, which are decoded only for an encoder that prints them.
struct Sink<'a> {
    columns: &'a [Column],
    key_width: usize,
    /// The same columns, where they are the output's and a fault or a doubt may come that far.
    checked: Option<Vec<Encoding>>,
    arena: Bump,
}

impl Sink<'_> {
    #[inline]
    fn put(&mut self, key: &[u8], row: &[u8], weight: i64, out: &mut ReduceOutput) -> Result<()> {
        if weight == 0 {
            return Ok(());
        }
        let (doubt, row) = fault::split_doubt(row);
        if let Some(columns) = &self.checked {
            let (of_key, others) = columns.split_at(if key.is_empty() { 0 } else { self.key_width });
            let fault = || Encoding::first_fault(of_key, key).or_else(|| Encoding::first_fault(others, row));
            if let Some(message) = doubt.or_else(fault) {
                return Err(message::error(message));
            }
        }
        if matches!(out.encoder, Encoder::Tuples) && !out.counting {
            let draft = Draft::begin(&mut out.bytes);
            fault::put_doubt(&mut out.bytes, doubt);
            out.bytes.extend_from_slice(key);
            out.bytes.extend_from_slice(row);
            tuples::end(&mut out.bytes, draft, weight * out.sign);
            return out.end_rows(weight.unsigned_abs());
        }
        self.arena.reset();
        let whole = if key.is_empty() { row } else { self.arena.alloc_slice_copy(&[key, row].concat()) };
        let mut values = tuples::values(whole, self.columns, &self.arena);
        let value = |_| values.next().expect("there is a value for each column");
        out.put_row(self.arena.alloc_slice_fill_with(self.columns.len(), value), weight)
    }
}
