//! Makes the records of a block of rows, a column at a time.

use super::encoder::Payload;
use crate::Result;
use crate::exec::aggregate::Partials;
use crate::exec::block_keys::BlockKeys;
use crate::plan::MapOutput;
use crate::plan::keyed::{KeyColumn, KeyedPlan, Leaf, MapPlan, Term};
use crate::plan::relational::Encoding;
use crate::value::{Block, Value, Vector};

pub(super) struct BlockEncoder<'a> {
    pub plan: &'a KeyedPlan,
    pub map: &'a MapPlan,
    pub payload: Payload<'a>,
    pub file: &'a [u8],
    pub partials: &'a mut Option<Partials>,
}

impl BlockEncoder<'_> {
    pub fn suits(plan: &KeyedPlan, map: &MapPlan) -> bool {
        map.explode.is_none()
            && map.counters.is_empty()
            && map.recipes.len() == 1
            && !plan.partition.is_numbered()
    }

    /// Tells whether it could. Each row weighs 1.
    pub fn take(&mut self, fields: Block, out: &mut MapOutput) -> Result<bool> {
        let (rows, columns) = (fields.rows, &self.map.recipes[0].columns);
        let Some((passed, block)) = compute(self.plan, self.map, self.file, fields) else { return Ok(false) };
        out.input_records += rows as u64;
        out.output_records += passed as u64;
        let (vectors, mut keys) = (Vec::from_iter(block.columns.into_iter().flatten()), BlockKeys::default());
        for (&vector, KeyColumn { stored, .. }) in vectors.iter().zip(columns) {
            keys.push(vector, Encoding { order: stored.order, ..Encoding::plain(stored.kind) });
        }
        match self.payload {
            Payload::Weight(len) => keys.send(block.rows, &1i64.to_le_bytes()[..len], out)?,
            Payload::Aggregates(aggregates) => {
                let partials = self.partials.get_or_insert_with(|| Partials::new(aggregates));
                partials.add(aggregates, (block.rows, &keys, &vectors[columns.len()..]), out.memory, out)?;
            }
        }
        Ok(true)
    }
}

/// How many rows pass `where`, and the key's columns and the arguments of those that make a record.
fn compute<'a>(
    plan: &'a KeyedPlan,
    map: &'a MapPlan,
    file: &'a [u8],
    fields: Block<'a>,
) -> Option<(usize, Block<'a>)> {
    let slots = (0..Leaf::Field(fields.columns.len()).slot()).map(|slot| match Leaf::in_slot(slot) {
        Leaf::Field(index) => fields.columns[index],
        Leaf::File if plan.uses_file_name => {
            Some(Vector::repeat(Value::Text(file), fields.rows, fields.arena))
        }
        _ => None,
    });
    let mut block = Block { columns: slots.collect(), ..fields };
    map.filter.as_ref().map_or(Some(()), |filter| filter.expr.filter(&mut block))?;
    let vector = |column: &'a KeyColumn| match &column.term {
        Term::Leaf(leaf) => block.column(leaf.slot()),
        Term::Computed(_, expr) | Term::Widened(expr) => expr.eval_all(&block),
        Term::Tag(tag) => Some(Vector::repeat(Value::Int(*tag), block.rows, block.arena)),
    };
    let (passed, columns) = (block.rows, &map.recipes[0].columns);
    block.columns =
        columns.iter().chain(&plan.arguments).map(|it| vector(it).map(Some)).collect::<Option<_>>()?;
    for (place, _) in columns.iter().enumerate().filter(|(_, column)| column.is_required) {
        block.drop_nulls(block.column(place)?);
    }
    Some((passed, block))
}
