//! What a keyed job's rows consist of.

use super::tuple::{Grouping, Side, Stored};
use crate::format::encode::Dialect;
use crate::format::{Delimited, Encoder};
use crate::plan::expr::Expr;
use crate::value::{Column, Type};

/// How tuples become rows.
pub(crate) struct Rows {
    pub grouping: Grouping,
    /// The columns of each side, after the part's number.
    pub columns: [Vec<Stored>; 2],
    /// How many of them decide the rank, if ranks are printed.
    pub ties: Option<[usize; 2]>,
    /// What the expressions in `having` and `emit` read.
    pub slots: Vec<Source>,
    pub having: Option<Expr>,
    pub limit: Option<u64>,
    /// At least one.
    pub emit: Vec<Emit>,
}

pub(crate) struct Emit {
    pub name: String,
    pub source: Source,
    /// Whether it is an input's line, which text never quotes.
    pub is_line: bool,
}

pub(crate) enum Source {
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

impl Rows {
    pub fn output_columns(&self) -> Vec<Column> {
        let kind = |source: &Source| match *source {
            Source::Column(side, index) => self.columns[side][index].kind,
            Source::Number(_) => Type::Int,
            Source::Computed(ref expr) => expr.kind(),
        };
        self.emit.iter().map(|emit| Column::new(&emit.name, kind(&emit.source))).collect()
    }

    /// The encoder, if plain text and ints can be copied into its lines without asking it.
    pub(super) fn quick_format<'a>(&self, encoder: &'a Encoder) -> Option<&'a Delimited> {
        let Encoder::Delimited(format) = encoder else { return None };
        (format.is_text() || format.dialect() == Dialect::Csv && self.emit.len() > 1).then_some(format)
    }
}

impl Emit {
    pub(super) fn is_quoted_in(&self, format: &Delimited) -> bool {
        !(self.is_line && format.is_text())
    }
}
