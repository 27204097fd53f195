//! Adds a query to a config, as values: a table for each path that it names, and one job.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use sqlparser::keywords::ALL_KEYWORDS;
use toml::Value;

use super::document::{self, KeyPath};
use super::keys::{JobKeys, MAX_MEMORY, MIN_MEMORY, OutputFormat, Role, TableKeys};
use super::project::Project;
use super::values::{List, Size};
use super::{Config, ConfigFile, InferredTable};
use crate::frontend::sql::{self, Named};
use crate::plan::{LookupPolicy, OnDelete, Settings, clock};
use crate::{Error, Result};

/// What messages call the query's text, and its job if that name is free.
const NAME: &str = "query";

pub(crate) struct OneOff {
    /// The user's config, or an empty one.
    file: ConfigFile,
    pub has_config: bool,
    sql: String,
    /// Each `FROM 'PATH'`, in the order of the text.
    mentions: Vec<Named>,
    /// The names of tables and jobs, and the words that may name a query in `WITH`. In lower case.
    taken: HashSet<String>,
    /// The config's memory and threads, or what stands in for them, and the query's time.
    pub settings: Settings,
}

/// The table that a path in the query stands for.
pub(crate) struct PathTable {
    pub path: String,
    pub table: InferredTable,
}

impl OneOff {
    pub fn new(config: Option<&Path>, sql: &str) -> Result<Self> {
        let file = match config {
            Some(path) => ConfigFile::read(path)?,
            None => ConfigFile::of_text(Path::new(NAME), String::new())?,
        };
        let keys = Project::parse(&file)?.keys()?;
        let jobs = keys.jobs.iter().filter(|(_, job)| job.role != Role::Test).map(|(name, _)| name);
        let listing = sql::listing_tables(
            sql,
            keys.tables.keys().chain(jobs).chain(keys.views.keys()).map(String::as_str),
        );
        let sql = listing.as_deref().unwrap_or(sql);
        let mentions = paths_in(sql, &super::sql::options(&keys), config.is_some())?;
        let words = between(sql, &mentions)
            .flat_map(|text| text.split(|letter: char| !letter.is_alphanumeric() && !"_.".contains(letter)));
        let names = keys.tables.keys().chain(keys.jobs.keys()).chain(keys.views.keys()).map(String::as_str);
        let may_name_queries = words.clone().any(|word| word.eq_ignore_ascii_case("with"));
        let taken = words.filter(|_| may_name_queries).chain(names).map(str::to_lowercase).collect();
        let settings = Settings { now: Some(clock::real_time()), ..keys.settings(PathBuf::new()) };
        Ok(Self { file, has_config: config.is_some(), sql: sql.into(), mentions, taken, settings })
    }

    /// Reads a size as the key `memory` does.
    pub fn parse_memory(text: &str) -> Result<usize, String> {
        Size::<MIN_MEMORY, MAX_MEMORY>::try_from(Value::from(text)).map(|size| size.0)
    }

    /// One for each mention.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.mentions.iter().map(|mention| &*mention.name)
    }

    /// `wanted`, with a number if the config, the query or one of the `tables` has that name.
    pub fn free_name(&self, wanted: &str, tables: &[PathTable]) -> String {
        let is_free = |name: &String| {
            !self.taken.contains(name) && tables.iter().all(|other| other.table.name != *name)
        };
        let mut names = (1..).map(|n| if n == 1 { wanted.into() } else { format!("{wanted}_{n}") });
        names.find(is_free).expect("there is no end of names")
    }

    /// The query's job last, after those whose rows it takes. All write below `scratch`, and nowhere else.
    pub fn config(&self, tables: &[PathTable], format: OutputFormat, scratch: &Path) -> Result<Config> {
        let name = self.free_name(NAME, tables);
        let job = JobKeys { is_one_off: true, ..self.job(&scratch.join("out").to_string_lossy(), format) };
        let mut config = self.with_job(tables, &name, job)?;
        config.settings.state = scratch.join("state");
        if config.settings.lookups == LookupPolicy::Auto {
            config.settings.lookups = LookupPolicy::OneOff;
        }
        for job in &mut config.jobs {
            (job.output.dir, job.output.url) = (scratch.join("out").join(&job.name), None);
            (job.output.table, job.output.changes) = (None, 0);
            job.is_test = false;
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

    /// The text of a config that keeps the query current.
    pub fn to_toml(&self, tables: &[PathTable], format: OutputFormat) -> Result<String> {
        let name = self.free_name("result", tables);
        let checked =
            |output: String| self.with_job(tables, &name, self.job(&output, format)).map(|_| output);
        // An input that covers the first passes over the second.
        let output =
            checked(format!("out/{name}")).or_else(|error| checked(format!("_out/{name}")).or(Err(error)))?;
        let mut text = self.file.text.clone();
        text.extend(tables.iter().map(|PathTable { table, .. }| format!("\n{table}")));
        text += &format!("\n[jobs.{name}]\noutput = \"{output}\"\n");
        if !matches!(format, OutputFormat::Text) {
            text += &format!("output_format = {}\n", Value::try_from(format).map_err(Error::failed)?);
        }
        // So that `mrstream changes` and the page have something to show.
        text += &format!("changes = 10\nsql = {}\n", Value::from(self.sql_by_names(tables).trim()));
        Ok(text.trim_start().into())
    }

    /// A config's SQL takes no paths, so each gives way to its table's name.
    fn sql_by_names(&self, tables: &[PathTable]) -> String {
        let is_tight = |letter: char| letter.is_alphanumeric() || "_\"".contains(letter);
        let mut sql = String::new();
        for (before, mention) in between(&self.sql, &self.mentions).zip(&self.mentions) {
            sql += before;
            let name =
                &tables.iter().find(|table| table.path == mention.name).expect("each has one").table.name;
            let quote = if ALL_KEYWORDS.contains(&&*name.to_uppercase()) { "\"" } else { "" };
            let [left, right] = [sql.ends_with(is_tight), self.sql[mention.span.end..].starts_with(is_tight)]
                .map(|needs_space| if needs_space { " " } else { "" });
            sql += &format!("{left}{quote}{name}{quote}{right}");
        }
        sql + &self.sql[self.mentions.last().map_or(0, |last| last.span.end)..]
    }

    fn job(&self, output: &str, format: OutputFormat) -> JobKeys {
        let (sql, output) = (Some(self.sql.clone()), Some(output.into()));
        JobKeys { sql, output, output_format: Some(format), ..JobKeys::default() }
    }

    fn with_job(&self, tables: &[PathTable], name: &str, mut job: JobKeys) -> Result<Config> {
        let project = Project::parse(&self.file)?;
        let mut keys = project.keys()?;
        (keys.memory, keys.now) = (Some(Size(self.settings.memory)), self.settings.now);
        for PathTable { path, table: InferredTable { name, input, proposal } } in tables {
            let (input, inferred) = (List(vec![input.clone()]), Some(proposal.reading()));
            keys.tables.insert(name.clone(), TableKeys { input, inferred, ..TableKeys::default() });
            job.paths.insert(path.clone(), name.clone());
        }
        keys.jobs.insert(name.into(), job);
        let built = Config::build(&keys, &project, &self.file.base);
        built.map(|(config, _)| config).map_err(|mistake| {
            // No text has the added keys, so their mistakes are shown in the query.
            let table = tables.iter().find(|path| mistake.is_in(&KeyPath::table(&path.table.name)));
            let mention =
                table.and_then(|table| self.mentions.iter().find(|mention| mention.name == table.path));
            match (mention, mistake.is_in(&KeyPath::job(name)), mistake.span_in_text()) {
                (Some(Named { span, .. }), ..) | (_, true, Some(span)) => {
                    show(&self.sql, span.clone(), &mistake.message)
                }
                (_, true, None) => Error::usage(&mistake.message).within(NAME),
                _ => project.show(mistake),
            }
        })
    }
}

/// In the order of the text. Without a config a bare name is refused here, since the cure is not a job's.
fn paths_in(sql: &str, options: &sql::Options, has_config: bool) -> Result<Vec<Named>> {
    let mut names = sql::names(sql, options).map_err(|error| show(sql, error.span, &error.message))?;
    if let Some(bare) = names.iter().find(|named| !named.is_path && !has_config) {
        let cure = "put a path in single quotes, or name a config with --config";
        return Err(show(sql, bare.span.clone(), &format!("there is no table `{}`; {cure}", bare.name)));
    }
    names.retain(|named| named.is_path);
    names.sort_by_key(|named| named.span.start);
    names.dedup();
    Ok(names)
}

/// The text before, between and after the mentions.
fn between<'a>(sql: &'a str, mentions: &[Named]) -> impl Iterator<Item = &'a str> + Clone {
    let starts = [0].into_iter().chain(mentions.iter().map(|mention| mention.span.end));
    let ends = mentions.iter().map(|mention| mention.span.start).chain([sql.len()]);
    starts.zip(ends).map(|(start, end)| &sql[start..end])
}

pub(crate) fn show(sql: &str, span: Range<usize>, message: &str) -> Error {
    document::excerpt(Path::new(NAME), sql, span, message)
}
