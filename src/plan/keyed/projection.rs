//! What a keyed job's rows consist of.

use std::ops::{Index, IndexMut};

use super::column::Stored;
use crate::plan::expr::Expr;
use crate::value::{Column, Type, Variety, key};

/// How tuples become rows.
pub(crate) struct Projection {
    pub grouping: Grouping,
    /// The columns of each side, after the part's number.
    pub columns: [Vec<Stored>; 2],
    /// The numbering functions in use.
    pub numbers: Vec<Number>,
    /// How many columns of each side decide the rank, if ranks are printed.
    pub ties: Option<[usize; 2]>,
    /// What the expressions in `having` and `emit` read.
    pub slots: Vec<Operand>,
    pub having: Option<Expr>,
    pub limit: Option<u64>,
    /// At least one.
    pub emit: Vec<Emit>,
}

pub(crate) struct Emit {
    pub name: String,
    pub operand: Operand,
    pub variety: Variety,
    /// Whether it is an input's line, which text never quotes.
    pub is_line: bool,
}

pub(crate) enum Operand {
    Column(Side, usize),
    Number(Number),
    Computed(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    Row,
    Rank,
    DenseRank,
}

impl Projection {
    pub fn output_columns(&self) -> Vec<Column> {
        let kind = |operand: &Operand| match *operand {
            Operand::Column(side, index) => self.columns[side][index].kind,
            Operand::Number(_) => Type::Int,
            Operand::Computed(ref expr) => expr.kind(),
        };
        self.emit
            .iter()
            .map(|emit| Column { variety: emit.variety, ..Column::new(&emit.name, kind(&emit.operand)) })
            .collect()
    }
}

/// The start of a record that names its group.
#[derive(Clone, Debug)]
pub(crate) struct Grouping {
    /// The length of the part's number, or 0.
    pub start: usize,
    pub key: Vec<Stored>,
}

impl Grouping {
    #[inline]
    pub fn len(&self, record: &[u8]) -> usize {
        self.key.iter().fold(self.start, |at, column| at + column.len(&record[at..]))
    }

    /// The length, and whether any column is NULL.
    #[inline(always)]
    pub fn measure(&self, record: &[u8]) -> (usize, bool) {
        self.key.iter().fold((self.start, false), |(at, has_null), column| {
            (at + column.len(&record[at..]), has_null || record[at] == key::NULL)
        })
    }
}

/// Which of a row's two tuples: a record, and what is joined to it or the aggregates of its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    This,
    Other,
}

impl Side {
    /// What follows the key in a join's records. Both take one byte, and the other side's come first.
    pub fn tag(self) -> i64 {
        match self {
            Self::Other => -1,
            Self::This => 0,
        }
    }
}

impl<T> Index<Side> for [T; 2] {
    type Output = T;

    #[inline(always)]
    fn index(&self, side: Side) -> &T {
        &self[side as usize]
    }
}

impl<T> IndexMut<Side> for [T; 2] {
    #[inline(always)]
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self[side as usize]
    }
}
