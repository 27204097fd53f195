//! Computes a join's key only for the rows that pass the join's conditions on their own side.
//!
//! An inner join has those pushed below it. One that gives the rows without a match cannot, and yet `ON x <> 0 AND
//! 10 // x = k` must not fail where `x` is 0. Such a row matches nothing, so its key may as well be NULL.

use super::require_keys::are_computable;
use crate::frontend::sql::logical::{JoinKind, Logical, Node};
use crate::frontend::sql::scalar;
use crate::plan::expr::{Infix, Syntax};

pub(super) fn run(plan: &mut Logical) {
    plan.rewrite(|_, node| rewrite(node));
}

fn rewrite(node: Node) -> Node {
    let mut node = node.map_inputs(rewrite);
    let Node::Join { kind, left, right, residual: Some(on), .. } = &mut node else { return node };
    if *kind == JoinKind::Inner {
        return node;
    }
    let (mut conditions, mut is_guarded) = (scalar::split(on.clone(), Infix::And), false);
    for side in [&**left, &**right] {
        let columns = side.column_set();
        let (own, others): (Vec<_>, Vec<_>) =
            conditions.iter_mut().partition(|condition| scalar::uses_only(condition, &columns));
        let Some(own) = scalar::conjunction(own.into_iter().map(|it| it.clone()).collect()) else { continue };
        let equalities = others.into_iter().filter(|condition| scalar::equated(condition).is_some());
        for key in equalities.flat_map(|equality| &mut equality.operands) {
            if !scalar::columns(key).is_empty()
                && scalar::uses_only(key, &columns)
                && !are_computable([&*key], side)
            {
                *key = scalar::guarded(own.clone(), key.clone());
                is_guarded = true;
            }
        }
    }
    if is_guarded {
        *on = Syntax::all(conditions);
    }
    node
}
