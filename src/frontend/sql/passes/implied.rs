//! Finds what conditions imply: simpler conditions, which may apply earlier than they can.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::frontend::sql::logical::Id;
use crate::frontend::sql::scalar;
use crate::plan::expr::{Form, Infix, Syntax};

/// The operands of `AND`, with what all branches of an `OR` have in common taken out of it.
pub(super) fn conjuncts(condition: Syntax) -> Vec<Syntax> {
    scalar::split(condition, Infix::And).into_iter().flat_map(factor).collect()
}

fn factor(mut condition: Syntax) -> Vec<Syntax> {
    let is_never_true = |it: &Syntax| scalar::is_value(it) && *it != scalar::truth(true);
    if condition.form == Form::Infix(Infix::Or) && condition.operands.iter().any(is_never_true) {
        condition.operands.retain(|operand| !is_never_true(operand));
        return conjuncts(Syntax::any(condition.operands));
    }
    if condition.form != Form::Infix(Infix::Or) {
        return vec![condition];
    }
    let mut branches = branches(&condition);
    // One that can fail may rely on those before it in its branch.
    let mut common: Vec<_> = branches[0].iter().filter(|it| scalar::is_safe(it)).cloned().collect();
    for branch in &branches[1..] {
        let branch: HashSet<_> = branch.iter().collect();
        common.retain(|it| branch.contains(it));
    }
    if common.is_empty() {
        return vec![condition];
    }
    let taken: HashSet<_> = common.iter().collect();
    branches.iter_mut().for_each(|branch| branch.retain(|it| !taken.contains(it)));
    let rest: Option<Vec<_>> = branches.into_iter().map(scalar::conjunction).collect();
    common.extend(rest.map(Syntax::any));
    common
}

fn branches(disjunction: &Syntax) -> Vec<Vec<Syntax>> {
    disjunction.operands.iter().map(|branch| scalar::split(branch.clone(), Infix::And)).collect()
}

/// What an `OR` over several tables says about `side` alone, if each of its branches says something.
pub(super) fn of_side(condition: &Syntax, side: &BTreeSet<Id>) -> Option<Syntax> {
    if condition.form != Form::Infix(Infix::Or) || scalar::uses_only(condition, side) {
        return None;
    }
    let narrowed = branches(condition).into_iter().map(|mut branch| {
        branch.retain(|it| scalar::is_safe(it) && scalar::uses_only(it, side));
        scalar::conjunction(branch)
    });
    Some(Syntax::any(narrowed.collect::<Option<Vec<_>>>()?))
}

/// For each column that `equalities` equate with others, the least of them all.
pub(super) fn classes(equalities: impl IntoIterator<Item = (Id, Id)>) -> BTreeMap<Id, Id> {
    let mut classes = BTreeMap::new();
    for (one, other) in equalities {
        let [one, other] = [one, other].map(|id| *classes.entry(id).or_insert(id));
        let merged = classes.values_mut().filter(|class| **class == one.max(other));
        merged.for_each(|class| *class = one.min(other));
    }
    classes
}

/// Each test of one column against constants, repeated for the columns that `classes` equate with it.
pub(super) fn across<'a>(
    tests: impl IntoIterator<Item = &'a Syntax>,
    classes: &BTreeMap<Id, Id>,
) -> Vec<Syntax> {
    /// Past this many, repeating tests costs more than it saves.
    const MOST: usize = 256;
    let tests = tests.into_iter().filter(|test| scalar::is_safe(test) && scalar::is_small(test));
    let repeated = tests.filter_map(|test| {
        let [column] = Vec::from_iter(scalar::columns(test))[..] else { return None };
        let class = classes.get(&column)?;
        let others = classes.iter().filter(move |&(&other, its)| its == class && other != column);
        Some(others.map(move |(&other, _)| {
            let mut test = test.clone();
            scalar::rename(&mut test, &[(column, other)].into());
            test
        }))
    });
    repeated.flatten().take(MOST).collect()
}

/// Whether `condition` cannot be true when all of `columns` are NULL.
pub(super) fn rejects_nulls(condition: &Syntax, columns: &BTreeSet<Id>) -> bool {
    let mut operands = condition.operands.iter();
    match condition.form {
        Form::Infix(Infix::And) => operands.any(|it| rejects_nulls(it, columns)),
        Form::Infix(Infix::Or) => operands.all(|it| rejects_nulls(it, columns)),
        Form::Not if condition.operands[0].form == Form::IsNull => {
            is_null(&condition.operands[0].operands[0], columns)
        }
        _ => is_null(condition, columns),
    }
}

fn is_null(syntax: &Syntax, columns: &BTreeSet<Id>) -> bool {
    match syntax.form {
        Form::Column(id) => columns.contains(&id),
        Form::In => syntax.operands.len() > 1 && is_null(&syntax.operands[0], columns),
        Form::Between => is_null(&syntax.operands[0], columns),
        Form::Infix(Infix::Compare(_) | Infix::Arithmetic(_))
        | Form::Not
        | Form::Negate
        | Form::Like { .. }
        | Form::Cast { .. } => syntax.operands.iter().any(|it| is_null(it, columns)),
        _ => false,
    }
}
