//! Computes what no row decides, and moves `NOT` inside `AND` and `OR`. A constant that fails is left to fail when it
//! is reached.

use std::mem::take;

use crate::frontend::sql::logical::{Id, Logical, Node, Relation};
use crate::frontend::sql::scalar;
use crate::plan::expr::{Form, Infix, Literal, Syntax};
use crate::plan::unnest::Splitter;

pub(super) fn run(plan: &mut Logical) {
    plan.rewrite(|_, node| rewrite(node));
}

fn rewrite(node: Node) -> Node {
    let mut node = node.map_inputs(rewrite);
    match &mut node {
        // The call says how its text is cut.
        Node::Unnest { list, .. } if Splitter::of(list).is_ok_and(|(_, whole)| whole != list) => {
            list.operands.iter_mut().for_each(fold)
        }
        node => node.scalars_mut().into_iter().for_each(fold),
    }
    match node {
        Node::Filter { input, condition } => match condition.form {
            Form::Literal(Literal::Bool(true)) => *input,
            _ if scalar::is_value(&condition) => Node::Values { columns: input.columns(), rows: vec![] },
            _ => Node::Filter { input, condition },
        },
        Node::Project { input, columns } if let Some(row) = projected_row(&input, &columns) => {
            Node::Values { columns: columns.into_iter().map(|it| it.0).collect(), rows: vec![row] }
        }
        Node::Union { columns, inputs } if inputs.iter().all(|it| matches!(it.node, Node::Values { .. })) => {
            Node::Values { columns, rows: inputs.iter().flat_map(rows_of).collect() }
        }
        node => node,
    }
}

/// The values of `columns`, if `input` is one constant row.
fn projected_row(input: &Node, columns: &[(Id, Syntax)]) -> Option<Vec<Syntax>> {
    let Node::Values { columns: ids, rows } = input else { return None };
    let [row] = &rows[..] else { return None };
    let values = ids.iter().copied().zip(row).collect();
    columns.iter().map(|(_, syntax)| scalar::evaluate(&scalar::substitute(syntax, &values)?)).collect()
}

fn rows_of(values: &Relation) -> Vec<Vec<Syntax>> {
    let Node::Values { columns, rows } = &values.node else { return vec![] };
    let places: Vec<_> =
        values.columns.iter().filter_map(|id| columns.iter().position(|it| it == id)).collect();
    rows.iter().map(|row| places.iter().map(|&at| row[at].clone()).collect()).collect()
}

/// Keeps the scalar's type.
fn fold(syntax: &mut Syntax) {
    if syntax.form == Form::Not {
        *syntax = negation(syntax.operands.remove(0));
    }
    syntax.operands.iter_mut().for_each(fold);
    if matches!(syntax.form, Form::Column(_)) || scalar::is_value(syntax) {
        return;
    }
    if let Some(value) = scalar::evaluate(syntax) {
        *syntax = value;
    } else if let Form::Infix(operator @ (Infix::And | Infix::Or)) = syntax.form {
        let decisive = operator == Infix::Or;
        let mut operands: Vec<_> =
            take(&mut syntax.operands).into_iter().flat_map(|it| scalar::split(it, operator)).collect();
        operands.retain(|operand| *operand != scalar::truth(!decisive));
        let is_settled = operands.contains(&scalar::truth(decisive));
        *syntax = match operator {
            _ if is_settled => scalar::truth(decisive),
            Infix::And => Syntax::all(operands),
            _ => Syntax::any(operands),
        };
    }
}

fn negation(mut syntax: Syntax) -> Syntax {
    match syntax.form {
        Form::Infix(Infix::And) => Syntax::any(syntax.operands.into_iter().map(Syntax::negated)),
        Form::Infix(Infix::Or) => Syntax::all(syntax.operands.into_iter().map(Syntax::negated)),
        // A bare NULL would lose its type.
        Form::Not if !scalar::columns(&syntax).is_empty() => syntax.operands.remove(0),
        _ => syntax.negated(),
    }
}
