//! Writes a sub-plan in one way, whatever its aliases, the order of its inner joins and conditions, and the columns
//! that its query takes. It gives the same rows, and fails for the same ones.

use std::collections::BTreeMap;
use std::mem::take;

use sqlparser::tokenizer::Span;

use super::{Signature, Tables, hash};
use crate::frontend::sql::logical::{Attribute, Id, JoinKind, Logical, Node};
use crate::frontend::sql::passes::{JoinRegion, is_region};
use crate::frontend::sql::scalar;
use crate::frontend::sql::tree::Renaming;
use crate::plan::expr::{Infix, Syntax};
use crate::value::Type;

/// Its scans have all their columns, and its projections drop none. Columns are numbered from 0, as they arise.
#[derive(Default)]
pub(super) struct Canonical {
    pub node: Node,
    pub types: Vec<Type>,
    /// The numbers that the query's columns have here.
    pub ids: Renaming,
}

impl Canonical {
    /// `node` is part of `plan`.
    pub fn of(mut node: Node, plan: &Logical, tables: &Tables) -> Self {
        let mut this = Self::default();
        match node {
            Node::Scan { table, columns } => {
                let fields = tables[&table].0.reading.fields();
                let all = (0..fields.len()).map(Attribute::Field).chain([
                    Attribute::File,
                    Attribute::Line,
                    Attribute::Row,
                ]);
                let all = Vec::from_iter(all.enumerate());
                let place = |wanted| Some(all.iter().find(|(_, attribute)| *attribute == wanted)?.0);
                this.ids.extend(columns.iter().filter_map(|&(id, attribute)| Some((id, place(attribute)?))));
                this.types.extend(fields.iter().map(|field| field.kind).chain([
                    Type::Text,
                    Type::Text,
                    Type::Int,
                ]));
                this.node = Node::Scan { table, columns: all };
            }
            Node::Project { input, mut columns } => {
                this = Self::of(*input, plan, tables);
                columns.iter_mut().for_each(|(_, syntax)| scalar::rename(syntax, &this.ids));
                columns.sort_by_cached_key(|(_, syntax)| syntax.to_string());
                let mut computed = Vec::new();
                for (id, syntax) in columns {
                    match scalar::as_column(&syntax) {
                        Some(passed) => _ = this.ids.insert(id, passed),
                        None => computed.push((this.define(id, plan), syntax)),
                    }
                }
                this.node = this.node.extend(computed);
            }
            _ if is_region(&node) => this.region(node, plan, tables),
            _ => {
                let breaks_ties = matches!(
                    node,
                    Node::Window { .. } | Node::Limit { .. } | Node::Join { kind: JoinKind::AsOf { .. }, .. }
                );
                let mut inputs = Vec::new();
                for input in node.inputs_mut() {
                    let (columns, mut input) = (input.column_set(), Self::of(take(input), plan, tables));
                    // Ties go by the columns that the query has there, in the order of their numbers.
                    if breaks_ties {
                        input.renumber(columns.iter().map(|id| input.ids[id]).collect());
                    }
                    inputs.push(this.append(input));
                }
                this.operator(node, inputs, plan);
            }
        }
        this
    }

    fn region(&mut self, node: Node, plan: &Logical, tables: &Tables) {
        let mut region = JoinRegion::default();
        region.add(node);
        let of = |node| Self::of(node, plan, tables);
        let mut inputs = Vec::from_iter(region.inputs.into_iter().map(of));
        // A region computes its keys before all of its joins, so one that is an input must stay apart.
        for input in inputs.iter_mut().filter(|input| is_region(&input.node)) {
            input.renumber(input.node.columns());
        }
        inputs.sort_by_cached_key(|input| input.signature(plan));
        self.node = self.append(inputs.remove(0));
        let mut joins = Vec::from_iter(inputs.into_iter().map(|input| (JoinKind::Inner, input, None)));
        if let Some((.., residual)) = joins.last_mut() {
            *residual = scalar::conjunction(region.conditions);
        }
        joins.extend(region.tests.into_iter().map(|(kind, right, residual)| (kind, of(right), residual)));
        for (kind, right, residual) in joins {
            let inputs = vec![take(&mut self.node), self.append(right)];
            let (left, right) = Default::default();
            self.operator(
                Node::Join { kind, left, right, keys: Vec::new(), residual, seek: None },
                inputs,
                plan,
            );
        }
    }

    /// Puts `node`, which lacks its inputs and has the query's numbers, on top of `inputs`.
    fn operator(&mut self, mut node: Node, inputs: Vec<Node>, plan: &Logical) {
        if let Node::Aggregate { keys, calls, .. } = &mut node {
            keys.sort_by_key(|key| self.ids[key]);
            keys.dedup_by_key(|key| self.ids[key]);
            calls.sort_by_key(|(_, call)| {
                let argument = call.arguments.first().and_then(scalar::as_column);
                (call.name.clone(), call.distinct, argument.map(|id| self.ids[&id]))
            });
        }
        for id in node.columns() {
            if !self.ids.contains_key(&id) {
                self.define(id, plan);
            }
        }
        node.rename(&self.ids);
        if let Node::Filter { condition, .. } | Node::Join { residual: Some(condition), .. } = &mut node {
            *condition = sorted(condition.clone());
        }
        node.inputs_mut().into_iter().zip(inputs).for_each(|(place, input)| *place = input);
        self.node = node;
    }

    fn define(&mut self, id: Id, plan: &Logical) -> Id {
        self.ids.insert(id, self.types.len());
        self.types.push(plan.types[id]);
        self.ids[&id]
    }

    /// Numbers the columns of `other` after its own.
    fn append(&mut self, mut other: Self) -> Node {
        let offset = self.types.len();
        other.node.rename(&(0..other.types.len()).zip(offset..).collect());
        self.ids.extend(other.ids.into_iter().map(|(id, own)| (id, own + offset)));
        self.types.extend(other.types);
        other.node
    }

    /// Keeps only these columns, with new numbers in this order.
    fn renumber(&mut self, columns: Vec<Id>) {
        let (mut renaming, mut projected) = (Renaming::new(), Vec::new());
        for id in columns {
            renaming.entry(id).or_insert(self.types.len());
            projected.push((self.types.len(), Syntax::column(id)));
            self.types.push(self.types[id]);
        }
        self.ids.values_mut().for_each(|id| *id = renaming.get(id).copied().unwrap_or(*id));
        self.node = take(&mut self.node).project(projected);
    }

    /// How the query spells each column in what may fail, since a message quotes it.
    pub fn written(&self, plan: &Logical) -> Vec<(Span, Option<String>)> {
        let mut written = Vec::new();
        self.node.walk(&mut |node| {
            let fallible = node.scalars().into_iter().filter(|syntax| !scalar::is_safe(syntax));
            let columns = fallible.flat_map(Syntax::walk).filter(|part| scalar::as_column(part).is_some());
            written.extend(columns.map(|column| (column.place, plan.written.get(&column.place).cloned())));
        });
        written
    }

    pub fn signature(&self, plan: &Logical) -> Signature {
        let written = Vec::from_iter(self.written(plan).into_iter().map(|(_, spelling)| spelling));
        hash(format!("{} {:?} {written:?}", self.node, self.types))
    }

    pub fn into_plan(self, plan: &Logical) -> Logical {
        let written = self.written(plan).into_iter().filter_map(|(place, name)| Some((place, name?)));
        let mut own = Logical { written: BTreeMap::from_iter(written), is_node: true, ..Logical::default() };
        (own.root.node, own.types) = (self.node, self.types);
        own
    }
}

fn sorted(condition: Syntax) -> Syntax {
    let mut conditions = scalar::split(condition, Infix::And);
    for equality in conditions.iter_mut().filter(|condition| scalar::key(condition).is_some()) {
        equality.operands.sort_by_cached_key(Syntax::to_string);
    }
    conditions.sort_by_cached_key(Syntax::to_string);
    Syntax::all(conditions)
}
