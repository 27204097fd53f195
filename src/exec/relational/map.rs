//! Makes the records of every stage that uses a table's or a stage's rows, in one pass over them.

use std::sync::Arc;

use bumpalo::Bump;

use super::blocks::{self, RouteTarget};
use super::layout::StageLayout;
use super::shortcut::{Copied, Pieces};
use super::subject::{Columns, RowProvenance};
use super::{steps, weights};
use crate::Result;
use crate::exec::aggregate::Partials;
use crate::format::{BadRow, BlockVisitor, Chunk, Reading, Row};
use crate::plan::relational::fault::{self, Message};
use crate::plan::relational::{Encoding, Source, Steps, TABLE_FIELDS, TABLE_FILE};
use crate::plan::{Map, MapOutput};
use crate::value::{Block, Column, Value, Vector};

/// Where the rows of one source go.
pub(super) struct Routes {
    layouts: Arc<[StageLayout]>,
    /// Each is a stage, one of its sides, and one of that side's routes.
    routes: Vec<(usize, usize, usize)>,
}

impl Routes {
    pub fn of(source: Source, layouts: &Arc<[StageLayout]>) -> Self {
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

    #[inline(always)]
    fn iter(&self) -> impl ExactSizeIterator<Item = RouteTarget<'_>> {
        self.routes.iter().map(|&(stage, side, route)| {
            let (layout, side) = (&self.layouts[stage], &self.layouts[stage].sides[side]);
            RouteTarget { layout, side, steps: &side.plan.routes[route].steps }
        })
    }

    /// The steps of all, if they are strict.
    #[inline(always)]
    fn strict(&self) -> Option<&Steps> {
        self.iter().next().map(|route| route.steps).filter(|steps| steps.is_strict)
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
        self.iter().try_for_each(|RouteTarget { layout, side, steps }| {
            steps::run(steps, columns, doubt, arena, &mut |subject, times| {
                let copies = weight.checked_mul(times).ok_or_else(weights::too_many)?;
                let records = layout.put(side, subject, &steps.gives, copies, &mut out.bytes)?;
                out.output_records = out.output_records.wrapping_add_signed(weight);
                out.wrote(records)
            })
        })
    }
}

/// A table's routes, and the quickest ways along them.
pub(super) struct TableRoutes {
    pub routes: Routes,
    pub reading: Arc<Reading>,
    takes_blocks: bool,
    shortcut: Shortcut,
}

enum Shortcut {
    /// With how many records a row counts as.
    Copied(Vec<Copied>, u64),
    Pieces(Pieces),
    None,
}

impl TableRoutes {
    pub fn new(routes: Routes, reading: Arc<Reading>) -> Self {
        let by_blocks = |route: RouteTarget| {
            route.layout.partition.is_none() && route.steps.counters.is_empty() && !route.steps.unnests()
        };
        let shortcut = match routes.iter().map(Copied::of).collect() {
            // A typed row has a weight.
            _ if reading.is_typed() => Shortcut::None,
            Some(copies) => Shortcut::Copied(
                copies,
                if routes.strict().is_some() { 1 } else { routes.routes.len() as u64 },
            ),
            None if routes.routes.len() > 1 => Shortcut::None,
            None => routes.iter().find_map(Pieces::of).map_or(Shortcut::None, Shortcut::Pieces),
        };
        let takes_blocks = !reading.is_typed() && routes.iter().all(by_blocks);
        Self { routes, reading, takes_blocks, shortcut }
    }

    /// Sends a row's records if they are all copies of its fields, and tells whether it could.
    #[inline(always)]
    fn copy(copies: &[Copied], counted: u64, row: &Row, out: &mut MapOutput) -> Result<bool> {
        let start = out.bytes.len();
        for copy in copies {
            if !copy.put(row, &mut out.bytes) {
                out.bytes.truncate(start);
                return Ok(false);
            }
        }
        out.output_records += counted;
        out.wrote(copies.len() as u64).map(|()| true)
    }

    pub fn counter_names(&self) -> impl Iterator<Item = &String> {
        self.routes.strict().into_iter().flat_map(|steps| &steps.counters).map(|(name, _)| name)
    }
}

pub(super) struct TableMapper {
    table: Arc<TableRoutes>,
    from: RowProvenance,
    uses_file_name: bool,
    /// For each route that has aggregated blocks.
    partials: Vec<Option<Partials>>,
    /// What each counter has counted in this chunk.
    counts: Vec<i64>,
    arena: Bump,
    /// Whether it has refused a block that others were offered too.
    pub has_refused: bool,
}

impl TableMapper {
    pub fn new(table: Arc<TableRoutes>, from: RowProvenance, uses_file_name: bool) -> Self {
        let (partials, counts) =
            (table.routes.iter().map(|_| None).collect(), vec![0; table.counter_names().count()]);
        Self { table, from, uses_file_name, partials, counts, arena: Bump::new(), has_refused: false }
    }

    pub fn reading(&self) -> &Reading {
        &self.table.reading
    }

    pub fn takes_blocks(&self, out: &MapOutput) -> bool {
        self.table.takes_blocks && out.memory > 0
    }

    /// Tells whether it could. If not, it has left no trace.
    pub fn take_block(&mut self, Block { rows, columns, arena }: Block, out: &mut MapOutput) -> Result<bool> {
        let (routes, mut slots) = (&self.table.routes, vec![None; TABLE_FIELDS]);
        slots[TABLE_FILE] =
            self.uses_file_name.then(|| Vector::repeat(Value::Text(&self.from.name), rows, arena));
        slots.extend(columns);
        let block = Block { rows, columns: slots, arena };
        let run = routes.iter().map(|route| blocks::run(route.steps, block.clone()));
        let Some(blocks) = run.collect::<Option<Vec<_>>>() else { return Ok(false) };
        // A row counts even if its NULL key makes it of no use, since that depends on the order of the joins.
        let counted = if routes.strict().is_some() { &blocks[..1] } else { &blocks[..] };
        out.output_records += counted.iter().map(|block| block.rows as u64).sum::<u64>();
        let memory = out.memory / self.partials.len().max(1);
        for ((route, block), partials) in routes.iter().zip(blocks).zip(&mut self.partials) {
            route.send(block, partials, memory, out)?;
        }
        out.input_records += rows as u64;
        Ok(true)
    }

    #[inline(never)]
    fn take_row(&mut self, row: &Row, out: &mut MapOutput) -> Result<()> {
        let Self { table, from, counts, arena, .. } = self;
        arena.reset();
        let (routes, columns, weight) = (&table.routes, Columns::Table { row, from }, row.weight());
        let Some(steps) = routes.strict() else {
            routes.send(columns, None, weight, arena, out)?;
            out.cites_file |= from.is_cited.get();
            return Ok(());
        };
        // A bad record leaves no trace but its reject.
        steps::run(steps, columns, None, arena, &mut |subject, times| {
            if let Some(cause) = subject.doubt {
                out.reject(row.number, String::from_utf8_lossy(cause), row.line());
                return Ok(());
            }
            let (start, mut records) = (out.bytes.len(), 0);
            for RouteTarget { layout, side, steps } in routes.iter().filter(|_| times > 0) {
                match layout.put(side, subject, &steps.gives, weight, &mut out.bytes) {
                    Ok(more) => records += more,
                    Err(cause) => {
                        out.bytes.truncate(start);
                        out.reject(row.number, cause, row.line());
                        return Ok(());
                    }
                }
            }
            for (count, (_, slot)) in counts.iter_mut().zip(&steps.counters) {
                *count += weight * i64::from(subject.value(*slot) == Value::Bool(true));
            }
            out.output_records = out.output_records.wrapping_add_signed(weight * times);
            out.wrote(records)
        })
    }

    /// Offers the chunk in blocks, and each row that is left to `shortcut`, which tells whether it has dealt with it.
    #[inline(never)]
    fn take_all(
        &mut self,
        table: &TableRoutes,
        chunk: &Chunk,
        out: &mut MapOutput,
        shortcut: impl Fn(&mut Self, &Row, &mut MapOutput) -> Result<bool>,
    ) -> Result<()> {
        let take_block: BlockVisitor<(&mut Self, &mut MapOutput)> =
            &mut |block, (this, out)| this.take_block(block, out);
        let blocks = self.takes_blocks(out).then_some(take_block);
        table.reading.for_each(
            chunk,
            &mut (self, out),
            blocks,
            #[inline(always)]
            |row, (this, out)| this.take_by(row.as_ref().copied(), out, &shortcut),
        )
    }

    #[inline(always)]
    fn take_by(
        &mut self,
        row: Result<&Row, &BadRow>,
        out: &mut MapOutput,
        shortcut: &impl Fn(&mut Self, &Row, &mut MapOutput) -> Result<bool>,
    ) -> Result<()> {
        out.input_records = out.input_records.wrapping_add_signed(row.map_or(1, |row| row.weight()));
        match row {
            Err(bad) => out.reject(bad.number, &bad.cause, bad.text),
            Ok(row) if shortcut(self, row, out)? => {}
            // With a copy, the row itself may stay in registers.
            Ok(row) => self.take_row(&row.clone(), out)?,
        }
        Ok(())
    }

    /// Takes a row of a parse that it shares. [`Self::add_counts`] follows the last of a chunk.
    #[inline]
    pub fn take_parsed(&mut self, row: Result<&Row, &BadRow>, out: &mut MapOutput) -> Result<()> {
        self.take_by(row, out, &|this, row, out| match &this.table.shortcut {
            Shortcut::None => this.take_row(row, out).map(|()| true),
            Shortcut::Pieces(pieces) => pieces.send(row, out),
            Shortcut::Copied(copies, counted) => TableRoutes::copy(copies, *counted, row, out),
        })
    }

    pub fn add_counts(&mut self, out: &mut MapOutput) {
        for (name, count) in self.table.counter_names().zip(&mut self.counts) {
            out.counters.add(name, std::mem::take(count));
        }
    }
}

impl Map for TableMapper {
    fn map(&mut self, chunk: &Chunk, out: &mut MapOutput) -> Result<()> {
        let table = self.table.clone();
        match &table.shortcut {
            Shortcut::None => {
                self.take_all(&table, chunk, out, |this, row, out| this.take_row(row, out).map(|()| true))?
            }
            Shortcut::Pieces(pieces) => self.take_all(
                &table,
                chunk,
                out,
                #[inline(always)]
                |_, row, out| pieces.send(row, out),
            )?,
            &Shortcut::Copied(ref copies, counted) => self.take_all(
                &table,
                chunk,
                out,
                #[inline(always)]
                |_, row, out| TableRoutes::copy(copies, counted, row, out),
            )?,
        }
        self.add_counts(out);
        Ok(())
    }

    fn finish(&mut self, out: &mut MapOutput) -> Result<()> {
        for (route, partials) in self.table.routes.iter().zip(&mut self.partials) {
            if let (Some(aggregates), Some(mut partials)) = (&route.side.aggregates, partials.take()) {
                partials.send(aggregates, out)?;
            }
        }
        Ok(())
    }
}

/// Maps the rows of a stage: one of its own job, or the last of a node.
pub(super) struct StageMapper {
    routes: Routes,
    reading: Reading,
    key_names: Vec<String>,
    columns: Vec<Encoding>,
    /// The places and encodings of the only columns that the routes know.
    picked: Option<(Vec<usize>, Vec<Encoding>)>,
}

impl StageMapper {
    pub fn new(routes: Routes, columns: &[Column], key_names: Vec<String>, picked: Option<&[usize]>) -> Self {
        let reading = Reading::typed(columns).using(|_| false);
        let columns = Vec::from_iter(columns.iter().map(|column| Encoding::plain(column.kind)));
        let picked = picked.map(|places| places.iter().map(|&place| (place, columns[place])).unzip());
        Self { routes, reading, key_names, columns, picked }
    }
}

impl Map for StageMapper {
    fn map(&mut self, chunk: &Chunk, out: &mut MapOutput) -> Result<()> {
        let mut arena = Bump::new();
        self.reading.for_each_row(chunk, |row| {
            let row = row.ok().expect("a stage's rows are never bad");
            out.input_records = out.input_records.wrapping_add_signed(row.weight());
            arena.reset();
            let (doubt, tuple) = fault::split_doubt(row.tuple().expect("its rows are typed"));
            let mut columns = Columns::locate(&[tuple], &self.key_names, &self.columns, &arena);
            if let (Some((places, picked)), Columns::Encoded { columns, encodings, .. }) =
                (&self.picked, &mut columns)
            {
                (*columns, *encodings) =
                    (arena.alloc_slice_fill_iter(places.iter().map(|&at| columns[at])), picked);
            }
            self.routes.send(columns, doubt, row.weight(), &arena, out)
        })
    }
}
