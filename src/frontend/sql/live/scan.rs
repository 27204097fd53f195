//! Recognises a query that only filters and projects the rows of one job, and compiles it as a [`Scan`].

use std::collections::BTreeMap;

use super::seek;
use crate::frontend::sql::bind::BoundQuery;
use crate::frontend::sql::logical::{Id, Logical, Node};
use crate::frontend::sql::{Options, Table, scalar};
use crate::plan::SortedColumn;
use crate::plan::expr::{Expr, Form, Literal, NameScope, Slot, Syntax, excerpt};
use crate::plan::live::{Scan, Term};
use crate::plan::relational::Encoding;
use crate::value::key::Order;

/// A chain of filters and projections, written in terms of the table's columns and the parameters.
#[derive(Default)]
struct Flattened {
    table: Option<usize>,
    /// The place in the table's rows of each of its columns.
    fields: BTreeMap<Id, usize>,
    /// The columns that are computed.
    definitions: BTreeMap<Id, Syntax>,
    conditions: Vec<Syntax>,
}

/// The first slots are the parameters'. Where those are columns, they have the first ids too.
struct ScanScope<'a> {
    plan: &'a Logical,
    fields: &'a BTreeMap<Id, usize>,
    parameters: usize,
    are_columns: bool,
    used: Vec<bool>,
}

pub(super) fn of(bound: &BoundQuery, tables: &[Table], parameters: usize, options: &Options) -> Option<Scan> {
    let plan = &bound.plan;
    let (node, limit, offset) = match &plan.root.node {
        Node::Limit { partition, limit: Some(0), .. } if partition.is_empty() => return Some(no_rows()),
        Node::Limit { input, partition, limit, offset, .. } if partition.is_empty() => {
            (&**input, *limit, *offset)
        }
        node => (node, None, 0),
    };
    let mut flat = Flattened::default();
    flat.add(plan, node)?;
    let table = flat.table.map(|table| &tables[bound.used[table]]);
    if table.is_some_and(|table| !table.reading.is_typed()) {
        return None;
    }
    let are_columns = bound.has_parameter_columns;
    let mut scope = ScanScope { plan, fields: &flat.fields, parameters, are_columns, used: Vec::new() };
    let mut term = |syntax: &Syntax| {
        let expr = Expr::compile(syntax, &mut scope, options.max_text).ok()?;
        Some(Term { expr, label: label(plan, syntax) })
    };
    let filter = match scalar::conjunction(flat.conditions.clone()) {
        Some(condition) => Some(term(&condition)?),
        None => None,
    };
    let constant = filter.as_ref().and_then(|filter| filter.expr.constant());
    if constant.is_some_and(|truth| *truth != Literal::Bool(true)) {
        return Some(no_rows());
    }
    let columns = plan.root.columns.iter().map(|&id| term(&flat.expand(&Syntax::column(id))?));
    let columns = columns.collect::<Option<_>>()?;
    let field = |id| flat.fields.get(&scalar::as_column(&flat.expand(&Syntax::column(id))?)?).copied();
    let copies = plan.root.columns.iter().enumerate().all(|(place, &id)| field(id) == Some(place));
    let order = plan.order[..bound.ordered].iter().filter(|_| table.is_some()).map(|key| {
        let column = field(key.column)?;
        let order = if key.descending { Order::Descending } else { Order::Ascending };
        let encoding = Encoding { kind: plan.types[key.column], order, nulls_first: key.nulls_first };
        Some(SortedColumn { column: Some(column), encoding })
    });
    let (order, job) = (order.collect::<Option<_>>()?, table.map(|table| table.name.clone()));
    let seek = seek::of(&flat.conditions, &flat.fields, &plan.types);
    Some(Scan { job, used: scope.used, seek, filter, columns, copies, order, offset, limit })
}

fn no_rows() -> Scan {
    Scan { limit: Some(0), ..Scan::default() }
}

fn label(plan: &Logical, syntax: &Syntax) -> String {
    let mut named = |part: &Syntax| {
        Some(Syntax::new(Form::Label(plan.labels.get(&scalar::as_column(part)?)?.clone()), Vec::new()))
    };
    excerpt(&syntax.replace(&mut named).to_string())
}

impl Flattened {
    /// `None` if the node is no such chain.
    fn add(&mut self, plan: &Logical, node: &Node) -> Option<()> {
        match node {
            Node::Scan { table, columns } => {
                (self.table, self.fields) = (Some(*table), seek::fields(columns));
            }
            Node::Filter { input, condition } => {
                self.add(plan, input)?;
                self.conditions.push(self.expand(condition)?);
            }
            Node::Project { input, columns } => {
                self.add(plan, input)?;
                self.define(columns.iter().cloned())?;
            }
            Node::Shared { index, columns } => {
                let shared = &plan.shared[*index];
                self.add(plan, &shared.node)?;
                self.define(columns.iter().map(|&(id, place)| (id, Syntax::column(shared.columns[place]))))?;
            }
            Node::Values { columns, rows } if let [row] = &rows[..] => {
                self.define(columns.iter().copied().zip(row.iter().cloned()))?;
            }
            _ => return None,
        }
        Some(())
    }

    fn define(&mut self, columns: impl Iterator<Item = (Id, Syntax)>) -> Option<()> {
        for (id, syntax) in columns.filter(|(id, syntax)| scalar::as_column(syntax) != Some(*id)) {
            self.definitions.insert(id, self.expand(&syntax)?);
        }
        Some(())
    }

    fn expand(&self, syntax: &Syntax) -> Option<Syntax> {
        let used =
            scalar::columns(syntax).into_iter().filter_map(|id| Some((id, self.definitions.get(&id)?)));
        scalar::substitute(syntax, &used.collect())
    }
}

impl NameScope for ScanScope<'_> {
    fn resolve(&mut self, syntax: &Syntax) -> Result<Option<Slot>, String> {
        let Some(id) = scalar::as_column(syntax) else { return Ok(None) };
        let kind = self.plan.types[id];
        let Some(&field) = self.fields.get(&id) else {
            return Ok((self.are_columns && id < self.parameters).then_some(Slot { index: id, kind }));
        };
        self.used.resize(self.used.len().max(field + 1), false);
        self.used[field] = true;
        Ok(Some(Slot { index: self.parameters + field, kind }))
    }
}
