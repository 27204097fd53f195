//! What some files hold, by column. Tallies add up in any order, so files can be read side by side.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::{self, Display};

use super::evidence::Evidence;
use super::log_extras::{self, Extra};
use super::structure::Structure;
pub(super) use super::tallied_file::TalliedFile;
use crate::format::reading::path::{Path, Segment};
use crate::format::reading::positions::folded;
use crate::format::reading::{Field, wider};
use crate::value::Type;

/// More are no table's, and would not fit in memory.
pub(super) const MAX_COLUMNS: usize = 20_000;
/// A million files with one flaw must not get a note each.
const MAX_NOTES: usize = 8;

/// A line of a file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Spot(pub TalliedFile, pub u64);

impl Display for Spot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0.shown, self.1)
    }
}

#[derive(Clone)]
pub(super) struct Column {
    pub name: String,
    /// Which of its header's columns of that name it is, if that needs saying.
    pub index: Option<usize>,
    /// The first file that has it, and its place there.
    pub first: (TalliedFile, usize),
    /// How many of the tally's units have it.
    pub units: u64,
    pub evidence: Evidence,
    /// That of the lines which have no other column, and may be no rows at all.
    pub lone: Evidence,
    /// That of its values, in JSON.
    pub structure: Structure,
    /// Its type in a format that declares one.
    pub declared: Option<Type>,
    /// The first file of such a format in which it may have a number that a float would round.
    pub long: Option<TalliedFile>,
}

impl Column {
    pub fn new(name: &str, source: &TalliedFile, place: usize) -> Self {
        let (evidence, lone, structure) = Default::default();
        let first = (source.clone(), place);
        Self {
            name: name.into(),
            index: None,
            first,
            units: 1,
            evidence,
            lone,
            structure,
            declared: None,
            long: None,
        }
    }

    fn merge(&mut self, other: &Self) {
        if other.first < self.first {
            (self.first, self.name) = (other.first.clone(), other.name.clone());
        }
        self.index = self.index.or(other.index);
        self.units += other.units;
        self.evidence.merge(&other.evidence);
        self.lone.merge(&other.lone);
        self.structure.merge(&other.structure);
        self.declared = self.declared.into_iter().chain(other.declared).reduce(wider);
        self.long = self.long.iter().chain(&other.long).min().cloned();
    }

    pub fn field(&self, kind: Type) -> Field {
        let steps = [Segment::Key(self.name.clone())].into_iter().chain(self.index.map(Segment::Index));
        let name = if self.name.trim().is_empty() { "unnamed" } else { self.name.trim() };
        let name =
            self.index.filter(|&index| index > 0).map_or(name.into(), |index| format!("{name}_{index}"));
        Field::new(&name, kind).renamed(Path(steps.collect()))
    }
}

#[derive(Default)]
pub(super) struct Tally {
    /// By name and index.
    pub by_name: HashMap<(String, usize), Column>,
    /// The names, folded, that one header or object has in several spellings. Any others are one column.
    pub twins: HashSet<String>,
    /// How many files or, in JSON, objects there are.
    pub units: u64,
    pub signs: Signs,
    pub notes: BTreeSet<String>,
}

/// What rows suggest about the keys other than `fields`.
#[derive(Default)]
pub(super) struct Signs {
    /// The row with the fewest columns that may lack some, and how many it has.
    pub shortest: Option<(usize, Spot)>,
    /// A line of one column among wider ones, which does not end its file.
    pub lone: Option<Spot>,
    /// A row with more columns than most, in a file without a header.
    pub long: Option<Spot>,
    /// A row that looks like a total, and how many lines of its file follow it.
    pub total: Option<(Spot, usize)>,
    /// Of the lines that start with `#`, how many more have another width than the usual one.
    pub comments: i64,
    /// How many rows cannot be read, and whether one of them has `\"`.
    pub bad: u64,
    pub has_escape: bool,
    pub has_other_separator: bool,
    /// Whether a file is JSON that is not an object to a line.
    pub has_document: bool,
    /// Whether a line is in a web server's common format, and in the combined one.
    pub log_formats: [bool; 2],
    pub log_extras: Vec<Extra>,
}

impl Signs {
    fn merge(&mut self, other: Self) {
        fn least<T: Ord>(own: &mut Option<T>, other: Option<T>) {
            *own = own.take().into_iter().chain(other).min();
        }
        least(&mut self.shortest, other.shortest);
        least(&mut self.lone, other.lone);
        least(&mut self.long, other.long);
        least(&mut self.total, other.total);
        self.comments += other.comments;
        self.bad += other.bad;
        self.has_escape |= other.has_escape;
        self.has_other_separator |= other.has_other_separator;
        self.has_document |= other.has_document;
        self.log_formats = [0, 1].map(|it| self.log_formats[it] || other.log_formats[it]);
        log_extras::merge(&mut self.log_extras, other.log_extras);
    }
}

impl Tally {
    pub fn of_note(note: String) -> Self {
        Self { notes: [note].into(), ..Self::default() }
    }

    /// Adds a file whose columns are all in each of its rows.
    pub fn add_file(&mut self, columns: Vec<Column>) {
        let mut folds = HashSet::new();
        for column in columns {
            let fold = folded(&column.name);
            if !folds.insert(fold.clone()) {
                self.twins.insert(fold);
            }
            self.add(column);
        }
        self.units += 1;
    }

    pub fn add(&mut self, column: Column) {
        let key = (column.name.clone(), column.index.unwrap_or(0));
        let has_room = self.by_name.len() < MAX_COLUMNS;
        match self.by_name.get_mut(&key) {
            Some(known) => known.merge(&column),
            None if has_room => _ = self.by_name.insert(key, column),
            None => {
                _ = self.notes.insert(format!("there are over {MAX_COLUMNS} columns, so some are not listed"))
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.by_name.into_values().for_each(|column| self.add(column));
        self.twins.extend(other.twins);
        self.units += other.units;
        self.signs.merge(other.signs);
        self.notes.extend(other.notes);
        while self.notes.len() > MAX_NOTES {
            self.notes.pop_last();
        }
    }

    /// In the order of their first appearance. Names with the same `fold` are those that a reader takes for one.
    pub fn columns(&self, fold: fn(&str) -> String) -> Vec<Column> {
        let mut all: Vec<_> = self.by_name.values().collect();
        all.sort_by_key(|column| (&column.first, &column.name));
        let (mut columns, mut places) = (Vec::<Column>::new(), HashMap::<String, usize>::new());
        for column in all {
            let is_apart = column.index.is_some() || self.twins.contains(&folded(&column.name));
            let next = columns.len();
            let place = if is_apart { next } else { *places.entry(fold(&column.name)).or_insert(next) };
            match columns.get_mut(place) {
                Some(known) => known.merge(column),
                None => columns.push(column.clone()),
            }
        }
        columns
    }
}
