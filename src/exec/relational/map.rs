//! Makes the records of every stage that uses a table's or a stage's rows, in one pass over them.

use std::sync::Arc;

use bumpalo::Bump;

use super::blocks;
use super::layout::{Layout, StoredSide};
use super::steps::{self, Halt};
use super::subject::Columns;
use super::weights::TOO_MANY;
use crate::exec::aggregate::Partials;
use crate::format::{BlockVisitor, Chunk, Reading};
use crate::plan::relational::{Encoding, Source, Steps, TABLE_FIELDS, TABLE_FILE};
use crate::plan::{Map, MapOutput};
use crate::value::{Block, Value, Vector};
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

    #[inline]
    fn iter(&self) -> impl Iterator<Item = (&Layout, &StoredSide, &Steps)> {
        self.routes.iter().map(|&(stage, side, route)| {
            let (layout, side) = (&self.layouts[stage], &self.layouts[stage].sides[side]);
            (layout, side, &side.plan.routes[route].steps)
        })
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
        for (layout, side, steps) in self.iter() {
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
    routes: Arc<Routes>,
    reading: Arc<Reading>,
    /// If the query uses the file's name.
    file: Option<Vec<u8>>,
    /// For each route that has aggregated blocks.
    partials: Vec<Option<Partials>>,
}

impl TableMapper {
    pub fn new(routes: Arc<Routes>, reading: Arc<Reading>, file: Option<Vec<u8>>) -> Self {
        Self { partials: routes.iter().map(|_| None).collect(), routes, reading, file }
    }
}

impl Map for TableMapper {
    fn map(&mut self, chunk: &Chunk, out: &mut MapOutput) -> Result<()> {
        let (Self { routes, reading, file, partials }, mut arena) = (self, Bump::new());
        let mut take_block = |Block { rows, columns, arena }: Block, out: &mut MapOutput| {
            let mut slots = vec![None; TABLE_FIELDS];
            slots[TABLE_FILE] = file.as_deref().map(|name| Vector::repeat(Value::Text(name), rows, arena));
            slots.extend(columns);
            let block = Block { rows, columns: slots, arena };
            let run = routes.iter().map(|(_, side, steps)| blocks::run(steps, side, block.clone()));
            let Some(blocks) = run.collect::<Option<Vec<_>>>() else { return Ok(false) };
            out.input_records += rows as u64;
            let memory = out.memory / partials.len().max(1);
            for (((layout, side, steps), block), partials) in routes.iter().zip(blocks).zip(&mut *partials) {
                blocks::send((layout, side), (block, &steps.gives), (partials, memory), out)?;
            }
            Ok(true)
        };
        let take_block: BlockVisitor<_> = &mut take_block;
        reading.for_each(chunk, out, (out.memory > 0).then_some(take_block), |row, out| {
            let weight = row.as_ref().map_or(1, |row| row.weight());
            out.input_records = out.input_records.wrapping_add_signed(weight);
            arena.reset();
            match row {
                Err(bad) => out.reject(bad.number, bad.cause, bad.text),
                Ok(row) => {
                    let columns = Columns::Table { row, file: file.as_deref().unwrap_or_default() };
                    match routes.send_whole((columns, row.weight()), &arena, out) {
                        Ok(()) => {}
                        Err(Halt::Fault(cause)) => out.reject(row.number, cause, row.line()),
                        Err(Halt::Failed(error)) => return Err(error),
                    }
                }
            }
            Ok(())
        })
    }

    fn finish(&mut self, out: &mut MapOutput) -> Result<()> {
        for ((_, side, _), partials) in self.routes.iter().zip(&mut self.partials) {
            if let (Some(aggregates), Some(mut partials)) = (&side.aggregates, partials.take()) {
                partials.send(aggregates, out)?;
            }
        }
        Ok(())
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
            out.input_records = out.input_records.wrapping_add_signed(row.weight());
            arena.reset();
            let columns = Columns::locate(&[row.tuple().expect("its rows are typed")], &self.columns, &arena);
            self.routes.send((columns, row.weight()), &arena, out).map_err(|halt| match halt {
                Halt::Fault(cause) => Error::failed(cause),
                Halt::Failed(error) => error,
            })
        })
    }
}
