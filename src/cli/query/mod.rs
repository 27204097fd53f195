//! `query`: runs one `SELECT` as a job in a temporary directory, and prints its rows.

mod grid;
mod scratch;
mod tables;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::ValueEnum;

use self::scratch::Scratch;
use self::tables::{STANDARD_INPUT, Tables};
use super::{once, rows, stdout};
use crate::actors::{JobState, Local};
use crate::error::Kind;
use crate::frontend::toml::{Config, OneOff};
use crate::plan::{Job, Settings};
use crate::{Error, Result, logging, spelling};

#[derive(clap::Args)]
pub(super) struct Query {
    /// A SELECT. FROM takes the config's tables and jobs, a 'PATH', or '-' for standard input
    #[arg(allow_hyphen_values = true)]
    sql: String,
    /// How rows are printed [default: table on a terminal, else text]
    #[arg(long, value_name = "FORMAT")]
    format: Option<Format>,
    /// Run nothing, but print a config that would keep this query current
    #[arg(long)]
    to_config: bool,
    /// The memory budget, such as 2GiB [default: the config's, or 512MiB]
    #[arg(long, value_name = "SIZE", value_parser = OneOff::parse_memory, conflicts_with = "to_config")]
    memory: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Table,
    Text,
    Csv,
    Jsonl,
}

impl Format {
    fn writing_keys(self) -> &'static str {
        match self {
            Self::Text => "",
            Self::Csv => "output_format = \"csv\"\n",
            Self::Jsonl | Self::Table => "output_format = \"jsonl\"\n",
        }
    }
}

impl Query {
    pub fn run(&self, config: Option<&Path>) -> Result<ExitCode> {
        if self.to_config {
            self.print_config(config).map(|()| ExitCode::SUCCESS)
        } else {
            self.answer(config)
        }
    }

    fn over(&self, config: Option<&Path>, tables: &mut Tables) -> Result<OneOff> {
        OneOff::new(config, &self.sql, self.memory, |path, memory| tables.get(path, memory))
    }

    fn print_config(&self, config: Option<&Path>) -> Result<()> {
        let mut tables = Tables::new(config, None);
        let settings = self.over(config, &mut tables)?.settings;
        // Those in doubt come first, and then the rest.
        while tables.settle(&settings)? {}
        tables.log_notes();
        let query = self.over(config, &mut tables)?;
        let format = self.format.filter(|format| *format != Format::Table).unwrap_or(Format::Text);
        // So that `mrstream changes` and the page have something to show.
        stdout::print(query.into_text(&format!("{}changes = 10\n", format.writing_keys()))?)
    }

    fn answer(&self, config: Option<&Path>) -> Result<ExitCode> {
        let scratch = Scratch::new()?;
        let format =
            self.format.unwrap_or(if io::stdout().is_terminal() { Format::Table } else { Format::Text });
        let mut tables = Tables::new(config, Some(&scratch));
        let (settings, job, once::Finished { outcome, status }) = loop {
            let query = self.over(config, &mut tables)?;
            let settings = query.settings.clone();
            let (ran, log) = logging::holding(|| attempt(query, &tables, &scratch, format));
            // A reject, a failure and even a mistake in the query may come of what a sample did not show.
            let stands = match &ran {
                Ok((.., finished)) => finished.outcome.exit_code() == 0 && !tables.are_in_doubt(),
                Err(error) => error.kind() == Kind::Cancelled,
            };
            if stands || !tables.settle(&settings)? {
                tables.log_notes();
                log.print();
                break ran?;
            }
            scratch.clear()?;
        };
        if status.jobs.iter().all(|job| job.state == JobState::Current) {
            match format {
                Format::Table => grid::print(&job, &rows::published(&job)?)?,
                _ => rows::cat(&settings, &job)?,
            }
        }
        if outcome.exit_code() == 3 {
            let cure = match scratch.path().join(STANDARD_INPUT).exists() {
                true => "to read standard input another way, save it as a file, and",
                false => "to read files another way,",
            };
            let rejected =
                spelling::count(status.jobs.iter().map(|job| job.own_rejected).sum::<u64>(), "reject");
            tracing::warn!(
                "the rows leave out {rejected}, each a record or a whole file; {cure} edit what --to-config prints"
            );
        }
        Ok(outcome.exit_code().into())
    }
}

/// Runs the query with its tables as they are known, and gives its job.
fn attempt(
    query: OneOff,
    tables: &Tables,
    scratch: &Scratch,
    format: Format,
) -> Result<(Settings, Job, once::Finished)> {
    let Config { settings, jobs } = query.into_config(scratch.path(), format.writing_keys())?;
    if tables.are_in_doubt() {
        return Err(Error::failed("a sample does not settle the columns that the query uses"));
    }
    let job = jobs.last().expect("the query is a job").clone();
    let finished = scratch.writing(|| once::run(Arc::new(Local), settings.clone(), jobs))?;
    Ok((settings, job, finished))
}
