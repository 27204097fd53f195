//! One column of a record's key: where its value comes from, and how it is encoded.

use std::fmt;
use std::sync::Arc;

use bumpalo::Bump;

use crate::plan::expr::{Expr, Syntax};
use crate::value::key::{self, Order};
use crate::value::{Type, Value, Variety};

/// How a column is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stored {
    pub kind: Type,
    pub order: Order,
}

impl Stored {
    pub fn ascending(kind: Type) -> Self {
        Self { kind, order: Order::Ascending }
    }

    /// The length of the column that `bytes` starts with.
    #[inline(always)]
    pub fn len(self, bytes: &[u8]) -> usize {
        key::len(bytes, self.kind, self.order)
    }

    #[inline]
    pub fn take<'a>(self, bytes: &mut &'a [u8], arena: &'a Bump) -> Value<'a> {
        key::take(bytes, self.kind, self.order, arena)
    }
}

/// A value that comes with a record. They are ordered as they break ties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Leaf {
    Field(usize),
    /// What `explode` gives.
    Piece,
    Column(usize),
    Line,
    File,
}

impl Leaf {
    /// Its number in compiled expressions.
    pub fn slot(self) -> usize {
        match self {
            Self::Piece => 0,
            Self::Line => 1,
            Self::File => 2,
            Self::Field(index) => 3 + 2 * index,
            Self::Column(index) => 4 + 2 * index.min(usize::MAX / 4),
        }
    }

    #[inline(always)]
    pub fn in_slot(slot: usize) -> Self {
        match slot {
            0 => Self::Piece,
            1 => Self::Line,
            2 => Self::File,
            _ if slot % 2 == 1 => Self::Field((slot - 3) / 2),
            _ => Self::Column((slot - 4) / 2),
        }
    }
}

#[derive(Clone)]
pub(crate) enum Term {
    Leaf(Leaf),
    Computed(Syntax, Arc<Expr>),
    /// As a value of this wider type, to be joined with such values.
    Widened(Arc<Expr>),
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

/// The commonest columns go from the row to the record without becoming a [`Value`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shortcut {
    TextField(usize),
    IntField(usize),
    Line,
    Piece,
    Tag(i64),
    None,
}

#[derive(Clone)]
pub(crate) struct KeyColumn {
    pub term: Term,
    pub stored: Stored,
    pub variety: Variety,
    pub shortcut: Shortcut,
    /// The term as it is written.
    pub spelling: String,
    pub alias: Option<String>,
    /// Whether NULL here makes the record pointless.
    pub is_required: bool,
}

impl KeyColumn {
    pub fn new(term: Term, spelling: String, stored: Stored) -> Self {
        let shortcut = match (&term, stored.kind, stored.order) {
            (Term::Leaf(Leaf::Field(index)), Type::Int, _) => Shortcut::IntField(*index),
            (_, _, Order::Descending) => Shortcut::None,
            (Term::Leaf(Leaf::Field(index)), Type::Text, _) => Shortcut::TextField(*index),
            (Term::Leaf(Leaf::Line), ..) => Shortcut::Line,
            (Term::Leaf(Leaf::Piece), ..) => Shortcut::Piece,
            (Term::Tag(tag), ..) => Shortcut::Tag(*tag),
            _ => Shortcut::None,
        };
        Self { term, stored, variety: Variety::Plain, shortcut, spelling, alias: None, is_required: false }
    }

    pub fn tag(tag: i64) -> Self {
        Self::new(Term::Tag(tag), tag.to_string(), Stored::ascending(Type::Int))
    }

    pub fn sorted(self, order: Order) -> Self {
        Self {
            alias: self.alias,
            variety: self.variety,
            ..Self::new(self.term, self.spelling, Stored { order, ..self.stored })
        }
    }

    pub fn name(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.spelling)
    }
}

/// All that decides its bytes.
impl fmt::Display for KeyColumn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = if let Term::Leaf(_) = self.term { "the" } else { "computed" };
        let order = if self.stored.order == Order::Descending { " descending" } else { "" };
        let required = if self.is_required { " not null" } else { "" };
        write!(f, "{origin} {} {}{order}{required}", self.stored.kind, self.spelling)
    }
}
