//! Drops the columns, calls and joins that nothing uses, and merges projections. The inputs of joins, windows and
//! limits are left with exactly the columns that they need, in the order of their numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use crate::frontend::sql::logical::{Call, Id, JoinKind, Logical, Node, Relation};
use crate::frontend::sql::scalar;
use crate::plan::expr::{Form, Syntax};

/// Each shared subplan must come after those that it reads.
pub(in crate::frontend::sql) fn run(plan: &mut Logical) {
    let mut pruner = Pruner { read: vec![BTreeSet::new(); plan.shared.len()] };
    let output = plan.root.columns.iter().copied().chain(plan.order.iter().map(|key| key.column));
    plan.root.node = pruner.prune(take(&mut plan.root.node), output.collect());
    for (index, subplan) in plan.shared.iter_mut().enumerate().rev() {
        subplan.columns = pruner.read[index].iter().map(|&at| subplan.columns[at]).collect();
        pruner.relation(subplan);
    }
    for subplan in plan.shared.iter_mut().chain([&mut plan.root]) {
        subplan.node.walk_mut(&mut |node| {
            if let Node::Shared { index, columns } = node {
                columns.iter_mut().for_each(|(_, at)| *at = pruner.read[*index].range(..*at).count());
            }
        });
    }
}

struct Pruner {
    /// The positions that are read of each shared subplan.
    read: Vec<BTreeSet<usize>>,
}

impl Pruner {
    fn relation(&mut self, relation: &mut Relation) {
        relation.node = self.prune(take(&mut relation.node), relation.columns.iter().copied().collect());
    }

    /// Keeps at least those of its columns that are `used`.
    fn prune(&mut self, mut node: Node, mut used: BTreeSet<Id>) -> Node {
        match &mut node {
            Node::Scan { columns, .. } => columns.retain(|it| used.contains(&it.0)),
            Node::Working { columns, .. } => columns.retain(|it| used.contains(&it.0)),
            Node::Shared { index, columns } => {
                columns.retain(|it| used.contains(&it.0));
                self.read[*index].extend(columns.iter().map(|it| it.1));
            }
            Node::Values { columns, rows } => {
                rows.iter_mut().for_each(|row| keep_beside(row, columns, &used));
                columns.retain(|id| used.contains(id));
            }
            Node::Project { input, columns } => {
                columns.retain(|it| used.contains(&it.0));
                let used = columns.iter().flat_map(|it| scalar::columns(&it.1)).collect();
                return merge(self.prune(take(input), used), take(columns));
            }
            Node::Filter { input, condition: scalar }
            | Node::Require { input, key: scalar }
            | Node::Unnest { input, list: scalar, .. } => {
                used.extend(scalar::columns(scalar));
                **input = self.prune(take(input), used);
            }
            Node::Repeat { input, times } => {
                used.insert(*times);
                **input = self.prune(take(input), used);
            }
            Node::Aggregate { input, keys, calls } => {
                calls.retain(|it| used.contains(&it.0));
                if keys.is_empty() && calls.is_empty() {
                    return Node::unit();
                }
                let used = calls.iter().flat_map(|it| inputs_of(&it.1)).chain(keys.iter().copied()).collect();
                **input = self.prune(take(input), used);
            }
            Node::Window { input, partition, order, calls } => {
                calls.retain(|it| used.contains(&it.0));
                if calls.is_empty() {
                    return self.prune(take(input), used);
                }
                for (_, call, frame) in calls {
                    used.extend(inputs_of(call).chain(frame.columns_mut().map(|id| *id)));
                }
                used.extend(order.iter().map(|key| key.column).chain(partition.iter().copied()));
                self.narrow(input, &used);
            }
            Node::Limit { input, partition, order, .. } => {
                used.extend(order.iter().map(|key| key.column).chain(partition.iter().copied()));
                self.narrow(input, &used);
            }
            Node::Join { kind, left, right, keys, residual, .. } => {
                let is_idle = match *kind {
                    JoinKind::Mark(mark) => !used.contains(&mark),
                    JoinKind::Left => right.has_no_second_row() && right.column_set().is_disjoint(&used),
                    _ => false,
                };
                if is_idle {
                    return self.prune(take(left), used);
                }
                used.extend(keys.iter().flat_map(|key| [key.left, key.right]));
                used.extend(residual.iter().flat_map(scalar::columns));
                self.narrow(left, &used);
                self.narrow(right, &used);
            }
            Node::Union { columns, inputs } => {
                for input in inputs {
                    keep_beside(&mut input.columns, columns, &used);
                    self.relation(input);
                }
                columns.retain(|id| used.contains(id));
            }
            Node::Recursion { anchor, step, .. } => {
                self.relation(anchor);
                self.relation(step);
            }
        }
        node
    }

    fn narrow(&mut self, input: &mut Node, used: &BTreeSet<Id>) {
        let used = &input.column_set() & used;
        let columns = scalar::passing(&Vec::from_iter(used.iter().copied()));
        *input = merge(self.prune(take(input), used), columns);
    }
}

/// Keeps the items in the places of the columns that are used.
fn keep_beside<T>(items: &mut Vec<T>, columns: &[Id], used: &BTreeSet<Id>) {
    let mut columns = columns.iter();
    items.retain(|_| columns.next().is_some_and(|id| used.contains(id)));
}

pub(super) fn inputs_of(call: &Call) -> impl Iterator<Item = Id> {
    call.arguments.iter().flat_map(scalar::columns).chain(call.order.iter().map(|key| key.column))
}

/// A projection of `input`, made one with a projection below if nothing is then computed twice.
fn merge(input: Node, columns: Vec<(Id, Syntax)>) -> Node {
    if let Node::Project { columns: below, .. } = &input {
        let mut uses = BTreeMap::<Id, usize>::new();
        let used = columns.iter().flat_map(|it| it.1.walk()).filter_map(scalar::as_column);
        used.for_each(|id| *uses.entry(id).or_default() += 1);
        let is_once =
            |(id, it): &(Id, Syntax)| it.operands.is_empty() || uses.get(id).is_none_or(|&uses| uses == 1);
        let definitions = below.iter().map(|(id, it)| (*id, it)).collect();
        let merged = columns.iter().map(|(id, it)| Some((*id, scalar::substitute(it, &definitions)?)));
        if below.iter().all(is_once)
            && let Some(merged) = merged.collect()
            && let Node::Project { input, .. } = input
        {
            return merge(*input, merged);
        }
    }
    let passes = columns.iter().all(|(id, it)| it.form == Form::Column(*id));
    if passes && input.columns().into_iter().eq(columns.iter().map(|it| it.0)) {
        input
    } else {
        input.project(columns)
    }
}
