//! The sample's values by column, whichever format they came in.

use std::collections::HashMap;

use crate::format::reading::Field;
use crate::value::Type;

/// A value that is not missing.
#[derive(Clone)]
pub(super) struct Spelt {
    pub text: String,
    pub manner: Manner,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    Bare,
    Quoted,
    /// Its writer could have given a number or a boolean, and did not.
    JsonString,
    /// Anything else in JSON, which no key changes the reading of.
    JsonOther,
}

impl Spelt {
    pub fn quoted(text: &[u8]) -> Self {
        Self { text: String::from_utf8_lossy(text).into_owned(), manner: Manner::Quoted }
    }
}

pub(super) struct Column {
    pub name: String,
    pub values: Vec<Spelt>,
    /// How many files have it.
    pub files: usize,
}

#[derive(Default)]
pub(super) struct Table {
    pub columns: Vec<Column>,
    files: usize,
    places: HashMap<String, usize>,
}

impl Table {
    /// Names that differ only in letter case are one column, unless one file has both.
    pub fn add_file(&mut self, columns: impl IntoIterator<Item = Column>) {
        let mut taken = HashMap::<String, usize>::new();
        for Column { name, values, .. } in columns {
            let twins = taken.entry(name.to_lowercase()).and_modify(|twins| *twins += 1).or_default();
            let place =
                *self.places.entry(format!("{twins} {}", name.to_lowercase())).or_insert(self.columns.len());
            if place == self.columns.len() {
                self.columns.push(Column { name, values: Vec::new(), files: 0 });
            }
            self.columns[place].values.extend(values);
            self.columns[place].files += 1;
        }
        self.files += 1;
    }

    pub fn has(&self, name: &str) -> bool {
        self.places.contains_key(&format!("0 {}", name.to_lowercase()))
    }

    pub fn field(&self, column: &Column, kind: Type) -> Field {
        let field = Field::new(&column.name, kind);
        if column.files < self.files { field.made_optional() } else { field }
    }
}
