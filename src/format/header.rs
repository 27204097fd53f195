//! Finds the header atop a file, and the fields' columns in it.

use std::ops::ControlFlow;

use super::cursor::{Cursor, Line};
use super::fields::Layout;
use super::reading::Origin;
use super::{Chunk, Field, Header, Reading, cause};

const MAX_TITLE_ROWS: usize = 100;
const MAX_COLUMNS: usize = 100_000;

/// How far the search for one file's header has come.
pub(super) enum Head {
    /// The first row is dropped, whatever it holds.
    Dropping,
    /// The first row may be a header.
    Hoping,
    /// One of the first rows must be. `closest` is the likest so far: how many fields it lacks, and why it fails.
    Seeking { titles: usize, closest: Option<(usize, String)> },
    /// Data rows have begun, laid out by a header or else as declared.
    Past(Option<Layout>),
}

impl Head {
    /// `None` if the file starts with data.
    pub fn new(reading: &Reading, file: &[u8]) -> Option<Self> {
        Some(match (reading.header, reading.origin) {
            (_, Origin::Job { header: true }) if file.ends_with(b"part-r-00000") => Self::Dropping,
            (Header::None, _) => return None,
            (Header::Optional, _) => Self::Hoping,
            (Header::Required, _) if reading.fields().is_empty() => Self::Dropping,
            (Header::Required, _) => Self::Seeking { titles: 0, closest: None },
        })
    }

    /// Takes title rows and the header off the front of `chunk`. The error is why the file is rejected.
    pub fn strip(&mut self, reading: &Reading, chunk: &mut Chunk, file: &[u8]) -> Result<(), String> {
        let mut cursor = Cursor::new(reading, chunk);
        let mut data = cursor.place();
        while !matches!(self, Self::Past(_)) {
            let is_data = match cursor.next() {
                Some(line) => self.consider(reading, &line, file)?,
                None => {
                    data = cursor.place();
                    break;
                }
            };
            if !is_data {
                data = cursor.place();
            }
        }
        chunk.skip_to(data);
        Ok(())
    }

    /// Tells whether `line` is the first data row.
    fn consider(&mut self, reading: &Reading, line: &Line, file: &[u8]) -> Result<bool, String> {
        let picked = || pick(reading.fields(), &names(reading, line));
        match self {
            Self::Past(_) => return Ok(true),
            Self::Dropping => *self = Self::Past(None),
            Self::Hoping => match picked() {
                Ok(layout) => *self = Self::Past(Some(layout)),
                Err(twice @ Mismatch::Twice(_)) => return Err(format!("the header {twice}; rename one")),
                Err(Mismatch::Lacks(_)) => {
                    *self = Self::Past(None);
                    return Ok(true);
                }
            },
            Self::Seeking { titles, closest } => match picked() {
                Ok(layout) => {
                    if *titles > 0 {
                        let file = String::from_utf8_lossy(file);
                        let titles = crate::spelling::count(*titles, "title row");
                        tracing::info!("{}: skipped {titles} above the header", file.escape_debug());
                    }
                    *self = Self::Past(Some(layout));
                }
                Err(twice @ Mismatch::Twice(_)) => return Err(format!("the header {twice}; rename one")),
                Err(ref mismatch @ Mismatch::Lacks(ref lacking)) => {
                    if closest.as_ref().is_none_or(|(fewest, _)| lacking.len() < *fewest) {
                        let why =
                            format!("line {} {mismatch}; {}", line.number, cure(reading, line, lacking));
                        *closest = Some((lacking.len(), why));
                    }
                    *titles += 1;
                    if *titles > MAX_TITLE_ROWS {
                        self.end()?;
                    }
                }
            },
        }
        Ok(false)
    }

    /// Ends the search. A file with no rows at all needs no header.
    pub fn end(&self) -> Result<(), String> {
        match self {
            Self::Seeking { closest: Some((_, why)), titles } if *titles > MAX_TITLE_ROWS => {
                Err(format!("no header within {MAX_TITLE_ROWS} title rows names every field: {why}"))
            }
            Self::Seeking { closest: Some((_, why)), .. } => {
                Err(format!("no header names every field: {why}"))
            }
            _ => Ok(()),
        }
    }
}

/// The columns of a row that might be a header.
fn names(reading: &Reading, line: &Line) -> Vec<String> {
    let mut names = Vec::new();
    if line.fault.is_none() {
        let _ = reading.dialect.for_each_column(line.text, line.quoted, |span| {
            let name: Vec<u8> = span.unescaped(line.text.bytes()).collect();
            names.push(String::from_utf8_lossy(&name).into_owned());
            if names.len() < MAX_COLUMNS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
    }
    names
}

fn cure(reading: &Reading, line: &Line, lacking: &[String]) -> String {
    if let Some(fault) = line.fault {
        return fault.cause(reading);
    }
    let names = names(reading, line);
    let unused =
        |name: &&str| !reading.fields().iter().any(|field| spells(name.as_bytes(), &folded(&field.name)));
    let misspelt = || {
        let candidates = names.iter().map(String::as_str).filter(|it| it.len() < 200).filter(unused);
        let near = crate::suggest::nearest(&lacking[0], candidates)?;
        Some(format!("it has {}, so rename the column or the field", cause::shown(near)))
    };
    cause::misread(reading, line.text.bytes())
        .or_else(misspelt)
        .unwrap_or_else(|| "check fields, or set header = \"optional\" if some files have none".into())
}

/// Why some column names do not give the fields.
#[derive(Debug, thiserror::Error)]
pub(super) enum Mismatch {
    #[error("has no column {:?}", .0[0])]
    Lacks(Vec<String>),
    #[error("has two columns named {0:?}")]
    Twice(String),
}

/// The layout of rows under a header with these `names`.
pub(super) fn pick(fields: &[Field], names: &[String]) -> Result<Layout, Mismatch> {
    let mut header: Vec<_> = names.iter().map(|name| folded(name)).enumerate().collect();
    while header.pop_if(|(_, name)| name.is_empty()).is_some() {}
    let (mut columns, mut lacking, mut twice) = (Vec::new(), Vec::new(), None);
    for field in fields {
        let wanted = folded(&field.name);
        let mut found: Vec<_> =
            header.iter().filter(|(_, name)| *name == wanted).map(|(at, _)| *at).collect();
        if found.is_empty() {
            lacking.push(field.name.clone());
            continue;
        }
        if found.len() > 1 {
            found.retain(|&at| names[at].trim() == field.name);
        }
        match found[..] {
            [column] => columns.push(column),
            _ => twice = Some(field.name.clone()),
        }
    }
    match twice {
        _ if !lacking.is_empty() => Err(Mismatch::Lacks(lacking)),
        Some(name) => Err(Mismatch::Twice(name)),
        None => Ok(Layout { width: header.len(), gap: None, columns, header }),
    }
}

/// A name as it is compared.
pub(super) fn folded(name: &str) -> String {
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
pub(super) fn spells(text: &[u8], name: &str) -> bool {
    may_spell(text, name) && spells_slowly(text, name)
}

/// Rules out, by its first two bytes, almost any text that does not start with `name`. Every row is asked.
#[inline(always)]
pub(super) fn may_spell(text: &[u8], name: &str) -> bool {
    for (byte, wanted) in text.iter().zip(name.bytes()).take(2) {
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
