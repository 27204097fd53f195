//! A job's SQL: where its text is, what it reads, and its mistakes shown at their place.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::document::{KeyPath, Mistake, SqlFiles};
use super::keys::{ConfigKeys, JobKeys};
use crate::Error;
use crate::format::Reading;
use crate::frontend::sql::{self, Named, Options, Simplified, SqlError, Table};
use crate::plan::{Input, Parts, Program};
use crate::source::{Mounts, Scope};

/// Taken for the bytes of an input that has no files to look at.
const USUAL_SIZE: u64 = 1 << 20;
/// So many files are enough to tell that a table is large.
const SAMPLED_FILES: usize = 2_000;

pub(super) struct JobSql {
    text: String,
    /// Its `sql` or `sql_file` key.
    place: KeyPath,
    file: Option<String>,
    options: Options,
    /// The table that each `FROM 'PATH'` stands for.
    paths: BTreeMap<String, String>,
    /// Whether to list its inputs for their sizes. A cluster's task is told the sizes that its job was planned for.
    measures: bool,
}

/// The inputs are in the order in which the program takes them.
pub(super) struct PlannedJob {
    pub program: Arc<dyn Program>,
    pub parts: Parts,
    pub inputs: Vec<Input>,
    pub simplified: Simplified,
}

impl JobSql {
    pub fn of(
        keys: &JobKeys,
        job: &KeyPath,
        files: &SqlFiles,
        config: &ConfigKeys,
        measures: bool,
    ) -> Result<Option<Self>, Mistake> {
        let refuse = |key: &str, message: &str| Err(job.key(key).mistake(message));
        let (key, text) = match (&keys.sql, &keys.sql_file) {
            (Some(text), None) => ("sql", text.clone()),
            (None, Some(file)) => {
                ("sql_file", files[file].clone().map_err(|why| job.key("sql_file").mistake(why))?)
            }
            (Some(_), Some(_)) => return refuse("sql_file", "the job has `sql` too; leave out one"),
            (None, None) if keys.max_iterations.is_some() => {
                return refuse("max_iterations", "only a job with `sql` has recursion; leave this out");
            }
            (None, None) => return Ok(None),
        };
        if let Some(key) = keys.first_input_key() {
            let message = "a SQL job reads what its FROM names; put this key under a [tables.NAME] line";
            return refuse(key, if key == "from" { "name it in the query's FROM instead" } else { message });
        }
        if let Some(key) = keys.first_computing_key() {
            return refuse(key, "a SQL job computes by its query alone; say this in the query");
        }
        if keys.partition.as_deref().is_some_and(|rule| rule != "range") {
            let message = "a query's parts are ranges; to divide its rows by value, use `output_by`";
            return refuse("partition", message);
        }
        let (file, paths) = (keys.sql_file.clone(), keys.paths.clone());
        Ok(Some(Self { text, place: job.key(key), file, options: options(config), paths, measures }))
    }

    /// Every row of a table, with the columns that `*` leaves out last. Also gives how many of those there are.
    pub fn keeping(name: &str, reading: &Reading, table: &KeyPath) -> (Self, usize) {
        let extra = ["line", "file"].map(|name| reading.built_in_name(name));
        let fields = reading.fields().iter().map(|field| format!("\"{}\"", field.name.replace('"', "\"\"")));
        let columns: Vec<_> = fields.chain(extra.iter().cloned()).collect();
        let text = format!("SELECT {} FROM \"{name}\"", columns.join(", "));
        let hidden = extra.len() - usize::from(reading.fields().is_empty());
        let (file, options, paths, measures) = Default::default();
        (Self { text, place: table.key("on_delete"), file, options, paths, measures }, hidden)
    }

    /// A path that has a table goes by that table's name.
    pub fn names(&self) -> Result<Vec<Named>, Mistake> {
        let mut names = sql::names(&self.text, &self.options).map_err(|error| self.mistake(error))?;
        for named in names.iter_mut().filter(|named| named.is_path) {
            named.name = self.paths.get(&named.name).unwrap_or(&named.name).clone();
        }
        Ok(names)
    }

    pub fn plan(&self, keys: &JobKeys, inputs: &[(String, Input)]) -> Result<PlannedJob, Mistake> {
        let tables = inputs.iter().map(|(name, input)| Table {
            name: name.clone(),
            path: self.paths.iter().find(|(_, table)| *table == name).map(|(path, _)| path.clone()),
            reading: input.reading.clone(),
            size: if self.measures && inputs.len() > 1 { size(input) } else { USUAL_SIZE },
        });
        let mut options = self.options;
        options.max_iterations = keys.max_iterations.map_or(options.max_iterations, |count| count.0);
        let longest = inputs.iter().map(|(_, input)| input.reading.max_line()).max();
        options.max_text = longest.unwrap_or(options.max_text);
        let planned =
            sql::plan(&self.text, &Vec::from_iter(tables), &options).map_err(|error| self.mistake(error))?;
        let parts = Parts::Range(keys.reducers.map_or(1, |count| count.0 as usize));
        let inputs = planned.tables.iter().map(|&at| inputs[at].1.clone()).collect();
        Ok(PlannedJob { program: planned.program, parts, inputs, simplified: planned.simplified })
    }

    pub fn mistake(&self, SqlError { message, span }: SqlError) -> Mistake {
        self.place.mistake(message).in_text(self.file.clone(), span)
    }
}

/// Those that all of a config's queries share.
pub(super) fn options(config: &ConfigKeys) -> Options {
    let usual = Options::default();
    Options { memory: config.memory.map_or(usual.memory, |it| it.0), ..usual }
}

/// About how many bytes an input has now.
fn size(input: &Input) -> u64 {
    let (mut files, mut bytes) = (0, 0);
    // An input that cannot be listed is reported when the job runs.
    let _ = input.files.scan_in(Scope::All, &mut Mounts::default(), &mut |found| {
        (files, bytes) = (files + 1, bytes + found.stamp.size);
        if files < SAMPLED_FILES { Ok(()) } else { Err(Error::cancelled()) }
    });
    match files {
        0 => USUAL_SIZE,
        SAMPLED_FILES => bytes.saturating_mul(8),
        _ => bytes,
    }
}
