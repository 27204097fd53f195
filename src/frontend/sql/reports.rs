//! `DESCRIBE` and `EXPLAIN`, whose rows tell of a query that is not run.
//!
//! sqlparser's tree has them as the `FORMAT` of that query, which no text can give it. So its tables and views are found,
//! and it is bound, as any other is. Its plan then gives way to one of constant rows.

use sqlparser::ast::{FormatClause, Ident, Query};

use super::error::Checked;
use super::logical::{Logical, Node, Relation, SortKey};
use super::{Options, Table, arrange_and_cut, clock, passes, scalar};
use crate::plan::expr::{Literal, Syntax, sql_name};
use crate::plan::relational::Source;
use crate::value::{Timestamp, Type, Variety};

pub(super) const DESCRIBE: &str = "DESCRIBE";
pub(super) const EXPLAIN: &str = "EXPLAIN";

pub(super) fn as_clause(report: &str) -> FormatClause {
    FormatClause::Identifier(Ident::new(report))
}

/// The plan of the report that `query` asks for, if any. `plan` is the query's own, and `tables` are those of its scans.
pub(super) fn plan(query: &Query, plan: &Logical, tables: &[&Table]) -> Checked<Option<Logical>> {
    let Some(FormatClause::Identifier(report)) = &query.format_clause else { return Ok(None) };
    let report =
        if report.value == DESCRIBE { describe(plan, tables) } else { explain(plan.clone(), tables)? };
    Ok(Some(Logical { text: plan.text.clone(), ..report }))
}

/// The columns are DuckDB's.
fn describe(plan: &Logical, tables: &[&Table]) -> Logical {
    // No row will be read that could show a sample to be wrong.
    tables.iter().for_each(|table| table.reading.doubt_guess());
    let rows =
        plan.names.iter().zip(&plan.root.columns).zip(&plan.varieties).map(|((name, &id), variety)| {
            let kind = match variety {
                Variety::Fixed { precision, scale } => format!("DECIMAL({precision},{scale})"),
                _ => sql_name(plan.types[id]),
            };
            [Some(name.clone()), Some(kind), Some("YES".into()), None, None, None]
        });
    constant(["column_name", "column_type", "null", "key", "default", "extra"], rows)
}

/// A row for each stage.
fn explain(mut plan: Logical, tables: &[&Table]) -> Checked<Logical> {
    let tables = Vec::from_iter(tables.iter().copied().cloned());
    let options = Options::default();
    // A query that runs once has a constant for the time, and its stages are the same for any.
    clock::fix(&mut plan, Timestamp::from_micros(0).expect("1970 is in range"));
    passes::simplify(&mut plan, options.format);
    let stages = arrange_and_cut(&mut plan, &tables, &options)?.shuffles;
    let name = |source: Source| match source {
        Source::Table(at) => tables[at].path.as_ref().unwrap_or(&tables[at].name).clone(),
        Source::Stage(at) => format!("stage {}", at + 1),
    };
    let rows = stages.iter().enumerate().map(|(at, stage)| {
        let mut sources = Vec::from_iter(stage.operator.sources().map(name));
        sources.sort();
        sources.dedup();
        let columns = Vec::from_iter(stage.columns.iter().map(|column| &*column.name));
        [(at + 1).to_string(), stage.title.clone(), sources.join(", "), columns.join(", ")].map(Some)
    });
    Ok(constant(["stage", "does", "reads", "gives"], rows))
}

/// Gives these rows of text, in this order.
fn constant<const N: usize>(names: [&str; N], rows: impl Iterator<Item = [Option<String>; N]>) -> Logical {
    let mut plan = Logical { names: names.map(String::from).into(), ..Logical::default() };
    let (number, columns) = (plan.new_column(Type::Int), names.map(|_| plan.new_column(Type::Text)).to_vec());
    let value = |text: Option<String>| match text {
        Some(text) => Syntax::literal(Literal::Text(text)),
        None => scalar::null().cast(Type::Text),
    };
    let rows = (0..).zip(rows).map(|(at, row)| [scalar::int(at)].into_iter().chain(row.map(value)).collect());
    let all = [&[number], &columns[..]].concat();
    let order = all.iter().map(|&column| SortKey { column, descending: false, nulls_first: false }).collect();
    let root = Relation { node: Node::Values { columns: all, rows: rows.collect() }, columns };
    Logical { root, order, varieties: vec![Variety::Plain; N], ..plan }
}
