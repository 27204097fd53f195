//! Makes the records of every stage that uses a table's or a stage's rows, in one pass over them.

use std::sync::Arc;

use bumpalo::Bump;

use super::layout::Layout;
use super::steps::{self, Halt};
use super::subject::Columns;
use super::weights::TOO_MANY;
use crate::format::{Chunk, Reading};
use crate::plan::relational::{Encoding, Source};
use crate::plan::{Map, MapOutput};
use crate::{Error, Result};

/// So many bytes of one row's records are held back, in case it turns out to be bad.
const HELD_BYTES: usize = 256 << 10;

/// Where the rows of one source go.
pub(super) struct Routes {
    layouts: Arc<[Layout]>,
    /// Each is a stage, one of its sides, and one of that side's routes.
    routes: Vec<(usize, usize, usize)>,
}

impl Routes {
    pub fn of(source: Source, layouts: &Arc<[Layout]>) -> Self {
        let mut routes = Vec::new();
        for (stage, layout) in layouts.iter().enumerate() {
            for (side, stored) in layout.sides.iter().enumerate() {
                let places =
                    stored.plan.routes.iter().enumerate().filter(|(_, route)| route.source == source);
                routes.extend(places.map(|(route, _)| (stage, side, route)));
            }
        }
        Self { layouts: layouts.clone(), routes }
    }

    /// Appends a row's records to `out.bytes`. `wrote` hears of each few.
    #[inline]
    fn put<'a>(
        &'a self,
        (columns, weight): (Columns<'a>, i64),
        arena: &'a Bump,
        out: &mut MapOutput,
        mut wrote: impl FnMut(&mut MapOutput, u64) -> Result<()>,
    ) -> Result<(), Halt> {
        for &(stage, side, route) in &self.routes {
            let layout = &self.layouts[stage];
            let side = &layout.sides[side];
            let steps = &side.plan.routes[route].steps;
            steps::run(steps, columns, arena, &mut |subject, times| {
                let weight = weight.checked_mul(times).ok_or_else(|| TOO_MANY.to_owned())?;
                let records = layout.put(side, subject, &steps.gives, weight, &mut out.bytes);
                Ok(wrote(out, records)?)
            })?;
        }
        Ok(())
    }

    /// Sends a row's records on as they are made.
    fn send<'a>(&'a self, row: (Columns<'a>, i64), arena: &'a Bump, out: &mut MapOutput) -> Result<(), Halt> {
        let weight = row.1;
        self.put(row, arena, out, |out, records| {
            out.output_records = out.output_records.wrapping_add_signed(if records > 0 { weight } else { 0 });
            out.wrote(records)
        })
    }

    /// Sends all of a row's records, or none. A row that has too many to hold is gone through twice.
    #[inline]
    fn send_whole<'a>(
        &'a self,
        row: (Columns<'a>, i64),
        arena: &'a Bump,
        out: &mut MapOutput,
    ) -> Result<(), Halt> {
        let (start, mut rows, mut records, mut is_held) = (out.bytes.len(), 0, 0, true);
        let outcome = self.put(row, arena, out, |out, more| {
            if out.bytes.len() - start > HELD_BYTES {
                out.bytes.truncate(start);
                is_held = false;
            }
            (rows, records) = (rows + i64::from(more > 0), records + more);
            Ok(())
        });
        if outcome.is_ok() && is_held {
            out.output_records = out.output_records.wrapping_add_signed(row.1.wrapping_mul(rows));
            return Ok(out.wrote(records)?);
        }
        out.bytes.truncate(start);
        outcome.and_then(|()| self.send(row, arena, out))
    }
}

/// A value that cannot be computed makes a bad record.
pub(super) struct TableMapper {
    pub routes: Arc<Routes>,
    pub reading: Arc<Reading>,
    pub file: Vec<u8>,
}

impl Map for TableMapper {
    fn map(&mut self, chunk: &Chunk, out: &mut MapOutput) -> Result<()> {
        let mut arena = Bump::new();
        self.reading.for_each_row(chunk, |row| {
            let weight = row.as_ref().map_or(1, |row| row.weight());
            out.input_records = out.input_records.wrapping_add_signed(weight);
            arena.reset();
            match row {
                Err(bad) => out.reject(bad.number, bad.cause, bad.text),
                Ok(row) => {
                    let columns = Columns::Table { row, file: &self.file };
                    match self.routes.send_whole((columns, row.weight()), &arena, out) {
                        Ok(()) => {}
                        Err(Halt::Fault(cause)) => out.reject(row.number, cause, row.line()),
                        Err(Halt::Failed(error)) => return Err(error),
                    }
                }
            }
            Ok(())
        })
    }
}

/// A value that cannot be computed fails the job, since no one line is to blame.
pub(super) struct StageMapper {
    pub routes: Routes,
    pub reading: Reading,
    pub columns: Vec<Encoding>,
}

impl Map for StageMapper {
    fn map(&mut self, chunk: &Chunk, out: &mut MapOutput) -> Result<()> {
        let mut arena = Bump::new();
        self.reading.for_each_row(chunk, |row| {
            let row = row.ok().expect("a stage's rows are never bad");
            out.input_records += 1;
            arena.reset();
            let columns = Columns::locate(&[row.tuple().expect("its rows are typed")], &self.columns, &arena);
            self.routes.send((columns, row.weight()), &arena, out).map_err(|halt| match halt {
                Halt::Fault(cause) => Error::failed(cause),
                Halt::Failed(error) => error,
            })
        })
    }
}
