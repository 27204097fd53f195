//! Cuts a logical plan into stages.
//!
//! Filters, projections, `unnest` and `UNION ALL` need no shuffle, and become steps on the routes between stages.
//! Every other node starts a stage, except that a join takes over the stage of an input that has its key already.

mod aggregate;
mod builder;
mod join;
mod nodes;
mod order;
mod presorted;
mod recursion;
mod stream;
mod window;

use std::sync::Arc;

use self::builder::Builder;
use super::logical::Logical;
use super::options::Options;
use super::table::Table;
use crate::exec::relational::Query;

/// The job's inputs are `tables`, in order.
pub(super) fn cut(logical: &Logical, tables: &[Table], options: &Options) -> Result<Query, String> {
    let mut builder = Builder::new(logical, tables, options);
    let needed = logical.root.columns.iter().copied().chain(logical.order.iter().map(|key| key.column));
    let stream = nodes::cut(&mut builder, &logical.root.node, &needed.collect())?;
    order::output(&mut builder, stream);
    let reading = |(index, table): (usize, &Table)| {
        let is_used = |field| builder.uses_line.contains(&index) || builder.fields.contains(&(index, field));
        Arc::new(table.reading.using(is_used))
    };
    let (readings, uses_file_name) =
        (tables.iter().enumerate().map(reading).collect(), builder.uses_file_name);
    Ok(Query::new(builder.finish()?, readings, uses_file_name, options.max_text, options.format)
        .worded(&logical.text))
}
