//! Finds the sub-plans that can be computed apart from their query, at no change to its result and little to its cost.

use std::collections::BTreeSet;

use super::CLOCK;
use crate::frontend::sql::logical::{JoinKind, Node};
use crate::frontend::sql::passes::is_region;
use crate::frontend::sql::scalar;

/// What takes a sub-plan's rows.
#[derive(Clone, Copy, Default)]
struct Above {
    /// A part of a region would fix the order of its joins, and might be a cross product.
    is_region: bool,
    /// A window that is filtered by its rank gives only those rows, so the two stay together.
    is_filter: bool,
    /// A left join has fewer doubts if it sees that its right side has one row for a key.
    is_left_join: bool,
}

/// Offers them, the largest first. Nothing is offered from within one that has been `taken`.
pub(super) fn offer(root: &mut Node, taken: &mut impl FnMut(&mut Node) -> bool) {
    offer_below(root, Above::default(), taken);
}

fn offer_below(node: &mut Node, above: Above, taken: &mut impl FnMut(&mut Node) -> bool) {
    let is_whole = match node {
        Node::Join { .. } => !(above.is_region && is_region(node)),
        Node::Filter { input, .. } => matches!(**input, Node::Window { .. }),
        Node::Window { .. } => !above.is_filter,
        _ => matches!(node, Node::Aggregate { .. } | Node::Limit { .. } | Node::Recursion { .. }),
    };
    let is_looked_up = above.is_left_join && node.is_unique_by(&node.column_set());
    if is_whole && !is_looked_up && stands_alone(node) && taken(node) {
        return;
    }
    let mut left = Above { is_left_join: above.is_left_join, ..Above::default() };
    left.is_filter = matches!(node, Node::Filter { .. });
    left.is_region = match node {
        Node::Project { columns, .. } => {
            above.is_region && columns.iter().all(|(id, syntax)| scalar::as_column(syntax) == Some(*id))
        }
        _ => is_region(node),
    };
    let kind = if let Node::Join { kind, .. } = node { Some(*kind) } else { None };
    let right = Above {
        is_region: kind == Some(JoinKind::Inner),
        is_left_join: left.is_left_join || kind == Some(JoinKind::Left),
        ..left
    };
    for (place, input) in node.inputs_mut().into_iter().enumerate() {
        offer_below(input, if place == 0 { left } else { right }, taken);
    }
}

/// Whether it reads tables, and nothing else of its query.
fn stands_alone(node: &Node) -> bool {
    let (mut scans, mut is_tied, mut recursions) = (false, false, BTreeSet::new());
    node.walk(&mut |node| match node {
        // Each job has its own tick.
        Node::Scan { table: CLOCK, .. } => is_tied = true,
        Node::Scan { .. } => scans = true,
        Node::Shared { .. } => is_tied = true,
        Node::Recursion { number, .. } => _ = recursions.insert(*number),
        Node::Working { recursion, .. } => is_tied |= !recursions.contains(recursion),
        _ => {}
    });
    scans && !is_tied
}
