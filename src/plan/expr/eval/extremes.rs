//! Tells from the extremes of some rows' columns whether a condition can hold for any of them.

use std::cmp::Ordering::{Equal, Greater, Less};

use super::Node;
use crate::plan::expr::syntax::Comparison;
use crate::value::{Extremes, Value};

/// False only if the condition is false or NULL for every row. There are `extremes` for the first slots.
pub(crate) fn may_hold(condition: &Node, extremes: &[Extremes]) -> bool {
    let may_be = |column: &Node, comparison: Comparison, constant: Option<Value>| {
        let orders = || {
            let Node::Slot(slot) = column else { return None };
            let [least, greatest] = (*extremes.get(*slot)?)?;
            Some(least.compare(constant?)?..=greatest.compare(constant?)?)
        };
        orders().is_none_or(|orders| {
            [Less, Equal, Greater].iter().any(|it| orders.contains(it) && comparison.accepts(*it))
        })
    };
    let constant = |node| Node::literal(node).map(|literal| literal.value());
    match condition {
        Node::Logic { decisive: true, operands } => operands.iter().any(|it| may_hold(it, extremes)),
        Node::Logic { decisive: false, operands } => operands.iter().all(|it| may_hold(it, extremes)),
        Node::CompareInt(comparison, column, int) => may_be(column, *comparison, Some(Value::Int(*int))),
        Node::Compare(comparison, sides) => may_be(&sides[0], *comparison, constant(&sides[1])),
        Node::Between(parts) => {
            may_be(&parts[0], Comparison::AtLeast, constant(&parts[1]))
                && may_be(&parts[0], Comparison::AtMost, constant(&parts[2]))
        }
        Node::In { needle, sorted, others } if others.is_empty() => {
            sorted.is_empty()
                || sorted.iter().any(|item| may_be(needle, Comparison::Equal, Some(item.value())))
        }
        _ => true,
    }
}
