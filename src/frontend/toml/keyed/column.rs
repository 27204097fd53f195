//! One column of a record: where its value comes from, and how it is encoded.

use std::fmt;
use std::sync::Arc;

use bumpalo::Bump;

use super::map::Subject;
use super::names::{Leaf, Names};
use crate::exec::reduce::Stored;
use crate::plan::expr;
use crate::plan::expr::{Expr, Syntax};
use crate::value::key::{self, Order};
use crate::value::{Short, Type, Value};

#[derive(Clone)]
pub(super) enum Term {
    Leaf(Leaf),
    Computed(Syntax, Arc<Expr>),
    /// An int as a decimal, to be joined with decimals.
    Widened(Box<Term>),
    Tag(i64),
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Leaf(one), Self::Leaf(other)) => one == other,
            (Self::Computed(one, _), Self::Computed(other, _)) => one == other,
            _ => false,
        }
    }
}

impl Term {
    fn value<'a>(&'a self, subject: &Subject<'a>, arena: &'a Bump) -> Result<Value<'a>, String> {
        match self {
            Self::Leaf(leaf) => Ok(subject.leaf(*leaf)),
            Self::Computed(_, expr) => expr.eval(subject, arena),
            Self::Widened(term) => match term.value(subject, arena)? {
                Value::Int(int) => Ok(Value::Decimal(int.into())),
                null => Ok(null),
            },
            Self::Tag(tag) => Ok(Value::Int(*tag)),
        }
    }
}

/// The commonest columns go from the row to the record without becoming a [`Value`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shortcut {
    TextField(usize),
    IntField(usize),
    Line,
    Piece,
    Tag(i64),
    None,
}

#[derive(Clone)]
pub(super) struct Column {
    pub term: Term,
    pub stored: Stored,
    pub shortcut: Shortcut,
    /// The term as it is written.
    pub spelling: String,
    pub alias: Option<String>,
    /// Whether NULL here makes the record pointless.
    pub is_required: bool,
}

impl Column {
    fn new(term: Term, spelling: String, stored: Stored) -> Self {
        let shortcut = match (&term, stored.kind, stored.order) {
            (Term::Leaf(Leaf::Field(index)), Type::Int, _) => Shortcut::IntField(*index),
            (_, _, Order::Descending) => Shortcut::None,
            (Term::Leaf(Leaf::Field(index)), Type::Text, _) => Shortcut::TextField(*index),
            (Term::Leaf(Leaf::Line), ..) => Shortcut::Line,
            (Term::Leaf(Leaf::Piece), ..) => Shortcut::Piece,
            (Term::Tag(tag), ..) => Shortcut::Tag(*tag),
            _ => Shortcut::None,
        };
        Self { term, stored, shortcut, spelling, alias: None, is_required: false }
    }

    pub fn leaf(names: &Names, leaf: Leaf) -> Self {
        Self::new(Term::Leaf(leaf), names.name(leaf), Stored::ascending(names.kind(leaf)))
    }

    pub fn tag(tag: i64) -> Self {
        Self::new(Term::Tag(tag), tag.to_string(), Stored::ascending(Type::Int))
    }

    pub fn of(names: &Names, syntax: &Syntax) -> Result<Self, String> {
        if let Some(leaf) = names.leaf(syntax)? {
            return Ok(Self::leaf(names, leaf));
        }
        let expr = names.compile(syntax)?;
        let stored = Stored::ascending(expr.kind());
        Ok(Self::new(Term::Computed(syntax.clone(), Arc::new(expr)), syntax.to_string(), stored))
    }

    /// From `EXPR [AS name] [DESC]`.
    pub fn parse(names: &Names, text: &str) -> Result<Self, String> {
        let item = expr::parse(text)?;
        let column = Self { alias: item.alias, ..Self::of(names, &item.syntax)? };
        Ok(column.sorted(item.order.unwrap_or_default()))
    }

    pub fn sorted(self, order: Order) -> Self {
        Self { alias: self.alias, ..Self::new(self.term, self.spelling, Stored { order, ..self.stored }) }
    }

    pub fn widened(self) -> Self {
        let (term, stored) =
            (Term::Widened(Box::new(self.term)), Stored { kind: Type::Decimal, ..self.stored });
        Self { alias: self.alias, ..Self::new(term, self.spelling, stored) }
    }

    pub fn name(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.spelling)
    }

    /// The error is the cause of a bad record.
    #[inline]
    pub fn value<'a>(&'a self, subject: &Subject<'a>, arena: &'a Bump) -> Result<Value<'a>, String> {
        self.term.value(subject, arena)
    }

    /// Writes its encoding if there is a shortcut to that, and the value is not NULL.
    #[inline(always)]
    pub fn put_quickly(&self, subject: &Subject, out: &mut Short) -> Option<()> {
        let text = match self.shortcut {
            Shortcut::TextField(index) => subject.row.plain_field(index),
            Shortcut::Line => subject.row.plain_line(),
            Shortcut::Piece => subject.piece.is_plain.then_some(subject.piece.text),
            Shortcut::IntField(index) => {
                return key::put_short_int(out, subject.row.int_field(index)?, self.stored.order);
            }
            Shortcut::Tag(tag) => return key::put_short_int(out, tag, Order::Ascending),
            Shortcut::None => None,
        }?;
        key::put_plain_text(out, text.padded, text.len)
    }

    /// Appends its encoding, and tells whether the record is still wanted.
    #[inline]
    pub fn put(&self, subject: &Subject, arena: &Bump, out: &mut Vec<u8>) -> Result<bool, String> {
        if Short::append(out, |short| self.put_quickly(subject, short)) {
            return Ok(true);
        }
        let value = self.value(subject, arena)?;
        key::put(out, value, self.stored.order);
        Ok(!self.is_required || value != Value::Null)
    }
}

pub(super) fn stored(columns: &[Column]) -> Vec<Stored> {
    columns.iter().map(|column| column.stored).collect()
}

/// All that decides its bytes.
impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = if let Term::Leaf(_) = self.term { "the" } else { "computed" };
        let order = if self.stored.order == Order::Descending { " descending" } else { "" };
        let required = if self.is_required { " not null" } else { "" };
        write!(f, "{origin} {} {}{order}{required}", self.stored.kind, self.spelling)
    }
}
