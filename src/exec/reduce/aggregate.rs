//! Makes one row of each group.
//!
//! A group's states are the value of one record. A function that needs every value has them sorted as
//! further records, so no group is ever held in memory. Where there are such, a tag follows the key:
//!
//! ```text
//! key  0                  → the states
//! key  1  value                              count(DISTINCT value), if it is the first function
//! key  2  order  value    → how often        string_agg(value, ...), if it is the second
//! ```

use bumpalo::Bump;

use super::{Function, Grouping, Previous, Rows, Side, Stored, Writer, pad, sum};
use crate::Result;
use crate::plan::ReduceOutput;
use crate::shuffle::{Fold, Merge};
use crate::value::key::{self, Order};
use crate::value::{Type, Value, record};

pub(crate) struct Aggregates {
    grouping: Grouping,
    /// Each with its spelling.
    functions: Vec<(String, Function)>,
    is_tagged: bool,
    max_text: usize,
}

impl Aggregates {
    pub fn new(grouping: Grouping, functions: Vec<(String, Function)>, max_text: usize) -> Self {
        let is_tagged = functions.iter().any(|(_, function)| function.has_records());
        Self { grouping, functions, is_tagged, max_text }
    }

    /// The tag of the states' record, if records have tags.
    pub fn states_tag(&self) -> Option<i64> {
        self.is_tagged.then_some(0)
    }

    /// The tag of the records of the function at `index`.
    pub fn tag(index: usize) -> i64 {
        index as i64 + 1
    }

    pub fn has_only_counts(&self) -> bool {
        self.functions
            .iter()
            .all(|(_, function)| function.has_records() || matches!(function, Function::Count))
    }

    pub fn reduce(&self, rows: &Rows, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
        let mut group = Group::new(self, Writer::new(rows, out.encoder));
        if out.no_input && self.grouping.key.is_empty() {
            group.tuple.resize(self.grouping.start, 0);
            self.functions.iter().for_each(|(_, function)| function.start(&mut group.states, Value::Null));
            return group.write(records, out);
        }
        while let Some(first) = records.current() {
            group.begin(records.padded_key(), first.key.len(), first.value.len());
            records.advance()?;
            while let Some(record) = records.current_in(&group.last) {
                self.fold_states(&mut group.states, record.value);
                records.advance()?;
            }
            group.write(records, out)?;
        }
        Ok(())
    }

    #[inline]
    fn fold_states(&self, totals: &mut Vec<u8>, mut states: &[u8]) {
        self.functions
            .iter()
            .fold(0, |at, (_, function)| function.fold(totals, at, function.take(&mut states)));
    }
}

impl Fold for Aggregates {
    fn fold(&self, key: &[u8], total: &mut Vec<u8>, value: &[u8]) {
        if self.is_tagged && tag_at(key, self.grouping.len(key)).0 != 0 {
            sum::add(total, value);
        } else {
            self.fold_states(total, value);
        }
    }
}

/// The tag at `at` in a key, and what follows it.
#[inline]
fn tag_at(key: &[u8], at: usize) -> (i64, &[u8]) {
    let mut rest = &key[at..];
    (key::take_int(&mut rest, Order::Ascending), rest)
}

/// The group being reduced, and buffers that outlast it.
struct Group<'a> {
    aggregates: &'a Aggregates,
    writer: Writer<'a>,
    /// The part's number and the key.
    tuple: Vec<u8>,
    /// The whole key of the latest record.
    last: Previous,
    states: Vec<u8>,
    results: Vec<u8>,
    text: Vec<u8>,
    arena: Bump,
}

impl<'a> Group<'a> {
    fn new(aggregates: &'a Aggregates, writer: Writer<'a>) -> Self {
        let (last, arena) = (Previous::default(), Bump::new());
        Self { aggregates, writer, tuple: vec![], last, states: vec![], results: vec![], text: vec![], arena }
    }

    #[inline(always)]
    fn begin(&mut self, padded: &[u8], key_len: usize, value_len: usize) {
        self.last.set(padded, key_len);
        self.tuple.clear();
        // The tag 0 takes one byte.
        record::append(&mut self.tuple, padded, key_len - usize::from(self.aggregates.is_tagged));
        self.states.clear();
        record::append(&mut self.states, &padded[key_len..], value_len);
    }

    /// Reads the records that follow the states, and writes the row.
    fn write(&mut self, records: &mut Merge, out: &mut ReduceOutput) -> Result<()> {
        let grouping = &self.aggregates.grouping;
        self.results.clear();
        // Both of a row's tuples are read from after the part's number.
        self.results.resize(grouping.start, 0);
        let mut taken = 0;
        for (index, (name, function)) in self.aggregates.functions.iter().enumerate() {
            let tag = Aggregates::tag(index);
            match function {
                Function::CountDistinct => self.count_distinct(tag, records)?,
                Function::Concatenate { sorted_by, kind, separator } => {
                    self.concatenate(name, tag, (sorted_by, *kind), separator, records)?;
                }
                _ => {
                    let state = function.take(&mut &self.states[taken..]);
                    taken += state.len();
                    function
                        .finish(state, &mut self.results)
                        .map_err(|cause| grouping.failure(&self.tuple, name, &cause))?;
                }
            }
        }
        pad(&mut self.tuple);
        pad(&mut self.results);
        self.writer.begin_group();
        self.writer.locate(Side::This, &self.tuple);
        self.writer.locate(Side::Other, &self.results);
        self.writer.write([&self.tuple, &self.results], Side::This, out)
    }

    /// The current record's columns after its tag, and the record, if it is this group's and has that tag.
    #[inline]
    fn tagged<'r>(&self, tag: i64, records: &'r Merge) -> Option<(&'r [u8], record::Record<'r>)> {
        let record = records.current().filter(|record| record.key.starts_with(&self.tuple))?;
        let (found, columns) = tag_at(record.key, self.tuple.len());
        (found == tag).then_some((columns, record))
    }

    fn count_distinct(&mut self, tag: i64, records: &mut Merge) -> Result<()> {
        let mut count = 0;
        while let Some((_, record)) = self.tagged(tag, records) {
            if !self.last.starts(records.padded_key()) {
                self.last.set(records.padded_key(), record.key.len());
                count += 1;
            }
            records.advance()?;
        }
        key::put_int(&mut self.results, count, Order::Ascending);
        Ok(())
    }

    fn concatenate(
        &mut self,
        name: &str,
        tag: i64,
        (sorted_by, kind): (&[Stored], Type),
        separator: &str,
        records: &mut Merge,
    ) -> Result<()> {
        let (mut pieces, max_text) = (0u64, self.aggregates.max_text);
        self.text.clear();
        while let Some((columns, record)) = self.tagged(tag, records) {
            // Only under DISTINCT is there no count.
            let times = match record.value {
                [] => u64::from(!self.last.starts(records.padded_key())),
                count => sum::count(count),
            };
            self.last.set(records.padded_key(), record.key.len());
            self.arena.reset();
            let mut column = sorted_by.iter().fold(columns, |rest, stored| &rest[stored.len(rest)..]);
            let value = Stored::ascending(kind).take(&mut column, &self.arena);
            for _ in 0..times {
                if pieces > 0 {
                    self.text.extend_from_slice(separator.as_bytes());
                }
                value.print(&mut self.text);
                pieces += 1;
                if self.text.len() > max_text {
                    let limit = bytesize::ByteSize(max_text as u64);
                    let cause = format!("the text is longer than {limit}; raise max_line");
                    return Err(self.aggregates.grouping.failure(&self.tuple, name, &cause));
                }
            }
            records.advance()?;
        }
        let text = if pieces == 0 { Value::Null } else { Value::Text(&self.text) };
        key::put(&mut self.results, text, Order::Ascending);
        Ok(())
    }
}
