//! `query`: runs one `SELECT` as a job in a temporary directory, and prints its rows.

mod grid;
mod scratch;

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::ValueEnum;

use self::scratch::Scratch;
use super::{infer, once, rows, stdout};
use crate::actors::{JobState, Local};
use crate::error::At;
use crate::frontend::toml::{Config, OneOff, PathTable};
use crate::{Error, Result, format, spelling, storage};

/// The name of its copy, and of its table.
const STANDARD_INPUT: &str = "stdin";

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

    fn print_config(&self, config: Option<&Path>) -> Result<()> {
        let query = OneOff::new(config, &self.sql, |path| match path {
            "-" | "/dev/stdin" => {
                Err(Error::usage("a config cannot read standard input; save it as a file, and name that"))
            }
            path => table(path, config),
        })?;
        let format = self.format.filter(|format| *format != Format::Table).unwrap_or(Format::Text);
        // So that `mrstream changes` and the page have something to show.
        stdout::print(query.into_text(&format!("{}changes = 10\n", format.writing_keys()))?)
    }

    fn answer(&self, config: Option<&Path>) -> Result<ExitCode> {
        storage::skip_syncs();
        let scratch = Scratch::new()?;
        let query = OneOff::new(config, &self.sql, |path| match path {
            "-" | "/dev/stdin" => standard_input(&scratch),
            path => table(path, config),
        })?;
        let format =
            self.format.unwrap_or(if io::stdout().is_terminal() { Format::Table } else { Format::Text });
        let Config { settings, jobs } = query.into_config(scratch.path(), format.writing_keys())?;
        let job = jobs.last().expect("the query is a job").clone();
        let once::Finished { outcome, status } =
            scratch.writing(|| once::run(Arc::new(Local), settings.clone(), jobs))?;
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
            let rejected = spelling::count(status.jobs.iter().map(|job| job.rejected).sum::<u64>(), "reject");
            tracing::warn!(
                "the rows leave out {rejected}, each a record or a whole file; {cure} edit what --to-config prints"
            );
        }
        Ok(outcome.exit_code().into())
    }
}

fn table(path: &str, config: Option<&Path>) -> Result<PathTable> {
    // A path in a query is relative to the working directory, and one in a config to that file.
    let input = match config {
        Some(_) if !path.contains("://") && !path.starts_with('/') => {
            let here = std::env::current_dir().at(Path::new("."))?;
            format!("{}/{path}", globset::escape(&here.to_string_lossy()))
        }
        _ => path.into(),
    };
    Ok(PathTable { name: infer::table_name(path), keys: reading_keys(path, path)?, input })
}

/// A sample of it is read before the whole, so it must be a file.
fn standard_input(scratch: &Scratch) -> Result<PathTable> {
    let path = scratch.path().join(STANDARD_INPUT);
    let mut file = scratch.writing(|| File::create(&path)).at(&path)?;
    let is_empty = io::copy(&mut io::stdin().lock(), &mut file).at(&path)? == 0;
    let input = globset::escape(&path.to_string_lossy());
    let keys = if is_empty { String::new() } else { reading_keys(&input, "standard input")? };
    Ok(PathTable { name: STANDARD_INPUT.into(), input, keys })
}

/// What the sample leaves in doubt is logged, since nobody reads these keys before they are used.
fn reading_keys(pattern: &str, shown: &str) -> Result<String> {
    let proposal = format::infer(&infer::files(pattern)?).map_err(|error| error.within(shown))?;
    for note in &proposal.notes {
        let place = if note.starts_with(shown) { String::new() } else { format!("{shown}: ") };
        tracing::warn!("{place}{note}");
    }
    Ok(proposal.with_empty_as_null().to_string())
}
