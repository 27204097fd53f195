//! One column of a keyed job's records: where its value comes from, and how it is encoded.

use std::fmt;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use crate::plan::expr::{Expr, Syntax};
use crate::plan::relational::Encoding;
use crate::value::Variety;
use crate::value::key::Order;

/// A value that comes with a record. They are ordered as they break ties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Leaf {
    Field(usize),
    /// What `explode` gives.
    Piece,
    Column(usize),
    Line,
    File,
    Row,
}

#[derive(Clone)]
pub(super) enum Term {
    Leaf(Leaf),
    Computed(Syntax, Arc<Expr>),
    /// As a value of this wider type, to be joined with such values.
    Widened(Arc<Expr>),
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

#[derive(Clone)]
pub(super) struct KeyColumn {
    pub term: Term,
    pub encoding: Encoding,
    pub variety: Variety,
    /// The term as it is written.
    pub spelling: String,
    pub alias: Option<String>,
    /// Whether NULL here makes the record pointless.
    pub is_required: bool,
}

impl KeyColumn {
    pub fn sorted(self, order: Order) -> Self {
        Self { encoding: Encoding { order, ..self.encoding }, ..self }
    }

    pub fn name(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.spelling)
    }
}

pub(super) fn encodings(columns: &[KeyColumn]) -> Vec<Encoding> {
    columns.iter().map(|column| column.encoding).collect()
}

/// All that decides its bytes.
impl fmt::Display for KeyColumn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = if let Term::Leaf(_) = self.term { "the" } else { "computed" };
        let order = if self.encoding.order == Order::Descending { " descending" } else { "" };
        let required = if self.is_required { " not null" } else { "" };
        write!(f, "{origin} {} {}{order}{required}", self.encoding.kind, self.spelling)
    }
}

/// The job's own records, or those that it joins them with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hand {
    This,
    Other,
}

impl<T> Index<Hand> for [T; 2] {
    type Output = T;

    fn index(&self, hand: Hand) -> &T {
        &self[hand as usize]
    }
}

impl<T> IndexMut<Hand> for [T; 2] {
    fn index_mut(&mut self, hand: Hand) -> &mut T {
        &mut self[hand as usize]
    }
}
