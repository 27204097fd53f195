//! Binds a query's body: `VALUES`, and set operations, which all come down to `UNION ALL` and grouping.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier, Spanned};
use sqlparser::tokenizer::Span;

use super::level::{Level, Phase};
use super::{Binder, Bound, MAX_COLUMNS};
use crate::frontend::sql::error::{Checked, refuse};
use crate::frontend::sql::logical::{Call, Id, Node, Relation};
use crate::frontend::sql::scalar;
use crate::plan::expr::{Comparison, Infix, Syntax, common_type};
use crate::value::Type;

/// The operands brought to common types, those types, and the first one's names.
type Operands = (Vec<Relation>, Vec<Option<Type>>, Vec<String>);

impl Binder<'_> {
    pub(super) fn body(&mut self, body: &SetExpr) -> Checked<Bound> {
        match body {
            SetExpr::Select(select) => self.select(select, None),
            SetExpr::Query(query) => self.nested(query),
            SetExpr::Values(values) => self.values(values),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                match (op, keeps_all(*set_quantifier)) {
                    (SetOperator::Union, _) => self.union(body, *set_quantifier),
                    (_, None) => refuse(right.span(), "only UNION takes BY NAME"),
                    (op, Some(all)) => self.compare_bags([left, right], *op == SetOperator::Intersect, all),
                }
            }
            _ => refuse(body.span(), "only queries are supported: SELECT, VALUES and WITH"),
        }
    }

    /// A run of unions is one operator.
    fn union(&mut self, mut body: &SetExpr, quantifier: SetQuantifier) -> Checked<Bound> {
        let is_by_name = |quantifier| keeps_all(quantifier).is_none();
        let is_all = |quantifier| matches!(quantifier, SetQuantifier::All | SetQuantifier::AllByName);
        let all = is_all(quantifier);
        let mut operands = Vec::new();
        while let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } = body
            && is_by_name(*set_quantifier) == is_by_name(quantifier)
            && (is_all(*set_quantifier) || !all)
        {
            operands.push(&**right);
            body = left;
        }
        self.count_part(operands[0].span())?;
        operands.push(body);
        operands.reverse();
        let (inputs, types, names) = self.operands(&operands, is_by_name(quantifier))?;
        let columns = self.united(types, &inputs);
        let node = Node::Union { columns: columns.clone(), inputs };
        let node = if all { node } else { node.distinct(columns.clone()) };
        Ok(Bound { relation: Relation { node, columns }, names, order: vec![] })
    }

    /// `INTERSECT` or `EXCEPT`, from how often each side has each row.
    fn compare_bags(&mut self, operands: [&SetExpr; 2], intersects: bool, all: bool) -> Checked<Bound> {
        self.count_part(operands[1].span())?;
        let (inputs, types, names) = self.operands(&operands, false)?;
        let inputs = inputs.into_iter().enumerate().map(|(side, Relation { node, mut columns })| {
            let tags = [0, 1].map(|tag| {
                let value = if tag == side { scalar::int(1) } else { scalar::null().cast(Type::Int) };
                (self.plan.new_column(Type::Int), value)
            });
            columns.extend(tags.each_ref().map(|tag| tag.0));
            Relation { node: node.extend(tags.into()), columns }
        });
        let inputs = Vec::from_iter(inputs);
        let columns = self.united(types, &inputs);
        let [left_tag, right_tag, left, right, times] = [(); 5].map(|()| self.plan.new_column(Type::Int));
        let count = |tag| Call::plain("count", Some(tag));
        let counted = Node::Aggregate {
            input: Node::Union { columns: [&columns[..], &[left_tag, right_tag]].concat(), inputs }.into(),
            keys: columns.clone(),
            calls: vec![(left, count(left_tag)), (right, count(right_tag))],
        };
        let (left, right) = (Syntax::column(left), Syntax::column(right));
        let copies = match (intersects, all) {
            (true, _) => Syntax::call("least", vec![left, right]),
            (false, true) => Syntax::infix(Infix::Arithmetic("-"), left, right),
            (false, false) => {
                scalar::case(scalar::compare(right, Comparison::Equal, scalar::int(0)), left, scalar::int(0))
            }
        };
        let is_kept = scalar::compare(Syntax::column(times), Comparison::Greater, scalar::int(0));
        let node = counted.extend(vec![(times, copies)]).filter(vec![is_kept]);
        let node = if all { Node::Repeat { input: node.into(), times } } else { node };
        Ok(Bound { relation: Relation { node, columns }, names, order: vec![] })
    }

    fn operands(&mut self, operands: &[&SetExpr], is_by_name: bool) -> Checked<Operands> {
        let mut bound = operands.iter().map(|operand| self.body(operand)).collect::<Checked<Vec<_>>>()?;
        if is_by_name {
            self.align_by_name(&mut bound, operands)?;
        }
        let names = std::mem::take(&mut bound[0].names);
        let mut types = vec![None; names.len()];
        for (Bound { relation, .. }, operand) in bound.iter().zip(operands) {
            let own =
                relation.columns.iter().map(|id| (!self.untyped.contains(id)).then(|| self.plan.types[*id]));
            widen(&mut types, &own.collect::<Vec<_>>()).or_else(|message| refuse(operand.span(), message))?;
        }
        let inputs = bound.into_iter().map(|it| self.conform(it.relation, &types, Span::empty()));
        Ok((inputs.collect::<Checked<_>>()?, types, names))
    }

    /// Gives each operand every column that any has, in the order in which they first come. Those that it lacks are NULL.
    fn align_by_name(&mut self, bound: &mut [Bound], operands: &[&SetExpr]) -> Checked<()> {
        let mut seen = HashSet::new();
        let all =
            bound.iter().flat_map(|operand| &operand.names).filter(|name| seen.insert(name.to_lowercase()));
        let all = Vec::from_iter(all.cloned());
        for (Bound { relation, names, .. }, operand) in bound.iter_mut().zip(operands) {
            let own: HashMap<_, _> =
                names.iter().map(|name| name.to_lowercase()).zip(take(&mut relation.columns)).collect();
            if own.len() < names.len() || all.len() > MAX_COLUMNS {
                return refuse(
                    operand.span(),
                    format!("BY NAME takes up to {MAX_COLUMNS} columns, each with a name of its own"),
                );
            }
            self.count_copied(all.len() - own.len(), operand.span())?;
            let null = self.new_column(None);
            relation.node = take(&mut relation.node).extend(vec![(null, scalar::null().cast(Type::Int))]);
            relation.columns =
                all.iter().map(|name| *own.get(&name.to_lowercase()).unwrap_or(&null)).collect();
            names.clone_from(&all);
        }
        Ok(())
    }

    /// New columns for the rows of all `inputs`.
    fn united(&mut self, types: Vec<Option<Type>>, inputs: &[Relation]) -> Vec<Id> {
        let columns: Vec<_> = types.into_iter().map(|kind| self.new_column(kind)).collect();
        self.derive_each(&columns, &Vec::from_iter(inputs.iter().map(|input| &input.columns[..])));
        columns
    }

    /// Casts a relation's columns.
    pub(super) fn conform(
        &mut self,
        mut relation: Relation,
        types: &[Option<Type>],
        place: Span,
    ) -> Checked<Relation> {
        same_width(types.len(), relation.columns.len()).or_else(|message| refuse(place, message))?;
        let mut casts = Vec::new();
        for (column, kind) in relation.columns.iter_mut().zip(types) {
            if let Some(kind) = kind.filter(|&kind| kind != self.plan.types[*column]) {
                let cast = self.value(*column).at(place).cast(kind);
                self.type_of(&cast)?;
                let is_null = self.untyped.contains(column);
                *column = self.plan.new_column(kind);
                self.nulls.extend(is_null.then_some(*column));
                self.derive(*column, [cast.clone()]);
                casts.push((*column, cast));
            }
        }
        Ok(Relation { node: relation.node.extend(casts), ..relation })
    }

    fn values(&mut self, values: &ast::Values) -> Checked<Bound> {
        let (mut rows, mut types) =
            (Vec::new(), vec![None; values.rows.first().map_or(0, |row| row.content.len())]);
        if !(1..=MAX_COLUMNS).contains(&types.len()) {
            return refuse(values.span(), format!("a row has from 1 to {MAX_COLUMNS} values"));
        }
        let ((), mut level) = self.within(Level::default(), |binder| {
            values.rows.iter().try_for_each(|written| {
                let row = written.content.iter().map(|value| binder.scalar(value, Phase::Row, "VALUES"));
                let row: Vec<_> = row.collect::<Checked<_>>()?;
                let own: Vec<_> = row.iter().map(|value| binder.type_of(value)).collect::<Checked<_>>()?;
                rows.push(row);
                widen(&mut types, &own).or_else(|message| refuse(written.opening_token.0.span, message))
            })
        })?;
        let columns: Vec<_> = types.into_iter().map(|kind| self.new_column(kind)).collect();
        for (at, &column) in columns.iter().enumerate() {
            self.derive(column, rows.iter().map(|row| row[at].clone()));
        }
        for (value, &column) in rows.iter_mut().flat_map(|row| row.iter_mut().zip(&columns)) {
            *value = scalar::as_type(value.clone(), self.plan.types[column], &self.plan.types);
        }
        let (constant, varying): (_, Vec<_>) =
            rows.into_iter().partition(|row| row.iter().all(|it| scalar::columns(it).is_empty()));
        let mut node = Node::Values { columns: columns.clone(), rows: constant };
        if !varying.is_empty() {
            let mut inputs = vec![self.plan.renumber(Relation::of(node))];
            for row in varying {
                self.count_part(values.span())?;
                let input = level.provide(Node::unit(), &row);
                let own = self.plan.new_columns_like(&columns);
                inputs.push(Relation::of(input.project(own.into_iter().zip(row).collect())));
            }
            node = Node::Union { columns: columns.clone(), inputs };
        }
        let names = (0..columns.len()).map(|at| format!("col{at}")).collect();
        Ok(Bound { relation: Relation { node, columns }, names, order: vec![] })
    }
}

/// Whether equal rows are kept, unless columns are to be matched by name.
fn keeps_all(quantifier: SetQuantifier) -> Option<bool> {
    match quantifier {
        SetQuantifier::All => Some(true),
        SetQuantifier::Distinct | SetQuantifier::None => Some(false),
        _ => None,
    }
}

fn same_width(before: usize, own: usize) -> Result<(), String> {
    (own == before)
        .then_some(())
        .ok_or_else(|| format!("the rows before have {before} columns, but this has {own}"))
}

/// Makes `types` hold a row of the types `more` too.
fn widen(types: &mut [Option<Type>], more: &[Option<Type>]) -> Result<(), String> {
    same_width(types.len(), more.len())?;
    for (at, (kind, &own)) in types.iter_mut().zip(more).enumerate() {
        *kind = match (*kind, own) {
            (Some(before), Some(own)) => Some(common_type(before, own).ok_or_else(|| {
                format!("column {} is {own} here, but {before} in the rows before; CAST one of them", at + 1)
            })?),
            (before, own) => before.or(own),
        };
    }
    Ok(())
}
