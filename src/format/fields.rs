//! The `fields` key: names and types, and which column holds each field.

use serde::{Deserialize, Serialize};

use super::OptionError;
use crate::suggest;
use crate::value::Type;

const RESERVED: [&str; 3] = ["line", "file", "other"];
const TYPES: [(&str, Type); 4] =
    [("text", Type::Text), ("int", Type::Int), ("decimal", Type::Decimal), ("date", Type::Date)];

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    pub kind: Type,
}

/// Where the fields are in the rows of one file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Layout {
    /// How many columns a row has, those under `"..."` aside. 0 if rows are not split.
    pub width: usize,
    /// How many of them come before `"..."`.
    pub gap: Option<usize>,
    /// Which of them holds each field.
    pub columns: Vec<usize>,
    /// A row with all these names, in lower case, in these columns is a header and is skipped.
    pub header: Vec<(usize, String)>,
}

/// The fields that `items` name, and their layout by position.
pub(super) fn declare(items: &[String]) -> Result<(Vec<Field>, Layout), OptionError> {
    let (mut fields, mut layout) = (Vec::<Field>::new(), Layout::default());
    let mut names = std::collections::HashSet::new();
    for (place, item) in items.iter().enumerate() {
        let mistake = |message| OptionError { key: "fields", item: Some(place), message };
        match item.trim() {
            "..." if layout.gap.is_some() => return Err(mistake("\"...\" may appear only once".into())),
            "..." => layout.gap = Some(layout.width),
            "_" => layout.width += 1,
            item => {
                let field = parse(item).map_err(mistake)?;
                if !names.insert(field.name.to_lowercase()) {
                    return Err(mistake(format!("there is already a field named {:?}", field.name)));
                }
                fields.push(field);
                layout.columns.push(layout.width);
                layout.width += 1;
            }
        }
    }
    Ok((fields, layout))
}

/// Reads `name`, `"a name"`, or either with a type after it.
fn parse(item: &str) -> Result<Field, String> {
    let (name, kind) = match item.strip_prefix('"') {
        Some(rest) => {
            let (name, kind) = rest.rsplit_once('"').ok_or("the quote around the name is not closed")?;
            (name.replace("\"\"", "\""), kind.trim())
        }
        None => {
            let (name, kind) = item.split_once(char::is_whitespace).unwrap_or((item, ""));
            if matches!(name, "_" | "...") {
                return Err(format!("{name:?} skips columns, so it takes no type"));
            }
            (name.to_owned(), kind.trim())
        }
    };
    if name.trim().is_empty() {
        return Err("a field needs a name; write \"_\" to skip a column".into());
    }
    if RESERVED.iter().any(|reserved| reserved.eq_ignore_ascii_case(&name)) {
        return Err(format!("{name:?} is reserved in expressions; give the field another name"));
    }
    match TYPES.iter().find(|(spelling, _)| spelling.eq_ignore_ascii_case(kind)) {
        Some(&(_, kind)) => Ok(Field { name, kind }),
        None if kind.is_empty() => Ok(Field { name, kind: Type::Text }),
        None if item.contains(',') && !item.starts_with('"') => {
            Err("give each field as its own string in a list, such as [\"name\", \"n int\"]".into())
        }
        None => Err(unknown_type(kind)),
    }
}

fn unknown_type(kind: &str) -> String {
    let meant = match kind.to_lowercase().as_str() {
        "integer" | "bigint" | "long" => Some("int"),
        "float" | "double" | "real" | "number" | "numeric" => Some("decimal"),
        "string" | "str" | "varchar" => Some("text"),
        _ => suggest::nearest(kind, TYPES.map(|(spelling, _)| spelling)),
    };
    let cure = match meant {
        Some(meant) => format!("did you mean {meant:?}? A"),
        None => "the types are text, int, decimal and date, and a".into(),
    };
    format!("unknown type {kind:?}; {cure} name with spaces needs double quotes, as in '\"first name\" text'")
}
