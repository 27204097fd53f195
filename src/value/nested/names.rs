//! Reads the name of a nested type, as `fields` has it (`list(int)`) or as SQL does (`INT[]`).

use super::types::{MAX_DEPTH, too_deep};
use super::{Member, Shape};
use crate::value::Type;

/// Gives the type that is not nested for a name in lower case, such as `int` or `decimal(9, 2)`.
type Scalar<'a> = &'a dyn Fn(&str) -> Result<Type, String>;

const FORMS: &str = "write a nested type as list(text), struct(id int, name text) or map(text, int)";

/// Whether `text` starts with the name of a nested type.
pub(crate) fn starts_nested(text: &str) -> bool {
    let mut rest = text;
    let word = take_word(&mut rest).to_lowercase();
    rest.starts_with('[') || matches!(&*word, "list" | "struct" | "map") && take(&mut rest, '(')
}

/// Takes a type off the front of `text`.
pub(crate) fn take_type(text: &mut &str, scalar: Scalar) -> Result<Type, String> {
    take_within(text, scalar, 0)
}

fn take_within(text: &mut &str, scalar: Scalar, depth: usize) -> Result<Type, String> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    let inner = |text: &mut &str| take_within(text, scalar, depth + 1);
    let expect = |text: &mut &str, mark| take(text, mark).then_some(()).ok_or(FORMS);
    let mut rest = *text;
    let shape = match &*take_word(&mut rest).to_lowercase() {
        "list" if take(&mut rest, '(') => Some(Shape::List(inner(&mut rest)?)),
        "map" if take(&mut rest, '(') => {
            let key = inner(&mut rest)?;
            expect(&mut rest, ',')?;
            Some(Shape::Map { key, value: inner(&mut rest)? })
        }
        "struct" if take(&mut rest, '(') => {
            let mut members = Vec::new();
            while members.is_empty() || take(&mut rest, ',') {
                members.push(Member { name: take_name(&mut rest).ok_or(FORMS)?, kind: inner(&mut rest)? });
            }
            Some(Shape::Struct(members))
        }
        _ => None,
    };
    let mut kind = match shape {
        Some(shape) => {
            expect(&mut rest, ')')?;
            *text = rest;
            Type::of(shape)?
        }
        None => scalar(&take_scalar(text).ok_or(FORMS)?.to_lowercase())?,
    };
    while let Some(rest) = text.strip_prefix("[]") {
        (kind, *text) = (Type::of(Shape::List(kind))?, rest);
    }
    Ok(kind)
}

/// It may have several words, and a size in brackets.
fn take_scalar<'t>(text: &mut &'t str) -> Option<&'t str> {
    let mut end = text.find([',', '(', ')', '[']).unwrap_or(text.len());
    if text[end..].starts_with('(') {
        end += text[end..].find(')')? + 1;
    }
    let name;
    (name, *text) = text.split_at(end);
    Some(name.trim()).filter(|name| !name.is_empty())
}

fn take(text: &mut &str, mark: char) -> bool {
    text.trim_start().strip_prefix(mark).map(|rest| *text = rest).is_some()
}

fn take_word<'t>(text: &mut &'t str) -> &'t str {
    let (rest, word) = (text.trim_start(), |letter: char| letter.is_alphanumeric() || letter == '_');
    *text = rest.trim_start_matches(word);
    &rest[..rest.len() - text.len()]
}

/// A word, or any text in double quotes, in which a quote is written twice.
fn take_name(text: &mut &str) -> Option<String> {
    *text = text.trim_start();
    let mut pieces = Vec::new();
    while let Some(quoted) = text.strip_prefix('"') {
        let piece;
        (piece, *text) = quoted.split_once('"')?;
        pieces.push(piece);
    }
    if pieces.is_empty() {
        return Some(take_word(text).to_owned()).filter(|word| !word.is_empty());
    }
    Some(pieces.join("\""))
}

impl Type {
    /// As SQL writes it, with these names for the types that are not nested.
    pub fn in_sql(self, scalar: fn(Self) -> String) -> String {
        match self.shape() {
            None => scalar(self),
            Some(Shape::Null) => "\"NULL\"".into(),
            Some(Shape::List(item)) => item.in_sql(scalar) + "[]",
            Some(Shape::Map { key, value }) => {
                format!("MAP({}, {})", key.in_sql(scalar), value.in_sql(scalar))
            }
            Some(Shape::Struct(members)) => {
                let member =
                    |member: &Member| format!("{} {}", member.quoted_name(), member.kind.in_sql(scalar));
                format!("STRUCT({})", Vec::from_iter(members.iter().map(member)).join(", "))
            }
        }
    }

    /// As `CAST` takes it.
    pub fn in_cast(self) -> String {
        self.in_sql(|scalar| scalar.to_string().to_uppercase())
    }
}
