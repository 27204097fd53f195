//! Has the step of a recursion hand on the level of the working row from which each of its rows comes.
//!
//! That takes a step in which every row comes from exactly one working row, whatever the others are. The order of the
//! iterations then has no say in the result.

use std::collections::BTreeSet;
use std::mem::take;

use crate::frontend::sql::logical::{Id, JoinKind, Logical, Node, Relation};
use crate::frontend::sql::scalar;
use crate::plan::relational::Seek;

pub(super) struct Levels<'a> {
    pub logical: &'a Logical,
    pub recursion: usize,
    pub distinct: bool,
    /// The new column, and its position in the working table.
    pub column: Id,
    pub position: usize,
}

impl Levels<'_> {
    /// The step with the level as its last column, if it is such a step.
    pub fn add_to(&self, step: &Relation) -> Option<Relation> {
        let mut step = step.clone();
        self.add_to_relation(&mut step).then_some(step)
    }

    fn add_to_relation(&self, relation: &mut Relation) -> bool {
        relation.columns.push(self.column);
        self.add(&mut relation.node)
    }

    /// Tells whether it could.
    fn add(&self, node: &mut Node) -> bool {
        match node {
            Node::Working { recursion, columns } => {
                columns.push((self.column, self.position));
                *recursion == self.recursion
            }
            Node::Filter { input, .. }
            | Node::Require { input, .. }
            | Node::Unnest { input, .. }
            | Node::Repeat { input, .. } => self.add(input),
            Node::Project { input, columns } => {
                columns.extend(scalar::passing(&[self.column]));
                self.add(input)
            }
            Node::Union { columns, inputs } => {
                columns.push(self.column);
                !inputs.is_empty() && inputs.iter_mut().all(|input| self.add_to_relation(input))
            }
            Node::Aggregate { input, keys, calls } if calls.is_empty() && !keys.is_empty() => {
                keys.push(self.column);
                self.may_part_peers(input) && self.add(input)
            }
            Node::Join { kind, left, right, keys, residual, seek } => {
                let way = seek.as_ref().map(|seek| seek.way);
                match (self.reads_working(left), self.reads_working(right), *kind) {
                    (true, false, kind) => kind != JoinKind::Full && self.add(left),
                    // A key has one row of thresholds, and not one for each level.
                    (false, true, JoinKind::Inner) => {
                        !matches!(way, Some(Seek::Thresholds(_))) && self.add(right)
                    }
                    (false, true, JoinKind::Semi) if way.is_none() => {
                        *kind = JoinKind::Inner;
                        if self.distinct {
                            return residual.iter().all(scalar::is_safe)
                                && self.may_part_peers(right)
                                && self.add(right);
                        }
                        **right = take(&mut **right).distinct(keys.iter().map(|key| key.right).collect());
                        residual.is_none() && self.add(right)
                    }
                    _ => false,
                }
            }
            _ => false,
        }
    }

    /// Where one row stands for its peers, a sure one hides those in doubt. Under `UNION`, which rows share a level
    /// depends on the job's history, and that must not decide whether it fails.
    fn may_part_peers(&self, node: &Node) -> bool {
        let can_fail = |node: &Node| match node {
            Node::Aggregate { calls, .. } => !calls.is_empty(),
            Node::Window { .. } => true,
            _ => !node.scalars().into_iter().all(scalar::is_safe),
        };
        !self.distinct || !self.has_any(node, can_fail)
    }

    fn reads_working(&self, node: &Node) -> bool {
        self.has_any(
            node,
            |node| matches!(node, Node::Working { recursion, .. } if *recursion == self.recursion),
        )
    }

    /// Looks at the node and all below it, shared subplans included.
    fn has_any(&self, node: &Node, is_sought: impl Fn(&Node) -> bool) -> bool {
        let (mut unseen, mut shared) = (vec![node], BTreeSet::new());
        while let Some(node) = unseen.pop() {
            match node {
                _ if is_sought(node) => return true,
                Node::Shared { index, .. } if shared.insert(*index) => {
                    unseen.push(&self.logical.shared[*index].node);
                }
                _ => unseen.extend(node.inputs()),
            }
        }
        false
    }
}
