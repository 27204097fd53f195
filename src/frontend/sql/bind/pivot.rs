//! Binds `PIVOT`, as a `GROUP BY` in which each column's aggregates have a `FILTER`.

use std::collections::BTreeSet;

use sqlparser::ast::{self, ExprWithAlias, PivotValueSource, Spanned, TableFactor};

use super::from::unnamed;
use super::level::{Clause, FromItem, Level, Phase, Reach};
use super::query::{Item, unbracketed};
use super::{Binder, Bound, Computed, MAX_COLUMNS};
use crate::frontend::sql::error::{Checked, refuse};
use crate::frontend::sql::logical::{Id, Node, Relation};
use crate::frontend::sql::parse::pivot_forms::{GROUP_BY, NEEDS_LIST};
use crate::frontend::sql::scalar;
use crate::plan::expr::{Form, Literal, Syntax};

impl Binder<'_> {
    pub(super) fn pivot(
        &mut self,
        table: &TableFactor,
        calls: &[ExprWithAlias],
        columns: &[ast::Expr],
        values: &PivotValueSource,
    ) -> Checked<FromItem> {
        let PivotValueSource::List(values) = values else { return refuse(columns[0].span(), NEEDS_LIST) };
        let keys = calls.last().and_then(listed_keys);
        let calls = &calls[..calls.len() - usize::from(keys.is_some())];
        if calls.len() * values.len() > MAX_COLUMNS {
            return refuse(columns[0].span(), format!("PIVOT may make {MAX_COLUMNS} columns"));
        }
        let FromItem { node, names, .. } = self.factor(table)?;
        let (mut items, mut level) = self.within(Level::of(names), |binder| {
            binder.level().clause = Clause::Select;
            let columns = binder.row_scalars(columns.iter())?;
            let cells = binder.cells(calls, &columns, values)?;
            let keys = match keys {
                Some(keys) => {
                    let values = binder.row_scalars(keys.iter().copied())?;
                    keys.into_iter()
                        .map(heading)
                        .zip(values)
                        .map(|(name, value)| Item { name, value })
                        .collect()
                }
                None => {
                    let scalars =
                        binder.level().aggregates.iter_mut().flat_map(|(_, call)| call.scalars_mut());
                    let used = scalars.flat_map(|syntax| scalar::columns(syntax)).collect();
                    unused(binder.level(), &used)
                }
            };
            binder.level().keys = keys.iter().map(|key| key.value.clone()).collect();
            Ok(Vec::from_iter(keys.into_iter().chain(cells)))
        })?;
        let all_keys = (0..level.keys.len()).collect();
        let node = self.group(
            node,
            &mut level,
            vec![all_keys],
            items.iter_mut().map(|item| &mut item.value).collect(),
        )?;
        let node = level.provide(node, items.iter().map(|item| &item.value));
        Ok(self.listing(node, items))
    }

    /// The rows of `node`, with these columns.
    pub(super) fn listing(&mut self, node: Node, items: Vec<Item>) -> FromItem {
        let mut computed = Computed::on(&node);
        let columns = items.iter().map(|item| computed.column(self, &item.value)).collect();
        let relation = Relation { node: node.extend(computed.columns), columns };
        let names = items.into_iter().map(|item| item.name).collect();
        self.input(Bound { relation, names, order: vec![] }, None)
    }

    fn row_scalars<'e>(&mut self, written: impl Iterator<Item = &'e ast::Expr>) -> Checked<Vec<Syntax>> {
        written.map(|expr| self.scalar(expr, Phase::Row, "PIVOT")).collect()
    }

    /// Each call for each value.
    fn cells(
        &mut self,
        calls: &[ExprWithAlias],
        columns: &[Syntax],
        values: &[ExprWithAlias],
    ) -> Checked<Vec<Item>> {
        let mut cells = Vec::new();
        for ExprWithAlias { expr: written, alias } in values {
            let parts = parts(written);
            if parts.len() != columns.len() {
                return refuse(written.span(), format!("this must have {} values", columns.len()));
            }
            let mut tests = Vec::new();
            for (column, part) in columns.iter().zip(parts) {
                let value = match part {
                    ast::Expr::Identifier(name) => {
                        Syntax::literal(Literal::Text(name.value.clone())).at(name.span)
                    }
                    _ => self.within(Level::default(), |binder| binder.scalar(part, Phase::Row, "PIVOT"))?.0,
                };
                tests.push(Syntax::new(Form::IsDistinct, vec![column.clone(), value]).negated());
            }
            self.level().cell = Some(self.copy_scalar(Syntax::all(tests), written.span())?);
            let value_name = alias.as_ref().map_or_else(|| heading(written), |alias| alias.value.clone());
            for ExprWithAlias { expr, alias } in calls {
                let value = self.scalar(expr, Phase::Group, "PIVOT")?;
                if self.level().phase(&scalar::columns(&value)) != Some(Phase::Group) {
                    return refuse(expr.span(), "PIVOT needs an aggregate here, such as sum(x)");
                }
                let name = match alias {
                    Some(alias) => format!("{value_name}_{}", alias.value),
                    None if calls.len() > 1 => format!("{value_name}_{expr}"),
                    None => value_name.clone(),
                };
                cells.push(Item { name, value });
            }
        }
        self.level().cell = None;
        Ok(cells)
    }
}

/// Those of its `GROUP BY`, if this stands for that.
fn listed_keys(call: &ExprWithAlias) -> Option<Vec<&ast::Expr>> {
    let ast::Expr::Function(ast::Function { name, args: ast::FunctionArguments::List(list), .. }) =
        &call.expr
    else {
        return None;
    };
    unnamed(&list.args).filter(|_| name.to_string() == GROUP_BY)
}

/// The table's other columns.
pub(super) fn unused(level: &Level, used: &BTreeSet<Id>) -> Vec<Item> {
    let listed = level.names.iter().filter(|name| name.reach == Reach::Listed);
    let unused = listed.filter(|name| scalar::columns(&name.value).is_disjoint(used));
    unused.map(|name| Item { name: name.name.clone(), value: name.value.clone() }).collect()
}

/// The items in brackets, or else the one.
pub(super) fn parts(written: &ast::Expr) -> &[ast::Expr] {
    match unbracketed(written) {
        ast::Expr::Tuple(parts) => parts,
        one => std::slice::from_ref(one),
    }
}

/// The name that a value or a column gives.
pub(super) fn heading(written: &ast::Expr) -> String {
    let of_part = |part: &ast::Expr| match part {
        ast::Expr::Identifier(name) => name.value.clone(),
        ast::Expr::CompoundIdentifier(names) => names[names.len() - 1].value.clone(),
        ast::Expr::Value(value) | ast::Expr::TypedString(ast::TypedString { value, .. }) => {
            value.value.clone().into_string().unwrap_or_else(|| value.to_string())
        }
        _ => part.to_string(),
    };
    Vec::from_iter(parts(written).iter().map(of_part)).join("_")
}
