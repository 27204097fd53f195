//! A job's SQL: where its text is, what it reads, and its mistakes shown at their place.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::document::{Mistake, Place};
use super::keys::JobKeys;
use crate::format::Reading;
use crate::frontend::sql::{SqlError, Table};
use crate::plan::{Input, Parts, Program};

const MAX_ITERATIONS: u64 = 1000;

/// The text of each `sql_file`, or why it cannot be read.
pub(super) type SqlFiles = BTreeMap<String, Result<String, String>>;

pub(super) struct Query {
    text: String,
    /// Its `sql` or `sql_file` key.
    place: Place,
    file: Option<String>,
}

/// Something that a query names in `FROM`.
pub(super) struct Named {
    pub name: String,
    pub is_path: bool,
    pub span: std::ops::Range<usize>,
}

impl Query {
    pub fn of(keys: &JobKeys, job: &Place, files: &SqlFiles) -> Result<Option<Self>, Mistake> {
        let query = match (&keys.sql, &keys.sql_file) {
            (Some(text), None) => Self { text: text.clone(), place: job.key("sql"), file: None },
            (None, Some(file)) => {
                let place = job.key("sql_file");
                let text = files[file].clone().map_err(|why| place.mistake(why))?;
                Self { text, place, file: Some(file.clone()) }
            }
            (Some(_), Some(_)) => {
                return Err(job.key("sql_file").mistake("the job has `sql` too; leave out one"));
            }
            (None, None) if keys.max_iterations.is_some() => {
                return Err(job
                    .key("max_iterations")
                    .mistake("only a job with `sql` has recursion; leave this out"));
            }
            (None, None) => return Ok(None),
        };
        if let Some(key) = keys.first_input_key() {
            let message = "a SQL job reads what its FROM names; put this key under a [tables.NAME] line";
            return Err(job.key(key).mistake(if key == "from" {
                "name it in the query's FROM instead"
            } else {
                message
            }));
        }
        if let Some(key) = keys.first_computing_key() {
            return Err(job.key(key).mistake("a SQL job computes by its query alone; say this in the query"));
        }
        Ok(Some(query))
    }

    /// Every row of a table, with the columns that `*` leaves out last. Also gives how many of those there are.
    pub fn keeping(name: &str, reading: &Reading, table: &Place) -> (Self, usize) {
        let is_field =
            |name: &str| reading.fields().iter().any(|field| field.name.eq_ignore_ascii_case(name));
        let extra: Vec<_> = ["line", "file"].into_iter().filter(|name| !is_field(name)).collect();
        let fields = reading.fields().iter().map(|field| format!("\"{}\"", field.name.replace('"', "\"\"")));
        let columns: Vec<_> = fields.chain(extra.iter().map(|name| name.to_string())).collect();
        let text = format!("SELECT {} FROM \"{name}\"", columns.join(", "));
        let hidden = extra.len() - usize::from(reading.fields().is_empty());
        (Self { text, place: table.key("on_delete"), file: None }, hidden)
    }

    pub fn names(&self) -> Result<Vec<Named>, Mistake> {
        Err(self.mistake(SqlError { message: "SQL is not planned yet".into(), span: 0..0 }))
    }

    /// The program and its parts, and the inputs in the order in which it takes them.
    pub fn plan(
        &self,
        _keys: &JobKeys,
        _tables: &[(String, Input)],
    ) -> Result<(Arc<dyn Program>, Parts, Vec<Input>), Mistake> {
        let _: (Option<Table>, _) = (None, MAX_ITERATIONS);
        Err(self.mistake(SqlError { message: "SQL is not planned yet".into(), span: 0..0 }))
    }

    pub fn mistake(&self, SqlError { message, span }: SqlError) -> Mistake {
        self.place.mistake(message).in_text(self.file.clone(), span)
    }
}
