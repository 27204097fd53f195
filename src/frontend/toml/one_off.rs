//! Makes a config of a query on the command line: a table for each path that it names, and one job.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use sqlparser::keywords::ALL_KEYWORDS;
use toml::Value;

use super::document::{self, Document};
use super::keys::{MAX_MEMORY, MIN_MEMORY};
use super::values::Size;
use super::{Config, ConfigFile, paths};
use crate::format::Basis;
use crate::frontend::sql;
use crate::plan::{OnDelete, Settings};
use crate::{Error, Result};

/// What messages call the query's text.
const FILE: &str = "query";

pub(crate) struct OneOff {
    /// The user's config, if any, and then the tables.
    file: ConfigFile,
    written: String,
    /// With each path replaced by its table's name.
    sql: String,
    /// Where each of those names ends in `sql`, and its path in `written`.
    ends: Vec<(usize, usize)>,
    /// The names of tables and jobs, and the words that may name a query in `WITH`. In lower case.
    taken: HashSet<String>,
    /// Those of the paths' tables, by name.
    bases: HashMap<String, Basis>,
    /// The config's memory and threads, or what stands in for them.
    pub settings: Settings,
}

/// How the files of a path are read.
pub(crate) struct PathTable {
    /// What it is called, if that name is free.
    pub name: String,
    pub input: String,
    /// The other reading keys, as lines of TOML.
    pub keys: String,
    pub basis: Basis,
}

impl OneOff {
    /// `table` is given a path, and the memory for looking at its files.
    pub fn new(
        config: Option<&Path>,
        sql: &str,
        memory: Option<usize>,
        mut table: impl FnMut(&str, usize) -> Result<PathTable>,
    ) -> Result<Self> {
        let file = match config {
            Some(path) => ConfigFile::read(path)?,
            None => {
                let (path, base) = (PathBuf::from("query.toml"), paths::base_of(Path::new(FILE))?);
                ConfigFile { path, base, text: String::new(), sql_files: Default::default() }
            }
        };
        let keys = Document::parse(&file.path, &file.text)?.keys()?;
        let paths = paths_in(sql, &super::sql::options(&keys), config.is_some())?;
        let starts = [0].into_iter().chain(paths.iter().map(|path| path.span.end));
        let ends = paths.iter().map(|path| path.span.start).chain([sql.len()]);
        let between: Vec<_> = starts.zip(ends).map(|(start, end)| &sql[start..end]).collect();
        let words = between
            .iter()
            .flat_map(|text| text.split(|it: char| !it.is_alphanumeric() && !"_.".contains(it)));
        let names = keys.tables.keys().chain(keys.jobs.keys()).map(String::as_str);
        let may_name_queries = words.clone().any(|word| word.eq_ignore_ascii_case("with"));
        let taken = words.filter(|_| may_name_queries).chain(names).map(str::to_lowercase).collect();
        let mut settings = Settings::new(PathBuf::new());
        settings.memory = memory.or(keys.memory.map(|it| it.0)).unwrap_or(settings.memory);
        settings.threads = keys.threads.map_or(settings.threads, |it| it.0 as usize);
        let (ends, bases) = Default::default();
        let mut this =
            Self { file, written: sql.into(), sql: between[0].into(), ends, taken, bases, settings };
        let mut tables = HashMap::new();
        for (path, after) in paths.iter().zip(&between[1..]) {
            if !tables.contains_key(&path.name) {
                let PathTable { name, input, keys, basis } = table(&path.name, this.settings.memory)?;
                let name = this.new_name(&name);
                this.file.text += &format!("\n[tables.{name}]\ninput = {}\n{keys}", Value::from(input));
                this.bases.insert(name.clone(), basis);
                tables.insert(&path.name, name);
            }
            let name = &tables[&path.name];
            let quote = if ALL_KEYWORDS.contains(&&*name.to_uppercase()) { "\"" } else { "" };
            let is_tight = |it: char| it.is_alphanumeric() || "_\"".contains(it);
            let [left, right] = [this.sql.ends_with(is_tight), after.starts_with(is_tight)]
                .map(|it| if it { " " } else { "" });
            this.sql += &format!("{left}{quote}{name}{quote}{right}");
            this.ends.push((this.sql.len(), path.span.end));
            this.sql += after;
        }
        Ok(this)
    }

    /// Reads a size as the key `memory` does.
    pub fn parse_memory(text: &str) -> Result<usize, String> {
        Size::<MIN_MEMORY, MAX_MEMORY>::try_from(Value::from(text)).map(|size| size.0)
    }

    fn new_name(&mut self, wanted: &str) -> String {
        let mut names = (1..).map(|n| if n == 1 { wanted.into() } else { format!("{wanted}_{n}") });
        names.find(|name: &String| self.taken.insert(name.clone())).expect("there is no end of names")
    }

    /// A config that keeps the query current. `writing` is lines of TOML.
    pub fn into_text(mut self, writing: &str) -> Result<String> {
        let name = self.new_name("result");
        let tables = self.file.text.clone();
        let mut checked = |output: String| {
            self.file.text.clone_from(&tables);
            self.config(&name, Path::new(&output), writing).map(|_| output)
        };
        // An input that covers the first passes over the second.
        let output =
            checked(format!("out/{name}")).or_else(|error| checked(format!("_out/{name}")).or(Err(error)))?;
        let sql = Value::from(self.sql.trim());
        let text = format!("{tables}\n[jobs.{name}]\noutput = \"{output}\"\n{writing}sql = {sql}\n");
        Ok(text.trim_start().into())
    }

    /// The query's job last, after those whose rows it takes. All write below `scratch`, and nowhere else.
    pub fn into_config(mut self, scratch: &Path, writing: &str) -> Result<Config> {
        let name = self.new_name(FILE);
        let mut config = self.config(&name, &scratch.join("out"), writing)?;
        config.settings.state = scratch.join("state");
        for job in &mut config.jobs {
            (job.output.dir, job.output.url) = (scratch.join("out").join(&job.name), None);
            // An output that is read as files is read as it stands.
            job.upstream = job.inputs.iter().filter_map(|input| input.origin.sender().cloned()).collect();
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

    fn config(&mut self, name: &str, output: &Path, writing: &str) -> Result<Config> {
        let output = Value::from(output.to_string_lossy().as_ref());
        // No file of the user's has this name.
        let key = (0..)
            .map(|n| format!("{}{FILE}", "./".repeat(n)))
            .find(|it| !self.file.sql_files.contains_key(it));
        let key = key.expect("there is no end of names");
        self.file.text += &format!("\n[jobs.{name}]\noutput = {output}\n{writing}sql_file = \"{key}\"\n");
        self.file.sql_files.insert(key.clone(), Ok(self.sql.clone()));
        let document = Document::parse(&self.file.path, &self.file.text)?;
        let mut keys = document.keys()?;
        keys.memory = Some(Size(self.settings.memory));
        for (name, table) in &mut keys.tables {
            table.basis = self.bases.get(name).cloned().unwrap_or_default();
        }
        Config::build(&keys, &document, &self.file, &self.file.base).map_err(|mistake| {
            let Some((span, message)) = mistake.in_file(&key) else {
                return document.show(mistake, &self.file.sql_files);
            };
            let as_written = |at: usize| {
                self.ends.iter().rfind(|ends| ends.0 <= at).map_or(at, |(name, path)| at - name + path)
            };
            document::excerpt(
                Path::new(FILE),
                &self.written,
                as_written(span.start)..as_written(span.end),
                message,
            )
        })
    }
}

/// In the order of the text. Without a config a bare name is refused here, since the cure is not a job's.
fn paths_in(sql: &str, options: &sql::Options, has_config: bool) -> Result<Vec<sql::Named>> {
    let show = |span, message: &str| document::excerpt(Path::new(FILE), sql, span, message);
    let mut named = sql::names(sql, options).map_err(|error| show(error.span, &error.message))?;
    if let Some(bare) = named.iter().find(|it| !it.is_path && !has_config) {
        let cure = "put a path in single quotes, or name a config with --config";
        return Err(show(bare.span.clone(), &format!("there is no table `{}`; {cure}", bare.name)));
    }
    named.retain(|it| it.is_path);
    named.sort_by_key(|it| it.span.start);
    named.dedup();
    Ok(named)
}
