//! The brackets, braces and dots of lists, structs and maps, which stand for calls.

use sqlparser::ast::{self, AccessExpr, Expr, FunctionArg, FunctionArgExpr, Ident, Spanned, Subscript};

use super::convert::{Converted, Converter, unsupported};
use super::dialect::{self, MAX_DEPTH};
use super::literal::Literal;
use super::{Mistake, Syntax};

impl Syntax {
    /// `self.name`
    pub fn member(self, name: &str) -> Self {
        Self::call("struct_extract", vec![self, text(name)])
    }

    /// `self.a.b`, and so on.
    pub fn members(self, names: &[Ident]) -> Converted {
        if names.len() > MAX_DEPTH {
            return Err(Mistake { message: dialect::too_deep(), place: self.place });
        }
        Ok(names.iter().fold(self, |whole, name| whole.member(&name.value).at(name.span)))
    }
}

fn text(text: &str) -> Syntax {
    Syntax::literal(Literal::Text(text.into()))
}

impl Converter<'_> {
    /// `None` unless it is one of those forms.
    pub(super) fn nested(&mut self, expr: &Expr) -> Converted<Option<Syntax>> {
        let list = |items| Syntax::call("list_value", items);
        Ok(Some(match expr {
            Expr::Array(array) => list(self.operands(&array.elem)?),
            Expr::Dictionary(members) => self.structure(members.iter().map(|it| (&it.key, &*it.value)))?,
            Expr::Function(function) if let Some(members) = packed(function) => self.structure(members)?,
            Expr::Map(map) => {
                self.depth += 1;
                let keys = self.operands(map.entries.iter().map(|entry| &*entry.key));
                let values = self.operands(map.entries.iter().map(|entry| &*entry.value));
                self.depth -= 1;
                Syntax::call("map", vec![list(keys?), list(values?)])
            }
            Expr::In { expr, target: ast::InTarget::Unnest(whole), .. } => {
                let mut arguments = self.operands([&**expr, whole])?;
                arguments.reverse();
                Syntax::call("contains", arguments)
            }
            Expr::CompoundFieldAccess { root, access_chain } => {
                self.depth += access_chain.len();
                let accessed = self.access(root, access_chain);
                self.depth -= access_chain.len();
                accessed?.ok_or_else(|| unsupported(expr))?
            }
            _ => return Ok(None),
        }))
    }

    fn structure<'e>(&mut self, members: impl IntoIterator<Item = (&'e Ident, &'e Expr)>) -> Converted {
        let mut arguments = Vec::new();
        for (name, value) in members {
            arguments.extend([text(&name.value).at(name.span), self.operand(value)?]);
        }
        Ok(Syntax::call("named_struct", arguments))
    }

    fn access(&mut self, root: &Expr, mut chain: &[AccessExpr]) -> Converted<Option<Syntax>> {
        // Only a scope can tell a table's column from a column's member, so it is given all the leading names.
        let mut names = Vec::new();
        while let (Expr::Identifier(first), [AccessExpr::Dot(Expr::Identifier(name)), rest @ ..]) =
            (root, chain)
        {
            names.extend(names.is_empty().then(|| first.clone()));
            names.push(name.clone());
            chain = rest;
        }
        let dotted = (!names.is_empty()).then_some(Expr::CompoundIdentifier(names));
        let mut whole = self.expression(dotted.as_ref().unwrap_or(root))?;
        for step in chain {
            whole = match step {
                AccessExpr::Dot(Expr::Identifier(name)) => whole.member(&name.value).at(name.span),
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    Syntax::call("list_extract", vec![whole, self.expression(index)?])
                }
                AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, stride: None }) => {
                    let mut bound = |bound: &Option<Expr>, default| match bound {
                        Some(bound) => self.expression(bound),
                        None => Ok(Syntax::literal(Literal::Int(default))),
                    };
                    Syntax::call("list_slice", vec![whole, bound(lower_bound, 1)?, bound(upper_bound, -1)?])
                }
                _ => return Ok(None),
            };
        }
        Ok(Some(whole.at(root.span())))
    }
}

/// The members of `struct_pack(a := 1, b)`.
fn packed(function: &ast::Function) -> Option<Vec<(&Ident, &Expr)>> {
    let ast::FunctionArguments::List(list) = &function.args else { return None };
    let is_plain = list.clauses.is_empty() && list.duplicate_treatment.is_none();
    (is_plain && function.filter.is_none() && function.over.is_none()).then_some(())?;
    function.name.to_string().eq_ignore_ascii_case("struct_pack").then_some(())?;
    let members = list.args.iter().map(|argument| match argument {
        FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. }
        | FunctionArg::Unnamed(FunctionArgExpr::Expr(value @ Expr::Identifier(name))) => Some((name, value)),
        _ => None,
    });
    members.collect()
}
