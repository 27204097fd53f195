//! Makes the records of every stage that uses a table's or a stage's rows, in one pass over them.

use std::sync::Arc;

use bumpalo::Bump;

use super::layout::{Layout, StoredSide};
use super::subject::{Columns, Provenance};
use super::{blocks, steps, weights};
use crate::Result;
use crate::exec::aggregate::Partials;
use crate::format::{BlockVisitor, Chunk, Reading};
use crate::plan::relational::fault::{self, Message};
use crate::plan::relational::{Encoding, Source, Steps, TABLE_FIELDS, TABLE_FILE};
use crate::plan::{Map, MapOutput};
use crate::value::{Block, Value, Vector};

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

    /// Sends a row's records on.
    #[inline]
    fn send<'a>(
        &'a self,
        columns: Columns<'a>,
        doubt: Option<&'a Message>,
        weight: i64,
        arena: &'a Bump,
        out: &mut MapOutput,
    ) -> Result<()> {
        self.iter().try_for_each(|(layout, side, steps)| {
            steps::run(steps, columns, doubt, arena, &mut |subject, times| {
                let copies = weight.checked_mul(times).ok_or_else(weights::too_many)?;
                let records = layout.put(side, subject, &steps.gives, copies, &mut out.bytes)?;
                out.output_records = out.output_records.wrapping_add_signed(weight * i64::from(records > 0));
                out.wrote(records)
            })
        })
    }
}

pub(super) struct TableMapper {
    routes: Arc<Routes>,
    from: Provenance,
    uses_file_name: bool,
    /// For each route that has aggregated blocks.
    partials: Vec<Option<Partials>>,
}

impl TableMapper {
    pub fn new(routes: Arc<Routes>, from: Provenance, uses_file_name: bool) -> Self {
        Self { partials: routes.iter().map(|_| None).collect(), routes, from, uses_file_name }
    }
}

impl Map for TableMapper {
    fn map(&mut self, chunk: &Chunk, out: &mut MapOutput) -> Result<()> {
        let (Self { routes, from, uses_file_name, partials }, mut arena) = (self, Bump::new());
        let mut take_block = |Block { rows, columns, arena }: Block, out: &mut MapOutput| {
            let mut slots = vec![None; TABLE_FIELDS];
            slots[TABLE_FILE] = uses_file_name.then(|| Vector::repeat(Value::Text(&from.name), rows, arena));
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
        from.reading.for_each(chunk, out, (out.memory > 0).then_some(take_block), |row, out| {
            let weight = row.as_ref().map_or(1, |row| row.weight());
            out.input_records = out.input_records.wrapping_add_signed(weight);
            arena.reset();
            match row {
                Err(bad) => out.reject(bad.number, bad.cause, bad.text),
                Ok(row) => routes.send(Columns::Table { row, from }, None, weight, &arena, out)?,
            }
            out.cites_file |= from.is_cited.get();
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

pub(super) struct StageMapper {
    pub routes: Routes,
    pub reading: Reading,
    pub key_names: Vec<String>,
    pub columns: Vec<Encoding>,
}

impl Map for StageMapper {
    fn map(&mut self, chunk: &Chunk, out: &mut MapOutput) -> Result<()> {
        let mut arena = Bump::new();
        self.reading.for_each_row(chunk, |row| {
            let row = row.ok().expect("a stage's rows are never bad");
            out.input_records = out.input_records.wrapping_add_signed(row.weight());
            arena.reset();
            let (doubt, tuple) = fault::split_doubt(row.tuple().expect("its rows are typed"));
            let columns = Columns::locate(&[tuple], &self.key_names, &self.columns, &arena);
            self.routes.send(columns, doubt, row.weight(), &arena, out)
        })
    }
}
