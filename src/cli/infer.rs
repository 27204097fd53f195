//! `mrstream infer`: prints a table's keys, for pasting into a config.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use super::progress::Reading;
use super::stdout;
use crate::error::At;
use crate::format::{Effort, Inference, Proposal};
use crate::plan::Settings;
use crate::source::FileSet;
use crate::{Error, Result};

pub(super) fn print(path: &str, name: Option<&str>, sample: Option<ByteSize>) -> Result<()> {
    let (name, input) = (name.map_or_else(|| table_name(path), String::from), toml::Value::from(path));
    crate::frontend::toml::check_name(&name).map_err(Error::usage)?;
    let is_bare = name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
    let name = if is_bare { name } else { toml::Value::from(name).to_string() };
    let (bytes, usual) = (sample.map(|size| size.0), Inference::SAMPLE_BYTES as u64);
    let Settings { memory, threads, .. } = Settings::new(PathBuf::new());
    let inference =
        Inference::begin(&files(path)?, path, bytes.unwrap_or(usual).min(usual) as usize, memory)?;
    let proposal = match bytes {
        Some(bytes) if bytes <= usual => inference.of_sample()?,
        _ => read_on(&inference, bytes, threads)?,
    };
    stdout::print(format!("[tables.{name}]\ninput = {input}\n{proposal}"))
}

/// Goes past the sample, through about so many `bytes` or all.
pub(super) fn read_on(inference: &Inference, bytes: Option<u64>, threads: usize) -> Result<Proposal> {
    let reading = Reading::new(inference.bytes(), "finding columns and types");
    let progress = &|bytes| reading.advance(bytes);
    inference.of_all(&Effort { bytes, threads, progress })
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
