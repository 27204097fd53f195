//! Guesses how many rows a plan has, from its tables' sizes alone.
//!
//! Joins are taken to follow foreign keys: of columns that are equated, the one from the smallest table is unique there.

use crate::frontend::sql::logical::{Id, JoinKind, Node};
use crate::frontend::sql::scalar;
use crate::plan::expr::{Comparison, Form, Infix, Syntax};

pub(super) struct Estimator<'a> {
    tables: &'a [f64],
    /// The rows of each shared subplan so far, and the ranges of its columns.
    shared: Vec<(f64, Vec<f64>)>,
    /// How many values each column may draw from, before any filter.
    ranges: Vec<f64>,
}

impl<'a> Estimator<'a> {
    pub fn new(tables: &'a [f64], columns: usize) -> Self {
        Self { tables, shared: Vec::new(), ranges: vec![1.0; columns] }
    }

    /// Takes note of the next shared subplan.
    pub fn share(&mut self, rows: f64, columns: &[Id]) {
        self.shared.push((rows, columns.iter().map(|&id| self.ranges[id]).collect()));
    }

    pub fn range(&self, column: Id) -> f64 {
        self.ranges[column]
    }

    pub fn range_of(&self, syntax: &Syntax) -> f64 {
        scalar::columns(syntax).into_iter().map(|id| self.ranges[id]).fold(1.0, f64::max)
    }

    /// The rows of `node`, given those of its inputs.
    pub fn rows(&mut self, node: &Node, inputs: &[f64]) -> f64 {
        let (rows, new) = match node {
            Node::Scan { table, .. } => (self.tables[*table], node.columns()),
            Node::Values { rows, columns } => (rows.len() as f64, columns.clone()),
            Node::Working { .. } => (self.tables.iter().copied().fold(1.0, f64::max), node.columns()),
            Node::Shared { index, columns } => {
                let (rows, ranges) = &self.shared[*index];
                columns.iter().for_each(|&(id, at)| self.ranges[id] = ranges[at]);
                (*rows, vec![])
            }
            Node::Filter { condition, .. } => (inputs[0] * selectivity(condition), vec![]),
            Node::Project { columns, .. } => {
                columns.iter().for_each(|(id, syntax)| self.ranges[*id] = self.range_of(syntax));
                (inputs[0], vec![])
            }
            Node::Unnest { column, .. } => (inputs[0] * 8.0, vec![*column]),
            Node::Repeat { .. } | Node::Require { .. } => (inputs[0], vec![]),
            Node::Aggregate { keys, calls, .. } => {
                let rows = if keys.is_empty() { 1.0 } else { inputs[0] / 8.0 };
                keys.iter()
                    .for_each(|&key| self.ranges[key] = self.ranges[key].min(self.ranges[key] / 8.0 + rows));
                (rows, calls.iter().map(|it| it.0).collect())
            }
            Node::Join { kind: JoinKind::Semi | JoinKind::Anti, .. } => (inputs[0] / 2.0, vec![]),
            Node::Join { kind: JoinKind::Mark(_), .. } => (inputs[0], vec![]),
            Node::Join { .. } => (inputs[0].max(inputs[1]), vec![]),
            Node::Union { columns, .. } | Node::Recursion { columns, .. } => {
                (inputs.iter().sum(), columns.clone())
            }
            Node::Window { calls, .. } => (inputs[0], calls.iter().map(|it| it.0).collect()),
            Node::Limit { partition, limit: Some(limit), .. } if partition.is_empty() => {
                (inputs[0].min(*limit as f64), vec![])
            }
            Node::Limit { .. } => (inputs[0] / 2.0, vec![]),
        };
        let rows = bounded(rows);
        new.into_iter().for_each(|id| self.ranges[id] = rows);
        rows
    }
}

/// Far enough from zero and infinity that products of estimates compare.
pub(super) fn bounded(rows: f64) -> f64 {
    rows.clamp(1.0, 1e100)
}

/// The share of rows that pass.
pub(super) fn selectivity(condition: &Syntax) -> f64 {
    let operands = condition.operands.iter().map(selectivity);
    match condition.form {
        Form::Infix(Infix::And) => operands.product(),
        Form::Infix(Infix::Or) => 1.0 - operands.map(|share| 1.0 - share).product::<f64>(),
        Form::Not => 1.0 - operands.product::<f64>(),
        Form::Infix(Infix::Compare(Comparison::Equal)) | Form::IsNull | Form::Like { .. } => 0.1,
        Form::Infix(Infix::Compare(Comparison::Unequal)) => 0.9,
        Form::In => (0.1 * (condition.operands.len() - 1) as f64).min(0.5),
        Form::Between => 0.25,
        _ => 0.4,
    }
}
