//! Takes a block of a table's rows along one route, a column at a time.

use super::layout::{Ending, FILLER, Layout, StoredSide};
use super::weights;
use crate::Result;
use crate::exec::aggregate::Partials;
use crate::exec::block_keys::BlockKeys;
use crate::plan::MapOutput;
use crate::plan::relational::{Encoding, Step, Steps};
use crate::value::Block;

/// What is left of a block after the steps, with just the columns that they give. `None` if its rows have to go
/// one by one.
pub(super) fn run<'a>(steps: &'a Steps, side: &StoredSide, mut block: Block<'a>) -> Option<Block<'a>> {
    block.columns.resize(steps.reads.len(), None);
    for step in &steps.steps {
        match step {
            Step::Filter(condition) => condition.expr.filter(&mut block)?,
            Step::Compute(scalar) => block.columns.push(Some(scalar.expr.eval_all(&block)?)),
            Step::Require(scalar) => _ = scalar.expr.eval_all(&block)?,
            Step::Unnest(..) | Step::Repeat(_) => return None,
        }
    }
    block.columns =
        steps.gives.iter().map(|&(slot, _)| block.column(slot).map(Some)).collect::<Option<_>>()?;
    for &place in &side.plan.required {
        block.drop_nulls(block.column(place)?);
    }
    Some(block)
}

/// Sends the records of what [`run`] has left, or adds them to the side's partial results.
pub(super) fn send(
    (layout, side): (&Layout, &StoredSide),
    (block, gives): (Block, &[(usize, Encoding)]),
    (partials, memory): (&mut Option<Partials>, usize),
    out: &mut MapOutput,
) -> Result<()> {
    let (columns, mut keys) = (Vec::from_iter(block.columns.into_iter().flatten()), BlockKeys::default());
    out.output_records += block.rows as u64;
    keys.push_bytes(&layout.prefix);
    let mut encoded = columns.iter().zip(gives).map(|(column, (_, encoding))| (*column, *encoding));
    encoded.by_ref().take(layout.key.len()).for_each(|(column, encoding)| keys.push(column, encoding));
    keys.push_bytes(side.tag.as_slice());
    let Some(aggregates) = &side.aggregates else {
        encoded.for_each(|(column, encoding)| keys.push(column, encoding));
        keys.push_bytes((side.ending == Ending::Filled).then_some(FILLER).as_slice());
        return keys.send(block.rows, &weights::ONE, out);
    };
    let partials = partials.get_or_insert_with(|| Partials::new(aggregates));
    partials.add(aggregates, (block.rows, &keys, &columns[layout.key.len()..]), memory, out)
}
