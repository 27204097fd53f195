//! The aggregates of rows that come and go in memory, as those of a window's frame do.

use std::collections::BTreeMap;

use super::aggregates::Aggregates;
use super::results::{Failure, Results};
use super::state;
use crate::value::Value;

/// About what a map spends on an entry, beside its key.
const ENTRY_BYTES: usize = 64;

pub(crate) struct Frame<'a> {
    aggregates: &'a Aggregates,
    results: Results<'a>,
    /// For each list, how often each value is in the frame.
    lists: Vec<BTreeMap<Box<[u8]>, i64>>,
    bytes: usize,
    row: Vec<u8>,
}

impl<'a> Frame<'a> {
    pub fn new(aggregates: &'a Aggregates) -> Self {
        let lists = vec![BTreeMap::new(); aggregates.lists.len()];
        let mut frame =
            Self { aggregates, results: Results::new(aggregates), lists, bytes: 0, row: Vec::new() };
        frame.clear();
        frame
    }

    pub fn clear(&mut self) {
        self.results.states.clear();
        state::put_none(&self.aggregates.states, &mut self.results.states);
        self.lists.iter_mut().for_each(BTreeMap::clear);
        self.bytes = 0;
    }

    /// Adds a row so many times. Only signed aggregates take a negative weight, which removes it.
    pub fn add<'v, E>(
        &mut self,
        weight: i64,
        mut argument: impl FnMut(usize) -> Result<Value<'v>, E>,
    ) -> Result<(), E> {
        self.row.clear();
        for state in &self.aggregates.states {
            state.put(&mut self.row, weight, &mut argument)?;
        }
        state::fold(&self.aggregates.states, &mut self.results.states, &self.row);
        for (list, values) in self.aggregates.lists.iter().zip(&mut self.lists) {
            self.row.clear();
            if !state::put_columns(&mut self.row, &list.columns, list.optional, &mut argument)? {
                continue;
            }
            match values.get_mut(&*self.row) {
                Some(times) if *times + weight != 0 => *times += weight,
                Some(_) => {
                    values.remove(&*self.row);
                    self.bytes -= ENTRY_BYTES + self.row.len();
                }
                None => {
                    values.insert(self.row[..].into(), weight);
                    self.bytes += ENTRY_BYTES + self.row.len();
                }
            }
        }
        Ok(())
    }

    /// The memory that its values take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Appends the result of each aggregate, as an ascending key.
    pub fn put_results(&mut self, out: &mut Vec<u8>) -> Result<(), Failure<'a>> {
        self.results.begin();
        for (list, values) in self.aggregates.lists.iter().zip(&self.lists) {
            values.iter().all(|(columns, times)| self.results.read(list, columns, *times));
        }
        self.results.put_all(out)
    }
}
