//! Reads one group's records from a merge.

use super::aggregates::{self, Aggregates, List, Method};
use super::results::{Failure, Results};
use super::{state, words};
use crate::Result;
use crate::plan::aggregate::Aggregate;
use crate::shuffle::Merge;
use crate::value::key::{self, Order};
use crate::value::{Previous, SLACK, record};

/// So many records are passed more quickly than the index is asked.
const PASSED_WITHOUT_SEEKING: usize = 64;

/// The latest group, and buffers that outlast it.
pub(crate) struct Group<'a> {
    aggregates: &'a Aggregates,
    results: Results<'a>,
    /// Padded.
    key: Vec<u8>,
    start: Previous,
    /// The whole key of a list's latest record.
    entry: Vec<u8>,
}

impl<'a> Group<'a> {
    pub fn new(aggregates: &'a Aggregates) -> Self {
        let (results, start) = (Results::new(aggregates), Previous::default());
        Self { aggregates, results, key: vec![0; SLACK], start, entry: Vec::new() }
    }

    /// Passes the group of the current record, whose first `key_len` bytes name it. Tells whether it has any rows.
    #[inline(always)]
    pub fn read(&mut self, records: &mut Merge, key_len: usize) -> Result<bool> {
        let Aggregates { states, lists, is_signed, .. } = self.aggregates;
        let (first, padded) = (records.current().expect("a group has a record"), records.padded_key());
        self.start.set(padded, key_len);
        self.key.clear();
        record::append(&mut self.key, padded, key_len);
        self.key.extend_from_slice(&[0; SLACK]);
        self.results.states.clear();
        if aggregates::is_of_states(first.key, key_len) {
            record::append(&mut self.results.states, &padded[first.key.len()..], first.value.len());
            records.advance()?;
        } else {
            state::put_none(states, &mut self.results.states);
        }
        while let Some(record) = records.current_in(&self.start)
            && aggregates::is_of_states(record.key, key_len)
        {
            state::fold(states, &mut self.results.states, record.value);
            records.advance()?;
        }
        self.results.begin();
        let has_rows = !is_signed || words::count(&self.results.states) > 0;
        for list in lists {
            if !has_rows || self.read_list(list, records)? {
                self.skip(list, records)?;
            }
        }
        Ok(has_rows)
    }

    /// Becomes a group without a key or rows.
    pub fn read_none(&mut self) {
        self.key = vec![0; SLACK];
        self.results.states.clear();
        state::put_none(&self.aggregates.states, &mut self.results.states);
        self.results.begin();
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        &self.key[..self.key.len() - SLACK]
    }

    /// Appends the result of each aggregate, as an ascending key.
    #[inline(always)]
    pub fn put_results(&mut self, out: &mut Vec<u8>) -> Result<(), Failure<'a>> {
        self.results.put_all(out)
    }

    /// The same for one of them. The error is why it has none.
    pub fn put_result(&mut self, place: usize, out: &mut Vec<u8>) -> Result<(), String> {
        self.results.put(place, out)
    }

    /// For each aggregate that follows from a record of `states` alone, its result.
    pub fn partial_results(mut self, states: &[u8]) -> Vec<(&'a Aggregate, Result<Vec<u8>, String>)> {
        self.results.states = states.to_vec();
        self.results.begin();
        let places = self.aggregates.aggregates.iter().enumerate();
        let result = |(place, (aggregate, _)): (usize, &'a (Aggregate, Method))| {
            let mut result = Vec::new();
            (aggregate, self.results.put(place, &mut result).map(|()| result))
        };
        places.filter(|(_, (_, method))| matches!(method, Method::States(_))).map(result).collect()
    }

    /// Where the columns of the current record start, if it is in this list.
    #[inline]
    fn columns_start(&self, list: &List, records: &Merge) -> Option<usize> {
        let record = records.current_in(&self.start)?;
        let mut columns = &record.key[self.key().len()..];
        (key::take_int(&mut columns, Order::Ascending) == list.tag).then(|| record.key.len() - columns.len())
    }

    /// Tells whether it stopped before the end.
    fn read_list(&mut self, list: &List, records: &mut Merge) -> Result<bool> {
        while let Some(start) = self.columns_start(list, records) {
            let mut times = 0;
            self.entry.clear();
            while let Some(record) = records.current() {
                if self.entry.is_empty() {
                    record::append(&mut self.entry, records.padded_key(), record.key.len());
                } else if record.key != self.entry {
                    break;
                }
                times += if list.is_counted { words::count(record.value) } else { 1 };
                records.advance()?;
            }
            if times > 0 && !self.results.read(list, &self.entry[start..], times) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn skip(&mut self, list: &List, records: &mut Merge) -> Result<()> {
        for _ in 0..PASSED_WITHOUT_SEEKING {
            if self.columns_start(list, records).is_none() {
                return Ok(());
            }
            records.advance()?;
        }
        self.entry = self.key().to_vec();
        key::put_int(&mut self.entry, list.tag + 1, Order::Ascending);
        records.seek(&self.entry)
    }
}
