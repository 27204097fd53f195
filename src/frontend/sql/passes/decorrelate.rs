//! Rewrites each join whose right side uses its left side's columns, its *parameters*, as plain joins.
//!
//! Conditions at the top of the right side are lifted into the join. If that does not free it, the right side is
//! computed for all values of the parameters at once, each row carrying copies of its values, and joined back on those.
//! The values come from an equality inside it where there is one, and else from the *domain*: their distinct values on
//! the left. This is Neumann and Kemper's method, from the outside in.

use std::collections::BTreeSet;
use std::mem::take;

use crate::frontend::sql::logical::{Call, Id, JoinKind, Logical, Node, Relation};
use crate::frontend::sql::scalar;
use crate::frontend::sql::tree::Renaming;
use crate::plan::expr::{Infix, Syntax};

pub(super) fn run(plan: &mut Logical) {
    plan.rewrite(rewrite);
}

/// `node` has no free columns.
fn rewrite(plan: &mut Logical, node: Node) -> Node {
    match node {
        Node::Join { kind, left, right, residual, .. } if !right.free().is_empty() => {
            let on = residual.map_or(vec![], |it| scalar::split(it, Infix::And));
            let left = rewrite(plan, *left);
            join(plan, kind, left, *right, on)
        }
        node => node.map_inputs(|input| rewrite(plan, input)),
    }
}

fn join(plan: &mut Logical, kind: JoinKind, left: Node, mut right: Node, mut on: Vec<Syntax>) -> Node {
    let parameters = right.free();
    if !parameters.is_empty()
        && (kind == JoinKind::Inner || kind == JoinKind::Left && on.is_empty() && right.has_one_row())
    {
        return apply(plan, left, right).filter(on);
    }
    if can_lift(&right, &parameters) {
        let mut lifted = lift(&mut right, &parameters);
        lifted.append(&mut on);
        return left.join(kind, rewrite(plan, right), lifted);
    }
    by_copies(plan, left, right, |left, right, same| left.join(kind, right, [same, on].concat()))
}

/// Each row of `left` beside each row that `right` has for it.
fn apply(plan: &mut Logical, left: Node, right: Node) -> Node {
    match right {
        _ if right.free().is_empty() => left.join(JoinKind::Inner, rewrite(plan, right), vec![]),
        Node::Filter { input, condition } => apply(plan, left, *input).filter(vec![condition]),
        Node::Project { input, columns } => {
            let columns = [scalar::passing(&left.columns()), columns].concat();
            apply(plan, left, *input).project(columns)
        }
        Node::Unnest { input, list, column } => {
            Node::Unnest { input: apply(plan, left, *input).into(), list, column }
        }
        // The left side stands in for the domain that would bring back the empty groups.
        Node::Aggregate { input, keys, calls } if keys.is_empty() => {
            let mut domain = Domain::new(plan, input.free());
            let (input, keys) = domain.push(*input);
            let (grouped, results) = domain.group(input, keys.clone(), calls);
            let columns = [scalar::passing(&left.columns()), results].concat();
            let same = domain.matching(&keys);
            let left = domain.finish(left);
            left.join(JoinKind::Left, rewrite(plan, grouped), same).project(columns)
        }
        right => by_copies(plan, left, right, |left, right, same| left.join(JoinKind::Inner, right, same)),
    }
}

fn by_copies(
    plan: &mut Logical,
    left: Node,
    right: Node,
    join: impl FnOnce(Node, Node, Vec<Syntax>) -> Node,
) -> Node {
    let mut domain = Domain::new(plan, right.free());
    let (right, copies) = domain.push(right);
    let same = domain.matching(&copies);
    let left = domain.finish(left);
    join(left, rewrite(plan, right), same)
}

fn same(columns: &[Id], others: &[Id]) -> Vec<Syntax> {
    columns.iter().zip(others).map(|(&one, &other)| scalar::same(one, other)).collect()
}

/// Whether only filters at the top use the parameters.
pub(super) fn can_lift(node: &Node, parameters: &BTreeSet<Id>) -> bool {
    match node {
        Node::Filter { input, .. } => can_lift(input, parameters),
        Node::Project { input, columns } => {
            columns.iter().all(|it| scalar::columns(&it.1).is_disjoint(parameters))
                && can_lift(input, parameters)
        }
        _ => node.free().is_empty(),
    }
}

pub(super) fn lift(node: &mut Node, parameters: &BTreeSet<Id>) -> Vec<Syntax> {
    match node {
        Node::Filter { input, condition } => {
            let mut lifted = lift(input, parameters);
            let mut own = scalar::split(condition.clone(), Infix::And);
            lifted.extend(own.extract_if(.., |it| !scalar::columns(it).is_disjoint(parameters)));
            own.extend(equal_through_parameters(&lifted, parameters, &input.column_set()));
            *node = take(&mut **input).filter(own);
            lifted
        }
        Node::Project { input, columns } => {
            let lifted = lift(input, parameters);
            let mut missing: BTreeSet<_> = lifted.iter().flat_map(scalar::columns).collect();
            missing.retain(|id| !parameters.contains(id) && columns.iter().all(|it| it.0 != *id));
            columns.extend(missing.into_iter().map(|id| (id, Syntax::column(id))));
            lifted
        }
        _ => vec![],
    }
}

/// `b.k = c.k` from `b.k = a.k AND c.k = a.k`, without which `b` and `c` would be left with no key to join on.
fn equal_through_parameters(lifted: &[Syntax], parameters: &BTreeSet<Id>, own: &BTreeSet<Id>) -> Vec<Syntax> {
    let pairs: Vec<_> =
        lifted.iter().filter_map(scalar::equated_columns).flat_map(|(a, b)| [(a, b), (b, a)]).collect();
    let chains = parameters.iter().flat_map(|parameter| {
        let equal: Vec<_> =
            pairs.iter().filter(|it| it.0 == *parameter && own.contains(&it.1)).map(|it| it.1).collect();
        (1..equal.len()).map(move |at| scalar::equal(equal[at - 1], equal[at]))
    });
    chains.collect()
}

struct Domain<'a> {
    plan: &'a mut Logical,
    parameters: Vec<Id>,
    /// Its shared subplan, once it is needed.
    index: Option<usize>,
}

impl<'a> Domain<'a> {
    fn new(plan: &'a mut Logical, parameters: BTreeSet<Id>) -> Self {
        Self { plan, parameters: parameters.into_iter().collect(), index: None }
    }

    fn read(&mut self) -> (Node, Vec<Id>) {
        let index = *self.index.get_or_insert_with(|| self.plan.share(Relation::default()));
        let copies = self.plan.new_columns_like(&self.parameters);
        (Node::Shared { index, columns: copies.iter().copied().zip(0..).collect() }, copies)
    }

    /// Defines the domain if it was read, and gives what stands for `left` from now on.
    fn finish(self, left: Node) -> Node {
        let Some(domain) = self.index else { return left };
        let left = self.plan.shared_node(left);
        self.plan.shared[domain] = self.plan.renumber(Relation::of(left.clone().distinct(self.parameters)));
        left
    }

    /// The conditions on which to join back. Copies that all come from equalities are never NULL.
    fn matching(&self, copies: &[Id]) -> Vec<Syntax> {
        let test = if self.index.is_some() { scalar::same } else { scalar::equal };
        self.parameters.iter().zip(copies).map(|(&parameter, &copy)| test(parameter, copy)).collect()
    }

    fn renaming(&self, copies: &[Id]) -> Renaming {
        self.parameters.iter().copied().zip(copies.iter().copied()).collect()
    }

    fn is_used_by(&self, node: &Node) -> bool {
        let free = node.free();
        self.parameters.iter().any(|parameter| free.contains(parameter))
    }

    /// The rows of `node` for at least the domain's values, and the columns that hold those.
    fn push(&mut self, mut node: Node) -> (Node, Vec<Id>) {
        if !self.is_used_by(&node) {
            let (domain, copies) = self.read();
            return (node.join(JoinKind::Inner, domain, vec![]), copies);
        }
        let copies = match &mut node {
            Node::Filter { input, condition } => match self.equated(input, condition) {
                Some(copies) => copies,
                None => self.push_into(input),
            },
            Node::Unnest { input, .. } | Node::Repeat { input, .. } => self.push_into(input),
            Node::Project { input, columns } => {
                let copies = self.push_into(input);
                columns.extend(scalar::passing(&copies));
                copies
            }
            Node::Aggregate { input, keys, calls } if keys.is_empty() => {
                let (input, keys) = self.push(take(input));
                let (grouped, results) = self.group(input, keys.clone(), take(calls));
                let (domain, copies) = self.read();
                let joined = domain.join(JoinKind::Left, grouped, same(&copies, &keys));
                return (joined.project([results, scalar::passing(&copies)].concat()), copies);
            }
            Node::Aggregate { input, keys, .. }
            | Node::Window { input, partition: keys, .. }
            | Node::Limit { input, partition: keys, .. } => {
                let copies = self.push_into(input);
                keys.extend(&copies);
                copies
            }
            Node::Union { columns, inputs } => {
                inputs.iter_mut().for_each(|input| input.columns.extend(self.push_into(&mut input.node)));
                let copies = self.plan.new_columns_like(&self.parameters);
                columns.extend(&copies);
                copies
            }
            Node::Join { kind: JoinKind::Full, left, right, residual, .. } => {
                let (lefts, rights) = (self.push_into(left), self.push_into(right));
                residual.iter_mut().for_each(|it| scalar::rename(it, &self.renaming(&lefts)));
                *residual =
                    scalar::conjunction(same(&lefts, &rights).into_iter().chain(residual.take()).collect());
                let copies = self.plan.new_columns_like(&self.parameters);
                let pairs =
                    lefts.iter().zip(&rights).map(|(&left, &right)| [left, right].map(Syntax::column));
                let either = pairs.map(|pair| Syntax::call("coalesce", pair.into()));
                return (node.extend(copies.iter().copied().zip(either).collect()), copies);
            }
            // If the right side uses the parameters, it now depends on the left, and has its turn later.
            Node::Join { left, right, .. } => {
                let copies = self.push_into(left);
                right.rename(&self.renaming(&copies));
                copies
            }
            _ => unreachable!("the binder lets no other operator use an enclosing query's columns"),
        };
        node.scalars_mut().into_iter().for_each(|it| scalar::rename(it, &self.renaming(&copies)));
        (node, copies)
    }

    fn push_into(&mut self, node: &mut Node) -> Vec<Id> {
        let (pushed, copies) = self.push(take(node));
        *node = pushed;
        copies
    }

    /// Takes the parameters' values from `input` itself, if `condition` equates each with something of it.
    fn equated(&mut self, input: &mut Node, condition: &mut Syntax) -> Option<Vec<Id>> {
        let (own, mut conditions) = (input.column_set(), scalar::split(condition.clone(), Infix::And));
        let mut values = Vec::new();
        for &parameter in &self.parameters {
            let (test, value) = conditions.iter_mut().find_map(|test| {
                let (one, other) = scalar::equated(test)?;
                let value =
                    [(one, other), (other, one)].into_iter().find(|it| *it.0 == Syntax::column(parameter))?.1;
                let suits = scalar::uses_only(value, &own)
                    && scalar::is_safe(value)
                    && scalar::type_of(value, &self.plan.types) == Some(self.plan.types[parameter]);
                let value = suits.then(|| value.clone())?;
                Some((test, value))
            })?;
            *test = scalar::is_null(value.clone()).negated();
            values.push(value);
        }
        if self.is_used_by(input) {
            return None;
        }
        let copies = self.plan.new_columns_like(&self.parameters);
        *input = take(input).extend(copies.iter().copied().zip(values).collect());
        *condition = Syntax::all(conditions);
        Some(copies)
    }

    /// Groups what was one group. Also gives the calls' results after a left join.
    fn group(&mut self, input: Node, keys: Vec<Id>, mut calls: Vec<(Id, Call)>) -> (Node, Vec<(Id, Syntax)>) {
        let results = after_left_join(self.plan, &mut calls);
        (Node::Aggregate { input: input.into(), keys, calls }, results)
    }
}

/// The calls' results after a left join, where no match means no rows. Some calls get new columns for that.
pub(super) fn after_left_join(plan: &mut Logical, calls: &mut [(Id, Call)]) -> Vec<(Id, Syntax)> {
    let results = calls.iter_mut().map(|(id, call)| {
        if call.name != "count" {
            return (*id, Syntax::column(*id));
        }
        let result = std::mem::replace(id, plan.new_column(plan.types[*id]));
        (result, Syntax::call("coalesce", vec![Syntax::column(*id), scalar::int(0)]))
    });
    results.collect()
}
