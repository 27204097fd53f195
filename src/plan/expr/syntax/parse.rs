//! Turns the text of a keyed job's expression into [`Syntax`].

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::Syntax;
use super::convert::{Hook, convert};
use super::dialect::{self, explain};
use crate::plan::expr::excerpt;
use crate::value::key::Order;

/// sqlparser's frames are so large that the deepest expression allowed can overflow an ordinary thread.
const STACK: usize = 64 << 20;

/// `EXPR [AS name] [ASC | DESC]`
pub(crate) struct Item {
    pub syntax: Syntax,
    pub alias: Option<String>,
    pub order: Option<Order>,
}

pub(crate) fn parse(text: &str) -> Result<Item, String> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, || item(text));
        let thread = thread.map_err(|error| format!("cannot start a thread for the parser: {error}"))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn item(text: &str) -> Result<Item, String> {
    let mut parser = dialect::parser(text)?;
    if parser.peek_token_ref().token == Token::Mul {
        return Err("`*` is not an expression; list the fields, or use `line`".into());
    }
    let syntax = convert(&parser.parse_expr().map_err(explain)?, &mut AsWritten).map_err(|it| it.message)?;
    let alias = parser.parse_keyword(Keyword::AS).then(|| parser.parse_identifier());
    let alias = alias.transpose().map_err(explain)?.map(|name| name.value);
    let order = parser.parse_one_of_keywords(&[Keyword::ASC, Keyword::DESC]);
    let order = order.map(|it| if it == Keyword::ASC { Order::Ascending } else { Order::Descending });
    let extra = parser.next_token().token;
    let cure = match &extra {
        Token::EOF => return Ok(Item { syntax, alias, order }),
        Token::Comma => "; give each expression as its own string in the list",
        Token::Word(word) if word.value.eq_ignore_ascii_case("over") => "; ranks follow `key` and `order`",
        Token::Word(word) if word.value.eq_ignore_ascii_case("nulls") => "; NULL always sorts last",
        Token::Word(word) if word.keyword == Keyword::AS => "; the form is `EXPR AS name DESC`",
        Token::Word(_) => "; name a column with AS, and put a name with spaces in double quotes",
        _ => "",
    };
    let [extra, before] = [extra.to_string(), syntax.to_string()].map(|text| excerpt(&text));
    Err(format!("unexpected `{extra}` after `{before}`{cure}"))
}

/// Leaves names and aggregates in the tree, for a scope to resolve.
struct AsWritten;

impl Hook for AsWritten {}
