//! Which column holds each field: as `fields` lists them, or as a header names them.

use serde::{Deserialize, Serialize};

use super::fields::Field;

/// Where the fields are in the rows of one file. Stored in the catalog.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Positions {
    /// How many columns a row has, those under `"..."` aside. 0 if rows are not split.
    pub width: usize,
    /// How many of them come before `"..."`.
    pub gap: Option<usize>,
    /// Which of them holds each field, or [`Positions::ABSENT`].
    pub columns: Vec<usize>,
    /// A row with all these names, in lower case, in these columns is a header and is skipped.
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
        let mut header: Vec<_> = names.iter().map(|name| folded(name)).enumerate().collect();
        while header.pop_if(|(_, name)| name.is_empty()).is_some() {}
        let (mut columns, mut lacking, mut twice) = (Vec::new(), Vec::new(), None);
        for field in fields {
            let exact = field.path.flat();
            let wanted = folded(&exact);
            let mut found: Vec<_> =
                header.iter().filter(|(_, name)| *name == wanted).map(|(at, _)| *at).collect();
            if found.is_empty() {
                lacking.extend((!field.optional).then(|| field.clone()));
                columns.push(Self::ABSENT);
                continue;
            }
            if found.len() > 1 {
                found.retain(|&at| names[at].trim() == exact);
            }
            match found[..] {
                [column] => columns.push(column),
                _ => twice = Some(exact),
            }
        }
        match twice {
            _ if !lacking.is_empty() => Err(Mismatch::Lacks(lacking)),
            Some(name) => Err(Mismatch::Twice(name)),
            None if columns.iter().all(|&it| it == Self::ABSENT) => Err(Mismatch::Lacks(fields.into())),
            None => Ok(Self { width: header.len(), gap: None, columns, header }),
        }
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

/// Files joined end to end leave their BOMs in front of their headers, and of any quotes in them.
fn fold(name: &str) -> impl Iterator<Item = char> {
    name.trim_start_matches('\u{FEFF}')
        .trim()
        .chars()
        .filter(|&char| char != '"')
        .flat_map(char::to_lowercase)
}

/// Whether `text` is the header's `name`, which is already folded.
#[inline(always)]
pub(crate) fn spells(text: &[u8], name: &str) -> bool {
    may_spell(text, name) && spells_slowly(text, name)
}

/// Whether a text that starts with `byte` can be the header's `name`.
pub(crate) fn may_start(byte: u8, name: &str) -> bool {
    !matches!(byte, b'#'..=b'~') || name.bytes().next() == Some(byte.to_ascii_lowercase())
}

/// Rules out, by its first bytes, almost any text that is not `name`. Every row is asked.
#[inline(always)]
fn may_spell(text: &[u8], name: &str) -> bool {
    for (byte, wanted) in text.iter().zip(name.bytes().chain([0])) {
        // Folding changes only the case of these: most of ASCII, and the first bytes of Chinese characters.
        if !matches!(byte, b'#'..=b'~' | 0xE4..=0xE9) {
            return true;
        }
        if byte.to_ascii_lowercase() != wanted {
            return false;
        }
    }
    true
}

#[inline(never)]
fn spells_slowly(text: &[u8], name: &str) -> bool {
    fold(&String::from_utf8_lossy(text)).eq(name.chars())
}
