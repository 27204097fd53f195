//! Aggregates blocks of one file's rows in the mapper, so that a group makes one record and not one for each row.
//!
//! A file's records are only ever dropped together. So of the list of a `min` or a `max`, the front is enough.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::accumulator::Accumulator;
use super::aggregates::{Aggregates, List, Method};
use super::state::State;
use crate::Result;
use crate::exec::block_keys::BlockKeys;
use crate::plan::MapOutput;
use crate::value::key::{self, Order};
use crate::value::{Draft, Vector};

/// No accumulator overflows with so many rows.
const MOST_ROWS: usize = 1 << 22;
/// What a group takes here, beside its key.
const GROUP_BYTES: usize = 32;

pub(crate) struct Partials {
    /// The groups' keys, one after another, and where each starts. The last place is their end.
    keys: Vec<u8>,
    starts: Vec<usize>,
    table: HashTable<u32>,
    hasher: RandomState,
    /// The rows of each group, and of all.
    counts: Vec<i64>,
    rows: usize,
    /// One for each state, and then one for each list that has only its front read.
    accumulators: Vec<Accumulator>,
    /// Of the latest block's rows: their keys, where those end, and their groups.
    row_keys: Vec<u8>,
    row_ends: Vec<usize>,
    groups: Vec<u32>,
}

impl Partials {
    pub fn new(aggregates: &Aggregates) -> Self {
        let fronts = lists(aggregates, true).map(|list| State::First(list.columns.clone()));
        Self {
            keys: Vec::new(),
            starts: vec![0],
            table: HashTable::new(),
            hasher: RandomState::default(),
            counts: Vec::new(),
            rows: 0,
            accumulators: aggregates.states.iter().cloned().chain(fronts).map(Accumulator::new).collect(),
            row_keys: Vec::new(),
            row_ends: Vec::new(),
            groups: Vec::new(),
        }
    }

    /// Takes so many `rows` of weight 1. It sends all that it holds once that takes more than `memory`.
    pub(in crate::exec) fn add(
        &mut self,
        aggregates: &Aggregates,
        (rows, keys, arguments): (usize, &BlockKeys, &[Vector]),
        memory: usize,
        out: &mut MapOutput,
    ) -> Result<()> {
        self.find_groups(rows, keys);
        self.groups.iter().for_each(|&group| self.counts[group as usize] += 1);
        self.accumulators.iter_mut().for_each(|it| it.add(self.counts.len(), &self.groups, arguments));
        self.rows += rows;
        for list in lists(aggregates, false) {
            for (row, &group) in self.groups.iter().enumerate() {
                let draft = Draft::begin(&mut out.bytes);
                out.bytes.extend_from_slice(self.key(group));
                let argument = |index: usize| Ok::<_, std::convert::Infallible>(arguments[index].value(row));
                let Ok(records) = list.put(&mut out.bytes, draft, 1, argument);
                out.wrote(records)?;
            }
        }
        let held = self.accumulators.iter().map(Accumulator::bytes).sum::<usize>() + self.keys.len();
        // Buffers grow by doubling.
        if self.rows > MOST_ROWS || 2 * (held + self.counts.len() * GROUP_BYTES) > memory {
            self.send(aggregates, out)?;
        }
        Ok(())
    }

    fn find_groups(&mut self, rows: usize, block: &BlockKeys) {
        let Self { keys, starts, table, hasher, counts, row_keys, row_ends, groups, .. } = self;
        row_keys.clear();
        row_ends.clear();
        row_ends.extend((0..rows).map(|row| {
            block.put(row, row_keys);
            row_keys.len()
        }));
        let mut start = 0;
        groups.clear();
        groups.extend(row_ends.iter().map(|&end| {
            let key = &row_keys[std::mem::replace(&mut start, end)..end];
            let of = |&group: &u32| &keys[starts[group as usize]..starts[group as usize + 1]];
            match table.entry(
                hasher.hash_one(key),
                |group| is_same(of(group), key),
                |group| hasher.hash_one(of(group)),
            ) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(place) => {
                    keys.extend_from_slice(key);
                    starts.push(keys.len());
                    counts.push(0);
                    *place.insert(counts.len() as u32 - 1).get()
                }
            }
        }));
    }

    fn key(&self, group: u32) -> &[u8] {
        &self.keys[self.starts[group as usize]..self.starts[group as usize + 1]]
    }

    /// Sends the records of all that it holds.
    pub fn send(&mut self, aggregates: &Aggregates, out: &mut MapOutput) -> Result<()> {
        let (states, fronts) = self.accumulators.split_at(aggregates.states.len());
        for (group, &count) in self.counts.iter().enumerate() {
            let begin = |bytes: &mut Vec<u8>, tag: Option<i64>| {
                let draft = Draft::begin(bytes);
                bytes.extend_from_slice(self.key(group as u32));
                tag.inspect(|&tag| key::put_int(bytes, tag, Order::Ascending));
                (draft, bytes.len())
            };
            let (draft, start) = begin(&mut out.bytes, (!aggregates.lists.is_empty()).then_some(0));
            states.iter().for_each(|state| state.put(group, count, &mut out.bytes));
            let (value_len, mut records) = (out.bytes.len() - start, 1);
            draft.end(&mut out.bytes, value_len);
            for (list, front) in lists(aggregates, true).zip(fronts) {
                let (draft, start) = begin(&mut out.bytes, Some(list.tag));
                front.put(group, count, &mut out.bytes);
                match out.bytes[start] {
                    key::NULL => draft.abandon(&mut out.bytes),
                    _ => records += list.end(&mut out.bytes, draft, 1),
                }
            }
            out.folded += count as u64 - 1;
            out.wrote(records)?;
        }
        self.keys.clear();
        self.starts.truncate(1);
        self.table.clear();
        self.counts.clear();
        self.accumulators.iter_mut().for_each(Accumulator::clear);
        self.rows = 0;
        Ok(())
    }
}

/// The lists that have only their front read, or the others.
fn lists(aggregates: &Aggregates, only_front: bool) -> impl Iterator<Item = &List> {
    let reads_front = |&reader: &usize| matches!(aggregates.aggregates[reader].1, Method::Front);
    let is_front = move |list: &List| list.optional == 0 && list.readers.iter().all(reads_front);
    aggregates.lists.iter().filter(move |list| is_front(list) == only_front)
}

/// Most keys are so short that two loads from each end cover them, with no call.
#[inline(always)]
fn is_same(one: &[u8], other: &[u8]) -> bool {
    fn ends<const N: usize>(key: &[u8]) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (key.first_chunk(), key.last_chunk())
    }
    one.len() == other.len()
        && match one.len() {
            2..4 => ends::<2>(one) == ends(other),
            4..=8 => ends::<4>(one) == ends(other),
            9..=16 => ends::<8>(one) == ends(other),
            _ => one == other,
        }
}
