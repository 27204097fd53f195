//! The tree of a parsed expression, and its canonical spelling.

use std::fmt::{self, Display, Formatter};

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::dialect;
use crate::value::{Type, Value};

/// A parsed expression. Equal when spelt the same but for spacing, needless brackets and the case of keywords.
/// Displays in one canonical spelling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Syntax {
    pub(super) form: Form,
    /// In the order in which they are written.
    pub(super) operands: Vec<Syntax>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Name {
        qualifier: Option<String>,
        name: String,
    },
    Column(usize),
    Literal(Literal),
    Call {
        name: String,
        distinct: bool,
        star: bool,
    },
    /// `AND`, `OR` and `||` have two or more operands, the rest two.
    Infix(Operator),
    Not,
    Negate,
    IsNull,
    In,
    Between,
    Like {
        any_case: bool,
    },
    /// The subject if there is one, a pair for each `WHEN`, then the `ELSE`, which is NULL if none was written.
    Case {
        subject: bool,
    },
    Cast {
        to: Type,
        or_null: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Or,
    And,
    Compare(Comparison),
    Concat,
    /// One of `+ - * / %`.
    Arithmetic(&'static str),
}

/// The bits say which of less, equal and greater make it true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    Less = 0b001,
    Equal = 0b010,
    AtMost = 0b011,
    Greater = 0b100,
    Unequal = 0b101,
    AtLeast = 0b110,
}

/// A value that owns its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Literal {
    Null,
    Text(String),
    Int(i64),
    Decimal(Decimal),
    Date(Date),
    Bool(bool),
}

/// Something that only a scope can give a value.
pub(crate) enum Reference<'a> {
    /// `name`, or `other.name` with the qualifier `other`.
    Name { qualifier: Option<&'a str>, name: &'a str },
    /// `$1` is column 0.
    Column(usize),
    /// A call, its name in lower case. `count(*)` has `star` and no arguments.
    Call { name: &'a str, distinct: bool, star: bool, arguments: &'a [Syntax] },
}

impl Syntax {
    /// What this expression is, if it is just a name, a column or a call.
    pub fn reference(&self) -> Option<Reference<'_>> {
        match self.form {
            Form::Name { ref qualifier, ref name } => {
                Some(Reference::Name { qualifier: qualifier.as_deref(), name })
            }
            Form::Column(column) => Some(Reference::Column(column)),
            Form::Call { ref name, distinct, star } => {
                Some(Reference::Call { name, distinct, star, arguments: &self.operands })
            }
            _ => None,
        }
    }

    /// Its text, if it is just a string literal.
    pub fn string(&self) -> Option<&str> {
        if let Form::Literal(Literal::Text(text)) = &self.form { Some(text) } else { None }
    }

    /// How tightly it holds its operands.
    fn binding(&self) -> u8 {
        match self.form {
            Form::Infix(Operator::Or) => 1,
            Form::Infix(Operator::And) => 2,
            Form::Not => 3,
            Form::Infix(Operator::Compare(_))
            | Form::IsNull
            | Form::In
            | Form::Between
            | Form::Like { .. } => 4,
            Form::Infix(Operator::Concat) => 5,
            Form::Infix(Operator::Arithmetic("+" | "-")) => 6,
            Form::Infix(Operator::Arithmetic(_)) => 7,
            Form::Negate => 8,
            _ => 9,
        }
    }

    /// An operand, in brackets if it needs them.
    fn operand(&self, index: usize) -> impl Display {
        let operand = &self.operands[index];
        let from_left = index == 0 && matches!(self.form, Form::Infix(Operator::Arithmetic(_)));
        // `-5` is one literal, and `--` starts a comment.
        let joins_sign = self.form == Form::Negate && matches!(operand.form, Form::Literal(_));
        let bare = operand.binding() + u8::from(from_left) > self.binding() && !joins_sign;
        fmt::from_fn(move |f| if bare { operand.fmt(f) } else { write!(f, "({operand})") })
    }
}

impl Display for Syntax {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (operands, operand) = (&self.operands[..], |index| self.operand(index));
        match &self.form {
            Form::Name { qualifier: None, name } => identifier(name).fmt(f),
            Form::Name { qualifier: Some(qualifier), name } => {
                write!(f, "{}.{}", identifier(qualifier), identifier(name))
            }
            Form::Column(column) => write!(f, "${}", column + 1),
            Form::Literal(literal) => literal.fmt(f),
            Form::Call { name, distinct, star } => {
                let (distinct, star) =
                    (if *distinct { "DISTINCT " } else { "" }, if *star { "*" } else { "" });
                write!(f, "{}({distinct}{star}{})", identifier(name), list(operands))
            }
            Form::Infix(operator) => {
                operand(0).fmt(f)?;
                (1..operands.len())
                    .try_for_each(|index| write!(f, " {} {}", operator.symbol(), operand(index)))
            }
            Form::Not => write!(f, "NOT {}", operand(0)),
            Form::Negate => write!(f, "-{}", operand(0)),
            Form::IsNull => write!(f, "{} IS NULL", operand(0)),
            Form::In => write!(f, "{} IN ({})", operand(0), list(&operands[1..])),
            Form::Between => write!(f, "{} BETWEEN {} AND {}", operand(0), operand(1), operand(2)),
            Form::Like { any_case } => {
                write!(f, "{} {} {}", operand(0), if *any_case { "ILIKE" } else { "LIKE" }, operand(1))?;
                if operands.len() > 2 { write!(f, " ESCAPE {}", operand(2)) } else { Ok(()) }
            }
            Form::Case { subject } => {
                let (subject, rest) = operands.split_at(usize::from(*subject));
                f.write_str("CASE")?;
                subject.iter().try_for_each(|subject| write!(f, " {subject}"))?;
                rest.chunks(2).try_for_each(|arm| match arm {
                    [when, then] => write!(f, " WHEN {when} THEN {then}"),
                    [Syntax { form: Form::Literal(Literal::Null), .. }] => f.write_str(" END"),
                    otherwise => write!(f, " ELSE {} END", otherwise[0]),
                })
            }
            Form::Cast { to, or_null } => {
                let cast = if *or_null { "TRY_CAST" } else { "CAST" };
                write!(f, "{cast}({} AS {})", operands[0], to.to_string().to_uppercase())
            }
        }
    }
}

fn identifier(name: &str) -> impl Display {
    fmt::from_fn(move |f| match dialect::is_plain_name(name) {
        true => f.write_str(name),
        false => write!(f, "\"{}\"", name.replace('"', "\"\"")),
    })
}

fn list(items: &[Syntax]) -> impl Display {
    fmt::from_fn(move |f| {
        items
            .iter()
            .enumerate()
            .try_for_each(|(at, item)| write!(f, "{}{item}", if at > 0 { ", " } else { "" }))
    })
}

impl Operator {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Or => "OR",
            Self::And => "AND",
            Self::Compare(Comparison::Less) => "<",
            Self::Compare(Comparison::Equal) => "=",
            Self::Compare(Comparison::AtMost) => "<=",
            Self::Compare(Comparison::Greater) => ">",
            Self::Compare(Comparison::Unequal) => "<>",
            Self::Compare(Comparison::AtLeast) => ">=",
            Self::Concat => "||",
            Self::Arithmetic(symbol) => symbol,
        }
    }
}

impl Literal {
    #[inline(always)]
    pub fn value(&self) -> Value<'_> {
        match *self {
            Self::Null => Value::Null,
            Self::Text(ref text) => Value::Text(text.as_bytes()),
            Self::Int(int) => Value::Int(int),
            Self::Decimal(decimal) => Value::Decimal(decimal),
            Self::Date(date) => Value::Date(date),
            Self::Bool(truth) => Value::Bool(truth),
        }
    }

    /// NULL has no type of its own.
    pub fn kind(&self) -> Option<Type> {
        match self {
            Self::Null => None,
            Self::Text(_) => Some(Type::Text),
            Self::Int(_) => Some(Type::Int),
            Self::Decimal(_) => Some(Type::Decimal),
            Self::Date(_) => Some(Type::Date),
            Self::Bool(_) => Some(Type::Bool),
        }
    }
}

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Text(text) => write!(f, "'{}'", text.replace('\'', "''")),
            Self::Int(int) => int.fmt(f),
            Self::Decimal(decimal) if decimal.is_integer() => write!(f, "{}.0", decimal.normalize()),
            Self::Decimal(decimal) => decimal.normalize().fmt(f),
            Self::Date(date) => write!(f, "DATE '{date}'"),
            Self::Bool(truth) => f.write_str(if *truth { "TRUE" } else { "FALSE" }),
        }
    }
}
