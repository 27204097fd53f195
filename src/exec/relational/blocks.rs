//! Takes a block of a table's rows along one route, a column at a time.

use super::layout::{KeySegment, StageLayout, StoredSide};
use super::weights;
use crate::Result;
use crate::exec::aggregate::Partials;
use crate::exec::block_keys::BlockKeys;
use crate::plan::MapOutput;
use crate::plan::relational::{Step, Steps};
use crate::value::Block;

/// What is left of a block after the steps, with just the columns that they give. `None` if its rows have to go
/// one by one.
pub(super) fn run<'a>(steps: &'a Steps, block: Block<'a>) -> Option<Block<'a>> {
    run_keeping(steps, block, 0)
}

/// The same, after so many of its first columns.
pub(super) fn run_keeping<'a>(steps: &'a Steps, mut block: Block<'a>, kept: usize) -> Option<Block<'a>> {
    block.columns.resize(steps.reads.len(), None);
    for step in &steps.steps {
        match step {
            Step::Filter(condition) => condition.expr.filter(&mut block)?,
            Step::Compute(scalar) => block.columns.push(Some(scalar.expr.eval_all(&block)?)),
            Step::Require(scalar) => _ = scalar.expr.eval_all(&block)?,
            Step::Unnest(..) | Step::Repeat(_) => return None,
        }
    }
    let slots = (0..kept).chain(steps.gives.iter().map(|&(slot, _)| slot));
    block.columns = slots.map(|slot| block.column(slot).map(Some)).collect::<Option<_>>()?;
    Some(block)
}

/// A route, and the side that it leads to.
#[derive(Clone, Copy)]
pub(super) struct RouteTarget<'a> {
    pub stage: usize,
    pub layout: &'a StageLayout,
    pub side: &'a StoredSide,
    pub steps: &'a Steps,
}

impl RouteTarget<'_> {
    /// Sends the records of what [`run`] has left, or adds them to the side's partial results, which may take so much
    /// `memory`.
    pub fn send(
        self,
        mut block: Block,
        partials: &mut Option<Partials>,
        memory: usize,
        out: &mut MapOutput,
    ) -> Result<()> {
        let Self { layout, side, steps, .. } = self;
        for &place in &side.plan.required {
            block.drop_nulls(block.column(place).expect("it was given"));
        }
        let (columns, mut keys) = (Vec::from_iter(block.columns.into_iter().flatten()), BlockKeys::default());
        for piece in layout.pieces(side) {
            match piece {
                KeySegment::Byte(byte) => keys.push_byte(byte),
                KeySegment::Column(place) => keys.push(columns[place], steps.gives[place].1),
            }
        }
        let is_futile = partials.as_ref().is_some_and(|partials| partials.is_futile);
        match (&side.aggregates, side.unit_len) {
            (Some(aggregates), len) if len.is_none_or(|len| len > 0 && !is_futile) => {
                let partials = partials.get_or_insert_with(|| Partials::new(aggregates));
                partials.add(aggregates, (block.rows, &keys, &columns[layout.key.len()..]), memory, out)?;
            }
            (_, len) => keys.send(block.rows, &weights::ONE[..len.unwrap_or(0)], out)?,
        }
        Ok(())
    }
}
