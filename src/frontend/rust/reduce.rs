//! Calls a user's reducer with each group of the merged records.

use std::marker::PhantomData;

use bumpalo::Bump;

use super::datum::{self, Columns};
use super::{AsDatum, BoxError, Datum};
use crate::error::catch_panic;
use crate::plan::ReduceOutput;
use crate::shuffle::{Combiner, Merge};
use crate::{Error, Result};

/// How many characters of a key an error shows.
const SHOWN_KEY: usize = 200;

/// A reducer, whatever its types.
pub(super) trait Reduce: Send + Sync {
    fn key_name(&self) -> String;

    /// How many leading bytes of a pair the reducer's key has.
    fn key_len(&self, pair: &[u8]) -> usize;

    fn key_prefix(&self, values: &[String]) -> Result<Vec<u8>>;

    fn reduce(&self, stream: PairStream, out: &mut ReduceOutput, numbered: bool) -> Result<()>;
}

/// A reducer that reads the start of each stored pair as a `G`, and the rest as a `T`.
pub(super) struct GroupedReducer<G, T, F> {
    reduce: F,
    types: PhantomData<fn(G, T)>,
}

impl<G: Datum, T: Datum, F> GroupedReducer<G, T, F>
where
    F: Fn(&G, Values<T>, &mut Rows) -> Result<(), BoxError> + Send + Sync + 'static,
{
    pub fn boxed(reduce: F) -> Box<dyn Reduce> {
        Box::new(Self { reduce, types: PhantomData })
    }
}

impl<G: Datum, T: Datum, F> Reduce for GroupedReducer<G, T, F>
where
    F: Fn(&G, Values<T>, &mut Rows) -> Result<(), BoxError> + Send + Sync,
{
    fn key_name(&self) -> String {
        G::name()
    }

    fn key_len(&self, pair: &[u8]) -> usize {
        datum::read_into(&mut G::default(), pair, &mut Bump::new())
    }

    fn key_prefix(&self, values: &[String]) -> Result<Vec<u8>> {
        datum::prefix::<G>(values)
    }

    fn reduce(&self, mut stream: PairStream, out: &mut ReduceOutput, numbered: bool) -> Result<()> {
        let (mut key, mut rows) = (G::default(), Rows { out, numbered, failure: None });
        while stream.start_group(&mut key)? {
            let values = Values { stream: &mut stream, item: PhantomData };
            let reduced = catch_panic(|| (self.reduce)(&key, values, &mut rows));
            if let Some(failure) = stream.failure.take().or(rows.failure.take()) {
                return Err(failure);
            }
            let cause = match reduced {
                Ok(Ok(())) => continue,
                Ok(Err(cause)) => format!("the reducer failed: {cause}"),
                Err(panic) => format!("the reducer panicked: {panic}"),
            };
            return Err(Error::failed(cause).within(format!("key {:.SHOWN_KEY$}", format!("{key:?}"))));
        }
        Ok(())
    }
}

/// The pairs of one key range, fully combined, a group at a time.
pub(super) struct PairStream<'a> {
    records: &'a mut Merge,
    combiner: &'a Combiner,
    part_len: usize,
    /// What the current group's keys start with; `None` before the first.
    group: Option<Vec<u8>>,
    /// The key and value being combined.
    pair: Vec<u8>,
    total: Vec<u8>,
    arena: Bump,
    failure: Option<Error>,
}

impl<'a> PairStream<'a> {
    pub fn new(records: &'a mut Merge, combiner: &'a Combiner, part_len: usize) -> Self {
        let (pair, total, arena) = Default::default();
        Self { records, combiner, part_len, group: None, pair, total, arena, failure: None }
    }

    /// Skips what is left of the current group, and reads the key of the next, if there is one.
    #[inline]
    fn start_group(&mut self, key: &mut impl Datum) -> Result<bool> {
        while let Some(record) = self.records.current() {
            if self.group.as_ref().is_none_or(|group| !record.key.starts_with(group)) {
                let len = datum::read_into(key, &record.key[self.part_len..], &mut self.arena);
                record.key[..self.part_len + len].clone_into(self.group.get_or_insert_default());
                return Ok(true);
            }
            self.records.advance()?;
        }
        Ok(false)
    }

    #[inline(always)]
    fn next_value<T: Datum>(&mut self) -> Result<Option<T>> {
        let (Some(record), Some(group)) = (self.records.current(), &self.group) else { return Ok(None) };
        let Some(rest) = record.key.strip_prefix(&group[..]) else { return Ok(None) };
        if let Combiner::None = self.combiner {
            let value = datum::read(rest, &mut self.arena);
            self.records.advance()?;
            return Ok(Some(value));
        }
        record.key.clone_into(&mut self.pair);
        record.value.clone_into(&mut self.total);
        self.records.advance()?;
        while let Some(equal) = self.records.current().filter(|next| next.key == self.pair) {
            if let Combiner::Fold(fold) = self.combiner {
                fold.fold(equal.key, &mut self.total, equal.value);
            }
            self.records.advance()?;
        }
        self.pair.extend_from_slice(&self.total);
        Ok(Some(datum::read(&self.pair[group.len()..], &mut self.arena)))
    }
}

/// The values of one key, in ascending order, read from disk as they are asked for.
///
/// There is at least one, and they need not all be read. Should reading fail, they end early, and the job
/// fails without publishing anything.
pub struct Values<'a, 'records, T> {
    stream: &'a mut PairStream<'records>,
    item: PhantomData<fn() -> T>,
}

impl<T: Datum> Iterator for Values<'_, '_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.stream.next_value().unwrap_or_else(|failure| {
            (self.stream.failure, self.stream.group) = (Some(failure), None);
            None
        })
    }
}

/// Takes what a reducer makes of one key.
pub struct Rows<'a, 'out> {
    out: &'a mut ReduceOutput<'out>,
    numbered: bool,
    failure: Option<Error>,
}

impl Rows<'_, '_> {
    /// Writes one line: each number, boolean or text in `row` is a column, with tabs between them.
    ///
    /// Nothing is quoted, and `None` is an empty column. For any other layout pass a [`format_args!`].
    #[inline]
    pub fn write<T>(&mut self, row: impl AsDatum<T>) {
        if self.failure.is_some() {
            return;
        }
        if self.out.counting {
            self.failure = self.out.end_row().err();
            return;
        }
        let number = self.out.tally.rows + 1;
        let mut columns = Columns::new(self.out.line());
        if self.numbered {
            number.print(&mut columns);
        }
        row.print(&mut columns);
        self.failure = self.out.end_line().err();
    }

    /// Adds to a counter in `_COUNTERS`.
    pub fn count(&mut self, name: &str, amount: i64) {
        if !self.out.counting {
            self.out.counters.add(name, amount);
        }
    }
}
