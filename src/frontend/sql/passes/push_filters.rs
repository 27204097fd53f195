//! Applies each condition as early as it can be. On the way, an outer join whose NULLs are rejected becomes inner, and a
//! mark that is tested becomes a semi or anti join.

use std::collections::{BTreeSet, HashSet};
use std::mem::take;

use super::implied;
use crate::frontend::sql::logical::{Id, JoinKind, Logical, Node};
use crate::frontend::sql::scalar;
use crate::plan::expr::Syntax;
use crate::value::Type;

pub(super) fn run(plan: &mut Logical) {
    plan.rewrite(|plan, node| push(node, vec![], &plan.types));
}

/// `conditions` use only `node`'s columns, and are tested in order.
pub(super) fn push(node: Node, mut conditions: Vec<Syntax>, types: &[Type]) -> Node {
    let below = match node {
        Node::Filter { input, condition } => {
            // Those that use an enclosing query's columns stay where decorrelation looks for them.
            let mut correlated = implied::conjuncts(condition);
            let mut own = take_on(&mut correlated, &input.column_set());
            own.append(&mut conditions);
            return push(*input, own, types).filter(correlated);
        }
        Node::Join { kind, left, right, residual, .. } => {
            let on = residual.map_or(vec![], implied::conjuncts);
            return FilteredJoin { kind, left: *left, right: *right, on }.push(conditions, types);
        }
        Node::Union { columns, mut inputs } => {
            let below: Vec<_> = conditions.extract_if(.., |it| scalar::is_small(it)).collect();
            for input in &mut inputs {
                let renaming = columns.iter().copied().zip(input.columns.iter().copied()).collect();
                let mut below = below.clone();
                below.iter_mut().for_each(|condition| scalar::rename(condition, &renaming));
                input.node = push(take(&mut input.node), below, types);
            }
            return Node::Union { columns, inputs }.filter(conditions);
        }
        Node::Project { ref input, ref columns } if !conditions.is_empty() => {
            let (own, definitions) = (input.column_set(), columns.iter().map(|(id, it)| (*id, it)).collect());
            let mut below = Vec::new();
            conditions.retain(|condition| {
                let moved =
                    scalar::substitute(condition, &definitions).filter(|it| scalar::uses_only(it, &own));
                moved.map(|it| below.extend(implied::conjuncts(it))).is_none()
            });
            below
        }
        Node::Unnest { ref input, .. } | Node::Repeat { ref input, .. } => {
            take_on(&mut conditions, &input.column_set())
        }
        Node::Aggregate { ref keys, .. } if !keys.is_empty() => {
            take_on(&mut conditions, &keys.iter().copied().collect())
        }
        Node::Window { ref partition, .. } | Node::Limit { ref partition, .. } => {
            take_on(&mut conditions, &partition.iter().copied().collect())
        }
        _ => vec![],
    };
    let mut seen = HashSet::new();
    conditions.retain(|condition| !scalar::is_small(condition) || seen.insert(condition.clone()));
    let mut below = Some(below);
    node.map_inputs(|input| push(input, below.take().unwrap_or_default(), types)).filter(conditions)
}

/// Takes the conditions that use only `columns`.
fn take_on(conditions: &mut Vec<Syntax>, columns: &BTreeSet<Id>) -> Vec<Syntax> {
    conditions.extract_if(.., |condition| scalar::uses_only(condition, columns)).collect()
}

struct FilteredJoin {
    kind: JoinKind,
    left: Node,
    right: Node,
    on: Vec<Syntax>,
}

impl FilteredJoin {
    fn push(mut self, mut above: Vec<Syntax>, types: &[Type]) -> Node {
        if let JoinKind::Mark(mark) = self.kind {
            let tests =
                [(Syntax::column(mark), JoinKind::Semi), (Syntax::column(mark).negated(), JoinKind::Anti)];
            if let Some((test, kind)) = tests.into_iter().find(|(test, _)| above.contains(test)) {
                above.retain(|condition| *condition != test);
                self.kind = kind;
                let marked = vec![(mark, scalar::truth(kind == JoinKind::Semi))];
                let below = take_on(&mut above, &self.left.column_set());
                return self.push(below, types).extend(marked).filter(above);
            }
        }
        self.narrow(&above);
        let Self { kind, left, right, mut on } = self;
        let (lefts, rights) = (left.column_set(), right.column_set());
        let (mut to_left, mut to_right) = (Vec::new(), Vec::new());
        let equated = |on: &[Syntax]| {
            let pairs = on.iter().filter_map(scalar::equated_columns);
            implied::classes(pairs.filter(|&(one, other)| types[one] == types[other]))
        };
        if kind == JoinKind::Inner {
            on.append(&mut above);
            let repeated = implied::across(&on, &equated(&on));
            for (side, below) in [(&lefts, &mut to_left), (&rights, &mut to_right)] {
                let written = take_on(&mut on, side);
                let is_new = |test: &&Syntax| scalar::uses_only(test, side) && !written.contains(test);
                below.extend(repeated.iter().filter(is_new).cloned());
                below.extend(written);
                below.extend(on.iter().filter_map(|condition| implied::of_side(condition, side)));
            }
        } else if kind != JoinKind::Full {
            to_left = take_on(&mut above, &lefts);
            to_right = take_on(&mut implied::across(to_left.iter().chain(&on), &equated(&on)), &rights);
            to_right.append(&mut take_on(&mut on, &rights));
            to_left.extend(above.iter().filter_map(|condition| implied::of_side(condition, &lefts)));
            if kind == JoinKind::Semi {
                to_left.append(&mut take_on(&mut on, &lefts));
            }
        }
        push(left, to_left, types).join(kind, push(right, to_right, types), on).filter(above)
    }

    /// Stops keeping the unmatched rows that `above` would drop.
    fn narrow(&mut self, above: &[Syntax]) {
        let rejects = |side: &Node| {
            let columns = side.column_set();
            above.iter().any(|condition| implied::rejects_nulls(condition, &columns))
        };
        if self.kind == JoinKind::Full && rejects(&self.right) {
            std::mem::swap(&mut self.left, &mut self.right);
        }
        if self.kind == JoinKind::Full && rejects(&self.left) {
            self.kind = JoinKind::Left;
        }
        if self.kind == JoinKind::Left && rejects(&self.right) {
            self.kind = JoinKind::Inner;
        }
    }
}
