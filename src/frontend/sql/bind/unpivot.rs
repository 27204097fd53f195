//! Binds `UNPIVOT`, as an `unnest` of a list that has a struct for each of the row's columns.

use std::collections::BTreeSet;

use sqlparser::ast::{self, ExprWithAlias, FunctionArg, FunctionArgExpr, Spanned, TableFactor};

use super::level::{Clause, FromItem, Level, Phase};
use super::pivot::{heading, parts, unused};
use super::query::Item;
use super::{Binder, MAX_COLUMNS};
use crate::frontend::sql::error::{Checked, refuse};
use crate::frontend::sql::scalar;
use crate::plan::expr::{Literal, Syntax};

impl Binder<'_> {
    pub(super) fn unpivot(&mut self, factor: &TableFactor) -> Checked<FromItem> {
        let TableFactor::Unpivot { table, value: values, name, columns, null_inclusion, alias: _ } = factor
        else {
            unreachable!("it is an UNPIVOT")
        };
        let keeps_nulls = *null_inclusion == Some(ast::NullInclusion::IncludeNulls);
        let made = Vec::from_iter([name.value.clone()].into_iter().chain(parts(values).iter().map(heading)));
        if columns.len() > MAX_COLUMNS {
            return refuse(name.span, format!("UNPIVOT takes up to {MAX_COLUMNS} columns"));
        }
        let text = |text: &str| Syntax::literal(Literal::Text(text.into()));
        let FromItem { node, names, .. } = self.factor(table)?;
        let ((mut items, row), mut level) = self.within(Level::of(names), |binder| {
            binder.level().clause = Clause::Select;
            let mut structs = Vec::new();
            for (old_name, values) in binder.sources(columns)? {
                if values.len() + 1 != made.len() {
                    return refuse(name.span, format!("`{old_name}` must be {} columns", made.len() - 1));
                }
                let members = made.iter().zip([text(&old_name)].into_iter().chain(values));
                structs.push(Syntax::call(
                    "named_struct",
                    members.flat_map(|(name, value)| [text(name), value]).collect(),
                ));
            }
            let list = Syntax::call("list_value", structs);
            if binder.type_of(&list).is_err() {
                return refuse(
                    list.place,
                    "UNPIVOT needs columns of one type, and a name of its own for each new one; CAST them",
                );
            }
            let used: BTreeSet<_> = scalar::columns(&list);
            Ok((unused(binder.level(), &used), binder.unnest(&[list], name.span)?))
        })?;
        let new =
            Vec::from_iter(made.into_iter().map(|name| Item { value: row.clone().member(&name), name }));
        let are_there = new[1..]
            .iter()
            .filter(|_| !keeps_nulls)
            .map(|item| scalar::is_null(item.value.clone()).negated());
        let node = level.provide(node, [&row]).filter(are_there.collect());
        items.extend(new);
        Ok(self.listing(node, items))
    }

    /// For each row that an old one gives, the name and the values. `COLUMNS(* EXCLUDE (...))` stands for several.
    fn sources(&mut self, columns: &[ExprWithAlias]) -> Checked<Vec<(String, Vec<Syntax>)>> {
        let mut sources = Vec::new();
        for ExprWithAlias { expr, alias } in columns {
            if let Some(options) = star_of_columns(expr) {
                sources
                    .extend(self.star(None, &options)?.into_iter().map(|item| (item.name, vec![item.value])));
                continue;
            }
            let values = parts(expr).iter().map(|part| self.scalar(part, Phase::Row, "UNPIVOT"));
            let values: Vec<_> = values.collect::<Checked<_>>()?;
            let mut names = self.level().names.iter().filter(|name| {
                values.len() == 1 && scalar::columns(&values[0]) == scalar::columns(&name.value)
            });
            let name = alias.as_ref().map(|alias| &alias.value).or(names.next().map(|name| &name.name));
            if scalar::columns(&values[0]).is_empty() {
                return refuse(
                    expr.span(),
                    "UNPIVOT takes columns here, and a column's name has no single quotes",
                );
            }
            sources.push((name.cloned().unwrap_or_else(|| heading(expr)), values));
        }
        Ok(sources)
    }
}

fn star_of_columns(written: &ast::Expr) -> Option<ast::WildcardAdditionalOptions> {
    let ast::Expr::Function(ast::Function { name, args: ast::FunctionArguments::List(list), .. }) = written
    else {
        return None;
    };
    match &list.args[..] {
        _ if !name.to_string().eq_ignore_ascii_case("columns") => None,
        [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] => Some(Default::default()),
        [FunctionArg::Unnamed(FunctionArgExpr::WildcardWithOptions(options))] => Some(options.clone()),
        _ => None,
    }
}
