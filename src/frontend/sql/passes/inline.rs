//! Puts a shared subplan that has one reader in that reader's place, and drops those that have none. Each of the rest
//! then comes after all that it reads.

use std::mem::take;

use crate::frontend::sql::logical::{Logical, Node, Relation};
use crate::plan::expr::Syntax;

pub(super) fn run(plan: &mut Logical) {
    let old = take(&mut plan.shared);
    let mut readers = vec![0; old.len()];
    count(&plan.root.node, &old, &mut readers);
    let mut inliner = Inliner { moved: vec![None; old.len()], old, readers, new: Vec::new() };
    plan.root.node = inliner.rewrite(take(&mut plan.root.node));
    plan.shared = inliner.new;
}

fn count(node: &Node, shared: &[Relation], readers: &mut [usize]) {
    node.walk(&mut |node| {
        if let Node::Shared { index, .. } = *node {
            readers[index] += 1;
            if readers[index] == 1 {
                count(&shared[index].node, shared, readers);
            }
        }
    });
}

struct Inliner {
    old: Vec<Relation>,
    readers: Vec<usize>,
    new: Vec<Relation>,
    /// Where each of `old` is in `new`.
    moved: Vec<Option<usize>>,
}

impl Inliner {
    fn rewrite(&mut self, node: Node) -> Node {
        let Node::Shared { index, columns } = node else {
            return node.map_inputs(|input| self.rewrite(input));
        };
        if let Some(index) = self.moved[index] {
            return Node::Shared { index, columns };
        }
        let mut subplan = take(&mut self.old[index]);
        subplan.node = self.rewrite(subplan.node);
        if self.readers[index] == 1 {
            let columns = columns.into_iter().map(|(id, at)| (id, Syntax::column(subplan.columns[at])));
            return subplan.node.project(columns.collect());
        }
        self.moved[index] = Some(self.new.len());
        self.new.push(subplan);
        Node::Shared { index: self.new.len() - 1, columns }
    }
}
