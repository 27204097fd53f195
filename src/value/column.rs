//! A column of a table of rows.

use std::collections::HashSet;
use std::fmt::{self, Debug, Formatter};

use serde::{Deserialize, Serialize};

use super::{Type, Variety};

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    pub kind: Type,
    pub variety: Variety,
}

/// Published outputs have a hash of this, which the variety must not change.
impl Debug for Column {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Column").field("name", &self.name).field("kind", &self.kind).finish()
    }
}

impl Column {
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        Self { name: name.into(), kind, variety: Variety::Plain }
    }

    /// The only column of rows that are lines of text, as those of scripts and of Rust jobs are.
    pub fn line() -> Self {
        Self::new("line", Type::Text)
    }

    /// Tells columns of the same name apart as `n`, `n_2` and so on. Most readers ignore letter case.
    pub fn with_unique_names(mut columns: Vec<Self>) -> Vec<Self> {
        let mut taken: HashSet<_> = columns.iter().map(|column| column.name.to_lowercase()).collect();
        let mut seen = HashSet::new();
        for column in columns.iter_mut().filter(|column| !seen.insert(column.name.to_lowercase())) {
            let mut names = (2..).map(|number| format!("{}_{number}", column.name));
            column.name = names.find(|name| taken.insert(name.to_lowercase())).expect("some number is free");
        }
        columns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_name_gets_a_number_that_no_other_has() {
        let columns = ["n", "N", "n_2", "n"].map(|name| Column::new(name, Type::Int));
        let names: Vec<_> = Column::with_unique_names(columns.into()).into_iter().map(|it| it.name).collect();
        assert_eq!(names, ["n", "N_3", "n_2", "n_4"]);
    }
}
