//! Proposed reading keys, and their spelling as TOML.

use std::collections::HashSet;
use std::fmt::{self, Display};

use crate::format::parse::cause::toml_string;
use crate::format::reading::{Basis, Field, Format, Header, ReadingOptions};
use crate::spelling;

/// A list that is longer gets a line for each item.
const LINE_WIDTH: usize = 100;

#[derive(Default)]
pub(crate) struct Proposal {
    pub(super) keys: ReadingOptions,
    /// What the files leave for a person to decide.
    pub notes: Vec<String>,
    pub basis: Basis,
}

impl Proposal {
    /// Whether the two have the same keys.
    pub fn reads_as(&self, other: &Self) -> bool {
        let keys = |it: &Self| Self { keys: it.keys.clone(), ..Self::default() }.to_string();
        keys(self) == keys(other)
    }

    /// A field whose name is reserved or taken gets another.
    pub(super) fn set_fields(&mut self, fields: Vec<Field>, folder_fields: Vec<Field>) {
        let mut taken = HashSet::new();
        let mut item = |mut field: Field| {
            while Field::is_reserved(&field.name) || !taken.insert(field.name.to_lowercase()) {
                field.name.push('_');
            }
            field.item()
        };
        self.keys.fields = (!fields.is_empty()).then(|| fields.into_iter().map(&mut item).collect());
        self.keys.folder_fields = folder_fields.into_iter().map(item).collect();
    }
}

/// The notes as comments, and then the keys.
impl Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.notes.iter().try_for_each(|note| writeln!(f, "# {}", spelling::as_column(note)))?;
        let keys = &self.keys;
        let text = |text: &Option<String>| text.as_deref().map(string);
        let mark = |mark: Option<char>| text(&mark.map(String::from));
        let flag = |is_set: bool| is_set.then(|| "true".into());
        let values = [
            ("format", Some(string(keys.format.name()))),
            ("pattern", text(&keys.pattern)),
            ("separator", keys.separator.as_deref().map(toml_string)),
            ("escape", mark(keys.escape)),
            ("comment", text(&keys.comment)),
            (
                "header",
                flag(keys.header == Header::Required)
                    .or((keys.format == Format::Csv).then(|| "false".into())),
            ),
            ("row_names", flag(keys.row_names)),
            ("pad", flag(keys.pad)),
            ("null", list(&keys.null)),
            ("thousands", mark(keys.thousands)),
            ("decimal_comma", flag(keys.decimal_comma)),
            ("date_format", text(&keys.date_format)),
            ("timestamp_format", text(&keys.timestamp_format)),
            ("fields", keys.fields.as_deref().and_then(list)),
            ("folder_fields", list(&keys.folder_fields)),
        ];
        values
            .iter()
            .try_for_each(|(key, value)| value.as_ref().map_or(Ok(()), |it| writeln!(f, "{key} = {it}")))
    }
}

/// In single quotes where that saves escapes.
fn string(text: &str) -> String {
    let is_literal = text.contains(['"', '\\']) && !text.contains('\'') && spelling::as_column(text) == text;
    if is_literal { format!("'{text}'") } else { toml_string(text) }
}

fn list(items: &[String]) -> Option<String> {
    let items: Vec<_> = items.iter().map(|item| string(item)).collect();
    match items.join(", ") {
        line if line.is_empty() => None,
        line if line.len() < LINE_WIDTH => Some(format!("[{line}]")),
        _ => Some(format!("[\n    {},\n]", items.join(",\n    "))),
    }
}
