//! Rows on their way to a stage that is yet to be made.

use std::collections::{BTreeSet, HashMap};

use crate::frontend::sql::logical::Id;
use crate::plan::expr::{Form, Syntax};
use crate::plan::relational::{Encoding, Route, Side, Source, Steps};

pub(super) type Ids = BTreeSet<Id>;

/// The slot of each column.
pub(super) type Slots = HashMap<Id, usize>;

/// The rows of all its paths.
#[derive(Clone, Default)]
pub(super) struct Stream(pub Vec<StreamPath>);

#[derive(Clone)]
pub(super) struct StreamPath {
    pub source: Source,
    /// They give nothing yet.
    pub steps: Steps,
    pub slots: Slots,
}

impl StreamPath {
    pub fn new(source: Source, reads: Vec<Encoding>, slots: Slots) -> Self {
        Self { source, steps: Steps { reads, ..Steps::default() }, slots }
    }

    pub fn giving(self, columns: &[(Id, Encoding)]) -> Steps {
        Steps {
            gives: columns.iter().map(|(id, encoding)| (self.slots[id], *encoding)).collect(),
            ..self.steps
        }
    }
}

impl Stream {
    /// Keeps only these columns: each is a new name, and the old one.
    pub fn renamed(mut self, columns: &[(Id, Id)]) -> Self {
        for path in &mut self.0 {
            path.slots = columns.iter().map(|(new, old)| (*new, path.slots[old])).collect();
        }
        self
    }

    pub fn into_side(self, key: &[(Id, Encoding)], columns: &[(Id, Encoding)]) -> Side {
        let all = [key, columns].concat();
        let route = |path: StreamPath| Route { source: path.source, steps: path.giving(&all) };
        Side {
            routes: self.0.into_iter().map(route).collect(),
            columns: encodings(columns),
            ..Side::default()
        }
    }
}

pub(super) fn encodings(columns: &[(Id, Encoding)]) -> Vec<Encoding> {
    columns.iter().map(|column| column.1).collect()
}

pub(super) fn ids(columns: &[(Id, Encoding)]) -> Vec<Id> {
    columns.iter().map(|column| column.0).collect()
}

/// Where columns are in a row of them. Of one that is there twice, the first counts.
pub(super) fn slots_of(columns: &[Id]) -> Slots {
    columns.iter().enumerate().rev().map(|(slot, id)| (*id, slot)).collect()
}

/// The columns that an expression reads.
pub(super) fn read_by(syntax: &Syntax) -> Ids {
    syntax.walk().filter_map(|it| if let Form::Column(id) = it.form { Some(id) } else { None }).collect()
}
