//! Has a shared subplan compute only the rows that some reader wants.
//!
//! Where each reader tests the same column, as in `this.year = 2025 AND last.year = 2024`, the subplan gets the `OR`
//! of those tests. The readers keep their own.

use std::collections::BTreeMap;
use std::mem::take;

use super::push_filters;
use crate::frontend::sql::logical::{Id, Logical, Node};
use crate::frontend::sql::scalar;
use crate::plan::expr::{Infix, Syntax};

/// One reader's tests of single columns, by the subplan's names for those.
type Tests = BTreeMap<Id, Vec<Syntax>>;

/// Filters have been pushed, and each subplan comes after those that it reads.
pub(super) fn run(plan: &mut Logical) {
    for index in (0..plan.shared.len()).rev() {
        let mut readers = Vec::new();
        for reader in plan.shared[index + 1..].iter().chain([&plan.root]) {
            gather(&reader.node, None, (index, &plan.shared[index].columns), &mut readers);
        }
        let either = |column: &Id| {
            let mut branches = Vec::new();
            for tests in &readers {
                let branch = scalar::conjunction(tests.get(column)?.clone())?;
                branches.extend((!branches.contains(&branch)).then_some(branch));
            }
            Some(Syntax::any(branches)).filter(scalar::is_small)
        };
        let conditions = Vec::from_iter(readers.iter().take(1).flat_map(Tests::keys).filter_map(either));
        if !conditions.is_empty() {
            let subplan = &mut plan.shared[index].node;
            *subplan = push_filters::push(take(subplan), conditions, &plan.types);
        }
    }
}

/// `condition` is that of the filter just above the `node`.
fn gather(node: &Node, condition: Option<&Syntax>, subplan: (usize, &[Id]), readers: &mut Vec<Tests>) {
    match node {
        Node::Filter { input, condition } => gather(input, Some(condition), subplan, readers),
        Node::Shared { index, columns } if *index == subplan.0 => {
            let renaming = BTreeMap::from_iter(columns.iter().map(|&(id, at)| (id, subplan.1[at])));
            let tests = readers.push_mut(Tests::new());
            for mut test in
                condition.into_iter().flat_map(|condition| scalar::split(condition.clone(), Infix::And))
            {
                if let [column] = Vec::from_iter(scalar::columns(&test))[..]
                    && let Some(&own) = renaming.get(&column).filter(|_| scalar::is_safe(&test))
                {
                    scalar::rename(&mut test, &renaming);
                    tests.entry(own).or_default().push(test);
                }
            }
        }
        _ => node.inputs().into_iter().for_each(|input| gather(input, None, subplan, readers)),
    }
}
