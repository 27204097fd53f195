//! Makes a config of a query on the command line: a table for each path that it names, and one job.

use std::path::{Path, PathBuf};

use sqlparser::keywords::ALL_KEYWORDS;
use toml::Value;

use super::document::{self, Document};
use super::{Config, ConfigFile, paths};
use crate::frontend::sql;
use crate::plan::{OnDelete, Origin};
use crate::{Error, Result};

/// What messages call the query's text.
const FILE: &str = "query";

pub(crate) struct OneOff {
    /// The user's config, if any, and then the tables.
    file: ConfigFile,
    /// With each path replaced by its table's name.
    sql: String,
    /// Of tables and jobs, in lower case.
    taken: Vec<String>,
}

impl OneOff {
    /// `keys_of` gives the keys of a table for a path, as lines of TOML.
    pub fn new(config: Option<&Path>, sql: &str, mut keys_of: impl FnMut(&str) -> Result<String>) -> Result<Self> {
        let file = match config {
            Some(path) => ConfigFile::read(path)?,
            None => {
                let (path, base) = (PathBuf::from("query.toml"), paths::base_of(Path::new(FILE))?);
                ConfigFile { path, base, text: String::new(), sql_files: Default::default() }
            }
        };
        let keys = Document::parse(&file.path, &file.text)?.keys()?;
        let taken = keys.tables.keys().chain(keys.jobs.keys()).map(|name| name.to_lowercase()).collect();
        let (mut this, mut tables) = (Self { file, sql: sql.into(), taken }, Vec::<(String, String)>::new());
        while let Some(path) = this.first_path()? {
            this.sql.replace_range(path.span.clone(), "");
            let known = tables.iter().position(|(known, _)| *known == path.name);
            if known.is_none() {
                let name = this.new_name(&stem(&path.name));
                this.file.text += &format!("\n[tables.{name}]\n{}\n", keys_of(&path.name)?.trim_end());
                tables.push((path.name, name));
            }
            let name = &tables[known.unwrap_or(tables.len() - 1)].1;
            let quote = if ALL_KEYWORDS.contains(&&*name.to_uppercase()) { "\"" } else { "" };
            let is_tight = |beside: Option<char>| beside.is_some_and(|it| it.is_alphanumeric() || "_\"".contains(it));
            let (before, after) = this.sql.split_at(path.span.start);
            let [left, right] = [before.chars().next_back(), after.chars().next()].map(|it| if is_tight(it) { " " } else { "" });
            this.sql = format!("{before}{left}{quote}{name}{quote}{right}{after}");
        }
        Ok(this)
    }

    /// Also refuses a name that the config lacks, since the cure is not the one that a job would need.
    fn first_path(&self) -> Result<Option<sql::Named>> {
        let show = |span, message: &str| document::excerpt(Path::new(FILE), &self.sql, span, message);
        let named = sql::names(&self.sql).map_err(|error| show(error.span, &error.message))?;
        match named.iter().find(|it| !it.is_path) {
            Some(bare) if self.taken.is_empty() => {
                let cure = "put a path in single quotes, or name a config with --config";
                Err(show(bare.span.clone(), &format!("there is no table `{}`; {cure}", bare.name)))
            }
            _ => Ok(named.into_iter().find(|it| it.is_path)),
        }
    }

    /// Like `wanted`, but neither in the config nor a word of the query, unless there it qualifies a column.
    fn new_name(&mut self, wanted: &str) -> String {
        let sql = self.sql.to_lowercase();
        let is_edge = |it: char| !it.is_alphanumeric() && !"_.".contains(it);
        let is_free = |name: &String| !self.taken.contains(name) && sql.split(is_edge).all(|word| word != name);
        let mut names = (1..).map(|n| if n == 1 { wanted.into() } else { format!("{wanted}_{n}") });
        let name = names.find(is_free).expect("there is no end of names");
        self.taken.push(name.clone());
        name
    }

    /// A config that keeps the query current. `writing` is lines of TOML.
    pub fn into_text(mut self, writing: &str) -> Result<String> {
        let name = self.new_name("result");
        let sql = Value::from(self.sql.trim());
        let text = format!("{}\n[jobs.{name}]\noutput = \"out/{name}\"\n{writing}sql = {sql}\n", self.file.text);
        self.config(&name, Path::new(&format!("out/{name}")), writing)?;
        Ok(text.trim_start().into())
    }

    /// The query's job last, after those whose rows it takes. All write below `scratch`, and nowhere else.
    pub fn into_config(mut self, scratch: &Path, writing: &str) -> Result<Config> {
        let name = self.new_name(FILE);
        let mut config = self.config(&name, &scratch.join("out"), writing)?;
        config.settings.state = scratch.join("state");
        for job in &mut config.jobs {
            job.output.dir = scratch.join("out").join(&job.name);
            // An output that is read as files is read as it stands.
            job.upstream.clear();
            for input in &mut job.inputs {
                match &input.origin {
                    Origin::Files | Origin::Parts(_) => input.origin = Origin::Files,
                    Origin::Lines(jobs) => job.upstream.extend_from_slice(jobs),
                    Origin::Rows(other) => job.upstream.push(other.clone()),
                }
            }
        }
        let config = config.select(&[name])?;
        match config.jobs.iter().find(|job| job.on_delete == OnDelete::Keep) {
            Some(job) => Err(Error::usage(format!(
                "`{}` keeps the rows of deleted files in its state, which a one-off query does not read; \
                 --to-config prints a job that does",
                job.name
            ))),
            None => Ok(config),
        }
    }

    fn config(mut self, name: &str, output: &Path, writing: &str) -> Result<Config> {
        let output = Value::from(output.to_string_lossy().as_ref());
        // No file of the user's has this name, which shows in messages as `query`.
        let key = (0..).map(|n| format!("{}{FILE}", "./".repeat(n))).find(|it| !self.file.sql_files.contains_key(it));
        let key = key.expect("there is no end of names");
        self.file.text += &format!("\n[jobs.{name}]\noutput = {output}\n{writing}sql_file = \"{key}\"\n");
        self.file.sql_files.insert(key, Ok(self.sql));
        self.file.config(&self.file.base)
    }
}

/// The last file or folder in `path` that has a name without wildcards, up to its first dot, as a plain word.
fn stem(path: &str) -> String {
    let stems = path.rsplit('/').filter_map(|part| part.split('.').next());
    let stem = stems.into_iter().find(|it| it.starts_with(|first: char| first.is_ascii_alphabetic()) && !it.contains(['*', '?', '[', '{']));
    let plain = |it: char| if it.is_ascii_alphanumeric() { it.to_ascii_lowercase() } else { '_' };
    stem.unwrap_or("rows").chars().take(60).map(plain).collect()
}
