//! `mrstream infer`: prints a table's keys, for pasting into a config.

use std::path::Path;

use super::stdout;
use crate::error::At;
use crate::source::FileSet;
use crate::{Error, Result, format};

pub(super) fn print(path: &str, name: Option<&str>) -> Result<()> {
    let proposal = format::infer(&files(path)?)?;
    let (name, input) = (name.map_or_else(|| table_name(path), String::from), toml::Value::from(path));
    crate::frontend::toml::check_name(&name).map_err(Error::usage)?;
    let is_bare = name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
    let name = if is_bare { name } else { toml::Value::from(name).to_string() };
    stdout::print(format!("[tables.{name}]\ninput = {input}\n{proposal}"))
}

pub(super) fn files(path: &str) -> Result<FileSet> {
    let here = std::env::current_dir().at(Path::new("."))?;
    FileSet::new(&here, &[path.into()], &[]).map_err(Error::usage)
}

/// After the last name in the path that has no wildcard, so that SQL takes it without quotes.
pub(super) fn table_name(path: &str) -> String {
    let names = path.split('/').take_while(|name| !name.contains(['*', '?', '[', '{']));
    let stem =
        names.filter_map(|name| name.split('.').next()).filter(|stem| !stem.is_empty()).last().unwrap_or("");
    let words: Vec<_> =
        stem.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name: String = words.join("_").to_lowercase().chars().take(64).collect();
    match name.chars().next() {
        Some('a'..='z') if name != "in" => name,
        Some('0'..='9') => format!("data_{name}"),
        _ => "data".into(),
    }
}
