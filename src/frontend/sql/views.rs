//! Puts the views that a query uses before it, as `WITH` would.
//!
//! A place in any of the texts is one in [`joined`], so that no two parts of a plan have the same.

use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{Cte, Ident, Query, SetExpr, TableAlias, With};

use super::error::Checked;
use super::options::Options;
use super::parse;

/// A named query.
#[derive(Clone)]
pub(crate) struct View {
    pub name: String,
    pub text: String,
}

/// The query's text and then each view's, with one byte between them.
pub(crate) fn joined(text: &str, views: &[View]) -> String {
    views.iter().fold(text.to_owned(), |all, view| all + "\n" + &view.text)
}

/// Each of the `views` comes after those that it uses.
pub(super) fn parse(text: &str, views: &[View], options: &Options) -> Checked<Box<Query>> {
    let mut query = parse::parse(text, options)?;
    if views.is_empty() {
        return Ok(query);
    }
    let (mut cte_tables, mut line_endings) = (Vec::new(), text.matches('\n').count());
    for View { name, text } in views {
        let in_place = format!("/*{}*/\n{text}", "\n".repeat(line_endings));
        line_endings += 1 + text.matches('\n').count();
        cte_tables.push(Cte {
            alias: TableAlias { explicit: false, name: Ident::new(name), columns: Vec::new(), at: None },
            query: parse::parse(&in_place, options)?,
            from: None,
            materialized: None,
            closing_paren_token: AttachedToken::empty(),
        });
    }
    Ok(Box::new(Query {
        with: Some(With { with_token: AttachedToken::empty(), recursive: false, cte_tables }),
        format_clause: query.format_clause.take(),
        body: Box::new(SetExpr::Query(query)),
        order_by: None,
        limit_clause: None,
        fetch: None,
        locks: Vec::new(),
        for_clause: None,
        settings: None,
        pipe_operators: Vec::new(),
    }))
}
