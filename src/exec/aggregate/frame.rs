//! An aggregate of rows that come and go, as those of a window's frame do.

use std::convert::Infallible;
use std::path::Path;

use super::aggregates::{Aggregates, Method};
use super::band::Band;
use super::extremes::Extremes;
use super::results::{Failure, Results};
use super::spilled::Spilled;
use super::state;
use crate::Result;
use crate::value::Value;

pub(crate) struct FrameAggregates<'a> {
    aggregates: &'a Aggregates,
    method: &'a Method,
    results: Results<'a>,
    /// The values of its list, if it has one: in the first of these if only the least is needed.
    extremes: Extremes<'a>,
    band: Band,
    /// In place of the band, once that has outgrown its memory and none can be left out.
    spilled: Option<Spilled>,
    scratch: &'a Path,
    /// Under `DISTINCT`, the states of the different values.
    distinct: Vec<u8>,
    memory: usize,
    row: Vec<u8>,
}

impl<'a> FrameAggregates<'a> {
    /// There is one of `aggregates`. It keeps about `memory` bytes of its values, and any others that it needs in `scratch`.
    pub fn new(aggregates: &'a Aggregates, memory: usize, scratch: &'a Path) -> Self {
        let (method, results) = (&aggregates.aggregates[0].1, Results::new(aggregates));
        let (band, spilled, distinct, row) = Default::default();
        let extremes = Extremes::new(memory, scratch);
        let mut frame =
            Self { aggregates, method, results, extremes, band, spilled, scratch, distinct, memory, row };
        frame.clear();
        frame
    }

    pub fn clear(&mut self) {
        self.spilled = None;
        self.results.states.clear();
        state::put_none(&self.aggregates.states, &mut self.results.states);
        match self.method {
            Method::States(_) => {}
            Method::Front => self.extremes.clear(),
            Method::Pick(_) => self.band.clear(),
            _ => self.band = Band::default(),
        }
        if let Method::Distinct(states) = self.method {
            self.distinct.clear();
            state::put_none(states, &mut self.distinct);
        }
    }

    pub fn has_only_states(&self) -> bool {
        self.aggregates.lists.is_empty()
    }

    pub fn states(&self) -> &[u8] {
        &self.results.states
    }

    /// Goes on from states that it once had, if it [has only those](Self::has_only_states).
    pub fn set_states(&mut self, states: &[u8]) {
        states.clone_into(&mut self.results.states);
    }

    /// Adds a row, for a weight of 1. Only signed aggregates take -1, which removes the oldest.
    pub fn add(&mut self, weight: i64, arguments: &[Value]) -> Result<()> {
        let argument = &mut |index: usize| Ok::<_, Infallible>(arguments[index]);
        self.row.clear();
        let Ok(()) = self.aggregates.states.iter().try_for_each(|it| it.put(&mut self.row, weight, argument));
        state::fold(&self.aggregates.states, &mut self.results.states, &self.row);
        let Some(list) = self.aggregates.lists.first() else { return Ok(()) };
        self.row.clear();
        let Ok(true) = state::put_columns(&mut self.row, &list.columns, list.optional, argument) else {
            return Ok(());
        };
        if let Method::Front = self.method {
            return if weight > 0 { self.extremes.add(&self.row) } else { self.extremes.remove(&self.row) };
        }
        let change = match &mut self.spilled {
            Some(spilled) => spilled.add(&self.row, weight)?,
            None => self.band.add(&self.row, weight),
        };
        if let (Method::Distinct(states), -1 | 1) = (self.method, change) {
            self.row.clear();
            let Ok(()) = states.iter().try_for_each(|state| state.put(&mut self.row, change, argument));
            state::fold(states, &mut self.distinct, &self.row);
        }
        match self.method {
            Method::Pick(Some(_)) => self.band.trim(self.memory),
            _ if self.band.bytes > self.memory => self.spill()?,
            _ => {}
        }
        Ok(())
    }

    #[cold]
    fn spill(&mut self) -> Result<()> {
        let (band, mut spilled) = (std::mem::take(&mut self.band), Spilled::new(self.scratch, self.memory)?);
        band.iter().try_for_each(|(value, times)| spilled.add(value, times).map(drop))?;
        self.spilled = Some(spilled);
        Ok(())
    }

    /// Reads the values that the result needs, and tells whether it could. If not, they were not kept, and the frame
    /// must be cleared and filled again. Each time it comes nearer.
    pub fn gather(&mut self) -> Result<bool> {
        self.results.begin();
        if let Method::Distinct(_) = self.method {
            self.results.set_distinct(&self.distinct);
        } else if let Method::Front = self.method {
            if let Some(least) = self.extremes.least() {
                self.results.read(&self.aggregates.lists[0], least, 1);
            }
        } else if !self.has_only_states() {
            if !self.band.turn_to(self.results.first_wanted()) {
                return Ok(false);
            }
            self.results.skip(self.band.below);
            for list in &self.aggregates.lists {
                let mut read = |columns: &[u8], times| self.results.read(list, columns, times);
                match &self.spilled {
                    Some(spilled) => spilled.read(read)?,
                    None => _ = self.band.iter().all(|(columns, times)| read(columns, times)),
                }
            }
        }
        Ok(true)
    }

    /// Appends the result of what has been gathered, as an ascending key.
    pub fn put_result(&mut self, out: &mut Vec<u8>) -> Result<(), Failure<'a>> {
        self.results.put_all(out)
    }
}
