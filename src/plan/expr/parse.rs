//! Turns text into [`Syntax`], by way of sqlparser's tree.

use std::iter::once;

use sqlparser::ast::{
    self, BinaryOperator, CastKind, DataType, Expr, FunctionArg, FunctionArgExpr, UnaryOperator,
};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::dialect::{self, MAX_DEPTH, explain};
use super::syntax::{Comparison, Form, Literal, Operator, Syntax};
use super::{cast, excerpt};
use crate::format::plain_value;
use crate::value::key::Order;
use crate::value::{Type, Value};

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
    let syntax = convert(&parser.parse_expr().map_err(explain)?, 0)?;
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
    Err(format!(
        "unexpected `{}` after `{}`{cure}",
        excerpt(&extra.to_string()),
        excerpt(&syntax.to_string())
    ))
}

fn convert(expr: &Expr, depth: usize) -> Result<Syntax, String> {
    if depth > MAX_DEPTH {
        return Err(dialect::too_deep());
    }
    let null = Expr::value(ast::Value::Null);
    let (form, operands): (Form, Vec<&Expr>) = match expr {
        Expr::Nested(inner) => return convert(inner, depth),
        Expr::Identifier(name) => (Form::Name { qualifier: None, name: name.value.clone() }, vec![]),
        Expr::CompoundIdentifier(names) if names.len() == 2 => {
            (Form::Name { qualifier: Some(names[0].value.clone()), name: names[1].value.clone() }, vec![])
        }
        Expr::Value(value) => (leaf(&value.value, "")?, vec![]),
        Expr::TypedString(ast::TypedString { data_type: DataType::Date, value, .. }) => match &value.value {
            ast::Value::SingleQuotedString(text) => (Form::Literal(cast::date_literal(text)?), vec![]),
            _ => return Err("write a date as DATE '2015-01-02'".into()),
        },
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => (Form::Not, vec![expr]),
        Expr::UnaryOp { op, expr: operand } => match (op, &**operand) {
            // The least int has no positive twin.
            (_, Expr::Value(value)) if matches!(value.value, ast::Value::Number(..)) => {
                (leaf(&value.value, &op.to_string())?, vec![])
            }
            (UnaryOperator::Minus, _) => (Form::Negate, vec![operand]),
            _ => return Err(unsupported(expr)),
        },
        Expr::BinaryOp { left, op, right } => {
            match (operator(op).ok_or_else(|| unsupported(expr))?, &**right) {
                (operator @ (Operator::And | Operator::Or | Operator::Concat), Expr::Tuple(rest)) => {
                    (Form::Infix(operator), once(&**left).chain(rest).collect())
                }
                (operator, _) => (Form::Infix(operator), vec![left, right]),
            }
        }
        Expr::IsNull(expr) | Expr::IsNotNull(expr) => (Form::IsNull, vec![expr]),
        Expr::In { expr, target: ast::InTarget::List(list), .. } => {
            (Form::In, once(&**expr).chain(list).collect())
        }
        Expr::Between { expr, low, high, .. } => (Form::Between, vec![expr, low, high]),
        Expr::Like { expr: text, pattern, escape_char, .. }
        | Expr::ILike { expr: text, pattern, escape_char, .. } => {
            let operands = [text, pattern].into_iter().chain(escape_char).map(|it| &**it);
            (Form::Like { any_case: matches!(expr, Expr::ILike { .. }) }, operands.collect())
        }
        Expr::Case { operand, conditions, else_result, .. } => {
            let arms = conditions.iter().flat_map(|arm| [&arm.condition, &arm.result]);
            let operands =
                operand.as_deref().into_iter().chain(arms).chain(else_result.as_deref().or(Some(&null)));
            (Form::Case { subject: operand.is_some() }, operands.collect())
        }
        Expr::Cast { kind, expr, data_type, .. } => {
            (Form::Cast { to: type_named(data_type)?, or_null: *kind == CastKind::TryCast }, vec![expr])
        }
        Expr::Function(function) => call(function).ok_or_else(|| unsupported(expr))?,
        _ => return Err(unsupported(expr)),
    };
    let negated = match expr {
        Expr::In { negated, .. } | Expr::Between { negated, .. } => *negated,
        Expr::Like { negated, .. } | Expr::ILike { negated, .. } => *negated,
        _ => matches!(expr, Expr::IsNotNull(_)),
    };
    let operands = operands.into_iter().map(|operand| convert(operand, depth + 1 + usize::from(negated)));
    let syntax = Syntax { form, operands: operands.collect::<Result<_, _>>()? };
    Ok(if negated { Syntax { form: Form::Not, operands: vec![syntax] } } else { syntax })
}

fn unsupported(expr: &Expr) -> String {
    format!("`{}` is not supported", excerpt(&expr.to_string()))
}

fn leaf(value: &ast::Value, sign: &str) -> Result<Form, String> {
    let literal = match value {
        ast::Value::Null => Literal::Null,
        ast::Value::Boolean(truth) => Literal::Bool(*truth),
        ast::Value::SingleQuotedString(text) => Literal::Text(text.clone()),
        ast::Value::Number(digits, _) => {
            let number = format!("{sign}{digits}");
            match [Type::Int, Type::Decimal].into_iter().find_map(|kind| plain_value(number.as_bytes(), kind))
            {
                Some(Value::Int(int)) => Literal::Int(int),
                Some(Value::Decimal(decimal)) => Literal::Decimal(decimal),
                _ => return Err(format!("`{}` is not a number of at most 28 digits", excerpt(&number))),
            }
        }
        other => {
            let text = other.to_string();
            let number = text.strip_prefix('$').and_then(|digits| digits.parse::<u32>().ok());
            let column = number.and_then(|number| number.checked_sub(1)).map(|it| Form::Column(it as usize));
            return column.ok_or_else(|| {
                format!(
                    "unexpected `{}`; columns are $1, $2 and so on, and the whole is `line`",
                    excerpt(&text)
                )
            });
        }
    };
    Ok(Form::Literal(literal))
}

fn operator(operator: &BinaryOperator) -> Option<Operator> {
    Some(match operator {
        BinaryOperator::Or => Operator::Or,
        BinaryOperator::And => Operator::And,
        BinaryOperator::Lt => Operator::Compare(Comparison::Less),
        BinaryOperator::Eq => Operator::Compare(Comparison::Equal),
        BinaryOperator::LtEq => Operator::Compare(Comparison::AtMost),
        BinaryOperator::Gt => Operator::Compare(Comparison::Greater),
        BinaryOperator::NotEq => Operator::Compare(Comparison::Unequal),
        BinaryOperator::GtEq => Operator::Compare(Comparison::AtLeast),
        BinaryOperator::StringConcat => Operator::Concat,
        BinaryOperator::Plus => Operator::Arithmetic("+"),
        BinaryOperator::Minus => Operator::Arithmetic("-"),
        BinaryOperator::Multiply => Operator::Arithmetic("*"),
        BinaryOperator::Divide => Operator::Arithmetic("/"),
        BinaryOperator::Modulo => Operator::Arithmetic("%"),
        _ => return None,
    })
}

fn call(function: &ast::Function) -> Option<(Form, Vec<&Expr>)> {
    let ([name], ast::FunctionArguments::List(list)) = (&function.name.0[..], &function.args) else {
        return None;
    };
    if function.parameters != ast::FunctionArguments::None || !list.clauses.is_empty() {
        return None;
    }
    let star = matches!(list.args[..], [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]);
    let arguments = list.args[usize::from(star)..].iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    let distinct = list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
    let name = name.as_ident()?.value.to_lowercase();
    Some((Form::Call { name, distinct, star }, arguments.collect::<Option<_>>()?))
}

fn type_named(data_type: &DataType) -> Result<Type, String> {
    let name = data_type.to_string().to_lowercase();
    let cure = match &*name {
        "text" | "varchar" | "string" => return Ok(Type::Text),
        "int" | "integer" | "bigint" => return Ok(Type::Int),
        "decimal" | "numeric" => return Ok(Type::Decimal),
        "date" => return Ok(Type::Date),
        "float" | "double" | "real" => "use DECIMAL, which is exact",
        _ if name.starts_with("decimal(") || name.starts_with("numeric(") => {
            "use DECIMAL, and round(x, places)"
        }
        _ => "the types are TEXT, INT, DECIMAL and DATE",
    };
    Err(format!("cannot cast to `{}`; {cure}", excerpt(&name)))
}
