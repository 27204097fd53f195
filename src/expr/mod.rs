//! SQL expressions: parsed once, type-checked against a scope, and compiled to slots.

use bumpalo::Bump;

use crate::record::{Type, Value};

/// A parsed expression. Equal when spelt the same but for spacing, outer brackets and the case of keywords.
/// Displays in one canonical spelling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Syntax {}

impl std::fmt::Display for Syntax {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}

/// `EXPR [AS name] [ASC | DESC]`
pub(crate) struct Item {
    pub syntax: Syntax,
    pub alias: Option<String>,
    pub order: Option<crate::record::key::Order>,
}

pub(crate) fn parse(_text: &str) -> Result<Item, String> {
    todo!()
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
        todo!()
    }

    /// Its text, if it is just a string literal.
    pub fn string(&self) -> Option<&str> {
        todo!()
    }
}

/// Where a value is found when an expression is evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub index: usize,
    pub kind: Type,
}

pub(crate) trait Scope {
    /// Offered every subexpression, outermost first. `None` leaves it to the compiler, which refuses names,
    /// columns and functions that it does not know.
    fn resolve(&mut self, syntax: &Syntax) -> Result<Option<Slot>, String>;
}

pub(crate) trait Slots<'a> {
    fn get(&self, index: usize) -> Value<'a>;
}

/// A compiled expression.
pub(crate) struct Expr {}

impl Expr {
    /// No computed text may be longer than `max_text`.
    pub fn compile(_syntax: &Syntax, _scope: &mut dyn Scope, _max_text: usize) -> Result<Self, String> {
        todo!()
    }

    pub fn kind(&self) -> Type {
        todo!()
    }

    /// The slot's index, if the expression only reads one.
    pub fn slot(&self) -> Option<usize> {
        todo!()
    }

    /// The error is the cause of a bad record: a failed cast, an overflow, a division by zero.
    pub fn eval<'a>(&'a self, _slots: &impl Slots<'a>, _arena: &'a Bump) -> Result<Value<'a>, String> {
        todo!()
    }
}
