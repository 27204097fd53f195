//! An aggregate of rows that come and go, as those of a window's frame do.

use super::aggregates::{Aggregates, Method};
use super::band::Band;
use super::results::{Failure, Results};
use super::state;
use crate::value::Value;

pub(crate) struct Frame<'a> {
    aggregates: &'a Aggregates,
    method: &'a Method,
    results: Results<'a>,
    /// The values of its list, if it has one.
    band: Band,
    /// Under `DISTINCT`, the states of the different values.
    distinct: Vec<u8>,
    memory: usize,
    row: Vec<u8>,
}

impl<'a> Frame<'a> {
    /// There is one of `aggregates`. Unless it needs all its values, it keeps only about `memory` bytes of them.
    pub fn new(aggregates: &'a Aggregates, memory: usize) -> Self {
        let (method, results, band) =
            (&aggregates.aggregates[0].1, Results::new(aggregates), Band::default());
        let mut frame = Self { aggregates, method, results, band, distinct: vec![], memory, row: vec![] };
        frame.clear();
        frame
    }

    pub fn clear(&mut self) {
        self.results.states.clear();
        state::put_none(&self.aggregates.states, &mut self.results.states);
        match self.method {
            Method::Pick(_) => self.band.clear(),
            _ => self.band = Band::default(),
        }
        if let Method::Distinct(states) = self.method {
            self.distinct.clear();
            state::put_none(states, &mut self.distinct);
        }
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
        let Some(list) = self.aggregates.lists.first() else { return Ok(()) };
        self.row.clear();
        if !state::put_columns(&mut self.row, &list.columns, list.optional, &mut argument)? {
            return Ok(());
        }
        match (self.method, self.band.add(&self.row, weight)) {
            (Method::Front | Method::Pick(Some(_)), _) => self.band.trim(self.memory),
            (Method::Distinct(states), change @ (-1 | 1)) => {
                self.row.clear();
                states.iter().try_for_each(|state| state.put(&mut self.row, change, &mut argument))?;
                state::fold(states, &mut self.distinct, &self.row);
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether it needs all its values, and they take more than its memory.
    pub fn overflows(&self) -> bool {
        self.band.bytes > self.memory && !matches!(self.method, Method::Front | Method::Pick(Some(_)))
    }

    /// Appends the result, as an ascending key, and tells whether it could. If not, the value that it needs was not
    /// kept, and the frame must be cleared and filled again. Each time it comes nearer.
    pub fn put_result(&mut self, out: &mut Vec<u8>) -> Result<bool, Failure<'a>> {
        self.results.begin();
        if let Method::Distinct(_) = self.method {
            self.results.set_distinct(&self.distinct);
        } else if !self.aggregates.lists.is_empty() {
            if !self.band.turn_to(self.results.first_wanted()) {
                return Ok(false);
            }
            self.results.skip(self.band.below);
            for list in &self.aggregates.lists {
                self.band.iter().all(|(columns, times)| self.results.read(list, columns, times));
            }
        }
        self.results.put_all(out).map(|()| true)
    }
}
