//! Which column holds each field: as `fields` lists them, or as a header names them.

use serde::{Deserialize, Serialize};

use super::fields::Field;
use super::path::Segment;

/// Where the fields are in the rows of one file. Stored in the catalog.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Positions {
    /// How many columns a row has, those under `"..."` aside. 0 if rows are not split.
    pub width: usize,
    /// How many of them come before `"..."`.
    pub gap: Option<usize>,
    /// Which of them holds each field, or [`Positions::ABSENT`].
    pub columns: Vec<usize>,
    /// The header's names in their columns, by which a repeat of it is known.
    pub header: Vec<(usize, String)>,
}

/// Why some column names do not give the fields.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Mismatch {
    #[error("has no column {:?}", .0[0].path.flat())]
    Lacks(Vec<Field>),
    #[error("has two columns named {0:?}")]
    Twice(String),
}

impl Positions {
    /// The column of an optional field that a file lacks.
    pub const ABSENT: usize = u32::MAX as usize;

    /// Those of rows under a header with these `names`, which must give one field at least.
    pub fn pick(fields: &[Field], names: &[String]) -> Result<Self, Mismatch> {
        let folds: Vec<_> = names.iter().map(|name| folded(name)).collect();
        let named = folds.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let wanted: Vec<_> = fields.iter().map(|field| field.path.flat()).collect();
        let (mut columns, mut lacking, mut twice) = (Vec::new(), Vec::new(), None);
        for (field, exact) in fields.iter().zip(&wanted) {
            let (fold, is_exact) = (folded(exact), |at: &usize| names[*at].trim() == exact);
            // A name in another letter case may be just what another field asks for.
            let is_free = |at: &usize| is_exact(at) || !wanted.iter().any(|it| it == names[*at].trim());
            let mut found: Vec<_> = (0..named).filter(|&at| folds[at] == fold).filter(is_free).collect();
            if let ([], [Segment::Key(name), Segment::Index(index)]) = (&*found, &*field.path.0) {
                found.extend((0..names.len()).filter(|&at| names[at].trim() == name).nth(*index));
            }
            if found.is_empty() {
                lacking.extend((!field.optional).then(|| field.clone()));
                columns.push(Self::ABSENT);
                continue;
            }
            if found.len() > 1 {
                found.retain(is_exact);
            }
            match found[..] {
                [column] => columns.push(column),
                _ => twice = Some(exact.clone()),
            }
        }
        match twice {
            _ if !lacking.is_empty() => Err(Mismatch::Lacks(lacking)),
            Some(name) => Err(Mismatch::Twice(name)),
            None if columns.iter().all(|&it| it == Self::ABSENT) => Err(Mismatch::Lacks(fields.into())),
            None => {
                let present = columns.iter().filter(|&&column| column != Self::ABSENT);
                let width = present.fold(named, |width, column| width.max(column + 1));
                let header = names[..width].iter().map(|name| bare(name).collect()).enumerate().collect();
                Ok(Self { width, gap: None, columns, header })
            }
        }
    }

    /// The same for a header that leaves out the rows' first column, whose name is then empty.
    pub fn pick_after_row_names(fields: &[Field], names: &[String]) -> Result<Self, Mismatch> {
        let picked = Self::pick(fields, &[&[String::new()], names].concat())?;
        let header = picked.header.into_iter().skip(1).map(|(column, name)| (column - 1, name)).collect();
        Ok(Self { header, ..picked })
    }

    /// Makes a header of any row that has the fields' names in their places.
    pub fn expect_names(&mut self, fields: &[Field]) {
        let names = fields.iter().map(|field| folded(&field.path.flat()));
        self.header = self.columns.iter().copied().zip(names).collect();
    }
}

/// A name as it is compared.
pub(crate) fn folded(name: &str) -> String {
    fold(name).collect()
}

fn fold(name: &str) -> impl Iterator<Item = char> {
    bare(name).flat_map(char::to_lowercase)
}

/// Files joined end to end leave their BOMs in front of their headers, and of any quotes in them.
fn bare(name: &str) -> impl Iterator<Item = char> {
    name.trim_start_matches('\u{FEFF}').trim().chars().filter(|&char| char != '"')
}

/// Whether `text` is the header's `name`, in any letter case.
#[inline(always)]
pub(crate) fn spells(text: &[u8], name: &str) -> bool {
    may_spell(text, name) && spells_slowly(text, name)
}

/// The same in the header's own letter case.
pub(crate) fn spells_exactly(text: &[u8], name: &str) -> bool {
    bare(&String::from_utf8_lossy(text)).eq(name.chars())
}

/// Whether a text that starts with `byte` can be the header's `name`.
pub(crate) fn may_start(byte: u8, name: &str) -> bool {
    !matches!(byte, b'#'..=b'~') || name.bytes().next().is_some_and(|it| it.eq_ignore_ascii_case(&byte))
}

/// Rules out, by its first bytes, almost any text that is not `name`. Every row is asked.
#[inline(always)]
fn may_spell(text: &[u8], name: &str) -> bool {
    for (byte, wanted) in text.iter().zip(name.bytes().chain([0])) {
        // Folding changes only the case of these: most of ASCII, and the first bytes of Chinese characters.
        if !matches!(byte, b'#'..=b'~' | 0xE4..=0xE9) {
            return true;
        }
        if !byte.eq_ignore_ascii_case(&wanted) {
            return false;
        }
    }
    true
}

#[inline(never)]
fn spells_slowly(text: &[u8], name: &str) -> bool {
    fold(&String::from_utf8_lossy(text)).eq(fold(name))
}
